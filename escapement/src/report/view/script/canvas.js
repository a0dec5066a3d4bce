// Drawing on a canvas, in CSS pixels.

import { theme } from "./colours.js";
import { byId } from "./dom.js";

/** @typedef {[number, number]} Point */
/** @typedef {{colour: string, width?: number, dash?: number[]}} Stroke */
/** @typedef {{colour?: string, size?: number, bold?: boolean, haloed?: boolean, align?: CanvasTextAlign}} Type */

export class Pen {
  /** Clears the canvas, and sizes it to its box. @param {string} id */
  constructor(id) {
    const canvas = /** @type {HTMLCanvasElement} */ (byId(id));
    this.width = canvas.clientWidth;
    this.height = canvas.clientHeight;
    canvas.width = this.width * devicePixelRatio;
    canvas.height = this.height * devicePixelRatio;
    this.context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
    this.context.scale(devicePixelRatio, devicePixelRatio);
    this.context.textBaseline = "middle";
  }

  /** @type {(x: number, y: number, width: number, height: number, colour: string, radius?: number) => void} */
  box(x, y, width, height, colour, radius = 0) {
    this.context.fillStyle = colour;
    if (width < 2 * radius || radius === 0) return this.context.fillRect(x, y, width, height);
    this.context.beginPath();
    this.context.roundRect(x, y, width, height, radius);
    this.context.fill();
  }

  /** @type {(points: Point[], stroke: Stroke) => void} */
  line(points, stroke) {
    this.context.beginPath();
    for (const point of points) this.context.lineTo(...point);
    this.#stroke(stroke);
  }

  /** @type {(from: Point, to: Point, stroke: Stroke, head?: number) => void} */
  arrow(from, to, stroke, head = 5) {
    this.line([from, to], stroke);
    const angle = Math.atan2(to[1] - from[1], to[0] - from[0]);
    this.context.beginPath();
    this.context.moveTo(...to);
    for (const side of [angle - 0.4, angle + 0.4]) {
      this.context.lineTo(to[0] - head * Math.cos(side), to[1] - head * Math.sin(side));
    }
    this.context.fillStyle = stroke.colour;
    this.context.fill();
  }

  /** @type {(centre: Point, colour: string) => void} */
  cross([x, y], colour) {
    for (const side of [-3, 3]) this.line([[x - 3, y - side], [x + 3, y + side]], { colour, width: 1.4 });
  }

  /** @type {(centre: Point, radius: number, colour: string) => void} */
  disc(centre, radius, colour) {
    this.context.beginPath();
    this.context.arc(...centre, radius, 0, 2 * Math.PI);
    this.context.fillStyle = colour;
    this.context.fill();
  }

  /** Clockwise from the top. @type {(centre: Point, radius: number, stroke: Stroke, share?: number) => void} */
  circle(centre, radius, stroke, share = 1) {
    this.context.beginPath();
    this.context.arc(...centre, radius, -Math.PI / 2, (2 * share - 0.5) * Math.PI);
    this.#stroke(stroke);
  }

  /** @type {(text: string, at: Point, type?: Type) => void} */
  text(text, at, type = {}) {
    this.#setType(type);
    this.context.fillText(text, ...at);
  }

  /**
   * Writes the first wording that fits in `room`, if any does, and returns its width.
   * @type {(wordings: string[], at: Point, room: number, type?: Type) => number}
   */
  label(wordings, at, room, type = {}) {
    if (room < 8) return 0;
    this.#setType(type);
    const text = wordings.find((wording) => this.context.measureText(wording).width <= room) ?? "";
    if (type.haloed) {
      Object.assign(this.context, { strokeStyle: theme.paper, lineWidth: 3, lineJoin: "round" }).setLineDash([]);
      this.context.strokeText(text, ...at);
    }
    this.context.fillText(text, ...at);
    return this.context.measureText(text).width;
  }

  /** Keeps all further drawing between two verticals. @type {(left: number, right: number) => void} */
  confine(left, right) {
    this.context.beginPath();
    this.context.rect(left, 0, right - left, this.height);
    this.context.clip();
  }

  /** @param {Stroke} stroke */
  #stroke({ colour, width = 1, dash = [] }) {
    this.context.strokeStyle = colour;
    this.context.lineWidth = width;
    this.context.setLineDash(dash);
    this.context.stroke();
  }

  /** @param {Type} type */
  #setType({ colour = theme.muted, size = 11, bold = false, align = "left" }) {
    this.context.font = `${bold ? 600 : 400} ${size}px ${theme.font}`;
    this.context.fillStyle = colour;
    this.context.textAlign = align;
  }
}

/** A text, then ever shorter beginnings of it. @param {string} text */
export function shortenings(text) {
  const words = text.split(" ", 40);
  return [text, ...words.slice(1).map((_, dropped) => `${words.slice(0, -1 - dropped).join(" ")}…`)];
}
