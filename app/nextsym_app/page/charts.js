// Bars, and plots along a sequence. Plots stretch to their box, so their axes are ordinary text.

import { element, label, withAttributes } from "./dom.js";
import { percent } from "./wording.js";

const MOST_COLUMNS = 240;

// Rows are [name, share]. A name that is a node stands for something other than a label.
export function bars(rows) {
  const items = rows.map(([name, share]) => {
    const bar = element("div", "bar");
    bar.style.width = `${100 * share}%`;
    const title = typeof name === "string" ? label(name) : name;
    return element(
      "li",
      "",
      title,
      element("div", "track", bar),
      element("span", "value", percent(share)),
    );
  });
  return element("ul", "bars", ...items);
}

export function shape(tag, attributes, ...children) {
  const node = withAttributes(
    document.createElementNS("http://www.w3.org/2000/svg", tag),
    attributes,
  );
  node.append(...children);
  return node;
}

// The shapes lie in a box of `width` by 1, with 0 at the top.
export function plot(title, width, shapes, upright, across, className = "") {
  const axis = (name, marks) =>
    element("div", name, ...marks.map((mark) => element("span", "", mark)));
  const frame = {
    viewBox: `0 0 ${width} 1`,
    preserveAspectRatio: "none",
    role: "img",
    "aria-label": title,
  };
  const parts = [
    axis("axis upright", upright),
    shape("svg", frame, ...shapes),
    axis("axis across", across),
  ];
  return element("div", `plot ${className}`, ...parts);
}

// Cuts a long sequence into as many stretches as can be drawn. Each is [start, values].
export function stretches(values) {
  const size = Math.ceil(values.length / MOST_COLUMNS);
  const count = Math.ceil(values.length / size);
  return Array.from({ length: count }, (_, i) => [
    i * size,
    values.slice(i * size, (i + 1) * size),
  ]);
}

// The least and the greatest that are present, and `y`, a value's height in a plot of them.
export function range(values) {
  let [low, high] = [Infinity, -Infinity];
  for (const value of values)
    if (value !== null) [low, high] = [Math.min(low, value), Math.max(high, value)];
  return { low, high, y: (value) => (high > low ? (high - value) / (high - low) : 0.5) };
}

// A column for each stretch, as tall as its largest value, so that no peak is lost.
// The scale reaches at least `lowestTop`, so that trifles do not look like peaks.
export function peaks(values, { title, lowestTop, format, describe, across }) {
  const { high, y } = range([0, Math.max(lowestTop, range(values).high)]);
  const columns = stretches(values).flatMap(([start, part]) => {
    const peak = range(part).high;
    if (peak === -Infinity) return [];
    const box = {
      x: start + 0.08 * part.length,
      width: 0.84 * part.length,
      y: y(peak),
      height: 1 - y(peak),
    };
    return shape(
      "rect",
      box,
      shape("title", {}, `${describe(start + part.indexOf(peak))}: ${format(peak)}`),
    );
  });
  return plot(title, values.length, columns, [format(high), "0"], across);
}

// A line through the values, broken at gaps. It reaches the extremes of each stretch.
export function line(values, y) {
  let isDrawing = false;
  const moves = stretches(values).map(([start, part]) => {
    const { low, high } = range(part);
    const move = isDrawing ? "L" : "M";
    isDrawing = low <= high;
    const x = start + part.length / 2;
    return isDrawing ? `${move}${x} ${y(low)}V${y(high)}` : "";
  });
  return shape("path", { class: "line", d: moves.join("") });
}
