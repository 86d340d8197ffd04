// The form: from what was pasted, dropped or picked to requests and their results.

import { examples } from "./examples.js";
import { clear, showCommand, showPrediction, showScore } from "./results.js";
import { ask, read } from "./service.js";

const byId = (id) => document.getElementById(id);
const form = byId("form");
// A chosen file is sent as it is, so that its encoding is checked. The box shows its beginning.
let file = null;
let running = null;

function modelOf(reading) {
  const model = { type: form.model.value };
  for (const input of form.querySelectorAll(`[data-model="${model.type}"] [name]`)) {
    const isNumber = input.type === "number" || (input.name === "event" && hasIntegers(reading));
    if (input.value !== "") model[input.name] = isNumber ? Number(input.value) : input.value;
  }
  return model;
}

function hasIntegers(reading) {
  return [...reading.fields.sequence].some((symbol) => typeof symbol === "number");
}

// The routes and requests for the prediction and for the score.
function requestsFor(reading) {
  const model = modelOf(reading);
  if (reading.is_real) {
    const request = { sequence: reading.fields.sequence, states: model.states };
    return [["predict/real", request], ["score/real", request]];
  }
  const fields = model.type === "auto" ? reading.fields : { ...reading.fields, model };
  const { sequence, history, alphabet, seed } = fields;
  const steps = Number(form.horizon.value);
  return [
    ["predict", { ...fields, ...(steps > 1 && { horizon: steps }), ...(reading.step && { stationary: false }) }],
    ["score", { sequence, history, alphabet, seed, model: fields.model, per_symbol: true }],
  ];
}

function showProgress(activity) {
  byId("status").textContent = activity;
  byId("progress").removeAttribute("value");
  return (job) => {
    byId("status").textContent = job.status === "queued" ? "Queued" : activity;
    byId("progress").value = job.progress;
  };
}

async function predict(signal) {
  const key = byId("key").value.trim();
  const given = [...form.querySelectorAll("[data-for=read]")].filter((input) => input.value);
  const options = [["name", file?.name ?? ""], ...given.map((input) => [input.name, input.value])];
  showProgress("Reading");
  const reading = await read(file ?? byId("data").value, options, key);
  signal.throwIfAborted();
  byId("how").textContent = `Read as ${reading.how}.`;
  const [prediction, score] = requestsFor(reading);
  showCommand(...prediction, Boolean(key));
  showPrediction(await ask(...prediction, key, signal, showProgress("Predicting")), reading);
  showScore(await ask(...score, key, signal, showProgress("Scoring")), reading);
}

function showProblem(error) {
  byId("problem").textContent = error.name === "AbortError" ? "Cancelled." : error.message;
  byId("problem").hidden = false;
  if (error.message.includes("How to read it")) byId("reading").open = true;
  if (error.status === 401) {
    byId("key-field").hidden = false;
    byId("key").focus();
  }
}

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  running?.abort();
  const mine = (running = new AbortController());
  clear();
  byId("how").textContent = "";
  byId("problem").hidden = true;
  byId("job").hidden = false;
  await predict(mine.signal).catch((error) => running === mine && showProblem(error));
  if (running === mine) byId("job").hidden = true;
});

function showModelFields() {
  for (const label of form.querySelectorAll("[data-model]")) {
    label.hidden = label.dataset.model !== form.model.value;
  }
}

async function choose(chosen) {
  if (!chosen) return;
  file = chosen;
  byId("example").value = "";
  byId("data").value = await chosen.slice(0, 100_000).text();
  // Editing would drop the part that is not shown.
  byId("data").readOnly = chosen.size > 100_000;
  form.requestSubmit();
}

function forgetFile() {
  file = null;
  byId("file").value = "";
  byId("data").readOnly = false;
}

byId("example").append(...Object.keys(examples).map((title) => new Option(title)));
byId("example").addEventListener("change", ({ target }) => {
  if (!target.value) return;
  const [text, fields] = examples[target.value];
  forgetFile();
  byId("data").value = text();
  for (const input of form.querySelectorAll("[data-for=read], [name=horizon]")) {
    input.value = fields[input.name] ?? "";
  }
  byId("reading").open = Boolean(fields.column || fields.format);
  form.requestSubmit();
});
byId("data").addEventListener("input", forgetFile);
byId("file").addEventListener("change", ({ target }) => choose(target.files[0]));
byId("cancel").addEventListener("click", () => running.abort());
form.model.addEventListener("change", showModelFields);
document.addEventListener("dragover", (event) => {
  event.preventDefault();
  form.classList.add("dropping");
});
document.addEventListener("dragleave", () => form.classList.remove("dropping"));
document.addEventListener("drop", (event) => {
  form.classList.remove("dropping");
  if (!event.dataTransfer.files.length) return;
  event.preventDefault();
  byId("file").files = event.dataTransfer.files;
  choose(event.dataTransfer.files[0]);
});
showModelFields();
