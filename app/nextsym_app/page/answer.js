// The whole job, in the order that its cards appear: read, predict, score, and offer the rest.

import { fill, present } from "./cards.js";
import { showCommand } from "./command.js";
import { byId, note, warning, withAttributes } from "./dom.js";
import { askEach } from "./folds.js";
import { recall, remember } from "./memory.js";
import { describeModel, offerSaving, suited } from "./models.js";
import { showComponents, showNext } from "./next.js";
import { currentPicks, showPreview } from "./preview.js";
import { perform } from "./progress.js";
import { questionOf } from "./question.js";
import { offerRegimes, showRegimes } from "./regimes.js";
import { showFleet, showOddRealRuns, showOddRuns } from "./runs.js";
import { Problem, ask, call } from "./service.js";
import { readingOptions } from "./settings.js";
import { showSurprise } from "./surprise.js";
import { showValues } from "./values.js";
import { counted, symbolName } from "./wording.js";

const FEWEST_FOR_REGIMES = 15;

async function read(work, source, more) {
  const query = new URLSearchParams([
    ["name", source.name],
    ...readingOptions(),
    ...currentPicks(),
  ]);
  for (const [name, value] of Object.entries(more))
    if (value && !query.has(name)) query.set(name, value);
  work.report("Reading");
  const outcome = await call("POST", `read?${query}`, {
    body: source.bytes ?? source.text,
    work,
  }).catch((error) => error);
  work.signal.throwIfAborted();
  showPreview(outcome.table);
  if (outcome instanceof Error) throw outcome;
  return outcome;
}

async function prepare(work, source, settings) {
  const hasData = Boolean(source.bytes ?? source.text.trim());
  if (!hasData && !settings.using) {
    throw new Problem({
      field: "data",
      cause: "There are no data yet.",
      fix: "Paste some here, drop a file or pick an example.",
    });
  }
  if (!settings.using) {
    const reading = await read(work, source, { given: settings.given });
    return [questionOf(reading, settings), `Read as ${reading.how}.`];
  }
  const saved = await describeModel(work, settings.using);
  const reading = hasData
    ? await read(work, source, { real: saved.kind === "measurements" })
    : null;
  const how = `Using ${saved.name}, which has learned ${counted(saved.observations, "observation")}.`;
  return [
    questionOf(suited(reading, saved, settings), settings, saved),
    reading ? `Read as ${reading.how}. ${how}` : how,
  ];
}

function hintAtPath({ runs, isReal, step }) {
  const [run] = runs;
  if (!run || isReal || step || typeof run === "string") return "";
  const start = run.slice(0, 2).map((symbol) => symbolName(symbol));
  return `A path is the start of a new run, with commas, such as: ${start.join(", ")}`;
}

export async function answer(work, source, settings, mayScroll) {
  const [question, how] = await prepare(work, source, settings);
  const { learner, data, forecast, isReal, step, runs, symbols } = question;
  const asked = (...request) => ask(work, ...request);
  const routeOf = (name) => (isReal ? `${name}/real` : name);
  const showReading = (...more) =>
    fill(
      "read",
      withAttributes(note(how), { id: "how" }),
      ...[...question.warnings, ...more].map(warning),
    );
  showReading();
  byId("given-hint").textContent = hintAtPath(question);

  if (step && runs.length > 1 && !question.hasPath) {
    // A row's figures are exact. Rollouts give only each step's distribution, which is not shown.
    const more = { horizon: forecast.horizon, rollouts: 2 };
    showFleet(await askEach(asked, "Predicting", "predict/batch", more, question), question);
    present("fleet", mayScroll);
    return offerSaving(question);
  }
  const request = { ...learner, ...data, ...forecast };
  const prediction = await asked("Predicting", routeOf("predict"), request);
  if (learner.using && prediction.unknown_symbols) {
    showReading(
      `${learner.using} has never seen the label of ${counted(prediction.unknown_symbols, "symbol")} here.`,
    );
  }
  (isReal ? showValues : showNext)(prediction, question);
  present("next", mayScroll);
  showComponents(prediction);
  showCommand(routeOf("predict"), request);

  if (symbols.length > 1 && (question.hasPath || !question.isLearned)) {
    const scored = { ...learner, ...data, ...(!isReal && { per_symbol: true }) };
    showSurprise(await asked("Scoring", routeOf("score"), scored), question);
  }
  if (runs.length > 1 && !step) {
    const answers = await askEach(
      asked,
      "Scoring the runs",
      `${routeOf("score")}/batch`,
      {},
      question,
    );
    (isReal ? showOddRealRuns : showOddRuns)(answers);
  }

  // These are offered last, since taking one up stops whatever is still under way.
  offerSaving(question);
  if (symbols.length < FEWEST_FOR_REGIMES) return;
  const findRegimes = async (regimesWork) => {
    remember({ wantsRegimes: true });
    const fields = {
      ...data,
      using: learner.using,
      alphabet: learner.alphabet,
      states: settings.states,
    };
    showRegimes(await ask(regimesWork, "Finding regimes", routeOf("explain"), fields), question);
  };
  offerRegimes((origin) => perform(origin, findRegimes));
  if (recall().wantsRegimes) await findRegimes(work);
}
