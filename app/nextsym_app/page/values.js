// The next real value as intervals, and those after it as a fan.

import { fill } from "./cards.js";
import { line, plot, range, shape } from "./charts.js";
import { element, label, lead, note, table } from "./dom.js";
import { follows } from "./next.js";
import { bySpread, counted } from "./wording.js";

const MOST_CHARTS = 6;
const FEWEST_PAST = 60;

export const part = (value, index) => (Array.isArray(value) ? value[index] : value);

// A name for each coordinate of this value, or a single null if it is a number.
export function coordinateNames(value, question) {
  if (!Array.isArray(value)) return [null];
  return value.map((_, i) =>
    question.columns.length === value.length ? question.columns[i] : `coordinate ${i + 1}`,
  );
}

export function chartsFor(names, draw) {
  const charts = names
    .slice(0, MOST_CHARTS)
    .flatMap((name, i) => [name && note(label(name)), draw(i)]);
  return [
    ...charts,
    names.length > MOST_CHARTS && note(`Only the first ${MOST_CHARTS} are drawn.`),
  ];
}

// At 5, 25, 50, 75 and 95%.
const quantiles = (step, index) => step.quantiles.map((each) => part(each.value, index));

function inWords(step, index) {
  const all = quantiles(step, index);
  const [low, lower, median, upper, high] = all.map(bySpread(all[3] - all[1] || all[4] - all[0]));
  return { median, half: `${lower} to ${upper}`, most: `${low} to ${high}` };
}

function intervals(title, step, names) {
  const rows = names.map((name, index) => {
    const { median, half, most } = inWords(step, index);
    return [...(name ? [label(name)] : []), median, half, most];
  });
  return table(
    title,
    [...(names[0] ? ["Of"] : []), "Median", "50% interval", "90% interval"],
    rows,
  );
}

function fan(past, steps) {
  const { low, high, y } = range([...past, ...steps.flat()]);
  const points = (rank) => steps.map((step, i) => `${past.length + i + 0.5},${y(step[rank])}`);
  const band = (from, to) =>
    shape("polygon", {
      class: "fan",
      points: [...points(from), ...points(to).reverse()].join(" "),
    });
  const shapes = [
    shape("path", { class: "rule", d: `M${past.length} 0V1` }),
    band(0, 4),
    band(1, 3),
    shape("polyline", { class: "line median", points: points(2).join(" ") }),
    line(past, y),
  ];
  const across = [
    past.length ? `${counted(past.length, "step")} back` : "now",
    `${steps.length} ahead`,
  ];
  const title = "The latest values, and intervals for those to come";
  return plot(
    title,
    past.length + steps.length,
    shapes,
    [high, low].map(bySpread((high - low) / 4)),
    across,
    "tall",
  );
}

export function showValues(result, question) {
  const names = coordinateNames(result.mean, question);
  const { median, most } = inWords(result, 0);
  const headline = names[0]
    ? lead(`The next ${names.length} values, each on its own.`)
    : lead("About ", element("b", "", median), `, and 9 times in 10 from ${most}.`);
  fill("next", headline, follows(question), intervals("The next value", result, names));
  if (!result.horizon) return;
  const past = question.symbols.slice(-Math.max(FEWEST_PAST, 3 * result.horizon.length));
  const draw = (i) =>
    fan(
      past.map((value) => part(value, i)),
      result.horizon.map((step) => quantiles(step, i)),
    );
  const last = `${counted(result.horizon.length, "step")} ahead`;
  const key = note(`The dark band holds half of the chance, and the light one 90%. At ${last}:`);
  fill("ahead", ...chartsFor(names, draw), key, intervals(last, result.horizon.at(-1), names));
}
