// The next symbol, and those after it.

import { fill } from "./cards.js";
import { bars, peaks } from "./charts.js";
import { element, label, lead, note, withAttributes } from "./dom.js";
import { counted, excerpt, percent, symbolName } from "./wording.js";

const MOST_BARS = 10;
const FEWEST_BARS = 3;

const aside = (text) => element("i", "aside", text);

function likeliest(entries, scale = 1) {
  const shown = entries
    .slice(0, MOST_BARS)
    .filter((entry, rank) => rank < FEWEST_BARS || scale * entry.probability >= 0.001);
  return entries.length === shown.length + 1 ? entries : shown; // "1 other" would save no row
}

export const eventChance = (entries) =>
  entries.find((entry) => entry.symbol === 1)?.probability ?? 0;

export function medianWait(entry, step) {
  const median = entry.time_to_next?.find((time) => time.symbol === 1)?.median ?? null;
  return [median, median ? counted(median, step) : `over ${counted(entry.horizon.length, step)}`];
}

export function follows(question) {
  const { subject, sequence, symbols, step } = question;
  const parts = [`This follows ${subject}`];
  if (step && symbols.includes(1)) {
    parts.push(
      `: ${counted(symbols.length - 1 - symbols.lastIndexOf(1), step)} since the last event.`,
    );
  } else if (symbols.length) {
    const shown = typeof sequence === "string" ? 40 : 6;
    parts.push(": ", label(excerpt(sequence, symbols.length - shown, Infinity, step)));
  } else parts.push(".");
  return withAttributes(note(...parts), { id: "follows" });
}

// The service gives each chance on condition that the one before fails: an end, a new label, the
// known ones. Multiplied out, every outcome has one figure, and they add up to 1.
function outcomes(result, step) {
  const [end, novel] = [result.end_probability ?? 0, result.novel_probability ?? 0];
  const known = (1 - end) * (1 - novel);
  const listed = likeliest(result.distribution, known);
  // A lone label is given a nameless partner, which is no different from a new one.
  const isLone =
    result.novel_probability !== null && listed.length === 1 && result.alphabet_size === 2;
  const rows = listed.map((entry) => [
    symbolName(entry.symbol, step),
    known * (isLone ? 1 : entry.probability),
  ]);
  const rest = known - rows.reduce((sum, row) => sum + row[1], 0);
  if (result.end_probability !== null) rows.push([aside("the run ends"), end]);
  if (result.novel_probability !== null) rows.push([aside("something new"), (1 - end) * novel]);
  rows.sort((a, b) => b[1] - a[1]);
  const unlisted = isLone ? 0 : result.alphabet_size - listed.length;
  return unlisted ? [...rows, [aside(counted(unlisted, "other")), rest]] : rows;
}

export function showNext(result, question) {
  if (question.step) return showEvents(result, question);
  const rows = outcomes(result);
  const [name, chance] = rows[0];
  const best = typeof name === "string" ? label(name) : name.textContent;
  const error =
    result.standard_error >= 0.0005 && note(`Sampling error: ${percent(result.standard_error)}.`);
  fill(
    "next",
    lead("Most likely: ", element("b", "", best), `, at ${percent(chance)}.`),
    follows(question),
    bars(rows),
    error,
  );
  if (result.horizon) showHorizon(result.horizon);
}

function showHorizon(steps) {
  const { occurred, ended, standard_error: error } = steps.at(-1);
  const rows = likeliest(occurred).map((entry) => [symbolName(entry.symbol), entry.probability]);
  if (ended !== null) rows.push([aside("the run ends"), ended]);
  const title = `The chance of each at least once within ${counted(steps.length, "step")}. Several can happen.`;
  const ranked = bars(rows.sort((a, b) => b[1] - a[1]));
  fill("ahead", note(title), ranked, error >= 0.0005 && note(`Sampling error: ${percent(error)}.`));
}

function showEvents(result, question) {
  const { step } = question;
  const chances = result.horizon.map((each) => eventChance(each.occurred));
  const span = counted(chances.length, step);
  const headline = lead(
    `An event within ${span}: `,
    element("b", "", percent(chances.at(-1))),
    ".",
  );
  if (chances.length === 1) return fill("next", headline, follows(question));
  const within = (index) => `within ${counted(index + 1, step)}`;
  const chart = peaks(chances, {
    title: `The chance of an event by each ${step}`,
    lowestTop: 0.01,
    format: percent,
    describe: within,
    across: [`1 ${step}`, span],
  });
  const facts = `In the next ${step}: ${percent(chances[0])}. The median wait is ${medianWait(result, step)[1]}.`;
  fill("next", headline, follows(question), chart, note(facts));
}

export function showComponents({ components }) {
  const parts = components.filter((part, rank) => part.weight >= 0.0005 || rank < 3).slice(0, 8);
  if (parts.length) fill("components", bars(parts.map((part) => [part.name, part.weight])));
}
