// @ts-nocheck
// The kinds of tensor. Each has one look in every pane, which panes.css draws, and one name in the legend.

import { ARENA, PERSISTENT, WORKSPACE, holderOf } from "./state.js";

/** The first that applies is the tensor's. */
export const LOOKS = [
  { look: "al-persistent", name: "persistent", applies: (tensor) => tensor.kind === PERSISTENT },
  { look: "al-inside", name: "in the workspace", applies: (tensor) => tensor.kind === WORKSPACE },
  { look: "al-outside", name: "outside", applies: (tensor) => tensor.kind !== ARENA },
  { look: "al-temporary", name: "temporary", applies: (tensor) => tensor.owner !== null },
  { look: "al-shared", name: "shared", applies: (tensor, state) => state.aliases.has(tensor) || holderOf(state, tensor) !== tensor },
  { look: "al-pinned", name: "input, output", applies: (tensor) => tensor.about.role },
  { look: "al-plain", name: "tensor", applies: () => true },
];

/** What else the legend explains, when it is in sight. */
export const MARKS = [
  { look: "al-taken", name: "delegated" },
  { look: "al-left", name: "left to LiteRT" },
  { look: "al-read", name: "a read" },
  { look: "al-waiting", name: "waiting" },
  { look: "al-forgotten", name: "the old plan" },
  { look: "al-was", name: "former place" },
  { look: "al-halo", name: "halo" },
  { look: "al-slope", name: "read or write position" },
  { look: "al-stale", name: "stale" },
];

export function lookOf(state, tensor) {
  return LOOKS.find(({ applies }) => applies(tensor, state)).look;
}
