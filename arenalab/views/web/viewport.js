// @ts-nocheck
// Which part of a scene is in sight: columns x0 to x1 and heights y0 to y1.

import { clamp } from "./dom.js";

const COLUMNS_IN_SIGHT = 40; // a longer graph is shown through a window that follows the step
const ROW_EMS = [1.35, 3.6];

export class Viewport {
  constructor(scene, columns) {
    this.width = columns;
    [this.x0, this.x1] = [0, columns > 1.8 * COLUMNS_IN_SIGHT && !scene.timeless ? COLUMNS_IN_SIGHT : columns];
  }

  /** Rows keep a legible height. Bytes fill the pane unless the reader has zoomed in. */
  resize(scene, pixels, em) {
    const grown = scene.top !== this.top || pixels !== this.pixels || !(scene.inRows || this.byHand);
    const fromTop = this.top - this.y1 || 0;
    Object.assign(this, { top: scene.top, inRows: scene.inRows, pixels });
    if (!grown) return;
    const rows = pixels / em / clamp(pixels / em / scene.top, ...ROW_EMS);
    const y1 = scene.top - clamp(fromTop, 0, scene.top - rows);
    [this.y0, this.y1] = scene.inRows ? [y1 - rows, y1] : [0, scene.top];
  }

  /** Through a window, one huge tensor elsewhere should not flatten those in sight. */
  fitHeights(boxes, highWater) {
    if (this.byHand) return;
    const near = boxes.filter((box) => box.x1 > this.x0 && box.x0 < this.x1);
    const highest = near.reduce((most, box) => Math.max(most, box.y1), this.isPartial ? 1 : highWater || 1); // padding lifts Micro's head
    [this.y0, this.y1] = [0, this.top / 2 ** Math.max(0, Math.floor(Math.log2(this.top / highest / 1.05)))];
  }

  get isPartial() {
    return this.x1 - this.x0 < this.width - 0.01;
  }

  x(column) {
    return (column - this.x0) / (this.x1 - this.x0);
  }

  y(height) {
    return (height - this.y0) / (this.y1 - this.y0);
  }

  sees(box) {
    return box.x1 > this.x0 && box.x0 < this.x1 && box.y1 >= this.y0 && box.y0 <= this.y1;
  }

  pan(columns, height) {
    const dx = clamp(columns, -this.x0, this.width - this.x1);
    const dy = clamp(height, Math.min(-this.y0, 0), this.top - this.y1);
    [this.x0, this.x1, this.y0, this.y1] = [this.x0 + dx, this.x1 + dx, this.y0 + dy, this.y1 + dy];
  }

  /** Around a point given as shares of the pane. Heights are zoomed too, once few columns are left. */
  zoom(factor, atX = 0.5, atY = 0) {
    const columns = this.x1 - this.x0;
    if (factor > 1 || columns > 4) [this.x0, this.x1] = scaled(this.x0, this.x1, factor, atX, this.width);
    if (!this.inRows && (factor > 1 ? this.byHand : columns <= COLUMNS_IN_SIGHT && this.y1 - this.y0 > 64)) {
      [this.y0, this.y1] = scaled(this.y0, this.y1, factor, atY, this.top);
      this.byHand = this.y1 - this.y0 < this.top * 0.999;
    }
  }

  fit() {
    [this.x0, this.x1] = [0, this.width];
    this.byHand = false;
    if (!this.inRows) [this.y0, this.y1] = [0, this.top];
  }

  /** Move only if the box is out of sight, and then centre on it. */
  reveal({ x0, x1, y0 = this.y0, y1 = this.y1 }) {
    const shift = (from, to, low, high) => {
      const end = Math.min(to, from + (high - low) / 2);
      return from >= low && end <= high ? 0 : (from + end - low - high) / 2;
    };
    this.pan(shift(x0, x1, this.x0, this.x1), shift(y0, y1, this.y0, this.y1));
  }
}

function scaled(low, high, factor, at, limit) {
  const span = Math.min((high - low) * factor, limit);
  const start = clamp(low + (high - low - span) * at, 0, limit - span);
  return [start, start + span];
}
