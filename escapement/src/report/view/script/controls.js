// Playing, and the buttons and keys.

import { timeAxis } from "./axis.js";
import { failure, lastEvent } from "./data.js";
import { byId, fill } from "./dom.js";
import { momentAt } from "./moments.js";
import { clamp, lastUpTo } from "./numbers.js";
import { climax, story } from "./story.js";
import { receivedAt } from "./traffic.js";
import { currentEvent, currentPosition, drawToScale, goTo, moveTo, repaint, showPart, view, watch, zoom } from "./view.js";

const SPEEDS = [0.01, 0.1, 0.25, 0.5, 1, 2, 4, 16, 64];
const speedMenu = /** @type {HTMLSelectElement} */ (byId("speed"));
let nextFrame = 0;

/** @param {number} since */
function playOn(since) {
  nextFrame = requestAnimationFrame((now) => {
    if (!view.playing) return;
    // A tab that was hidden resumes where it stopped.
    const seconds = clamp(now - since, 0, 250) / 1000;
    moveTo(momentAt(view.axis.scale, currentPosition() + seconds * Number(speedMenu.value) * view.axis.pace));
    view.playing = view.moment < lastEvent;
    playOn(now);
  });
}

function playOrPause() {
  cancelAnimationFrame(nextFrame);
  view.playing = !view.playing;
  if (view.playing && [climax, lastEvent].includes(view.moment)) moveTo(0);
  playOn(performance.now());
  repaint();
}

/** @param {number} notches */
function changeSpeed(notches) {
  speedMenu.selectedIndex = clamp(speedMenu.selectedIndex + notches, 0, SPEEDS.length - 1);
}

/** @param {number} share */
const skip = (share) => goTo(momentAt(view.axis.scale, currentPosition() + share * view.axis.length));

/** @type {{keys: string[], button?: string, act: () => void}[]} */
const ACTIONS = [
  { keys: [" "], button: "play", act: playOrPause },
  { keys: ["ArrowLeft"], button: "back", act: () => goTo(Math.ceil(view.moment) - 1) },
  { keys: ["ArrowRight"], button: "forward", act: () => goTo(currentEvent() + 1) },
  { keys: ["Shift+ArrowLeft"], act: () => goTo(story[lastUpTo(story, Math.ceil(view.moment) - 1)] ?? 0) },
  { keys: ["Shift+ArrowRight"], act: () => goTo(story[lastUpTo(story, view.moment) + 1] ?? lastEvent) },
  { keys: ["PageUp"], act: () => skip(-0.05) },
  { keys: ["PageDown"], act: () => skip(0.05) },
  { keys: ["Home"], act: () => goTo(0) },
  { keys: ["End"], act: () => goTo(lastEvent) },
  { keys: ["v", "V"], button: "violation", act: () => goTo(climax) },
  { keys: ["c", "C"], act: () => goTo(receivedAt(currentEvent())?.cause ?? view.moment) },
  { keys: ["["], act: () => changeSpeed(-1) },
  { keys: ["]"], act: () => changeSpeed(1) },
  { keys: ["+", "="], button: "zoom-in", act: () => zoom(2) },
  { keys: ["-"], button: "zoom-out", act: () => zoom(0.5) },
  { keys: ["0"], button: "fit", act: () => showPart(0, Infinity) },
  { keys: ["t", "T"], button: "to-scale", act: () => drawToScale(view.axis !== timeAxis) },
];

/** @param {KeyboardEvent} press */
function onKey(press) {
  // Some keyboards need AltGr, which reads as Ctrl and Alt, or Option to type a bracket.
  if (press.metaKey || (press.ctrlKey && !press.altKey) || (press.altKey && !"[]".includes(press.key))) return;
  const key = press.shiftKey && press.key.startsWith("Arrow") ? `Shift+${press.key}` : press.key;
  const action = ACTIONS.find(({ keys }) => keys.includes(key));
  if (!action) return;
  press.preventDefault();
  action.act();
}

export function startControls() {
  fill(speedMenu, ...SPEEDS.map((speed) => new Option(`${speed}×`, `${speed}`, false, speed === 1)));
  for (const { button, act } of ACTIONS) if (button) byId(button).onclick = act;
  byId("violation").hidden = !failure;
  addEventListener("keydown", onKey);
  watch(() => fill(byId("play"), view.playing ? "Pause" : "Play"), () => [view.playing]);
  watch(() => (byId("to-scale").ariaPressed = `${view.axis === timeAxis}`));
}
