// A row for each run: the oddest first, or in a fleet the likeliest to have an event.

import { fill } from "./cards.js";
import { csvText } from "./csv.js";
import { button, downloadButton, element, label, lead, note, table } from "./dom.js";
import { eventChance, medianWait } from "./next.js";
import { counted, excerpt, percent, textOf, whole } from "./wording.js";

const FIRST_ROWS = 10;
const MORE_ROWS = 50;

// `cells` gives an entry's row on the page, and `record` its row in the file.
function ranking(name, entries, headings, cells, record) {
  const box = element("div");
  let shown = FIRST_ROWS;
  const draw = () => box.replaceChildren(table(name, headings, entries.slice(0, shown).map(cells)));
  const more = button("Show more", () => {
    shown += MORE_ROWS;
    draw();
    more.hidden = shown >= entries.length;
    if (more.hidden) box.firstChild.focus({ preventScroll: true });
  });
  more.hidden = shown >= entries.length;
  draw();
  const text = () => csvText(entries.map((entry) => ({ id: entry.id, ...record(entry) })));
  const download = downloadButton(
    `Download all ${whole(entries.length)} as CSV`,
    `${name}.csv`,
    "text/csv",
    text,
  );
  return [box, element("div", "row", download, more)];
}

function oddestPlace({ run, max_surprise_position: at }) {
  if (at === null) return "";
  const isEnd = at === [...run].length;
  const before = label(
    excerpt(run, at - (typeof run === "string" ? 12 : 2), at + 1).replace(/ …$/, ""),
  );
  return element("span", "", isEnd ? "ends after " : `step ${at + 1}: `, before);
}

export function showOddRuns({ entries, how }) {
  entries.sort(
    (a, b) => (a.p_value ?? 1) - (b.p_value ?? 1) || b.max_surprise_bits - a.max_surprise_bits,
  );
  const hasP = entries[0].p_value !== null;
  const cells = (entry) => [
    label(entry.id),
    ...(hasP ? [entry.p_value?.toPrecision(2) ?? ""] : []),
    entry.max_surprise_bits?.toFixed(1) ?? "",
    oddestPlace(entry),
  ];
  const record = ({
    run,
    p_value,
    max_surprise_bits,
    max_surprise_position,
    bits_per_symbol,
    total_bits,
    end_bits,
    symbols,
  }) => {
    const symbol = [...run][max_surprise_position] ?? null;
    const max_surprise_symbol = symbol === null ? null : textOf(symbol);
    return {
      p_value,
      max_surprise_bits,
      max_surprise_position,
      bits_per_symbol,
      total_bits,
      end_bits,
      symbols,
      max_surprise_symbol,
    };
  };
  const headings = ["Run", ...(hasP ? ["p\u2011value"] : []), "Bits", "Largest surprise"];
  const meaning = hasP
    ? "The p-value is the share of normal runs that are at least as odd."
    : "There are too few runs for p-values.";
  fill("runs", note(`${how} ${meaning}`), ...ranking("runs", entries, headings, cells, record));
}

export function showOddRealRuns({ entries, how }) {
  const density = (entry) => entry.mean_log_density ?? Number.MAX_VALUE;
  entries.sort((a, b) => density(a) - density(b));
  const cells = (entry) => [
    label(entry.id),
    entry.mean_log_density?.toFixed(2) ?? "",
    whole(entry.scored),
  ];
  const record = ({ mean_log_density, total_log_density, scored }) => ({
    mean_log_density,
    total_log_density,
    scored,
  });
  const headings = ["Run", "Mean log density", "Values scored"];
  fill(
    "runs",
    note(`${how} The lower its density, the odder.`),
    ...ranking("runs", entries, headings, cells, record),
  );
}

export function showFleet({ entries, how }, { step }) {
  const chance = (entry) => eventChance(entry.horizon.at(-1).occurred);
  entries.sort((a, b) => chance(b) - chance(a));
  const span = counted(entries[0].horizon.length, step);
  const expected = entries.reduce((sum, entry) => sum + chance(entry), 0).toFixed(1);
  const since = ({ run }) =>
    run.includes(1) ? counted(run.length - 1 - run.lastIndexOf(1), step) : "";
  const cells = (entry) => [
    label(entry.id),
    percent(chance(entry)),
    medianWait(entry, step)[1],
    since(entry),
  ];
  const record = (entry) => ({
    event_probability: chance(entry),
    [`median_${step}s`]: medianWait(entry, step)[0],
  });
  const headline = lead(
    "About ",
    element("b", "", expected),
    ` of the ${whole(entries.length)} will have an event within ${span}.`,
  );
  const headings = ["Id", `Within ${span}`, "Median wait", "Since the last"];
  fill("fleet", headline, note(how), ...ranking("fleet", entries, headings, cells, record));
}
