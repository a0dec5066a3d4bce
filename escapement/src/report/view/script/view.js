// What the reader is looking at, and the ways to change it.

import { eventAxis, timeAxis } from "./axis.js";
import { lastEvent } from "./data.js";
import { momentAt, times, valueAt } from "./moments.js";
import { clamp } from "./numbers.js";

export const view = {
  moment: lastEvent,
  axis: eventAxis,
  /** The part of the axis that the timeline shows. */
  left: 0,
  span: eventAxis.length,
  playing: false,
};

export const currentEvent = () => Math.floor(view.moment);
export const currentTime = () => valueAt(times, view.moment);
export const currentPosition = () => valueAt(view.axis.scale, view.moment);

/** @type {(() => void)[]} */
const painters = [];
let paintDue = false;

/** Paints once, after all the changes that one input makes. */
export function repaint() {
  if (paintDue) return;
  paintDue = true;
  queueMicrotask(() => {
    paintDue = false;
    for (const paint of painters) paint();
  });
}

/**
 * Runs a painter after each change to the view or, given `inputs`, only when one of those has changed.
 * @type {(paint: () => void, inputs?: () => unknown[]) => void}
 */
export function watch(paint, inputs) {
  /** @type {unknown[]} */
  let painted = [];
  painters.push(() => {
    const now = inputs?.();
    if (now?.every((input, index) => input === painted[index])) return;
    painted = now ?? [];
    paint();
  });
}

/** @type {(left: number, span: number) => void} */
export function showPart(left, span) {
  view.span = Math.min(Math.max(span, view.axis.narrowest), view.axis.length);
  view.left = clamp(left, 0, view.axis.length - view.span);
  repaint();
}

/** Moves the cursor, and the timeline with it if it would be out of sight. @param {number} moment */
export function moveTo(moment) {
  view.moment = clamp(moment, 0, lastEvent);
  const position = currentPosition();
  if (position < view.left || position > view.left + view.span) showPart(position - view.span / 3, view.span);
  repaint();
}

/** Stops playing, and moves the cursor. @param {number} moment */
export function goTo(moment) {
  view.playing = false;
  moveTo(moment);
}

/** Zooms in by a factor, keeping one position where it is on the screen. @param {number} factor */
export function zoom(factor, fixed = clamp(currentPosition(), view.left, view.left + view.span)) {
  const share = (fixed - view.left) / view.span;
  showPart(view.left, view.span / factor);
  showPart(fixed - share * view.span, view.span);
}

/** The moments at the timeline's two edges. */
export function shownMoments() {
  const { axis, left, span } = view;
  return { start: left === 0 ? 0 : momentAt(axis.scale, left), end: momentAt(axis.scale, left + span) };
}

/** @type {(start: number, end: number) => void} */
export function showMoments(start, end) {
  const left = start <= 0 ? 0 : valueAt(view.axis.scale, start);
  showPart(left, valueAt(view.axis.scale, end) - left);
}

/** @param {boolean} toScale */
export function drawToScale(toScale) {
  const { start, end } = shownMoments();
  view.axis = toScale ? timeAxis : eventAxis;
  showMoments(start, end);
}
