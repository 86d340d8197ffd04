// The data: typed, pasted, dropped or chosen. A file is sent as it is, and the box shows its start.

import { byId } from "./dom.js";
import { counted, whole } from "./wording.js";

const SHOWN_BYTES = 100_000;
const LARGEST_BYTES = 12 << 20; // well past what the service reads, and near what a tab can remember

const box = byId("data");
let file = null; // { name, bytes }

export const currentSource = () => file ?? { name: "", text: box.value };

function startOf(bytes) {
  try {
    const text = new TextDecoder("utf-8", { fatal: true }).decode(bytes.subarray(0, SHOWN_BYTES), {
      stream: true,
    });
    return text.includes("\0") ? null : text;
  } catch {
    return null;
  }
}

function describe(remark = "") {
  const size =
    file &&
    (file.size < 1000 ? counted(file.size, "byte") : `${whole(Math.round(file.size / 1000))} KB`);
  byId("source").textContent = file ? `${file.name}, ${size}. ${remark}` : "";
  byId("clear").hidden = !file && !box.value;
}

export function setSource(source) {
  file = "text" in source ? null : source;
  const text = file ? startOf(file.bytes) : source.text;
  box.value = text ?? "";
  box.scrollTop = 0;
  // Editing would drop the part that is not shown.
  box.readOnly = Boolean(file) && (text === null || file.size > SHOWN_BYTES);
  box.hidden = text === null;
  describe(
    box.readOnly && !box.hidden
      ? "All of it is used, but only its start is shown, so it cannot be edited here. Paste over it, or press Clear."
      : "",
  );
}

// `onReplace` hears that the old data are gone, and `onArrive` that new ones are whole.
export function watchSource({ onReplace, onArrive, onProblem }) {
  function replace(source) {
    if (file || box.value) onReplace();
    setSource(source);
  }

  async function take(files) {
    if (!files.length) return;
    if (files.length > 1) return onProblem("Drop one file at a time.");
    const [{ name, size }] = files;
    if (size > LARGEST_BYTES)
      return onProblem(`${name} is too large for this page. The nextsym command can read it.`);
    const buffer = await files[0].arrayBuffer().catch(() => null);
    if (!buffer)
      return onProblem(`${name} cannot be opened. If it is a folder, drop a file from it.`);
    replace({ name, size, bytes: new Uint8Array(buffer) });
    onArrive();
  }

  box.addEventListener("beforeinput", () => {
    if (2 * (box.selectionEnd - box.selectionStart) > box.value.length && !box.readOnly)
      onReplace();
  });
  box.addEventListener("input", () => {
    if (!box.value) onReplace();
    file = null;
    describe();
  });
  document.addEventListener("paste", (event) => {
    if (event.target !== box && event.target.closest?.("input")) return;
    const text = event.clipboardData.getData("text/plain");
    // Pasting into one's own text is editing. Anywhere else it brings new data.
    if (text && event.target === box && !box.readOnly && !byId("example").value) return;
    event.preventDefault();
    if (text) replace({ text });
    else take(event.clipboardData.files);
  });
  document.addEventListener("dragover", (event) => {
    event.preventDefault();
    document.body.classList.add("dropping");
  });
  document.addEventListener("dragleave", () => document.body.classList.remove("dropping"));
  document.addEventListener("drop", (event) => {
    document.body.classList.remove("dropping");
    const { files } = event.dataTransfer;
    if (!files.length && event.target.closest?.("input")) return;
    event.preventDefault();
    const text = event.dataTransfer.getData("text/plain");
    if (files.length) return take(files);
    if (!text || box.value.includes(text)) return; // a slip while selecting must not lose the rest
    replace({ text });
    onArrive();
  });
  byId("choose").addEventListener("click", () => byId("file").click());
  byId("file").addEventListener("change", async ({ target }) => {
    await take(target.files);
    target.value = ""; // so that the same file can be chosen again
  });
  byId("clear").addEventListener("click", () => {
    replace({ text: "" });
    box.focus();
  });
}
