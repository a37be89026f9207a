// Beside the arena: the caller's buffers, and a language model's KV cache as it fills. The data is from buffers.py.

import { bytesText, fill, grouped, h, pane, patch, percent } from "./dom.js";
import { heatCanvas } from "./heat.js";

/** @import { App } from "./stepper.js" */
/** @typedef {{ step: number, row: number, rows: number, width: number, levels: string, canvas?: HTMLElement }} Rows */
/** @typedef {{ name: string, tensors: number[], writes: Rows[] }} Part */
/** @typedef {{ key: string, started: number, finished: number, position: number, tokens: string[], predicted: string | null }} Turn */
/** @typedef {{ context: number, bytesPerToken: number, rows: number, parts: Part[], partCount: number, calls: Turn[] }} Cache */
/** @typedef {{ buffers: number[][], cache: Cache | null }} CallersSide */

const MOST_BUFFERS = 40;
const ROW_TICKS = 6;

/** @param {App} app */
export function buffersPane(app) {
  const [title, text, picture, list] = [h("span.al-title"), h(".al-tokens"), h(".al-cache"), h(".al-buffer-list")];
  const element = pane("buffers", title, text, picture, list);

  function draw() {
    const { buffers, cache } = app.data.callers;
    element.hidden = !(buffers.length || cache);
    text.hidden = picture.hidden = !cache;
    if (element.hidden) return;
    const drawn = cache?.parts.flatMap((part) => part.tensors) ?? [];
    const others = buffers.filter((tensors) => !drawn.includes(tensors[0]));
    const isOutside = others.length < buffers.length;
    const hint = cache ? (isOutside ? "in your buffers" : "copied into each arena") : "outside the arena";
    patch(title, cache ? "KV cache" : "Your buffers", h("small", {}, hint));
    patch(list, bufferBoxes(app, others));
    if (!cache) return;
    const call = cache.calls.findLast(({ started }) => started <= app.state.number);
    patch(text, tokensSoFar(app, cache, call));
    fill(picture, rowTicks(cache), ...cache.parts.map((part) => partFigure(app, cache, part, call)));
  }

  return { element, draw };
}

/**
 * How this step uses any of these tensors.
 * @param {App} app @param {number[]} tensors
 */
function useOf({ state }, tensors) {
  const { reads = [], writes = [], tensors: named } = /** @type {any} */ (state.step);
  if (tensors.some((tensor) => writes.includes(tensor))) return "al-written";
  return tensors.some((tensor) => reads.includes(tensor) || named.includes(tensor)) ? "al-used" : "";
}

/**
 * A box for each buffer of the signature that is being called, once its tensors have left the arena.
 * @param {App} app @param {number[][]} buffers
 */
function bufferBoxes(app, buffers) {
  const { tensors, step } = /** @type {any} */ (app.state);
  const isHere = (/** @type {number} */ number) =>
    tensors[number].kind === "custom" && tensors[number].about.id[0] === step.outermost.subgraph;
  const here = buffers.map((each) => each.filter(isHere)).filter((each) => each.length);
  const most = Math.max(1, ...here.map(([first]) => tensors[first].bytes));
  const boxes = here.slice(0, MOST_BUFFERS).map((each) => {
    const { bytes } = tensors[each[0]];
    const names = each.map((number) => tensors[number].about.label).join(" = ");
    const attributes = { "data-tensor": each[0], style: `--share:${percent(bytes / most)}` };
    return h(`.al-buffer.${useOf(app, each)}`, attributes, h("b", {}, names), h("span", {}, bytesText(bytes)));
  });
  return [boxes, here.length > MOST_BUFFERS && h(".al-caption", {}, `and ${grouped(here.length - MOST_BUFFERS)} more`)];
}

/**
 * The tokens that earlier calls took, those of this call, and the one that it predicts.
 * @param {App} app @param {Cache} cache @param {Turn | undefined} call
 */
function tokensSoFar(app, cache, call) {
  const earlier = cache.calls.slice(0, call ? cache.calls.indexOf(call) : 0).flatMap(({ tokens }) => tokens);
  const isDone = call && call.finished <= app.state.number;
  const count = earlier.length + (isDone ? call.tokens.length : 0);
  const more = cache.partCount > cache.parts.length ? `; ${cache.parts.length} of ${cache.partCount} tensors` : "";
  const filled = `${grouped(count)} of ${grouped(cache.context)} rows, ${bytesText(cache.bytesPerToken)} each${more}`;
  const predicted =
    isDone && call.predicted !== null && h("ins", { title: "The likeliest next token" }, call.predicted);
  return [
    h("code", {}, earlier.join(""), call && h("mark", {}, call.tokens.join("")), predicted),
    h(".al-caption", {}, call && [h("b", {}, call.key), " · "], filled),
  ];
}

/** @param {Cache} cache */
function rowTicks({ rows }) {
  const stride = Math.ceil(rows / ROW_TICKS);
  const ticks = Array.from({ length: Math.ceil(rows / stride) }, (_, n) => n * stride);
  const tick = (/** @type {number} */ row) => h("span", { style: `top:${percent((row + 0.5) / rows)}` }, grouped(row));
  return h("figure", {}, h("figcaption", {}, "row"), h(".al-row-ticks", {}, ticks.map(tick)));
}

/**
 * Later writes lie over earlier ones, as they do in memory. Rows past the call's own are padding, which is masked.
 * @param {App} app @param {Cache} cache @param {Part} part @param {Turn | undefined} call
 */
function partFigure(app, cache, part, call) {
  const span = (/** @type {number} */ row, /** @type {number} */ rows) =>
    `top:${percent(row / cache.rows)};height:${percent(rows / cache.rows)}`;
  const writes = part.writes.filter(({ step }) => step <= app.state.number);
  for (const write of writes) write.canvas ??= heatCanvas(write, { style: span(write.row, write.rows) });
  const end = call ? call.position + call.tokens.length : 0;
  const { tensors, step } = /** @type {any} */ (app.state);
  const tensor = part.tensors.findLast((number) => tensors[number].about.id[0] === step.outermost.subgraph);
  const sheet = h(`.al-rows.${useOf(app, part.tensors)}`, { "data-tensor": tensor, style: `--rows:${cache.rows}` }, [
    writes.map((write) => write.canvas),
    h("i.al-unused-rows", { style: span(end, cache.rows - end) }),
    call && h("i.al-these-rows", { style: span(call.position, call.tokens.length) }),
  ]);
  return h("figure", {}, h("figcaption", {}, part.name), sheet);
}
