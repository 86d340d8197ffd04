// Joins the form to the answer, and picks up where a reload left off.

import { answer } from "./answer.js";
import { clearCards } from "./cards.js";
import { byId } from "./dom.js";
import { examples } from "./examples.js";
import { recall, remember } from "./memory.js";
import { listModels, offerModels } from "./models.js";
import { currentPicks, resetPreview } from "./preview.js";
import { showProblem } from "./problems.js";
import { perform, stop } from "./progress.js";
import { Problem } from "./service.js";
import { currentSettings, setSettings } from "./settings.js";
import { currentSource, setSource, watchSource } from "./source.js";

function predict({ mayScroll = true } = {}) {
  const [source, settings] = [currentSource(), currentSettings()];
  perform(byId("predict"), (work) => {
    clearCards();
    remember({
      source,
      settings,
      picks: currentPicks(),
      example: byId("example").value,
      isAsked: true,
    });
    return answer(work, source, settings, mayScroll);
  });
}

// What was set for one set of data would misread the next.
function forgetData() {
  stop();
  clearCards();
  resetPreview();
  setSettings({});
  byId("example").value = "";
  remember({ source: null, wantsRegimes: false });
}

function load({ source, settings, picks, example }) {
  byId("example").value = example;
  setSource(source);
  offerModels(
    [...byId("form").elements.using.options].map((option) => option.value),
    settings.using ?? "",
  );
  setSettings(settings, { all: true });
  resetPreview(picks);
}

function refreshModels() {
  listModels({ tries: 1 }).catch((error) => {
    if (error.status === 401) byId("key-field").hidden = false;
  });
}

watchSource({
  onReplace: forgetData,
  onArrive: predict,
  onProblem: (cause) => showProblem(new Problem({ field: "data", cause })),
});
byId("form").addEventListener("submit", (event) => {
  event.preventDefault();
  predict();
});
// More columns may be still to pick, so the page stays where it is.
byId("preview").addEventListener("change", () => predict({ mayScroll: false }));
byId("key").addEventListener("change", refreshModels);
byId("example").append(...Object.keys(examples).map((title) => new Option(title)));
byId("example").addEventListener("change", ({ target }) => {
  if (!target.value) return;
  const { text, settings = {}, picks = [], wantsRegimes = false } = examples[target.value];
  load({ source: { text: text() }, settings, picks, example: target.value });
  remember({ wantsRegimes });
  predict();
});

refreshModels();
if (recall().source) {
  load(recall());
  if (recall().isAsked) predict();
}
