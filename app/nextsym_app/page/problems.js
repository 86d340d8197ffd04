// A refusal, in the page's words and beside the setting that mends it.

import { byId } from "./dom.js";
import { PICKED, currentPicks } from "./preview.js";

const form = byId("form");
const box = byId("problem");

const titleOf = (name) => form.elements.namedItem(name)?.labels?.[0]?.firstChild.textContent;

function inWords(error, control) {
  if (error.status === 401) {
    return byId("key").value
      ? "This key is not accepted. Check it, and press Predict."
      : "This service needs a key. Enter it, and press Predict.";
  }
  if (
    error.field === "column" &&
    !byId("preview").hidden &&
    !currentPicks().some(([role]) => role === "column")
  ) {
    return "Pick the column to predict. If this is no table, set its format under “How to read it”.";
  }
  // A field with no control of its own may be in a JSON file, and then only its name finds it.
  const isPlain =
    !error.field ||
    [...PICKED, "data", "sequence"].includes(error.field) ||
    error.field.split(".").at(-1) === control?.name;
  const where = isPlain ? "" : `In \`${error.field}\`: `;
  return (where + error.message).replace(/`([^`]+)`/g, (_, name) => `“${titleOf(name) ?? name}”`);
}

function controlFor(error) {
  if (error.status === 401) return byId("key");
  // A field may be a path, such as model.order or sequence[2].
  const names = String(error.field).split(/\W+/).reverse();
  if (PICKED.includes(names[0]))
    return byId("preview").querySelector("select") ?? form.elements.format;
  const controls = names.map((name) =>
    form.elements.namedItem(name === "sequence" ? "data" : name),
  );
  return controls.find(
    (control) => control && !control.closest("[data-model][hidden], #using-field[hidden]"),
  );
}

export function hideProblem() {
  box.hidden = true;
  for (const control of form.querySelectorAll("[aria-errormessage]")) {
    control.removeAttribute("aria-errormessage");
    control.removeAttribute("aria-invalid");
  }
}

export function showProblem(error) {
  const control = controlFor(error);
  const block = (control ?? byId("predict")).closest("#form > *");
  block.hidden = false;
  if (block.tagName === "DETAILS") block.open = true;
  block.before(box);
  box.textContent = inWords(error, control);
  box.hidden = false;
  // A column still to be picked is a question, and no fault of the first one.
  const isQuestion = block.id === "preview";
  box.className = isQuestion ? "question" : "";
  if (control && !isQuestion) {
    control.setAttribute("aria-invalid", "true");
    control.setAttribute("aria-errormessage", box.id);
  }
  if (!block.contains(document.activeElement) || !isQuestion)
    control?.focus({ preventScroll: true });
  block.scrollIntoView({ block: "nearest" });
  box.scrollIntoView({ block: "nearest" });
}
