// The whole run in a strip: its outages, the part that the timeline shows, and the cursor to drag.

import { Pen } from "./canvas.js";
import { outages } from "./cluster.js";
import { faded, theme } from "./colours.js";
import { lastEvent } from "./data.js";
import { byId } from "./dom.js";
import { momentAt, valueAt } from "./moments.js";
import { instant } from "./numbers.js";
import { blamed } from "./story.js";
import { currentEvent, currentPosition, currentTime, goTo, view, watch } from "./view.js";

const KNOB_RADIUS = 7;

function paintScrubber() {
  const pen = new Pen("scrubber");
  const middle = pen.height / 2;
  /** @param {number} position */
  const x = (position) => KNOB_RADIUS + (position / view.axis.length) * (pen.width - 2 * KNOB_RADIUS);
  /** @type {(from: number, to: number, height: number, colour: string) => void} */
  const bar = (from, to, height, colour) =>
    pen.box(x(from), middle - height / 2, Math.max(2, x(to) - x(from)), height, colour, 3);
  /** @param {number} moment */
  const position = (moment) => valueAt(view.axis.scale, moment);

  if (view.span < view.axis.length) bar(view.left, view.left + view.span, 24, faded(theme.accent, 0.2));
  bar(0, view.axis.length, 6, theme.line);
  for (const { start, end } of outages) bar(position(start), position(end), 6, faded(theme.warning, 0.45));
  for (const index of blamed) bar(position(index), position(index), 18, theme.danger);
  pen.disc([x(currentPosition()), middle], KNOB_RADIUS, theme.accent);
  pen.disc([x(currentPosition()), middle], 3, theme.paper);

  byId("scrubber").ariaValueNow = `${currentEvent()}`;
  byId("scrubber").ariaValueText = byId("clock").textContent = instant(currentTime(), 6);
}

export function startScrubber() {
  const strip = byId("scrubber");
  /** @param {PointerEvent} pointer */
  const scrub = ({ offsetX }) => {
    const share = (offsetX - KNOB_RADIUS) / (strip.clientWidth - 2 * KNOB_RADIUS);
    goTo(momentAt(view.axis.scale, share * view.axis.length));
  };
  strip.ariaValueMax = `${lastEvent}`;
  strip.onpointerdown = (pointer) => {
    strip.setPointerCapture(pointer.pointerId);
    scrub(pointer);
  };
  strip.onpointermove = (pointer) => strip.hasPointerCapture(pointer.pointerId) && scrub(pointer);
  watch(paintScrubber);
}
