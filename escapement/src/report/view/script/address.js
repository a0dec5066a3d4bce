// Keeps the position in the address, as `#event=120&from=0&to=300&axis=time`.

import { timeAxis } from "./axis.js";
import { lastEvent } from "./data.js";
import { climax } from "./story.js";
import { currentEvent, drawToScale, goTo, showMoments, shownMoments, view, watch } from "./view.js";

/** A longer run opens zoomed in, since no arrow could be made out in the whole. */
const EVENTS_AT_A_GLANCE = 1200;
/** Browsers refuse to change the address many times a second. */
const SETTLE_MS = 150;

function readAddress() {
  const address = new URLSearchParams(location.hash.slice(1));
  /** @type {(name: string, otherwise: number) => number} */
  const number = (name, otherwise) => {
    const value = parseFloat(address.get(name) ?? "");
    return Number.isFinite(value) ? value : otherwise;
  };
  drawToScale(address.get("axis") === "time");
  const [from, to] = lastEvent > EVENTS_AT_A_GLANCE ? [climax - 400, climax + 20] : [0, lastEvent];
  showMoments(number("from", from), number("to", to));
  goTo(number("event", climax));
}

function writeAddress() {
  const { start, end } = shownMoments();
  const axis = view.axis === timeAxis ? "&axis=time" : "";
  history.replaceState(null, "", `#event=${currentEvent()}&from=${+start.toFixed(2)}&to=${+end.toFixed(2)}${axis}`);
}

export function startAddress() {
  readAddress();
  addEventListener("hashchange", readAddress);
  let pending = 0;
  watch(() => {
    clearTimeout(pending);
    pending = setTimeout(writeAddress, SETTLE_MS);
  });
}
