// The timeline: a drawing that changes only with the zoom, and a cursor on a canvas above it.

import { paintArrow, paintArrows } from "./arrows.js";
import { Pen } from "./canvas.js";
import { cluster } from "./cluster.js";
import { faded, roleColour, theme } from "./colours.js";
import { events, failure, lastEvent, nameOf } from "./data.js";
import { byId, chip, fill, make } from "./dom.js";
import { Frame, RULER_HEIGHT } from "./frame.js";
import { paintClient, paintLaneNames, paintNode, paintTints } from "./lanes.js";
import { paintNarration, paintProgress, paintRuler } from "./margins.js";
import { instant } from "./numbers.js";
import { blamed, climax, everyEvent, story } from "./story.js";
import { clients, receivedAt, sentAt } from "./traffic.js";
import { currentEvent, goTo, showPart, view, watch, zoom } from "./view.js";

const currentFrame = () => new Frame(byId("timeline").clientWidth);
const spacingNote = make("small");

/** A dot on each event that raised a mark, and a ring on each that is blamed. @type {(pen: Pen, frame: Frame) => void} */
function paintHighlights(pen, frame) {
  const marked = story.filter((index) => events[index].marks && frame.shows({ start: index, end: index }));
  for (const index of marked.length < 400 ? marked : []) {
    const { place } = events[index];
    if (place) pen.disc([frame.x(index), frame.y(place) + frame.bandHeight / 2], 2, theme.ink);
  }
  for (const index of blamed) {
    const { place } = events[index];
    const cause = receivedAt(index);
    if (cause) paintArrow(pen, frame, cause, theme.danger, 1.6);
    if (place) pen.circle([frame.x(index), frame.y(place)], 11, { colour: theme.danger, width: 2 });
  }
  if (!failure) return;
  const x = frame.x(climax);
  pen.box(x - 1, 4, 2, frame.height - 8, theme.danger);
  pen.box(x - 56, 3, 57, 16, theme.danger, 3);
  pen.text("violation", [x - 28, 11.5], { colour: theme.paper, bold: true, align: "center" });
}

function paintDrawing() {
  for (const id of ["drawing", "cursor"]) byId(id).style.height = `${currentFrame().height}px`;
  const [frame, pen] = [currentFrame(), new Pen("drawing")];
  paintLaneNames(pen, frame);
  paintProgress(pen, frame);
  pen.confine(frame.left - 2, pen.width);
  paintRuler(pen, frame);
  paintNarration(pen, frame);
  const drewArrows = paintArrows(pen, frame);
  paintTints(pen, frame);
  cluster.forEach((_, node) => paintNode(pen, frame, node));
  for (const client of clients) paintClient(pen, frame, client);
  paintHighlights(pen, frame);
  fill(spacingNote, drewArrows ? view.axis.caption : "Zoom in to see the messages");
}

function paintCursor() {
  const [frame, pen, index] = [currentFrame(), new Pen("cursor"), currentEvent()];
  const x = frame.x(view.moment);
  const { place } = events[index];
  pen.confine(frame.left - 6, pen.width);
  if (view.moment < lastEvent) pen.box(x + 1, RULER_HEIGHT, pen.width - x, pen.height, faded(theme.paper, 0.4));
  for (const message of [receivedAt(index) ?? [], sentAt(index)].flat()) {
    paintArrow(pen, frame, message, theme.accent, 1.6);
  }
  if (!failure || view.moment !== climax) pen.box(x - 0.75, 4, 1.5, pen.height - 8, theme.accent);
  if (!place) return;
  pen.disc([frame.x(index), frame.y(place)], 5.5, theme.paper);
  pen.disc([frame.x(index), frame.y(place)], 4, theme.accent);
}

/** The nearest event in the lane under the pointer or, outside the lanes, in any. @param {MouseEvent} pointer */
function eventUnder({ offsetX, offsetY }) {
  const frame = currentFrame();
  const lane = nameOf(frame.placeAt(offsetY));
  const candidates = everyEvent
    .slice(Math.floor(frame.shown.start), Math.ceil(frame.shown.end) + 1)
    .filter((index) => !lane || nameOf(events[index].place) === lane);
  /** @param {number} index */
  const distance = (index) => Math.abs(frame.x(index) - offsetX);
  const fallback = candidates[0] ?? Math.round(frame.momentAt(offsetX));
  return candidates.reduce((best, index) => (distance(index) <= distance(best) ? index : best), fallback);
}

/** @param {HTMLElement} surface */
function followPointer(surface) {
  /** @param {number} pixels */
  const alongAxis = (pixels) => currentFrame().positionAt(pixels) - currentFrame().positionAt(0);
  let grip = { x: 0, left: 0, dragged: false };
  surface.onpointerdown = (pointer) => {
    grip = { x: pointer.offsetX, left: view.left, dragged: false };
    surface.setPointerCapture(pointer.pointerId);
  };
  surface.onpointermove = (pointer) => {
    if (surface.hasPointerCapture(pointer.pointerId)) {
      grip.dragged ||= Math.abs(pointer.offsetX - grip.x) > 4;
      if (grip.dragged) showPart(grip.left - alongAxis(pointer.offsetX - grip.x), view.span);
    } else {
      const { at, place, text, marks = [], notes = [] } = events[eventUnder(pointer)];
      surface.title = [`${instant(at)} ${nameOf(place)} ${text}`, ...marks, ...notes].join("\n");
    }
  };
  surface.onclick = (pointer) => grip.dragged || goTo(eventUnder(pointer));
  surface.onwheel = (wheel) => {
    if (wheel.ctrlKey || wheel.metaKey) zoom(Math.exp(-wheel.deltaY / 200), currentFrame().positionAt(wheel.offsetX));
    else if (Math.abs(wheel.deltaX) > Math.abs(wheel.deltaY)) showPart(view.left + alongAxis(wheel.deltaX), view.span);
    else return;
    wheel.preventDefault();
  };
}

export function startTimeline() {
  const roles = new Set(cluster.flatMap((node) => node.roles.map((change) => change.value.role)));
  const chips = [...roles].filter(Boolean).map((role) => chip(role, roleColour(role)));
  const signs = ["→ message", "× dropped", "• mark", ...(failure ? ["○ violation and its evidence"] : [])];
  fill(byId("legend"), ...chips, ...signs.map((sign) => make("small", sign)), spacingNote);
  followPointer(byId("cursor"));
  watch(paintDrawing, () => [view.axis, view.left, view.span, innerWidth, innerHeight, devicePixelRatio, theme.paper]);
  watch(paintCursor);
}
