// The arena at one moment, as a strip of bytes; and what lives outside it.

import { bytesText, fill, h, percent } from "./dom.js";
import { regions } from "./scenes.js";
import { ARENA, PERSISTENT, columnName, columnNow, lookOf } from "./state.js";

const MOST_OUTSIDE = 5;
const LEGEND = {
  "al-plain": "tensor", "al-pinned": "input, output", "al-shared": "shared", "al-temporary": "temporary",
  "al-persistent": "persistent",
};

export function stripPane(app) {
  const element = h("section.al-strips", { "aria-label": "the arena now" });

  function draw() {
    const { data, state } = app;
    const placed = state.arena.placing;
    fill(element, placed && liveStrip(app), data.micro ? wholeStrip(app) : placed && persistentStrip(state), outside(state), legend(state));
  }

  return { element, draw };
}

function strip(name, caption, total, parts, width = 1) {
  const boxes = parts.map(({ look, y0, y1, label, tensor }) => {
    const style = `left:${percent(y0 / total)};width:${percent((y1 - y0) / total)}`;
    const words = (width * (y1 - y0)) / total > 0.07 && label && h(".al-words", {}, h("span", {}, label));
    return h(`.al-box.${look.replaceAll(" ", ".")}`, { style, "data-tensor": tensor, title: tensor == null && label }, words || null);
  });
  return h(`.al-strip-${name}`, {}, h(".al-caption", {}, caption), h(".al-strip", { style: `width:${percent(width)}` }, boxes));
}

function part(state, tensor) {
  const { number, label } = tensor.about;
  const look = lookOf(state, tensor) + (state.step.tensors[0] === number ? " al-subject" : "");
  return { look, label, tensor: number, y0: tensor.offset, y1: tensor.offset + tensor.bytes };
}

function liveStrip({ data, state }) {
  const column = columnNow(state);
  const alive = state.blocks.filter((tensor) => tensor.offset !== null && tensor.first <= column && column <= tensor.last);
  const live = state.live[column] - waitingAt(state, column);
  const free = Math.max(state.arena.high_water - live, 0);
  const caption = `At ${columnName(data, state.columns[column])}: ${bytesText(live)} live, ${bytesText(free)} free`;
  const total = state.arena.high_water || 1; // the strip lengthens as the arena does
  return strip("now", caption, total, alive.map((tensor) => part(state, tensor)), total / (state.top || 1));
}

function waitingAt({ blocks }, column) {
  const waiting = blocks.filter(({ offset, first, last }) => offset === null && first <= column && column <= last);
  return waiting.reduce((sum, { bytes }) => sum + bytes, 0);
}

function persistentStrip(state) {
  const held = state.members.filter((tensor) => tensor.kind === PERSISTENT && tensor.offset !== null);
  const total = state.arena.persistent;
  return total > 0 && strip("persistent", `Persistent arena: ${bytesText(total)}`, total, held.map((t) => part(state, t)));
}

function wholeStrip(app) {
  const { capacity, high_water: head, tail, temp } = app.state.arena;
  const free = capacity - tail - Math.max(head, temp);
  const between = free < 0 ? `${bytesText(-free)} short` : `${bytesText(free)} free`;
  const caption = `All ${bytesText(capacity)}: head ${bytesText(head)} → ${between} ← tail ${bytesText(tail)}`;
  return capacity > 0 && strip("whole", caption, capacity, regions(app));
}

/** Dynamic and folded tensors: those that this step touches, then the latest. */
function outside(state) {
  const touched = (tensor) => Number(state.step.tensors.includes(tensor.about.number));
  const all = state.members.filter((tensor) => tensor.sized && tensor.kind !== ARENA && tensor.kind !== PERSISTENT && (tensor.owner === null || touched(tensor)));
  const shown = all.reverse().sort((a, b) => touched(b) - touched(a)).slice(0, MOST_OUTSIDE);
  const chips = shown.map((tensor) => {
    const size = tensor.kind === "dynamic" && tensor.value === null ? "sized at run time" : bytesText(tensor.bytes);
    const look = `span.al-chip.al-outside${touched(tensor) ? ".al-subject" : ""}`;
    return h(look, { "data-tensor": tensor.about.number }, `${tensor.about.label} · ${size}`);
  });
  const more = all.length > MOST_OUTSIDE && `+${all.length - MOST_OUTSIDE}`;
  return all.length > 0 && h(".al-heap", {}, h("span.al-caption", {}, "Outside the arena:"), chips, more);
}

function legend(state) {
  const entries = Object.entries(LEGEND).map(([look, name]) => h("span", {}, h(`i.al-swatch.${look}`), name));
  const reads = !state.arena.placing && !state.arena.capacity && h("span", {}, h("i.al-swatch.al-read"), "read");
  return h(".al-legend", {}, entries, reads);
}
