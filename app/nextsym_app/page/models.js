// Named models: listing them, saving one, and reading data to suit one.

import { fill } from "./cards.js";
import { byId, element, note, withAttributes } from "./dom.js";
import { perform } from "./progress.js";
import { Problem, ask, call, exactIntegers } from "./service.js";
import { counted, textOf } from "./wording.js";

const NAME_RULE = "Letters, digits, dots, dashes and underscores, starting with a letter or digit.";

const picker = byId("form").elements.using;

// `chosen` stays in the list even if it is gone, since dropping it would change the question.
export function offerModels(names, chosen = picker.value) {
  const all = new Set([...names, chosen].filter(Boolean));
  picker.replaceChildren(picker.options[0], ...[...all].map((name) => new Option(name)));
  picker.value = chosen;
  byId("using-field").hidden = all.size === 0;
}

export async function listModels(options) {
  const { models } = await call("GET", "models", options);
  offerModels(models.map((model) => model.name));
  return models;
}

// The model's description, with `kind`: what its observations are.
export async function describeModel(work, name) {
  const saved = (await listModels({ work })).find((model) => model.name === name);
  if (!saved)
    throw new Problem({
      field: "using",
      cause: `The model ${name} is gone.`,
      fix: "Choose another.",
    });
  if (saved.model.type === "real") return { ...saved, kind: "measurements" };
  const { distribution } = await ask(work, "Opening the model", "predict", {
    using: name,
    sequence: [],
  });
  const labels = distribution.map((entry) => entry.symbol);
  if (typeof labels[0] !== "string") return { ...saved, kind: "integers" };
  return {
    ...saved,
    kind: labels.every((each) => [...each].length === 1) ? "characters" : "labels",
  };
}

// To a model of labels, 7 and "7" are not the same.
function asKind(run, { name, kind }, field) {
  if (kind === "characters" && typeof run === "string") return run;
  return [...run].map((symbol) => {
    if (symbol === null || Array.isArray(symbol)) return symbol;
    const text = textOf(symbol);
    if (kind === "labels" || kind === "characters") return text;
    if (kind === "integers" && /^(0|-?[1-9]\d*)$/.test(text))
      return JSON.parse(text, exactIntegers);
    if (kind === "measurements" && text && Number.isFinite(Number(text))) return Number(text);
    throw new Problem({ field, cause: `${name} holds ${kind}, and “${text}” is not one.` });
  });
}

// The reading in the model's terms, and then the path. With no data, `reading` is null.
export function suited(reading, saved, { given, step }) {
  const isReal = saved.kind === "measurements";
  if (reading && reading.is_real !== isReal) {
    throw new Problem({
      field: "real",
      cause: `${saved.name} holds ${saved.kind}, and the data read as ${reading.how}.`,
    });
  }
  if (reading?.step && !step) {
    throw new Problem({
      field: "step",
      cause: "A model does not record how its events were counted.",
      fix: `Choose what ${saved.name} learned with.`,
    });
  }
  const own = reading ? [...(reading.fields.history ?? []), reading.fields.sequence] : [];
  const runs = own.map((run) => asKind(run, saved, "data"));
  const isText = saved.kind === "characters" && !/^.(,.)+$/u.test(given);
  if (given)
    runs.push(asKind(isText ? given : given.split(",").map((each) => each.trim()), saved, "given"));
  return {
    step: null,
    ...reading,
    is_real: isReal,
    fields: { history: runs.slice(0, -1), sequence: runs.at(-1) ?? [] },
  };
}

export function offerSaving({ runs, learner, isReal }) {
  if (learner.using) return;
  const rules = {
    id: "model-name",
    required: "",
    pattern: "[A-Za-z0-9][A-Za-z0-9._\\-]{0,127}",
    title: NAME_RULE,
  };
  const input = withAttributes(element("input"), {
    ...rules,
    "aria-label": "The model's name",
    placeholder: "a-name",
  });
  const submit = element("button", "quiet", "Save");
  const news = withAttributes(
    note("The service keeps it, with these data, to answer about new ones."),
    { role: "status" },
  );
  const form = element("form", "row", input, submit);
  input.addEventListener("input", () => (submit.textContent = "Save"));

  async function save(work) {
    const name = input.value;
    const taken = (await listModels({ work })).find((model) => model.name === name);
    if (taken && submit.textContent !== "Replace") {
      submit.textContent = "Replace";
      news.textContent = `${name} exists, with ${counted(taken.observations, "observation")}. Replace it, or type another name.`;
      return;
    }
    const lesson = { ...learner, history: runs.slice(0, -1), sequence: runs.at(-1) };
    const headers = { "Idempotency-Key": crypto.getRandomValues(new Uint32Array(4)).join("-") };
    await ask(work, "Saving", `models/${name}${isReal ? "/real" : ""}`, lesson, {
      method: "PUT",
      headers,
    });
    await listModels({ work });
    submit.textContent = "Save";
    news.textContent = `Saved as ${name}. Choose it under “Saved model”, and give a path or new data.`;
  }

  form.addEventListener("submit", (event) => {
    event.preventDefault();
    perform(submit, save);
  });
  fill("save", form, news);
}
