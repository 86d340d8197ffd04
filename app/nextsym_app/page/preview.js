// A table's first rows, under a choice of what each column is for.

import { byId, element, label, note, table, withAttributes } from "./dom.js";

const ROLES = {
  "": "not used",
  column: "to predict",
  group: "run id",
  time: "time order",
  weight: "count",
};
export const PICKED = Object.keys(ROLES).slice(1);

const box = byId("preview");
let drawn = null;
// Pairs of a role and a column's name. Until the user picks, the reader chooses.
let picks = [];

export const currentPicks = () => picks;

export function resetPreview(newPicks = []) {
  picks = newPicks;
  drawn = null;
  box.replaceChildren();
  box.hidden = true;
}

function pickersFor(columns) {
  const pickers = columns.map((name) => {
    const options = Object.entries(ROLES).map(([role, title]) => new Option(title, role));
    const picker = withAttributes(element("select", "", ...options), {
      "aria-label": `Use of column ${name}`,
    });
    picker.addEventListener("change", () => {
      // Only the columns to predict may be several.
      const rivals = pickers.filter((other) => other !== picker && other.value === picker.value);
      if (picker.value !== "column") for (const rival of rivals) rival.value = "";
      picks = pickers.map((each, i) => [each.value, nameFor(columns, i)]).filter(([role]) => role);
    });
    return picker;
  });
  return pickers;
}

// A name that is blank or repeated cannot tell its column, and its number can.
function nameFor(columns, index) {
  const name = columns[index];
  return name && columns.indexOf(name) === columns.lastIndexOf(name) ? name : String(index + 1);
}

export function showPreview(found) {
  if (!found || found.columns.length < 2) return;
  const { columns, rows, chosen } = found;
  const contents = JSON.stringify([columns, rows]);
  if (contents !== drawn) {
    // redrawing would take the focus from a picker
    drawn = contents;
    const pickers = pickersFor(columns);
    const headings = columns.map((name, i) => element("div", "stack", label(name), pickers[i]));
    const hint = note(
      "What is each column for? A run id tells which visit, case or machine a row belongs to.",
    );
    box.replaceChildren(
      hint,
      table(
        "The first rows",
        headings,
        rows.map((row) => row.map((cell) => cell ?? "")),
      ),
    );
  }
  const roles = [
    ...picks,
    ...PICKED.flatMap((role) => [chosen?.[role] ?? []].flat().map((name) => [role, name])),
  ];
  box.querySelectorAll("select").forEach((picker, i) => {
    picker.value = roles.find(([, name]) => name === nameFor(columns, i))?.[0] ?? "";
  });
  box.hidden = false;
}
