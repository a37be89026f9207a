// @ts-nocheck
// Writing on the boxes. Labels take their places in order of importance, and one that would cover another is
// shortened, turned, moved or left out. Rectangles are in pixels from the plot's lower left corner.

import { h } from "./dom.js";

const MOST_BESIDE = 6; // notes that may lie outside their outlines
const PADDING = 3;
const POINTER = 5; // as in panes.css
const MIDDLE_FIRST = [[0.5, 0.5], [0.5, 1], [0.5, 0], [0, 0.5], [1, 0.5], [0, 1], [1, 1], [0, 0], [1, 0]];
const TOP_FIRST = [[0.5, 1], ...MIDDLE_FIRST]; // a box that tries a gap has that drawn over its lower part
const CORNERS = [[0, 1], [1, 1], [0, 0], [1, 0]];

/** `shown` pairs each box in sight with its rectangle. Returns items for `keyed`. */
export function labelsFor(shown, size, ruler, cursor) {
  const having = (name) => shown.filter(({ box }) => box[name]);
  const sheet = new Sheet(size, ruler, having("note").map(({ rect }) => rect));
  for (const { box, rect } of having("callout")) sheet.callout(box, rect);
  for (const { box, rect } of having("covers")) sheet.name(box, rect).cover(rect);
  for (const { box, rect } of having("names")) if (!box.covers) sheet.name(box, rect);
  for (const { box, rect } of having("badge")) sheet.badge(box, rect, cursor);
  const isUnnamed = ({ box }) => !sheet.labels.some(({ key }) => key === `al-name ${box.key}`);
  const asides = having("aside").filter(isUnnamed).sort((a, b) => Boolean(b.box.isSubject) - Boolean(a.box.isSubject) || b.rect.height - a.rect.height);
  for (const { box, rect } of asides.slice(0, MOST_BESIDE / 2)) sheet.note({ ...box, note: box.aside }, rect, true);
  const noted = having("note").sort((a, b) => b.box.isFocus - a.box.isFocus);
  noted.forEach(({ box, rect }, rank) => sheet.note(box, rect, rank < MOST_BESIDE));
  return sheet.labels;
}

class Sheet {
  constructor(size, ruler, outlines) {
    Object.assign(this, { size, ruler, outlines, labels: [], taken: [] });
  }

  name(box, rect) {
    if (Math.min(rect.width, rect.height) < this.ruler.line - 2) return this;
    const inner = { ...rect, x: rect.x + 2, width: rect.width - 4 };
    const ways = box.names.flatMap((name) => [
      box.detail && !box.covers && { lines: [name, box.detail] },
      box.detail && { lines: [name, box.detail], inline: true },
      { lines: [name] },
      box.detail && { lines: [name, box.detail], inline: true, upright: true },
      { lines: [name], upright: true },
    ]);
    ways.some((way) => way && this.put(box, "al-name", way, (size) => inside(way.upright ? rect : inner, size, box.covers ? TOP_FIRST : box.corner && box.x1 - box.x0 === 1 ? [box.corner, ...MIDDLE_FIRST] : MIDDLE_FIRST)));
    return this;
  }

  /** Where the running node's column crosses the box, or else anywhere in it, or else beside it. */
  badge(box, rect, cursor) {
    const crossed = { ...rect, x: Math.max(rect.x, cursor.x), width: Math.min(rect.width, cursor.width) };
    const look = `al-badge ${box.badge.includes("write") ? "al-writing" : "al-reading"}`;
    this.put(box, look, { lines: [box.badge], padded: true }, (size) => [...inside(crossed, size, box.corner ? [box.corner] : CORNERS), ...inside(rect, size, CORNERS), ...beside(crossed, size)]);
  }

  callout(box, rect) {
    this.put(box, `al-callout ${box.look.includes("al-refused") ? "al-bad" : (box.look.match(/al-(reading|writing|pointer)/)?.[0] ?? "")}`, { lines: [box.callout], padded: true }, (size) => [
      ...beside(rect, size).sort((a, b) => (box.isChased ? b.y - a.y : 0)), { ...size, x: (this.size.width - size.width) / 2, y: rect.y },
    ]);
  }

  note(box, rect, mayStray) {
    const places = (size) => [...inside(rect, size, CORNERS), ...(mayStray ? beside(rect, size) : [])];
    box.note.some((text) => this.put(box, "al-note", { lines: [text], padded: true }, places));
  }

  cover(rect) {
    this.taken.push(rect);
  }

  /** Takes the first free one of the places that `candidates` gives for a label of that size. */
  put(box, look, { lines, inline, upright, padded }, candidates) {
    const widths = lines.map((text) => this.ruler.width(text));
    const along = (inline ? widths[0] + widths[1] + 2 * PADDING : Math.max(...widths)) + (padded ? 2 * PADDING : 0);
    const across = this.ruler.line * (inline ? 1 : lines.length);
    const rect = candidates(upright ? { width: across, height: along } : { width: along, height: across }).find((each) => this.isFree(each));
    if (!rect) return false;
    this.taken.push(rect);
    const faded = /al-(faded|released)/.test(box.look) ? " al-faded" : "";
    const backed = look === "al-name" && this.outlines.some((outline) => meet(outline, rect)) ? " al-backed" : ""; // or it would be struck through
    const points = rect.points ? ` al-points-${rect.points}` : "";
    this.labels.push({
      key: `${look} ${box.key}`, tensor: look === "al-name" ? box.tensor : null,
      look: `al-label ${look}${faded}${points}${backed}${inline ? " al-inline" : ""}${upright ? " al-upright" : ""}`,
      style: `left:${rect.x.toFixed(1)}px;bottom:${rect.y.toFixed(1)}px;width:${rect.width}px;height:${rect.height}px`,
      shows: lines.join("\n"),
      content: () => [h("span", {}, lines[0]), lines[1] && h("small", {}, lines[1])],
    });
    return true;
  }

  isFree(rect) {
    const { x, y, width, height } = rect;
    const isOnSheet = x >= -1 && y >= -1 && x + width <= this.size.width + 1 && y + height <= this.size.height + 1;
    return isOnSheet && !this.taken.some((other) => meet(rect, other));
  }
}

function meet(a, b) {
  return a.x < b.x + b.width && b.x < a.x + a.width && a.y < b.y + b.height && b.y < a.y + a.height;
}

function inside(rect, { width, height }, anchors) {
  if (width > rect.width + 2 || height > rect.height + 2) return [];
  return anchors.map(([across, up]) => ({ x: rect.x + (rect.width - width) * across, y: rect.y + (rect.height - height) * up, width, height }));
}

/** Each place says which way a label there `points` to reach the rectangle. */
function beside(rect, { width, height }) {
  const [middle, centre] = [rect.y + (rect.height - height) / 2, rect.x + (rect.width - width) / 2];
  const [below, above] = [[rect.y - height - POINTER, "up"], [rect.y + rect.height + POINTER, "down"]];
  const corners = [
    [rect.x + rect.width + POINTER, middle, "left"], [rect.x - width - POINTER, middle, "right"], [centre, ...below], [centre, ...above],
    ...[below, above].flatMap(([y]) => [[rect.x, y], [rect.x + rect.width - width, y]]),
  ];
  return corners.map(([x, y, points]) => ({ x, y, width, height, points }));
}
