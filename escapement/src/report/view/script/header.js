// The facts of the run, its failure, and the commands that make it again.

import { commands, events, facts, failure, nameOf } from "./data.js";
import { byId, clickable, fill, make } from "./dom.js";
import { instant } from "./numbers.js";
import { goTo } from "./view.js";

/** @param {string} command */
function commandLine(command) {
  const copy = () => navigator.clipboard.writeText(command).then(() => fill(button, "Copied"));
  const button = clickable("button", copy, "Copy");
  return make("div", make("code", command), button);
}

/** @param {number} index */
function evidenceLink(index) {
  const { place, at } = events[index];
  return clickable("button.link", () => goTo(index), `evidence: ${nameOf(place)} at ${instant(at)}`);
}

export function startHeader() {
  fill(byId("facts"), ...facts.map(([name, value]) => make("div", make("dt", name), make("dd", value))));
  fill(byId("commands"), ...commands.map(commandLine));
  byId("show-commands").hidden = commands.length === 0;
  if (!failure) return;
  const { headline, name, source } = failure.check;
  byId("failure").hidden = false;
  fill(
    byId("failure"),
    make("strong", headline),
    make("small", `check: ${name}${source ? `, ${source}` : ""}`),
    ...failure.evidence.slice(-6).map(evidenceLink),
    make("p", failure.detail),
  );
}
