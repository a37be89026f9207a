// @ts-nocheck
// The arena at one moment, beside the plan and on its scale. While planning it shows who has a place at that node.
// During Invoke it shows the bytes themselves: each value where it was written, until something else is written there.

import { bytesText, clamp, grouped, h, keyed, percent } from "./dom.js";
import { touchedBytes } from "./drawn.js";
import { cellAt, heatCanvas } from "./heat.js";
import { lookOf } from "./looks.js";
import { chase } from "./overlaps.js";
import { columnName, columnNow, holderOf, latestFirst } from "./state.js";

const THINNEST = 0.7; // pixels

export function nowColumn(app) {
  const element = h(".al-now-column", { onclick: explain });
  const sync = keyed(element);
  let pieces = [];

  function read() {
    pieces = app.state.step.phase === "INVOKE" ? contents(app.state, chase(app)?.written) : places(app.state);
  }

  function paint(view, pixels) {
    const inSight = pieces.filter(({ y0, y1 }) => y1 > view.y0 && y0 < view.y1);
    const perByte = pixels / (view.y1 - view.y0);
    const spanned = ({ y0, y1 }) => `bottom:${percent(view.y(y0))};height:${percent(view.y(y1) - view.y(y0))}`;
    const touched = touchedBytes(app).map((span) => ({ key: span.key, look: `al-box ${span.look}`, style: spanned(span) }));
    sync([...merged(inSight, THINNEST / perByte).map((piece) => pieceItem(app, piece, view)), ...touched]);
  }

  function explain(event) {
    const { store } = event.target.closest(".al-piece")?.item ?? {};
    const cell = store && event.target.matches("canvas") && cellAt(app.data.values[store.value], event.target, event, !event.target.matches(".al-upright-picture"));
    if (!cell || !app.canExplain(store.value)) return;
    event.stopPropagation();
    app.inside.explain(store.value, cell.index);
  }

  return { element, read, paint, caption: () => nowCaption(app, pieces) };
}

function places(state) {
  const column = columnNow(state);
  return state.blocks
    .filter((tensor) => tensor.offset !== null && tensor.first <= column && column <= tensor.last)
    .map((tensor) => ({ tensor, y0: tensor.offset, y1: tensor.offset + tensor.bytes }))
    .sort((a, b) => a.y0 - b.y0);
}

/** What is left of each write, by rising offset. Going from the latest back, a write shows wherever no later one lies.
 * Within a kernel that overlaps its input, this step's write has come only as far as `written`. */
function contents(state, written) {
  const pieces = [];
  for (const store of latestFirst(state.arena.stores)) {
    let [at, y0] = [firstEndingAbove(pieces, store.offset), store.offset];
    const end = (store.step === state.step && store.tensor.owner === null && written) || store.end;
    for (; y0 < end; y0 = pieces[at++].y1) {
      const y1 = Math.min(end, pieces[at]?.y0 ?? Infinity);
      if (y0 < y1) pieces.splice(at, 0, { tensor: store.tensor, store, y0, y1, stale: isStale(state, store) });
    }
  }
  return pieces;
}

function firstEndingAbove(pieces, offset) {
  let [low, high] = [0, pieces.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (pieces[middle].y1 > offset) high = middle;
    else low = middle + 1;
  }
  return low;
}

/** Nothing will read it any more, so it only waits to be overwritten. */
function isStale(state, { tensor, offset, step }) {
  const { first, last, offset: now } = holderOf(state, tensor);
  const column = columnNow(state);
  return now !== offset || column < first || column > last || (step.number < state.arena.began && !tensor.about.variable);
}

/** Neighbours too thin to see become one piece. */
function merged(pieces, thinnest) {
  const kept = [];
  for (const piece of pieces) {
    const last = kept.at(-1);
    const isThin = last && last.y1 - last.y0 < thinnest && piece.y1 - piece.y0 < thinnest && piece.y0 - last.y1 < thinnest;
    if (isThin) kept[kept.length - 1] = { ...last, y1: piece.y1, store: null };
    else kept.push(piece);
  }
  return kept;
}

function pieceItem({ data, state, inside }, { tensor, store, y0, y1, stale }, view) {
  const { number, label } = tensor.about;
  const [low, high] = [Math.max(y0, view.y0), Math.min(y1, view.y1)];
  const value = data.values[store?.value];
  const isRead = store && state.step.reads?.some((read) => holderOf(state, state.tensors[read]) === holderOf(state, tensor));
  const touch = store?.step === state.step ? " al-writing" : isRead && !stale ? " al-reading" : "";
  const left = store && y1 - y0 < store.end - store.offset ? "what is left of " : "";
  const isUpright = !left && !inside.element;
  return {
    key: `${number} ${store?.step.number} ${y0}`, tensor: number, store,
    look: `al-piece ${lookOf(state, tensor)}${stale ? " al-stale" : ""}${touch}${value?.heat ? " al-pictured" : ""}`,
    style: `bottom:${percent(clamp(view.y(low), 0, 1))};height:${percent(view.y(high) - view.y(low))}`,
    title: `${grouped(y0)} to ${grouped(y1)}: ${left}${label}${stale ? ", stale" : ""}`,
    shows: value?.heat && `${store.value} ${low} ${high} ${isUpright}`,
    content: () => value?.heat && picture(value, store, low, high, isUpright),
  };
}

/** A whole value stands upright. Where it matters which row is at which offset, the first lies lowest. */
function picture({ heat, count }, { offset, end }, low, high, isUpright) {
  const canvas = heatCanvas(heat);
  const span = ((end - offset) * canvas.height * heat.strides[1]) / count;
  canvas.classList.toggle("al-upright-picture", isUpright);
  canvas.style.cssText = `bottom:${percent(((isUpright ? end - span : offset) - low) / (high - low))};height:${percent(span / (high - low))}`;
  return canvas;
}

function nowCaption({ data, state }, pieces) {
  if (state.arena.released) return "The arena is released, so it holds nothing.";
  const column = columnNow(state);
  const waiting = state.blocks.filter(({ offset, first, last }) => offset === null && first <= column && column <= last);
  const live = waiting.reduce((rest, { bytes }) => rest - bytes, state.live[column]);
  const stale = pieces.reduce((sum, piece) => sum + (piece.stale ? piece.y1 - piece.y0 : 0), 0);
  const free = `${bytesText(Math.max(state.arena.high_water - live, 0))} free`;
  const text = `${bytesText(live)} live, ${free}${stale ? `; ${bytesText(stale)} of stale values` : ""}`;
  const isOutdated = state.step.decision === "resized";
  return !isOutdated && state.blocks.some(({ offset }) => offset !== null) && `At ${columnName(data, state.columns[column], false)}: ${text}`;
}
