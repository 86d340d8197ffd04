// The form's settings, by name. Those that are blank or hidden are left out.

import { byId } from "./dom.js";

const form = byId("form");
const controlsIn = (selector) => [...form.querySelectorAll(`:is(${selector}) [name]`)];

function valuesIn(selector) {
  const controls = controlsIn(selector).filter(
    (control) => control.value && !control.closest("[hidden]"),
  );
  return Object.fromEntries(
    controls.map(({ name, value, type }) => [name, type === "number" ? Number(value) : value]),
  );
}

export const currentSettings = () => valuesIn("#form");

// A saved model fixes the rest, and each class has fields of its own.
export function showModelFields() {
  const { using, model } = form.elements;
  for (const field of form.querySelectorAll("[data-model]")) {
    field.hidden = Boolean(using.value) || ![model.value, ""].includes(field.dataset.model);
  }
}

// Sets those that belong to one set of data, and with `all` the model's too. The rest go blank.
export function setSettings(values, { all = false } = {}) {
  for (const control of controlsIn(all ? "#form" : "#reading, #question")) {
    control.value = values[control.name] ?? control.options?.[0].value ?? "";
  }
  byId("reading").open = Object.keys(valuesIn("#reading")).length > 0;
  byId("given-hint").textContent = "";
  showModelFields();
}

// The query for the reader.
export function readingOptions() {
  const { missing = "", ...options } = valuesIn("#reading");
  const marks = missing
    .split(",")
    .map((mark) => mark.trim())
    .filter(Boolean);
  return [...Object.entries(options), ...marks.map((mark) => ["missing", mark])];
}

byId("models").addEventListener("change", showModelFields);
