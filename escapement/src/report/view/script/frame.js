// Where things go on the timeline. From the top: times, narration, nodes, clients and progress.

import { cluster } from "./cluster.js";
import { momentAt, valueAt } from "./moments.js";
import { clamp } from "./numbers.js";
import { narrations } from "./story.js";
import { clients } from "./traffic.js";
import { shownMoments, view } from "./view.js";
/** @import { Endpoint } from "./data.js" */
/** @import { Stretch } from "./moments.js" */

export const RULER_HEIGHT = 22;

export class Frame {
  /** @param {number} width */
  constructor(width) {
    this.left = 72;
    this.right = Math.max(width - 24, this.left + 1);
    this.shown = shownMoments();
    this.nodesTop = RULER_HEIGHT + (narrations.length > 0 ? 24 : 0);
    this.laneHeight = clamp(Math.floor((innerHeight * 0.24) / cluster.length), cluster.length > 16 ? 4 : 34, 56);
    if (cluster.length > 16) this.laneHeight = clamp(Math.floor(320 / cluster.length), 2, 18);
    this.bandHeight = clamp(this.laneHeight - 1, 1, 16);
    this.clientsTop = this.nodesTop + cluster.length * this.laneHeight;
    this.clientHeight = clients.length > 5 ? 14 : 18;
    this.progressTop = this.clientsTop + clients.length * this.clientHeight;
    this.progressHeight = cluster.some((node) => node.progress.length > 0) ? 58 : 0;
    this.height = this.progressTop + this.progressHeight + 4;
  }

  /** @param {number} moment */
  x(moment) {
    return this.left + ((valueAt(view.axis.scale, moment) - view.left) / view.span) * (this.right - this.left);
  }

  /** The position on the axis. @param {number} x */
  positionAt(x) {
    return view.left + ((x - this.left) / (this.right - this.left)) * view.span;
  }

  /** @param {number} x */
  momentAt(x) {
    return momentAt(view.axis.scale, this.positionAt(x));
  }

  /** The middle of a lane. @param {Endpoint} place */
  y(place) {
    if ("node" in place) return this.nodesTop + (place.node + 0.5) * this.laneHeight;
    return this.clientsTop + (clients.indexOf(place.client) + 0.5) * this.clientHeight;
  }

  /** @type {(y: number) => Endpoint | null} */
  placeAt(y) {
    if (y < this.nodesTop || y >= this.progressTop) return null;
    if (y < this.clientsTop) return { node: Math.floor((y - this.nodesTop) / this.laneHeight) };
    return { client: clients[Math.floor((y - this.clientsTop) / this.clientHeight)] };
  }

  /** @param {Stretch} stretch */
  shows({ start, end }) {
    return start <= this.shown.end && end >= this.shown.start;
  }

  /** The left edge and width of what is in sight. What outlasts the run juts past its end. @param {Stretch} stretch */
  extent({ start, end }) {
    const left = Math.max(this.left, this.x(start));
    return [left, Math.max(1, (end > this.shown.end ? this.right + 14 : this.x(end)) - left)];
  }
}
