// From a reading and the settings to the question: the runs, the one to follow, and who learns them.

import { Problem } from "./service.js";
import { counted, textOf } from "./wording.js";

const EVENT_STEPS = 30;
const REAL_STEPS = 20;
const LEARNER_FIELDS = ["alphabet", "model", "seed", "ends", "states", "variance", "period"];

const only = (fields, names) =>
  Object.fromEntries(
    Object.entries(fields).filter(([name, value]) => names.includes(name) && value !== undefined),
  );

// The fields that every request about these data shares. A JSON file may bring some of its own.
function learnerFor(reading, settings) {
  if (settings.using) return { using: settings.using };
  const own = only(reading.fields, LEARNER_FIELDS);
  if (settings.model === "auto") return own;
  if (reading.is_real) {
    const unfit = (field, what) =>
      new Problem({
        field,
        cause: `These are measurements, and ${what} is for labels.`,
        fix: "Choose auto, or set `real` to labels.",
      });
    if (settings.model !== "hmm") throw unfit("model", settings.model);
    if (settings.method) throw unfit("method", settings.method);
    if (!settings.states)
      throw new Problem({
        field: "states",
        cause: "For measurements, hmm needs a number of states.",
        fix: "Give one, or choose auto.",
      });
    return { ...own, states: settings.states };
  }
  const model = { type: settings.model, ...only(settings, ["order", "states", "method", "event"]) };
  const hasIntegers = [...reading.fields.sequence].some((symbol) => typeof symbol === "number");
  if (hasIntegers && /^-?\d+$/.test(model.event)) model.event = Number(model.event);
  return { ...own, model };
}

function subjectOf(runs, ids, settings, goesOn) {
  if (settings.given) return "your path";
  if (!runs.length)
    return goesOn ? `the end of what ${settings.using} has learned` : "the start of a new run";
  return runs.length > 1
    ? `the last of ${counted(runs.length, "run")}, ${ids.at(-1)}`
    : "the end of the data";
}

// `saved` is the description of the saved model that the settings name.
export function questionOf(reading, settings, saved) {
  const { history = [], sequence, ...more } = reading.fields;
  const hasPath = Boolean(settings.given);
  const runs = hasPath || !reading.how ? history : [...history, sequence];
  const ids = runs.map((_, index) => textOf(reading.ids?.[index] ?? `no. ${index + 1}`));
  const warnings = [...(reading.warnings ?? [])];
  if (!reading.step && (settings.step || settings.end)) {
    warnings.push("“Count events by” and “Record ends on” are for event dates, and were not used.");
  }
  const size = runs.reduce((sum, run) => sum + [...run].length, 0);
  const isLearned = saved?.runs === runs.length && saved.observations === size;
  if (isLearned)
    warnings.push(
      `${saved.name} is just the size of these data, so it may have learned them, and does not score them.`,
    );
  const goesOn = saved?.runs === 1 && !runs.length && !hasPath;
  const learner = learnerFor(reading, settings);
  const defaultSteps = reading.step ? EVENT_STEPS : reading.is_real ? REAL_STEPS : 1;
  const steps = settings.horizon ?? more.horizon ?? defaultSteps;
  return {
    runs,
    ids,
    sequence,
    symbols: [...sequence],
    subject: subjectOf(runs, ids, settings, goesOn),
    hasPath,
    isReal: reading.is_real,
    step: reading.step,
    firstLine: hasPath ? null : reading.lines,
    columns: reading.table?.chosen.column ?? [],
    warnings,
    learner,
    isLearned,
    data: {
      sequence,
      ...(history.length && !isLearned && { history }),
      ...(saved && { new_run: !goesOn }),
    },
    forecast: {
      ...only(more, ["averaging", "rollouts"]),
      ...((steps > 1 || reading.step) && { horizon: steps }),
      ...(reading.step && { stationary: false }), // the record starts at its first event
    },
  };
}
