// Calls to the service: reading a file, and submitting, polling and cancelling work.

export class Problem extends Error {
  constructor(document) {
    super(document.detail);
    this.status = document.status;
  }
}

// Integer labels above 2^53 keep their digits, and are sent back as they came.
const exactIntegers = (_key, value, context) =>
  Number.isInteger(value) && !Number.isSafeInteger(value) && /^-?\d+$/.test(context?.source)
    ? JSON.rawJSON(context.source)
    : value;

async function call(method, path, key, body) {
  const headers = key ? { Authorization: `Bearer ${key}` } : {};
  const response = await fetch(path, { method, headers, body });
  if (!response.headers.get("content-type")?.includes("json")) {
    throw new Error(`The service answered ${response.status}.`);
  }
  const document = JSON.parse(await response.text(), exactIntegers);
  if (!response.ok) throw new Problem(document);
  return document;
}

export function read(data, options, key) {
  return call("POST", `read?${new URLSearchParams(options)}`, key, data);
}

// The result of a request. Aborting the signal cancels its job, and throws.
export async function ask(route, request, key, signal, onProgress) {
  signal.throwIfAborted();
  let job = await call("POST", `${route}?wait=0.2`, key, JSON.stringify(request));
  while (job.status === "queued" || job.status === "running") {
    onProgress(job);
    job = signal.aborted
      ? await call("DELETE", `jobs/${job.id}`, key)
      : await call("GET", `jobs/${job.id}?wait=0.3`, key);
    if (job.status === "cancelled") break;
  }
  signal.throwIfAborted();
  if (job.status === "succeeded") return job.result;
  throw job.error ? new Problem(job.error) : new Error("The job was cancelled.");
}

const shellQuoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;

// With no request, the command reads it from request.json.
export function curlCommand(route, request, hasKey) {
  return [
    `curl ${shellQuoted(new URL(`${route}?wait=60`, document.baseURI).href)}`,
    "-H 'Content-Type: application/json'",
    ...(hasKey ? ['-H "Authorization: Bearer $NEXTSYM_API_KEY"'] : []),
    request ? `-d ${shellQuoted(JSON.stringify(request))}` : "--data-binary @request.json",
  ].join(" \\\n  ");
}
