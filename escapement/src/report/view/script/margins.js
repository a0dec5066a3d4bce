// What runs above and below the lanes: times, narration and progress.

import { timeAxis } from "./axis.js";
import { shortenings } from "./canvas.js";
import { cluster, latest } from "./cluster.js";
import { faded, nodeColour, theme } from "./colours.js";
import { events } from "./data.js";
import { RULER_HEIGHT } from "./frame.js";
import { times, valueAt } from "./moments.js";
import { between, instant } from "./numbers.js";
import { narrations } from "./story.js";
import { view } from "./view.js";
/** @import { Pen, Point } from "./canvas.js" */
/** @import { Frame } from "./frame.js" */

/** @type {(pen: Pen, frame: Frame) => void} */
export function paintRuler(pen, frame) {
  /** @param {number} x */
  const timeAt = (x) => (view.axis === timeAxis ? frame.positionAt(x) : valueAt(times, frame.momentAt(x)));
  const digits = timeAt(frame.right) - timeAt(frame.left) < 30_000 ? 6 : 3;
  let previous = "";
  for (let x = frame.left; x < frame.right - 110; x += 120) {
    const time = instant(timeAt(x), digits);
    if (time === previous) continue;
    previous = time;
    pen.box(x, 6, 1, 11, theme.line);
    pen.text(time, [x + 5, RULER_HEIGHT / 2 + 1], { size: 10 });
  }
}

/** @type {(pen: Pen, frame: Frame) => void} */
export function paintNarration(pen, frame) {
  const y = RULER_HEIGHT + 11;
  narrations.forEach((start, number) => {
    const stretch = { start, end: narrations[number + 1] ?? Infinity };
    if (!frame.shows(stretch)) return;
    const [x, width] = frame.extent(stretch);
    pen.box(frame.x(start), y, 1, frame.progressTop - y, faded(theme.muted, 0.3));
    pen.box(x, y - 9, Math.max(1, width - 2), 18, theme.page, 3);
    const type = { colour: theme.accent, bold: true };
    const indent = pen.label([`${number + 1}`], [x + 4, y + 0.5], width, type) + 9;
    pen.label(shortenings(events[start].text), [x + indent, y + 0.5], width - indent - 5, { colour: theme.ink });
  });
}

/** One stepped line for each node, scaled to the values in sight. @type {(pen: Pen, frame: Frame) => void} */
export function paintProgress(pen, frame) {
  const { start, end } = frame.shown;
  let [low, high] = [Infinity, -Infinity];
  const series = cluster.map(({ progress }) => {
    const before = latest(progress, start);
    const changes = progress.filter((change) => start < change.start && change.start <= end);
    if (before !== undefined) changes.unshift({ start, value: before });
    for (const { value } of changes) [low, high] = [Math.min(low, value), Math.max(high, value)];
    return changes;
  });
  if (low > high) return;

  const [top, bottom] = [frame.progressTop + 12, frame.progressTop + frame.progressHeight - 8];
  pen.box(frame.left, top - 7, frame.right - frame.left + 14, bottom - top + 14, theme.page, 4);
  pen.text("progress", [12, (top + bottom) / 2]);
  pen.text(`${low}`, [frame.left - 6, bottom + 2], { size: 10, align: "right" });
  if (high > low) pen.text(`${high}`, [frame.left - 6, top - 2], { size: 10, align: "right" });
  series.forEach((changes, node) => {
    // Nodes that agree are drawn side by side.
    const offset = (node - (cluster.length - 1) / 2) * Math.min(1.6, 9 / cluster.length);
    /** @type {Point[]} */
    const points = changes.flatMap((change, index) => {
      const y = between(bottom, top, (change.value - low) / (high - low || 1)) + offset;
      const next = changes[index + 1];
      return [[frame.x(change.start), y], [next ? frame.x(next.start) : frame.right + 12, y]];
    });
    pen.line(points, { colour: nodeColour(node), width: 1.4 });
  });
}
