// A moment is a place in the run: an event's index, plus how far it is towards the next event.
// Times would not do, since many events can share one.

import { events, lastEvent } from "./data.js";
import { between, clamp, lastUpTo } from "./numbers.js";
/** @import { TraceEvent } from "./data.js" */

/** @typedef {{start: number, end: number}} Stretch Two moments. What outlasts the run ends at infinity. */

export const times = Float64Array.from(events, (event) => event.at);

/** Reads a scale, which has a rising value for each event. @type {(scale: Float64Array, moment: number) => number} */
export function valueAt(scale, moment) {
  const index = clamp(Math.floor(moment), 0, lastEvent);
  return index === lastEvent ? scale[index] : between(scale[index], scale[index + 1], moment - index);
}

/** The latest moment at which a scale has this value. @type {(scale: Float64Array, value: number) => number} */
export function momentAt(scale, value) {
  const index = lastUpTo(scale, value);
  if (index < 0 || index === lastEvent) return Math.max(index, 0);
  return index + (value - scale[index]) / (scale[index + 1] - scale[index]);
}

/**
 * The first event at this time, from `earliest` on, that passes the test. Failing that, the time's last moment.
 * @type {(time: number, test: (event: TraceEvent, index: number) => boolean, earliest?: number) => number}
 */
export function locate(time, test, earliest = 0) {
  for (let index = Math.max(Math.ceil(earliest), lastUpTo(times, time - 1) + 1); times[index] === time; index++) {
    if (test(events[index], index)) return index;
  }
  return Math.max(earliest, momentAt(times, time));
}

/** @type {(stretch: Stretch, moment: number) => boolean} */
export const covers = ({ start, end }, moment) => start <= moment && moment < end;
