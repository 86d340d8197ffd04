// The regimes behind the followed run, as bands over its data.

import { fill } from "./cards.js";
import { line, plot, range, shape, stretches } from "./charts.js";
import { button, element, label, lead, note, table, warning, withAttributes } from "./dom.js";
import { chartsFor, coordinateNames, part } from "./values.js";
import { bySpread, counted, percent, place, symbolName, textOf } from "./wording.js";

const MOST_LANES = 6;
const COLOURS = 12;

const tint = (state) => `tint-${state % COLOURS}`;
const regime = (state) =>
  element("span", "regime", element("span", `swatch ${tint(state)}`), `Regime ${state + 1}`);

export function offerRegimes(find) {
  fill(
    "regimes",
    note("Does the data switch between states, such as calm and stormy?"),
    element("div", "row", button("Find regimes", find)),
  );
}

// Each is [state, start, length].
function visitsOf(path) {
  const visits = [];
  path.forEach((state, index) =>
    state === path[index - 1] ? visits.at(-1)[2]++ : visits.push([state, index, 1]),
  );
  return visits;
}

function bands(visits, states) {
  const outlines = Array(states).fill("");
  for (const [state, start, length] of visits)
    outlines[state] += `M${start} 0h${length}v1h${-length}z`;
  return outlines.map((d, state) => shape("path", { class: `band ${tint(state)}`, d }));
}

// A lane for each common symbol, marked as high as its share of each stretch.
function lanes(result, { symbols, step }) {
  const share = (column) =>
    result.occupancy.reduce(
      (sum, weight, state) => sum + weight * result.emission[state][column],
      0,
    );
  const columns = [...result.alphabet.keys()]
    .sort((a, b) => share(b) - share(a))
    .slice(0, MOST_LANES);
  const shown = step ? [1] : columns.map((column) => result.alphabet[column]);
  const cut = stretches(symbols.map(textOf));
  const marks = shown.map(textOf).flatMap((text, lane) =>
    cut.map(([start, texts]) => {
      const count = texts.filter((each) => each === text).length;
      const height = (0.7 * Math.max(count / texts.length, 0.15)) / shown.length;
      return count
        ? `M${start} ${(lane + 0.85) / shown.length}h${texts.length}v${-height}h${-texts.length}z`
        : "";
    }),
  );
  return [
    shape("path", { class: "marks", d: marks.join("") }),
    shown.map((symbol) => label(symbolName(symbol, step))),
  ];
}

function charts(result, question, visits) {
  const { symbols } = question;
  const across = [
    place(question, 0),
    question.step ? "the end" : place(question, symbols.length - 1),
  ];
  const draw = (data, upright, className) =>
    plot(
      "The data over a band for each visit to a regime",
      symbols.length,
      [...bands(visits, result.states), data],
      upright,
      across,
      className,
    );
  if (!question.isReal) return [draw(...lanes(result, question), "lanes")];
  return chartsFor(coordinateNames(result.means[0], question), (index) => {
    const values = symbols.map((value) => part(value, index));
    const { low, high, y } = range(values);
    return draw(line(values, y), [high, low].map(bySpread((high - low) / 4)), "tall");
  });
}

function character(result, state, step) {
  if (result.means) {
    const spreads = [result.standard_deviations[state]].flat();
    const parts = [result.means[state]]
      .flat()
      .map((mean, i) => [mean, spreads[i]].map(bySpread(spreads[i])).join(" ± "));
    return parts.join(", ");
  }
  const chances = result.alphabet.map((symbol, column) => [
    symbolName(symbol, step),
    result.emission[state][column],
  ]);
  const likeliest = chances
    .sort((a, b) => b[1] - a[1])
    .filter(([, chance], rank) => rank === 0 || (rank < 3 && chance >= 0.02));
  return element(
    "span",
    "",
    ...likeliest.flatMap(([name, chance], rank) => [
      rank ? ", " : "",
      label(name),
      `\u00a0${percent(chance)}`,
    ]),
  );
}

export function showRegimes(result, question) {
  const visits = visitsOf(result.path);
  const unit = question.step ?? "step";
  const now = result.current.indexOf(Math.max(...result.current));
  const headline =
    result.states === 1
      ? lead("No regimes: one state explains the data.")
      : lead(
          `${result.states} regimes. The data end in `,
          element("b", "", `regime ${now + 1}`),
          `, at ${percent(result.current[now])}.`,
        );
  const rows = result.occupancy.map((share, state) => {
    const stay = result.mean_duration[state];
    return [
      regime(state),
      character(result, state, question.step),
      percent(share),
      stay ? counted(Number(stay.toPrecision(2)), unit) : "for good",
    ];
  });
  const changes = visits
    .slice(1)
    .slice(-5)
    .map(([state, start]) => `to ${state + 1} at ${place(question, start)}`);
  const takesFocus = document.activeElement.matches("#regimes button"); // which is about to go
  fill(
    "regimes",
    withAttributes(headline, { tabindex: -1 }),
    result.caution && warning(result.caution),
    ...charts(result, question, visits),
    table("Regimes", ["Regime", "Looks like", "Share", "Lasts"], rows),
    changes.length > 0 && note(`The latest changes: ${changes.join(", ")}.`),
  );
  if (takesFocus) headline.focus();
}
