// Surprise along the followed run, and the places where it peaks.

import { fill } from "./cards.js";
import { peaks, shape } from "./charts.js";
import { button, element, label, note, withAttributes } from "./dom.js";
import { excerpt, place, symbolName } from "./wording.js";

const MOST_PLACES = 5;

const inBits = (bits) => `${bits.toFixed(1)} bits`;

// A density depends on the units, so real values are measured against the median one.
export function realSurprises(logDensities) {
  const sorted = Float64Array.from(logDensities.filter((each) => each !== null)).sort();
  const median = sorted[sorted.length >> 1];
  return logDensities.map((each) => (each === null ? null : Math.max(0, median - each) / Math.LN2));
}

function places(bits, question, chart) {
  const { sequence, symbols, step } = question;
  const context = withAttributes(note("Choose a place to see what surrounds it."), {
    role: "status",
  });
  const marker = shape("path", { class: "marker" });
  chart.querySelector("svg").prepend(marker);
  const ranked = [...bits.keys()]
    .filter((index) => bits[index] >= 1)
    .sort((a, b) => bits[b] - bits[a]);
  const items = ranked.slice(0, MOST_PLACES).map((index) => {
    const reach = typeof sequence === "string" ? 20 : 3;
    const show = () => {
      marker.setAttribute("d", `M${index + 0.5} 0V1`);
      context.replaceChildren(
        `Around ${place(question, index)}: `,
        label(excerpt(sequence, index - reach, index + reach + 1, step)),
      );
    };
    const name = label(symbolName(symbols[index], step));
    return element(
      "li",
      "",
      button(place(question, index), show, "link"),
      " ",
      name,
      " ",
      element("span", "value", inBits(bits[index])),
    );
  });
  return items.length
    ? [element("ol", "places", ...items), context]
    : [note("Nothing here was a surprise.")];
}

export function showSurprise(result, question) {
  const bits = result.surprise_bits ?? realSurprises(result.log_densities);
  if (bits.every((each) => each === null)) return;
  const where = (index) => place(question, index);
  const across = [where(0), question.step ? "the end" : where(bits.length - 1)];
  const chart = peaks(bits, {
    title: "The largest surprise in each stretch",
    lowestTop: 4,
    format: inBits,
    describe: where,
    across,
  });
  const which = question.hasPath
    ? " of your path"
    : question.runs.length > 1
      ? " of the last run"
      : "";
  const scale = question.isReal
    ? "A typical value has 0."
    : `The mean is ${result.bits_per_symbol.toFixed(2)}.`;
  const about = `How unexpected each ${question.step ?? "step"}${which} was. One more bit is half as likely. ${scale}`;
  fill("surprise", note(about), chart, ...places(bits, question, chart));
}
