// The state panel: each node's rows, role, fields and timers after the current event.

import { cluster, latest, outageWordings } from "./cluster.js";
import { events, nodeOf } from "./data.js";
import { byId, fill, make } from "./dom.js";
import { clamp, duration } from "./numbers.js";
import { nodeHeading, rowTables } from "./rows.js";
import { currentEvent, watch } from "./view.js";

/** Of a larger cluster, the panel shows the neighbours of the node that acts. */
const NODES_MAX = 12;

/** @type {(node: number, index: number) => HTMLElement} */
function nodeLine(node, index) {
  const past = cluster[node];
  const state = latest(past.states, index);
  const timers = past.timersAt(index).map(({ name, due }) => {
    return due > Number.MAX_SAFE_INTEGER ? `${name} never` : `${name} in ${duration(Math.max(0, due - events[index].at))}`;
  });
  const fields = (state?.fields ?? []).flatMap(([name, value]) => [make("small", name), ` ${value} `]);
  const trouble = past.outagesAt(index).filter(({ kind }) => kind !== "crash").map((outage) => outageWordings(outage)[0]);
  return make(
    "tr",
    make("td", nodeHeading(node, index)),
    make("td", trouble.length > 0 && make("span.bad", `${trouble.join("; ")} `), ...fields),
    make("td.muted", timers.join(", ")),
  );
}

function paintNodes() {
  const index = currentEvent();
  const count = Math.min(cluster.length, NODES_MAX);
  const first = clamp((nodeOf(events[index].place) ?? 0) - NODES_MAX / 2, 0, cluster.length - count);
  const nodes = Array.from({ length: count }, (_, offset) => first + offset);
  const tables = rowTables(nodes, index, byId("rows").clientWidth);
  fill(byId("shown-nodes"), count < cluster.length && `n${first} to n${first + count - 1} of ${cluster.length} nodes`);
  fill(byId("rows"), ...tables);
  fill(byId("nodes"), make("tbody", ...nodes.map((node) => nodeLine(node, index))));
  for (const table of tables) table.scrollLeft = table.scrollWidth;
}

export const startNodes = () => watch(paintNodes, () => [currentEvent(), innerWidth]);
