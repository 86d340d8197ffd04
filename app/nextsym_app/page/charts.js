// Bars and columns. Text goes in through textContent alone, so labels stay text.

const MOST_COLUMNS = 240;

export function element(tag, className, ...children) {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children);
  return node;
}

export function percent(probability) {
  if (probability > 0.9995) return probability >= 1 - 1e-12 ? "100%" : "> 99.9%";
  if (probability < 0.0005) return probability === 0 ? "0%" : "< 0.1%";
  return `${(100 * probability).toFixed(1)}%`;
}

// Rows are [label, share from 0 to 1, text to show for it].
export function bars(rows) {
  const cells = rows.flatMap(([text, share, value = percent(share)]) => {
    const label = element("span", "label", text);
    const bar = element("div", "bar");
    label.title = text;
    bar.style.width = `${100 * share}%`;
    return [label, element("div", "track", bar), element("span", "value", value)];
  });
  return element("div", "bars", ...cells);
}

function shape(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

// One column a value, or the mean of each stretch if there are many. Nulls are left out.
export function columns(values, title, format, describe) {
  const size = Math.ceil(values.length / MOST_COLUMNS);
  const means = [];
  for (let start = 0; start < values.length; start += size) {
    const present = values.slice(start, start + size).filter((value) => value !== null);
    means.push(present.length ? present.reduce((a, b) => a + b) / present.length : 0);
  }
  const [low, high] = [Math.min(0, ...means), Math.max(1e-9, ...means)];
  const rectangles = means.map((mean, index) => {
    const first = index * size;
    const last = Math.min(first + size, values.length);
    const where = size === 1 ? describe(first) : `${first + 1} to ${last}`;
    const box = { x: index + 0.08, width: 0.84, y: -Math.max(mean, 0), height: Math.abs(mean) };
    return shape("rect", box, shape("title", {}, `${where}: ${format(mean)}`));
  });
  const frame = { viewBox: `0 ${-high} ${means.length} ${high - low}`, preserveAspectRatio: "none" };
  const axis = (className, ...ends) =>
    element("div", className, ...ends.map((end) => element("span", "", end)));
  return element(
    "div",
    "plot",
    axis("axis upright", format(high), format(low)),
    shape("svg", { ...frame, role: "img", "aria-label": title }, ...rectangles),
    element("span", ""),
    axis("axis", "1", size > 1 ? `means of ${size}` : "", values.length.toLocaleString("en")),
  );
}
