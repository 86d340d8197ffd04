// The cards that show a result.

import { bars, columns, element, percent } from "./charts.js";
import { curlCommand } from "./service.js";

const MOST_BARS = 12;
const LONGEST_COMMAND = 4000;

const note = (...parts) => element("p", "note", ...parts);
const number = (value) =>
  [value]
    .flat()
    .map((x) => Number(x.toPrecision(4)))
    .join(", ");

function fill(id, ...children) {
  const card = document.getElementById(id);
  card.querySelector(".body").replaceChildren(...children);
  card.hidden = false;
  return card;
}

export function clear() {
  for (const card of document.querySelectorAll("#results .card")) card.hidden = true;
}

function name(symbol, reading) {
  if (reading.step) return symbol ? "event" : "no event";
  const text = String(symbol?.rawJSON ?? symbol);
  return text === "" || text !== text.trim() ? JSON.stringify(text) : text;
}

function labelled(entries, reading) {
  return entries.slice(0, MOST_BARS).map((e) => [name(e.symbol, reading), e.probability]);
}

export function showPrediction(result, reading) {
  if (reading.is_real) showQuantiles(result);
  else showDistribution(result, reading);
  if (result.horizon) showHorizon(result.horizon, reading);
  const parts = result.components.filter((part, rank) => part.weight >= 0.0005 || rank < 3);
  if (parts.length) fill("components", bars(parts.slice(0, 8).map((p) => [p.name, p.weight])));
}

function showDistribution(result, reading) {
  const rows = labelled(result.distribution, reading);
  if (rows.length < result.alphabet_size) {
    rows.push(["(others)", Math.max(0, 1 - rows.reduce((sum, row) => sum + row[1], 0))]);
  }
  const facts = [`Entropy ${result.entropy_bits.toFixed(2)} bits.`];
  if (result.end_probability !== null) {
    facts.unshift(
      `Chance that the run ends here: ${percent(result.end_probability)}. The bars are for if it goes on.`,
    );
  }
  if (result.standard_error !== null)
    facts.push(`Sampling error ${percent(result.standard_error)}.`);
  if (result.novel_probability !== null) {
    facts.push(`Chance of a symbol not seen so far: ${percent(result.novel_probability)}.`);
  }
  fill("next", bars(rows), note(facts.join(" ")));
}

function showQuantiles(result) {
  const rows = result.quantiles.map((q) => [`below ${number(q.value)}`, q.probability]);
  const moments = `Mean ${number(result.mean)}, standard deviation ${number(result.standard_deviation)}.`;
  fill("next", bars(rows), note(moments));
}

function showHorizon(steps, reading) {
  const unit = reading.step ?? "step";
  const last = steps.at(-1);
  const event = (step) => step.occurred.find((entry) => entry.symbol === 1);
  const body = [bars(labelled(reading.step ? [event(last)] : last.occurred, reading))];
  if (reading.step) {
    const chances = steps.map((step) => event(step).probability);
    body.push(note(`By each ${unit}:`));
    body.push(columns(chances, "Chance by each step", percent, (i) => `${unit} ${i + 1}`));
  } else if (last.standard_error) {
    body.push(note(`Standard error at most ${percent(last.standard_error)}.`));
  }
  const title = `Chance of occurring within ${steps.length} ${unit}s`;
  fill("ahead", ...body).querySelector("h2").textContent = title;
}

export function showScore(result, reading) {
  const values = result.surprise_bits ?? result.log_densities.map((x) => x && -x / Math.LN2);
  if (!values.length) return;
  const symbols = [...reading.fields.sequence];
  const describe = (index) => `${index + 1}, ${name(symbols[index], reading)}`;
  const summary = reading.is_real
    ? "Each value's −log₂ density, given only what came before it."
    : `${result.bits_per_symbol.toFixed(3)} bits a symbol, each given only what came before it.`;
  const plot = columns(values, "Surprise", (bits) => `${number(bits)} bits`, describe);
  fill("surprise", plot, note(summary));
}

export function showCommand(route, request, hasKey) {
  const text = JSON.stringify(request);
  const isShort = text.length <= LONGEST_COMMAND;
  const command = element("pre", "", curlCommand(route, isShort ? request : null, hasKey));
  if (isShort) return fill("command", command);
  const link = element("a", "", "Download request.json");
  link.download = "request.json";
  link.href = URL.createObjectURL(new Blob([text], { type: "application/json" }));
  return fill("command", command, note(link));
}
