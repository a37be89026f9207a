// @ts-nocheck
// In a model that runs in strips: the rows of a tensor that a neighbouring strip computes too.

import { lifeOf } from "./state.js";

/** Whole rows of one image lie at the two ends of its bytes. Columns are scattered, so only the inspector tells of those. */
export function haloBoxes({ state }) {
  const placed = state.blocks.filter(({ about, offset, shape }) => about.piece?.axis === 1 && offset !== null && shape[0] === 1);
  return placed.flatMap((tensor) => {
    const { about, offset, bytes, shape } = tensor;
    const [before, after] = about.piece.halo.map((rows) => (rows * bytes) / shape[1]);
    const ends = [{ y0: offset, y1: offset + before }, { y0: offset + bytes - after, y1: offset + bytes }];
    return ends
      .map((end, side) => ({ key: `halo ${about.number} ${side}`, look: "al-halo", ...lifeOf(tensor, state.columns.length), ...end }))
      .filter(({ y0, y1 }) => y1 > y0);
  });
}

export function pieceText({ strip, axis, rows, length, halo }) {
  const inHalo = halo[0] + halo[1];
  return `${strip + 1}: ${axis === 1 ? "rows" : "columns"} ${rows[0]} to ${rows[1] - 1} of ${length}, ${inHalo ? `with ${inHalo} of halo` : "no halo"}`;
}
