// @ts-nocheck
// The scales around the plot, and the overview of a graph that is too long to see at once.

import { bytesText, grouped, h, percent } from "./dom.js";

const OVERVIEW_POINTS = 300;

export function offsetTicks(view) {
  const interval = Math.max(1, 2 ** Math.ceil(Math.log2((view.y1 - view.y0) / 7)));
  const [unit, name] = view.y1 < 1e5 || interval < 2 ** 10 ? [1, ""] : interval < 2 ** 20 ? [2 ** 10, " KiB"] : [2 ** 20, " MiB"];
  const ticks = [];
  for (let offset = Math.ceil(view.y0 / interval) * interval; view.y(offset) < 0.97; offset += interval) {
    ticks.push(h("span.al-tick", { style: `bottom:${percent(view.y(offset))}` }, offset ? grouped(offset / unit) + name : "0"));
  }
  return ticks;
}

/** A label beside each row in sight. `content` is given the row. */
export function rowLabels(view, boxes, content) {
  return boxes
    .filter((box) => box.row && box.y0 >= view.y0 - 0.2 && box.y1 <= view.y1 + 0.2)
    .map(({ row, y0, y1, tensor, look }) => {
      const attributes = { style: `bottom:${percent(view.y((y0 + y1) / 2))}`, "data-tensor": tensor };
      return h(`.al-row-label${look.includes("al-subject") ? ".al-now" : ""}`, attributes, content(row));
    });
}

export function rowName({ names, holder, refs }, ruler, pixels) {
  const shared = holder ? names.flatMap((name) => holder.names.map((root) => `${name} = ${root}`)) : [];
  const name = ruler.fitting([...shared, ...names], pixels - (holder || refs === null ? 0.8 : 2.6) * ruler.em) ?? names.at(-1);
  return [h("span", {}, name), !holder && refs !== null && h("b.al-refs", { title: "references" }, refs)];
}

/** What Micro's tail holds so far, by kind of request. */
export function tailItems(requests, current) {
  const totals = new Map();
  for (const { what, bytes } of requests) totals.set(what, (totals.get(what) ?? 0) + bytes);
  const cells = [...totals].map(([what, bytes]) => [what, bytesText(bytes)].map((text) => h(what === current?.what ? "b" : "span", { title: what }, text)));
  return h(".al-items", {}, h("i", {}, "The tail holds"), h("i", {}, !cells.length && "nothing"), cells);
}

/** `nodes` are given if the columns are not those of the execution plan. */
export function nodeTicks({ data, state, ruler }, { columns, column: now, nodes }, view, pixels) {
  const columnPixels = pixels / (view.x1 - view.x0);
  const widest = `${data.oneArena && data.subgraphs.length > 1 ? `${data.subgraphs.length}:` : ""}${columns.length}`;
  const needed = Math.max(ruler.width(widest), ruler.width("in")) + 5;
  const every = [1, 2, 5, 10, 20, 50, 100, 200, 500, 1000].find((n) => n * columnPixels >= needed) ?? 5000;
  const operatorAt = (column) => (nodes ?? data.subgraphs[columns[column][0]].nodes)[columns[column][1]]?.op ?? "";
  const fits = (column) => 0.8 * (ruler.width(operatorAt(column - 1)) + ruler.width(operatorAt(column))) / 2 < columnPixels - 3;
  const haveRoom = every === 1 && columns.every((_, column) => !column || fits(column));
  const ticks = [];
  for (let column = Math.ceil(view.x0 - 0.5), free = -Infinity; column < view.x1 - 0.49; column++) {
    const [subgraph, node] = columns[column];
    const isNow = column === now;
    const nearNow = now != null && Math.abs(column - now) * columnPixels < needed;
    if (!isNow && ((node ?? 0) % every || nearNow || column < free || (node === null && every > 1))) continue;
    free = column + needed / columnPixels;
    const name = `${subgraph === state.arenaNumber ? "" : `${subgraph}:`}${node ?? "in"}`;
    const op = (isNow || haveRoom) && operatorAt(column);
    ticks.push(h(`span.al-tick${isNow ? ".al-now" : ""}`, { style: `left:${percent(view.x(column + 0.5))}` }, name, op && h("small", {}, op)));
  }
  return ticks;
}

export function overview({ live, floor }, view) {
  const stride = Math.ceil(live.length / OVERVIEW_POINTS);
  let outline = "";
  for (let column = 0; column < live.length; column += stride) {
    outline += `V${(1 - Math.max(...live.slice(column, column + stride)) / (floor || 1)).toFixed(2)}h${stride}`;
  }
  const frame = `left:${percent(view.x0 / live.length)};width:${percent((view.x1 - view.x0) / live.length)}`;
  const box = { viewBox: `0 0 ${live.length} 1`, preserveAspectRatio: "none" };
  return [h("svg", box, h("path", { d: `M0 1${outline}V1z` })), h(".al-window", { style: frame })];
}
