// In a kernel: a map of each input with the window over it, and of the output with the element that is being computed.

import { textField } from "./controls.js";
import { fill, h, pane, percent, shapeText } from "./dom.js";
import { heatCanvas, unravelled } from "./heat.js";

/** @import { App } from "./stepper.js" */
/** @import { OneElement, TensorMap } from "./types" */

const MOST_CELLS = 81; // that are outlined one by one

/** @param {App} app */
export function mapsPane(app) {
  const [place, body] = [h("span.al-tools"), h(".al-maps-body")];
  /** @type {OneElement | null} */
  let shown = null;

  function draw() {
    const { inside } = app;
    const { element } = inside;
    if (!element) return;
    if (element !== shown) {
      const value = unravelled(element.index, element.shape).join(", ");
      const jump = (/** @type {string} */ text) => inside.inTurn(() => inside.toElement(text));
      fill(place, textField({ value, size: 11, "aria-label": "Element", title: "Type a place along each axis" }, jump));
    }
    shown = element;
    fill(body, ...element.maps.map((map) => mapFigure(app, element, map)));
  }

  return { element: pane("maps", [h("span.al-title", {}, "Element"), place], body), draw };
}

/** @param {App} app @param {OneElement} element @param {TensorMap} map */
function mapFigure(app, element, map) {
  const { rows, columns, heat } = map;
  const isOutput = map === element.maps.at(-1);
  const touched = (app.inside.isByElement ? [] : (app.inside.moment?.touches ?? [])).filter(
    ([tensor]) => tensor === map.tensor,
  );
  const plane = h(`.al-plane.${isOutput ? "al-writing" : "al-reading"}`, { style: `--ratio:${columns / rows}` }, [
    heat && heatCanvas(heat),
    isOutput && unwritten(map),
    outlines(map).map((corners) => h("i.al-window-cell", { style: placeOn(map, corners) })),
    touched
      .map(([, flat]) => cellOf(map, flat))
      .map((cell) => h("i.al-touched", { style: placeOn(map, [cell, cell]) })),
  ]);
  if (isOutput) plane.onclick = (/** @type {MouseEvent} */ event) => jumpTo(app, element, map, event);
  const { about, shape } = app.state.tensors[map.tensor];
  const name = h("b", { "data-tensor": map.tensor }, about.label);
  const caption = h(
    "figcaption",
    {},
    isOutput ? "writes " : "reads ",
    name,
    h("small", {}, ` ${heat?.caption || shapeText(shape)}`),
  );
  return h("figure", {}, caption, h(".al-plane-room", {}, plane));
}

/**
 * The rest of the output is veiled.
 * @param {TensorMap} map
 */
function unwritten({ rows, columns, cells: [[row, column]] }) {
  const [x, above, below] = [(column + 1) / columns, row / rows, (row + 1) / rows].map(percent);
  return h("i.al-unwritten", {
    style: `clip-path:polygon(${x} ${above},100% ${above},100% 100%,0 100%,0 ${below},${x} ${below})`,
  });
}

/**
 * One rectangle if the cells fill it, or if there are many.
 * @param {TensorMap} map @returns {number[][][]} the first and the last cell of each
 */
function outlines({ cells }) {
  const ends = [Math.min, Math.max].map((end) =>
    [0, 1].map((axis) => cells.reduce((most, cell) => end(most, cell[axis]), cells[0][axis])),
  );
  const area = (ends[1][0] - ends[0][0] + 1) * (ends[1][1] - ends[0][1] + 1);
  return area === cells.length || cells.length > MOST_CELLS ? [ends] : cells.map((cell) => [cell, cell]);
}

/** @param {TensorMap} map @param {number[][]} corners */
function placeOn({ rows, columns }, [[top, left], [bottom, right]]) {
  const [x, width] = [left, right - left + 1].map((cells) => percent(cells / columns));
  const [y, height] = [top, bottom - top + 1].map((cells) => percent(cells / rows));
  return `left:${x};width:${width};top:${y};height:${height}`;
}

/** @param {TensorMap} map @param {number} flat */
function cellOf({ rows, columns, channels }, flat) {
  const cell = Math.floor(flat / (channels || 1));
  return [Math.floor(cell / columns) % rows, cell % columns];
}

/**
 * To the element under the pointer, in the same image and channel.
 * @param {App} app @param {OneElement} element @param {TensorMap} map @param {MouseEvent} event
 */
function jumpTo({ inside }, element, { rows, columns, cells: [[row, column]] }, event) {
  const { left, top, width, height } = /** @type {Element} */ (event.currentTarget).getBoundingClientRect();
  const down = Math.min(Math.floor(((event.clientY - top) / height) * rows), rows - 1) - row;
  const across = Math.min(Math.floor(((event.clientX - left) / width) * columns), columns - 1) - column;
  const index = element.index + down * inside.strides.down + across * inside.strides.across;
  if (index >= 0 && index < inside.elementCount) inside.inTurn(() => inside.toElement(index));
}
