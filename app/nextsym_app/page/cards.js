// The cards that hold an answer.

import { byId } from "./dom.js";

export function fill(id, ...children) {
  byId(id)
    .querySelector(".body")
    .replaceChildren(...children.filter(Boolean));
  byId(id).hidden = false;
  byId("empty").hidden = true;
}

export function clearCards() {
  for (const card of document.querySelectorAll("#results .card")) card.hidden = card.id !== "empty";
}

// Reads out the card's first lines, and brings the answer on screen if the card is not.
export function present(id, mayScroll) {
  const lines = [...byId(id).querySelectorAll(".lead, #follows")].map((line) => line.textContent);
  byId("announcement").textContent = lines.join(" ");
  const { top } = byId(id).getBoundingClientRect();
  if (mayScroll && (top < 0 || top > innerHeight / 2)) byId("results").scrollIntoView();
}
