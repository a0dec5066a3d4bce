// The current event in full: what set it off, what came of it, and the narration that it falls under.

import { events, lastEvent, nameOf } from "./data.js";
import { byId, clickable, fill, make } from "./dom.js";
import { duration, lastUpTo } from "./numbers.js";
import { narrations } from "./story.js";
import { isDropped, receivedAt, sentAt } from "./traffic.js";
import { currentEvent, goTo, watch } from "./view.js";
/** @import { Message } from "./traffic.js" */

const SENT_MAX = 12;
const FATES = { in_flight: "in flight", lost: "lost", cut: "cut off", unheard: "receiver down", held: "held" };

/** @param {Message} message */
function sentLine(message) {
  const { to, text, fate, end, duplicate, sent, ended } = message;
  const outcome =
    fate === "delivered"
      ? clickable("button.link", () => goTo(end), `arrives after ${duration(ended - sent)}`)
      : make(isDropped(message) ? "span.bad" : "small", FATES[fate]);
  return make("div", make("small", `${duplicate ? "duplicate" : "sends"} to ${nameOf(to)}`), make("code", text), outcome);
}

/** @param {Message} message */
function causeLink({ from, sent, cause }) {
  const age = duration(events[currentEvent()].at - sent);
  return clickable("button.link", () => goTo(cause), `sent by ${nameOf(from)}, ${age} ago`);
}

function paintStep() {
  const index = currentEvent();
  const { kind, place, text, marks = [], notes = [], logs = [] } = events[index];
  const [received, sent] = [receivedAt(index), sentAt(index)];
  const chapter = lastUpTo(narrations, index);
  const narration = chapter >= 0 && kind !== "narration" && `${chapter + 1}. ${events[narrations[chapter]].text}`;
  fill(
    byId("step"),
    make(
      "div",
      make("small", `event ${index} of ${lastEvent}`),
      make("b", `${nameOf(place)} ${kind.replace("_", " ")}`),
      make(kind === "narration" ? "span" : "code", text),
      received && causeLink(received),
      ...marks.map((mark) => make("span.tag", mark)),
      ...notes.map((note) => make("b", note)),
      narration && make("small.chapter", narration),
    ),
    ...sent.slice(0, SENT_MAX).map(sentLine),
    sent.length > SENT_MAX && make("small", `and ${sent.length - SENT_MAX} more`),
    ...logs.map((line) => make("div", make("small", "logs"), make("code.log", line))),
  );
}

export const startStep = () => watch(paintStep, () => [currentEvent()]);
