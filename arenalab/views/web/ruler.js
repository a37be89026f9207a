// @ts-nocheck
// How wide a text will be, so that a label is chosen to fit and never has to be cut short.

const SMALL = 0.86; // the size of labels, in em, as --small in frame.css

export class Ruler {
  constructor(element) {
    const { fontSize, fontFamily } = getComputedStyle(element);
    this.em = parseFloat(fontSize) || 13;
    this.line = Math.ceil(this.em * SMALL * 1.2);
    this.widths = new Map();
    this.context = document.createElement("canvas").getContext("2d");
    this.context.font = `600 ${this.em * SMALL}px ${fontFamily || "sans-serif"}`;
  }

  width(text) {
    if (!this.widths.has(text)) this.widths.set(text, Math.ceil(this.context.measureText(text).width));
    return this.widths.get(text);
  }

  /** The first of `texts` that fits in so many pixels. */
  fitting(texts, pixels) {
    return texts.find((text) => this.width(text) <= pixels);
  }
}
