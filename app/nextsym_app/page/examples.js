// Made-up data, drawn from a fixed seed.

function randomNumbers(seed) {
  return () => (seed = (seed * 48271) % 2147483647) / 2147483647;
}

const dateBefore = (days) => new Date(Date.now() - days * 864e5).toISOString().slice(0, 10);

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
    for (let page = "home", left = 30; page && left; left--) {
      rows.push(`s${session},${page}`);
      page = links[page]?.[Math.floor(3 * random())];
    }
  }
  return [...rows, "s61,home", "s61,paid"].join("\n");
}

function incidents() {
  const random = randomNumbers(4242);
  let daysAgo = 12;
  const dates = Array.from({ length: 30 }, () => {
    const date = dateBefore(daysAgo);
    daysAgo += 25 + Math.floor(20 * random() + 20 * random());
    return date;
  });
  return ["date", ...dates.reverse()].join("\n");
}

function repairs() {
  const random = randomNumbers(1618);
  const rows = ["machine,date"];
  for (let machine = 1; machine <= 12; machine++) {
    const gap = 30 + 60 * random();
    for (let daysAgo = gap * random(); daysAgo < 600; daysAgo += gap * (0.8 + 0.4 * random())) {
      rows.push(`m${machine},${dateBefore(daysAgo)}`);
    }
  }
  return rows.join("\n");
}

function load() {
  const random = randomNumbers(31415);
  const noise = () => 4 * (random() + random() + random() - 1.5);
  return Array.from({ length: 240 }, (_, hour) =>
    (50 + 12 * Math.sin((Math.PI * hour) / 12) + noise()).toFixed(1),
  ).join("\n");
}

export const examples = {
  "Click sessions": {
    text: sessions,
    picks: [
      ["column", "page"],
      ["group", "session"],
    ],
    settings: { given: "home, item, cart" },
  },
  "Weather with hidden spells": { text: weather, wantsRegimes: true },
  "Hourly load": { text: load, settings: { horizon: 24 } },
  "Incident dates": { text: incidents },
  "Repairs in a fleet": {
    text: repairs,
    picks: [
      ["column", "date"],
      ["group", "machine"],
    ],
  },
  Text: {
    text: () => "the cat sat on the mat. the dog sat on the log. the cat saw the do",
    settings: { format: "chars" },
  },
};
