// Calls to the service, and jobs that outlast a lost connection or a reload.

import { byId } from "./dom.js";
import { fingerprint, recall, remember } from "./memory.js";

const TRIES = 15;
const PAUSE_MS = 700;
const PASSING = [429, 502, 503, 504];

// A problem document of the service's, or one like it. `field` names the setting to change.
export class Problem extends Error {
  constructor({ cause, fix, field, status, table }) {
    super([cause, fix].filter(Boolean).join(" "));
    Object.assign(this, { field, status, table });
  }
}

// Integer labels above 2^53 keep their digits, and are sent back as they came.
export const exactIntegers = (_key, value, context) =>
  Number.isInteger(value) && !Number.isSafeInteger(value) && /^-?\d+$/.test(context?.source)
    ? JSON.rawJSON(context.source)
    : value;

// The status and the text of the answer, or no status if none came whole.
async function exchange(path, request) {
  try {
    const response = await fetch(path, request);
    const isJson = response.headers.get("content-type")?.includes("json");
    return { status: response.status, text: isJson ? await response.text() : null };
  } catch {
    return {};
  }
}

// Tries again while the service is out of reach or busy. `work` has a `signal`, and a `report` for news.
export async function call(method, path, { body, headers = {}, work, tries = TRIES } = {}) {
  const key = byId("key").value.trim();
  if (/[^ -~]/.test(key)) throw new Problem({ status: 401 });
  const request = {
    method,
    body,
    headers: { ...headers, ...(key && { Authorization: `Bearer ${key}` }) },
  };
  let answer = await exchange(path, request);
  while ((!answer.status || PASSING.includes(answer.status)) && --tries > 0) {
    work?.report(
      answer.status ? "The service is busy. Trying again" : "No connection. Trying again",
    );
    await new Promise((resolve) => setTimeout(resolve, PAUSE_MS));
    work?.signal.throwIfAborted();
    answer = await exchange(path, request);
  }
  const { status, text } = answer;
  if (!status)
    throw new Problem({
      cause: "The service cannot be reached.",
      fix: "Check the connection, and press Predict.",
    });
  if (!text) throw new Problem({ cause: `The service answered with status ${status}.`, status });
  const document = JSON.parse(text, exactIntegers);
  if (status >= 400) throw new Problem({ ...document, status });
  return document;
}

const cancel = (id) => call("DELETE", `jobs/${id}`).catch(() => {}); // it may have expired

// Cancels every job that is still remembered.
export function cancelJobs() {
  const ids = Object.values(recall().jobs ?? {});
  if (ids.length) remember({ jobs: {} });
  return Promise.all(ids.map(cancel));
}

// The job that an earlier load of the page began for this request, if the service still has it.
async function earlierJob(id, work) {
  try {
    const job = id && (await call("GET", `jobs/${id}`, { work }));
    return job?.status === "cancelled" ? null : job;
  } catch (error) {
    if (error.status !== 404) throw error;
  }
}

// The result of a request, whether it is answered at once or becomes a job.
export async function ask(work, activity, route, request, { method = "POST", headers } = {}) {
  work.signal.throwIfAborted();
  work.report(activity);
  const body = JSON.stringify(request);
  const name = fingerprint(route + body);
  const isUnfinished = () => job.status === "queued" || job.status === "running";
  let job = await earlierJob(recall().jobs?.[name], work);
  job ??= await call(method, `${route}?wait=0`, { body, headers, work });
  if (isUnfinished() && work.signal.aborted) cancel(job.id);
  work.signal.throwIfAborted();
  if (isUnfinished()) remember({ jobs: { ...recall().jobs, [name]: job.id } });
  while (isUnfinished()) {
    work.report(job.status === "queued" ? "Waiting for a turn" : activity, job.progress);
    job = await call("GET", `jobs/${job.id}?wait=0.5`, { work, tries: Infinity });
    work.signal.throwIfAborted();
  }
  const { [name]: finished, ...jobs } = recall().jobs ?? {};
  if (finished) remember({ jobs });
  if (job.status === "succeeded") return job.result;
  throw new Problem(job.error ?? { cause: "The job was cancelled elsewhere." });
}
