// The timeline's messages.

import { faded, theme } from "./colours.js";
import { between, clamp } from "./numbers.js";
import { isDropped, messages } from "./traffic.js";
/** @import { Pen, Point } from "./canvas.js" */
/** @import { Frame } from "./frame.js" */
/** @import { Message } from "./traffic.js" */

/** More than this would be a grey wall, and slow to draw. */
const ARROWS_MAX = 3000;

/**
 * A delivered message joins two lanes. Any other stops short: at a cross if it was dropped.
 * @type {(pen: Pen, frame: Frame, message: Message, colour: string, width?: number) => void}
 */
export function paintArrow(pen, frame, message, colour, width = 1) {
  const [fromY, toY] = [frame.y(message.from), frame.y(message.to)];
  const edge = (Math.sign(toY - fromY) || -1) * (frame.bandHeight / 2);
  /** @type {Point} */
  const from = [frame.x(message.start), fromY + edge];
  /** @type {Point} */
  const to = [frame.x(message.end), fromY === toY ? from[1] - 3 : toY - edge];
  if (message.fate === "delivered") {
    return pen.arrow(from, to, { colour, width, dash: message.duplicate ? [5, 2] : [] }, 4 + width);
  }
  const share = Math.max(0.6, 1 - 8 / (Math.abs(to[1] - from[1]) || 1));
  /** @type {Point} */
  const stop = [clamp(to[0], from[0] + 4, from[0] + 40), between(from[1], to[1], share)];
  if (!isDropped(message)) return pen.arrow(from, stop, { colour, width, dash: [2, 3] });
  pen.line([from, stop], { colour, width, dash: [2, 3] });
  pen.cross(stop, colour);
}

/** Returns whether there were few enough to draw. @type {(pen: Pen, frame: Frame) => boolean} */
export function paintArrows(pen, frame) {
  const shown = messages.filter((message) => frame.shows(message));
  if (shown.length > ARROWS_MAX) return false;
  const opacity = clamp(7 / Math.sqrt(shown.length), 0.16, 0.7);
  const [plain, dropped] = [faded(theme.muted, opacity), faded(theme.danger, opacity + 0.1)];
  for (const message of shown) paintArrow(pen, frame, message, isDropped(message) ? dropped : plain);
  return true;
}
