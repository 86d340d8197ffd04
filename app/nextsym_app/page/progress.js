// One piece of work at a time, with its progress and a way to cancel it.

import { byId } from "./dom.js";
import { remember } from "./memory.js";
import { hideProblem, showProblem } from "./problems.js";
import { cancelJobs } from "./service.js";

let running = null;

function report(activity, share) {
  if (byId("status").textContent !== activity) byId("status").textContent = activity;
  if (share) byId("progress").value = share;
  else byId("progress").removeAttribute("value");
}

function finish() {
  // Focus on a button that vanishes would fall to the top of the page.
  if (byId("job").contains(document.activeElement)) {
    const origin = running.origin.checkVisibility() ? running.origin : byId("predict");
    origin.focus({ preventScroll: true });
  }
  running = null;
  byId("job").hidden = true;
  byId("results").removeAttribute("aria-busy");
}

export function stop() {
  hideProblem();
  byId("stopped").textContent = "";
  if (!running) return;
  running.controller.abort();
  finish();
  cancelJobs();
}

// Runs `task(work)` in place of any other. `origin` is the button that asked for it.
export async function perform(origin, task) {
  stop();
  const mine = (running = { controller: new AbortController(), origin });
  const { signal } = mine.controller;
  byId("job").hidden = false;
  byId("results").setAttribute("aria-busy", "true");
  try {
    await task({ signal, report: (...news) => signal.aborted || report(...news) });
    if (!signal.aborted) cancelJobs(); // any from before a reload that nothing asked for again
  } catch (error) {
    if (!signal.aborted) showProblem(error);
  }
  if (running === mine) finish();
}

byId("cancel").addEventListener("click", () => {
  stop();
  remember({ isAsked: false });
  byId("stopped").textContent = "Cancelled.";
});
