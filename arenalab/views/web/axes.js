// The scales around the middle pane, and the overview of a graph that is too long to see at once.

import { bytesText, grouped, h, percent } from "./dom.js";

export function offsetTicks(view) {
  const interval = Math.max(1, 2 ** Math.ceil(Math.log2((view.y1 - view.y0) / 7)));
  const ticks = [];
  for (let offset = Math.ceil(view.y0 / interval) * interval; offset <= view.y1; offset += interval) {
    const label = interval >= 2 ** 20 && offset ? `${grouped(offset / 2 ** 20)} MiB` : grouped(offset);
    ticks.push(h("span.al-tick", { style: `bottom:${percent(view.y(offset))}` }, label));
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

export function rowName({ label, note }) {
  if (typeof note === "string") return h("span", {}, label, h("i", {}, ` ${note}`));
  return [h("span", {}, label), note !== null && h("b.al-refs", { title: "references" }, note)];
}

/** What Micro's tail holds so far, by kind of request. */
export function tailItems(requests, current) {
  const totals = new Map();
  for (const { what, bytes } of requests) totals.set(what, (totals.get(what) ?? 0) + bytes);
  const cells = [...totals].map(([what, bytes]) => [what, bytesText(bytes)].map((text) => h(what === current?.what ? "b" : "span", {}, text)));
  return h(".al-items", {}, h("i", {}, "The tail holds"), h("i"), cells);
}

export function nodeTicks({ data, state }, view, pixels) {
  const columnPixels = pixels / (view.x1 - view.x0);
  const needed = 9 + 7 * String(state.columns.length - 1).length;
  const every = [1, 2, 5, 10, 20, 50, 100, 200, 500, 1000].find((n) => n * columnPixels >= needed) ?? 5000;
  const ticks = [];
  for (let column = Math.ceil(view.x0 - 0.5); column < view.x1 - 0.49; column++) {
    const [subgraph, node] = state.columns[column];
    const isNow = column === state.step.column;
    const nearNow = Math.abs(column - state.step.column) * columnPixels < needed;
    if (!isNow && ((node ?? 0) % every || nearNow || (node === null && every > 1))) continue;
    const name = `${subgraph === state.arenaNumber ? "" : `${subgraph}:`}${node ?? "in"}`;
    const op = columnPixels >= 50 && node !== null && h("small", {}, data.subgraphs[subgraph].nodes[node].op);
    const style = `left:${percent(view.x(column + 0.5))};width:${Math.max(columnPixels - 2, needed + 8)}px`;
    ticks.push(h(`span.al-tick${isNow ? ".al-now" : ""}`, { style }, name, op));
  }
  return ticks;
}

export function overview(state, view) {
  const { live, floor } = state;
  const outline = live.map((bytes) => `V${(1 - bytes / (floor || 1)).toFixed(2)}h1`).join("");
  const frame = `left:${percent(view.x0 / live.length)};width:${percent((view.x1 - view.x0) / live.length)}`;
  const box = { viewBox: `0 0 ${live.length} 1`, preserveAspectRatio: "none" };
  return [h("svg", box, h("path", { d: `M0 1${outline}V1z` })), h(".al-window", { style: frame })];
}
