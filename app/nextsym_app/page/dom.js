// Building blocks. Strings become text nodes, so what users send stays text.

export const byId = (id) => document.getElementById(id);

export function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children);
  return node;
}

export function withAttributes(node, attributes) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  return node;
}

export const note = (...parts) => element("p", "note", ...parts);
export const warning = (text) => element("p", "warning", text);
export const lead = (...parts) => element("p", "lead", ...parts);
export const label = (text) => element("bdi", "label", text);

export function button(content, onClick, className = "quiet") {
  const node = withAttributes(element("button", className, content), { type: "button" });
  node.addEventListener("click", () => onClick(node));
  return node;
}

// A wide table scrolls inside its own box, which the keyboard can reach.
export function table(title, headings, rows) {
  const head = headings.map((heading) =>
    withAttributes(element("th", "", heading), { scope: "col" }),
  );
  const body = rows.map((cells) =>
    element("tr", "", ...cells.map((cell) => element("td", "", cell))),
  );
  const whole = element(
    "table",
    "",
    element("thead", "", element("tr", "", ...head)),
    element("tbody", "", ...body),
  );
  return withAttributes(element("div", "scroller", whole), {
    role: "region",
    "aria-label": title,
    tabindex: 0,
  });
}

export function downloadButton(title, name, type, makeText) {
  return button(title, () => {
    const href = URL.createObjectURL(new Blob([makeText()], { type }));
    withAttributes(element("a"), { href, download: name }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  });
}
