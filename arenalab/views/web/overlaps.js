// An output that overlaps its input. Time runs across the node's column, so there both boxes end on a slope:
// the input's is its read position, and the output's the write position that chases it.

import { bytesText, h } from "./dom.js";
import { lifeOf } from "./state.js";

/** @import { App } from "./stepper.js" */
/** @import { Box } from "./types" */

const WRITES_IN_ORDER = /^((DEPTHWISE_)?CONV_2D|(AVERAGE|MAX|L2)_POOL_2D|PAD|PADV2|SLICE)$/;

/**
 * The input and output of the node in a column, if they share bytes and the input dies there.
 * @param {App} app @param {number} column
 */
function overlapAt({ data, state }, column) {
  const [subgraph, number] = state.columns[column] ?? [0, null];
  const node = data.oneArena && data.subgraphs[subgraph].nodes[number];
  if (!node || !WRITES_IN_ORDER.test(node.op)) return null;
  const [x, y] = [node.inputs[0], node.outputs[0]].map((tensor) => state.tensors[tensor]);
  if (x?.last !== column || y?.first !== column || x.offset === null || y.offset === null) return null;
  return y.offset < x.offset + x.bytes && x.offset < y.offset + y.bytes ? { x, y, isCopy: node.op === "SLICE" } : null;
}

/**
 * The corners of a tensor's box, if either of its ends is a slope. A SLICE only cuts rows out, so it gets none.
 * @param {App} app @param {{ first: number, last: number, offset: number, bytes: number }} tensor
 */
export function outlineOf(app, tensor) {
  const [born, dies] = [overlapAt(app, tensor.first), overlapAt(app, tensor.last)];
  const [isLed, isChased] = [born?.y === tensor && !born.isCopy, dies?.x === tensor && !dies.isCopy];
  if (!isLed && !isChased) return undefined;
  const [{ x0, x1 }, y0, y1] = [lifeOf(tensor, app.state.columns.length), tensor.offset, tensor.offset + tensor.bytes];
  return [
    [x0, y0],
    [x1 - Number(isChased), y0],
    [x1, y1],
    [x0 + Number(isLed), y1],
  ];
}

/**
 * A tensor's box, cut to interlock with its neighbours, and its slopes as boxes of their own.
 * @param {App} app @param {Box} box @returns {Box[]}
 */
export function interlocked(app, box) {
  const outline = outlineOf(app, app.state.tensors[box.tensor ?? -1]);
  if (!outline) return [box];
  const { y0, y1, look } = box;
  const edges = [
    [outline[0][0], outline[3][0]],
    [outline[1][0], outline[2][0]],
  ];
  const slopes = edges.map(([x0, x1], side) => {
    const line = [
      [x0, y0, -0.6],
      [x1, y1, -0.6],
      [x1, y1, 0.6],
      [x0, y0, 0.6],
    ];
    return { key: `slope ${box.tensor} ${side}`, look: `${look} al-slope`, x0, x1, y0, y1, outline: line };
  });
  const isWritten = slopes[0].x0 < slopes[0].x1 && (box.badge === "write" || box.x1 - box.x0 === 1);
  return [{ ...box, outline, corner: isWritten ? [1, 0] : undefined }, ...slopes.filter(({ x0, x1 }) => x0 < x1)];
}

/**
 * Within a kernel whose output overlaps its input: how far it has come, and where it writes and reads.
 * @param {App} app
 */
export function chase(app) {
  const { element, elementCount } = app.inside;
  if (!element || !overlapAt(app, app.state.step.column ?? -1)) return null;
  const [x, y] = [element.maps[0], element.maps[element.maps.length - 1]];
  if (x === y || x.offset === null || y.offset === null || !x.runs.length) return null;
  const [written, read] = [y.offset + y.runs[0][1] * y.itemBytes, x.offset + x.runs[0][0] * x.itemBytes];
  return { progress: y.runs[0][1] / elementCount, writes: written - y.itemBytes, written, read };
}

/**
 * A layer of the scene of offsets: the distance between the two positions, which moves across the column.
 * @param {App} app @returns {Box[]}
 */
export function chaseBoxes(app) {
  const now = chase(app);
  if (!now) return [];
  const { progress, writes, read } = now;
  const x = (app.state.step.column ?? 0) + progress;
  const look = `al-chase${writes > read ? " al-refused" : ""}`;
  return [{ key: "chase", look, x0: x, x1: x, y0: Math.min(writes, read), y1: Math.max(writes, read) }];
}

/** @param {App} app */
export function chaseCaption(app) {
  const now = chase(app);
  if (!now) return null;
  const gap = now.read - now.writes;
  const where = gap < 0 ? `${bytesText(-gap)} past` : `${bytesText(gap)} behind`;
  return h(".al-caption", {}, `This write is ${where} the lowest read.`);
}
