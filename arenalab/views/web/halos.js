// @ts-nocheck
// In a model that runs in strips: a band for each, and the rows of a tensor that a neighbouring strip has too.

import { h } from "./dom.js";
import { outlineOf } from "./overlaps.js";
import { lifeOf } from "./state.js";

/** Whole rows of one image lie at the two ends of its bytes. Columns are scattered, so only the inspector tells of those. */
export function haloBoxes(app) {
  const { state } = app;
  const placed = state.blocks.filter(({ about, offset, shape }) => about.piece?.axis === 1 && offset !== null && shape[0] === 1);
  return placed.flatMap((tensor) => {
    const { about, offset, bytes, shape } = tensor;
    const [before, after] = about.piece.halo.map((rows) => (rows * bytes) / shape[1]);
    const ends = [{ y0: offset, y1: offset + before }, { y0: offset + bytes - after, y1: offset + bytes }];
    return ends
      .map((end, side) => ({ key: `halo ${about.number} ${side}`, look: "al-halo", outline: outlineOf(app, tensor), ...lifeOf(tensor, state.columns.length), ...end }))
      .filter(({ y0, y1 }) => y1 > y0);
  });
}

/** The piece that the node in a column writes, and its operator. */
function pieceAt({ data, state }, column) {
  const [subgraph, number] = state.columns[column] ?? [0, null];
  const node = data.subgraphs[subgraph].nodes[number];
  const piece = node && node.op !== "CONCATENATION" && data.tensors[node.outputs[0]]?.piece;
  return piece ? { ...piece, op: node.op } : null;
}

/** Nodes that only cut rows out ahead of their strip get none. */
export function stripBands(app, { top, height }) {
  const runs = [];
  app.state.columns.forEach((_, column) => {
    const [piece, run] = [pieceAt(app, column), runs.at(-1)];
    if (piece && run?.x1 === column && run.strip === piece.strip) run.x1++;
    else if (piece) runs.push({ strip: piece.strip, x0: column, x1: column + 1 });
    if (piece && piece.op !== "SLICE") runs.at(-1).computes = true;
  });
  return runs.filter(({ computes }) => computes).flatMap(({ strip, x0, x1 }, index) => [
    { key: `strip ${x0}`, look: `al-band al-strip-band${index % 2 ? "" : " al-odd"}`, x0, x1, y0: 0, y1: top },
    { key: `strip name ${x0}`, look: "al-strip-name", names: [`strip ${strip + 1}`, `${strip + 1}`].slice(Number(x1 - x0 < 3)), x0, x1, y0: height, y1: top },
  ]);
}

export function stripCaption(app) {
  const { step, arena } = app.state;
  if (!arena.placing || !app.data.tensors.some(({ piece }) => piece)) return null;
  const piece = pieceAt(app, step.column);
  const here = piece ? `This node writes strip ${pieceText(piece)}. ` : "";
  return h(".al-caption", {}, `${here}A halo is the rows beyond a strip's own that its windows reach into, so two strips hold them.`);
}

export function pieceText({ strip, axis, rows, length, halo }) {
  const inHalo = halo[0] + halo[1];
  return `${strip + 1}: ${axis === 1 ? "rows" : "columns"} ${rows[0]} to ${rows[1] - 1} of ${length}, ${inHalo ? `with ${inHalo} of halo` : "no halo"}`;
}
