// The request as a shell command.

import { fill } from "./cards.js";
import { byId, downloadButton, element } from "./dom.js";

const LONGEST_COMMAND = 4000;

const shellQuoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;

export function showCommand(route, request) {
  const text = JSON.stringify(request);
  const isShort = text.length <= LONGEST_COMMAND;
  const parts = [
    `curl ${shellQuoted(new URL(`${route}?wait=60`, document.baseURI).href)}`,
    "-H 'Content-Type: application/json'",
    ...(byId("key").value ? ['-H "Authorization: Bearer $NEXTSYM_API_KEY"'] : []),
    isShort ? `-d ${shellQuoted(text)}` : "--data-binary @request.json",
  ];
  const download = downloadButton(
    "Download request.json",
    "request.json",
    "application/json",
    () => text,
  );
  fill(
    "command",
    element("pre", "", parts.join(" \\\n  ")),
    !isShort && element("div", "row", download),
  );
}
