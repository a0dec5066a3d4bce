// The two ways of laying the run out from left to right.

import { events, lastEvent } from "./data.js";
import { times } from "./moments.js";
import { isTurn } from "./story.js";

/**
 * @typedef {object} Axis
 * @property {Float64Array} scale Each event's position.
 * @property {number} length
 * @property {number} pace How far playing at 1× goes in a second.
 * @property {number} narrowest The least that zooming can show.
 * @property {string} caption
 */

/** Every event gets room and a turn gets more, while a long wait gets only a little more than a short one. */
function spreadOut() {
  const scale = new Float64Array(events.length);
  for (let index = 0; index < lastEvent; index++) {
    const wait = Math.min(4, Math.sqrt((times[index + 1] - times[index]) / 4000));
    scale[index + 1] = scale[index] + 1 + wait + (isTurn(index) ? 4 : 0);
  }
  return scale;
}

/** @param {Float64Array} scale */
const along = (scale) => ({ scale, length: Math.max(scale[lastEvent], 1) });

/** @type {Axis} */
export const eventAxis = { ...along(spreadOut()), pace: 20, narrowest: 12, caption: "Spaced by event, not to scale" };
/** @type {Axis} */
export const timeAxis = { ...along(times), pace: 1e6, narrowest: 50, caption: "Time is to scale" };
