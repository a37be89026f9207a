// @ts-nocheck
// A value as a picture, with a cell for each element shown. views/previews.py chooses which elements those are.

import { h } from "./dom.js";

const VIRIDIS = [[68, 1, 84], [59, 82, 139], [33, 145, 140], [94, 201, 98], [253, 231, 37]];
const [HIGHEST, NO_ELEMENT, NOT_FINITE] = [253, 254, 255];
const PALETTE = Array.from({ length: 256 }, (_, level) => {
  if (level === NO_ELEMENT) return [0, 0, 0, 0];
  if (level === NOT_FINITE) return [255, 0, 80, 255];
  const position = (level / HIGHEST) * (VIRIDIS.length - 1);
  const [low, high] = [VIRIDIS[Math.floor(position)], VIRIDIS[Math.ceil(position)]];
  return [...low.map((part, index) => part + (high[index] - part) * (position % 1)), 255];
});

export function heatCanvas(heat, attributes = {}) {
  heat.image ??= imageOf(heat);
  const canvas = h("canvas.al-heat", { width: heat.image.width, height: heat.image.height, ...attributes });
  canvas.getContext("2d", { willReadFrequently: true }).putImageData(heat.image, 0, 0); // too small to be worth a GPU surface
  return canvas;
}

function imageOf({ width, levels }) {
  const cells = atob(levels);
  const image = new ImageData(width, cells.length / width);
  for (let cell = 0; cell < cells.length; cell++) image.data.set(PALETTE[cells.charCodeAt(cell)], 4 * cell);
  return image;
}

/** The cell under the pointer, and the flat index of its element. `flipped` pictures have their first row lowest. */
export function cellAt(value, canvas, { clientX, clientY }, flipped = false) {
  const { left, top, bottom, width, height } = canvas.getBoundingClientRect();
  const within = (share, cells) => Math.max(0, Math.min(cells - 1, Math.floor(share * cells)));
  const column = within((clientX - left) / width, canvas.width);
  const row = within((flipped ? bottom - clientY : clientY - top) / height, canvas.height);
  const [first, down, across] = value.heat.strides;
  const index = first + row * down + column * across;
  return index < value.count ? { row, column, index } : null;
}

/** A flat index as one for each axis. */
export function unravelled(index, shape) {
  let stride = shape.reduce((product, length) => product * length, 1);
  return shape.map((length) => Math.floor(index / (stride /= length)) % length);
}
