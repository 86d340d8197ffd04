// Made-up data, drawn from a fixed seed.

function randomNumbers(seed) {
  return () => (seed = (seed * 48271) % 2147483647) / 2147483647;
}

function weather() {
  const random = randomNumbers(20260);
  let isUnsettled = false;
  const days = Array.from({ length: 400 }, () => {
    if (random() < 0.04) isUnsettled = !isUnsettled;
    const [draw, sun, dry] = [random(), isUnsettled ? 0.1 : 0.75, isUnsettled ? 0.4 : 0.95];
    return draw < sun ? "sun" : draw < dry ? "cloud" : "rain";
  });
  return days.join("\n");
}

function sessions() {
  const random = randomNumbers(777);
  const links = {
    home: ["search", "search", "item"],
    search: ["item", "item", "search"],
    item: ["cart", "search", "item"],
    cart: ["paid", "paid", "item"],
  };
  const rows = ["session,page"];
  for (let session = 1; session <= 60; session++) {
    for (let page = "home", left = 9; page && left; left--) {
      rows.push(`s${session},${page}`);
      page = links[page]?.[Math.floor(3 * random())];
    }
  }
  return [...rows, "now,home", "now,search", "now,item", "now,cart"].join("\n");
}

function incidents() {
  const random = randomNumbers(4242);
  let daysAgo = 12;
  const dates = Array.from({ length: 30 }, () => {
    const date = new Date(Date.now() - daysAgo * 864e5).toISOString().slice(0, 10);
    daysAgo += 25 + Math.floor(20 * random() + 20 * random());
    return date;
  });
  return ["date", ...dates.reverse()].join("\n");
}

// Each is a text and the form's fields that go with it.
export const examples = {
  "Weather with hidden spells": [weather, {}],
  "Click sessions": [sessions, { column: "page", group: "session" }],
  "Incident dates": [incidents, { horizon: "30" }],
  Text: [() => "the cat sat on the mat. the dog sat on the log. the cat saw the do", { format: "chars" }],
};
