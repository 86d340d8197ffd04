// An answer for each run. A model that has learned a run finds it normal, so the runs are dealt
// into folds, and each fold is asked after a history of the others.

import { fingerprint } from "./memory.js";

const FOLDS = 5;
const FEW_RUNS = 10; // so few cannot spare a fifth, and each is a fold

// Each fold is [its runs' indices, its history's]. Shuffling by id makes the file's order count for nothing.
function deal(ids) {
  const keys = ids.map(fingerprint);
  const order = [...ids.keys()].sort((a, b) => keys[a] - keys[b]);
  const count = ids.length <= FEW_RUNS ? ids.length : FOLDS;
  // Histories of one size give p-values on one scale.
  const size = ids.length - Math.ceil(ids.length / count);
  return Array.from({ length: count }, (_, fold) => [
    order.filter((_, rank) => rank % count === fold),
    order.filter((_, rank) => rank % count !== fold).slice(0, size),
  ]);
}

// The entries, in the file's order and each with its `id` and `run`, and a sentence on the method.
export async function askEach(ask, activity, route, more, { runs, ids, learner, isLearned }) {
  const isNew = learner.using && !isLearned;
  const folds = isNew ? [[[...runs.keys()], []]] : deal(ids);
  const fields = { ...(!isLearned && learner), ...more };
  const entries = [];
  for (const [fold, [own, others]] of folds.entries()) {
    const batch = { history: others.map((i) => runs[i]), sequences: own.map((i) => runs[i]) };
    const result = await ask(`${activity}, part ${fold + 1} of ${folds.length}`, route, {
      ...fields,
      ...batch,
    });
    own.forEach((i, rank) => (entries[i] = { ...result.results[rank], id: ids[i], run: runs[i] }));
    if ("ends" in result && !isNew) fields.ends = result.ends; // so that all folds are judged alike
  }
  const how = isNew
    ? `Each is taken as new to ${learner.using}.`
    : "Each is put to a model that learned only from the others.";
  return { entries, how };
}
