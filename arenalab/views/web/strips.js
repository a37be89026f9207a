// @ts-nocheck
// Under the plot: the memory that it does not show, and the legend.

import { bytesText, h, percent } from "./dom.js";
import { stripCaption } from "./halos.js";
import { LOOKS, MARKS, lookOf } from "./looks.js";
import { chaseCaption } from "./overlaps.js";
import { workspaceStrip } from "./partitions.js";
import { regions } from "./scenes.js";
import { ARENA, PERSISTENT, WORKSPACE } from "./state.js";

const MOST_OUTSIDE = 3;

/** Each is given the app, and returns an element or nothing. */
const STRIPS = [aliveAtThePeak, stripCaption, chaseCaption, wholeStrip, persistentStrip, workspaceStrip, outside];

export function belowTheChart(app, caption) {
  return [caption && h(".al-caption.al-at-node", {}, caption), STRIPS.map((make) => make(app))];
}

/** `parts` span y0 to y1 of `total` bytes. */
export function strip(name, caption, total, parts) {
  const boxes = parts.map(({ look, y0, y1, label, tensor }) => {
    const style = `left:${percent(y0 / total)};width:${percent((y1 - y0) / total)}`;
    return h(`.al-box.${look}`, { style, "data-tensor": tensor, title: label });
  });
  return h(`.al-strip-${name}`, {}, h(".al-caption", {}, caption), h(".al-strip", {}, boxes));
}

function aliveAtThePeak({ data, state, inside }) {
  if (state.number !== data.peak || inside.spot) return null;
  const alive = state.blocks.filter(({ first, last }) => first <= state.peak && state.peak <= last).sort((a, b) => b.bytes - a.bytes);
  const chips = alive.map((tensor) => h("span", { "data-tensor": tensor.about.number }, h(`i.al-swatch.${lookOf(state, tensor)}`), `${tensor.about.label} ${bytesText(tensor.bytes)}`));
  return alive.length > 0 && h(".al-alive", {}, h("span.al-caption", {}, "Alive at the peak:"), chips);
}

function persistentStrip({ state }) {
  const total = state.arena.persistent;
  const parts = state.members
    .filter((tensor) => tensor.kind === PERSISTENT && tensor.offset !== null)
    .map((tensor) => {
      const look = lookOf(state, tensor) + (state.step.tensors.includes(tensor.about.number) ? " al-subject" : "");
      return { look, tensor: tensor.about.number, y0: tensor.offset, y1: tensor.offset + tensor.bytes };
    });
  return total > 0 && strip("persistent", `Persistent arena: ${bytesText(total)}`, total, parts);
}

function wholeStrip(app) {
  const { capacity, high_water: head, tail, temp } = app.state.arena;
  const free = capacity - tail - Math.max(head, temp);
  const between = free < 0 ? `${bytesText(-free)} short` : `${bytesText(free)} free`;
  const caption = `All ${bytesText(capacity)}: head ${bytesText(head)} → ${between} ← tail ${bytesText(tail)}`;
  return capacity > 0 && strip("whole", caption, capacity, regions(app));
}

/** Dynamic, folded and borrowed tensors: those that this step touches, then the latest. */
function outside({ data, state }) {
  const beside = new Set(data.callers.buffers.flat()); // buffers.js draws those
  const touched = (tensor) => Number(state.step.tensors.includes(tensor.about.number));
  const all = state.members.filter((tensor) => ![ARENA, PERSISTENT, WORKSPACE].includes(tensor.kind) && !(tensor.kind === "custom" && beside.has(tensor.about.number)) && (tensor.owner === null || touched(tensor)));
  const shown = all.reverse().sort((a, b) => touched(b) - touched(a)).slice(0, MOST_OUTSIDE);
  const chips = shown.map((tensor) => {
    const { number, short, label } = tensor.about;
    const size = tensor.is_sized ? bytesText(tensor.bytes) : "size not known yet";
    return h(`span.al-chip.al-outside${touched(tensor) ? ".al-subject" : ""}`, { "data-tensor": number }, `${short ?? label} · ${size}`);
  });
  const more = all.length > MOST_OUTSIDE && h("span.al-caption", {}, `+${all.length - MOST_OUTSIDE}`);
  return all.length > 0 && h(".al-heap", {}, h("span.al-caption", {}, "Outside the arena:"), chips, more);
}

/** Only of what the chart has in it. */
export function legend(chart) {
  const place = chart.dataset.scene === "offsets" ? ":is(.al-plot, .al-now-column)" : ".al-plot";
  const inSight = chart.dataset.scene === "ends" ? [] : [...MARKS, ...LOOKS].filter(({ look }) => chart.querySelector(`${place} .${look}`));
  return inSight.map(({ look, name }) => h("span", {}, h(`i.al-swatch.${look}`), name));
}
