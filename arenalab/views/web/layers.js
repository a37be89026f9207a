// Where a graph's boxes and edges go: in layers from the top, with repeated blocks folded. It knows nothing of the page.
// Across, the unit is a box's width with its margin. Down, it is a layer.

/** @import { Placed, Repeat, Route, Vertex } from "./types" */

const FOLD_FROM = 16; // boxes in a graph
const LONGEST_BLOCK = 200;
const LANE = 0.13; // the width that an edge takes on its way past a layer
const LONGEST_EDGE = 40; // layers. Of a longer one only the ends are drawn

/**
 * Stretches in which a block of operators, connected alike, comes three times or more.
 * @param {Vertex[]} vertices @returns {Repeat[]}
 */
export function repeats(vertices) {
  const writers = new Map(vertices.flatMap(({ op, outputs }, at) => (op ? outputs.map((each) => [each, at]) : [])));
  const distances = vertices.map(({ inputs }, at) => inputs.map((each) => at - (writers.get(each) ?? at)));
  /** @type {(a: number, b: number) => unknown} Each input comes from as far back, or is the very same. */
  const areAlike = (a, b) =>
    vertices[a].op &&
    vertices[a].op === vertices[b].op &&
    vertices[a].kind === vertices[b].kind &&
    distances[a].every((far, n) => far === distances[b][n] || vertices[a].inputs[n] === vertices[b].inputs[n]);
  const found = [];
  for (let start = 0; start < vertices.length && vertices.length >= FOLD_FROM; start++) {
    let best = { start, period: 1, times: 0 };
    for (let period = 1; period <= LONGEST_BLOCK; period++) {
      let end = start + period;
      while (end < vertices.length && areAlike(end, end - period)) end++;
      const times = Math.floor((end - start) / period);
      if (times >= 3 && times * period > Math.max(5, best.times * best.period)) best = { start, period, times };
    }
    if (best.times) found.push(best);
    start += Math.max(best.times * best.period - 1, 0);
  }
  return found;
}

/**
 * Of each stretch, the first block stays in sight, and so does any that holds one of `wanted`, with its neighbours.
 * @param {Vertex[]} vertices @param {Repeat[]} folds @param {number[]} wanted places among the vertices
 * @returns {Vertex[]}
 */
export function folded(vertices, folds, wanted) {
  const shown = [];
  let at = 0;
  for (const { start, period, times } of folds) {
    const near = wanted.flatMap((place) => [place - 1, place, place + 1]);
    const open = new Set([0, times, ...near.map((place) => Math.floor((place - start) / period))]);
    for (let from = 1, to = 1; from < times; from = ++to) {
      while (!open.has(to)) to++;
      if (to - from < 2) continue;
      const inside = vertices.slice(start + from * period, start + to * period);
      const [outputs, inputs] = [inside.flatMap((each) => each.outputs), inside.flatMap((each) => each.inputs)];
      const own = new Set(outputs);
      shown.push(vertices.slice(at, start + from * period));
      shown.push({ inputs: inputs.filter((each) => !own.has(each)), outputs, inside, times: to - from });
      at = start + to * period;
    }
  }
  return [...shown, vertices.slice(at)].flat();
}

/**
 * One sweep from the top: each box goes under what it reads, and each edge keeps straight on, as far as there is room.
 * @param {Vertex[]} vertices in the order that they run
 */
export function layered(vertices) {
  /** @type {Placed[]} */
  const boxes = vertices.map((vertex) => ({ vertex, x: 0, layer: 0, width: 1 }));
  const writers = new Map(boxes.flatMap((box) => box.vertex.outputs.map((tensor) => [tensor, box])));
  /** @type {Route[]} */
  const routes = boxes.flatMap((to) =>
    [...new Set(to.vertex.inputs)].flatMap((tensor) => {
      const from = writers.get(tensor);
      return from && from !== to ? [{ tensor, from, to, via: [] }] : [];
    }),
  );
  for (const { from, to } of routes) to.layer = Math.max(to.layer, from.layer + 1);
  const [into, outOf] = [Map.groupBy(routes, ({ to }) => to), Map.groupBy(routes, ({ from }) => from)];
  for (const [box, own] of outOf) {
    if (!into.has(box)) box.layer = own.reduce((least, { to }) => Math.min(least, to.layer), Infinity) - 1;
  }
  const layers = Map.groupBy([...boxes, ...lanesFor(routes)], ({ layer }) => layer);
  for (let layer = 0; layer < layers.size; layer++) {
    const row = layers.get(layer) ?? [];
    for (const each of row) {
      const sources = into.get(each) ?? [];
      each.x = each.above?.x ?? sources.reduce((sum, { from }) => sum + from.x, 0) / (sources.length || 1);
    }
    spread(row.sort((a, b) => a.x - b.x));
  }
  const all = [...layers.values()].flat();
  const left = all.reduce((least, { x, width }) => Math.min(least, x - width / 2), 0);
  const right = all.reduce((most, { x, width }) => Math.max(most, x + width / 2), 0);
  return { boxes, routes, left, width: right - left, height: layers.size };
}

/**
 * A place in each layer that an edge passes. All readers of a tensor share them.
 * @param {Route[]} routes
 */
function lanesFor(routes) {
  /** @type {Map<unknown, Placed[]>} */
  const lanes = new Map();
  for (const route of routes) {
    const { tensor, from, to } = route;
    const [passed, own] = [to.layer - from.layer - 1, lanes.get(tensor) ?? []];
    if (passed > LONGEST_EDGE) continue;
    while (own.length < passed) {
      const above = own.at(-1) ?? from;
      own.push({ vertex: { inputs: [], outputs: [] }, x: 0, layer: above.layer + 1, width: LANE, above });
    }
    lanes.set(tensor, own);
    route.via = own.slice(0, Math.max(passed, 0));
  }
  return [...lanes.values()].flat();
}

/**
 * Neighbours that overlap move apart as one group. An edge gives way to a box.
 * @param {Placed[]} row from left to right
 */
function spread(row) {
  /** @type {{ members: Placed[], width: number, weight: number, left: number }[]} */
  const groups = [];
  for (const each of row) {
    let group = { members: [each], width: each.width, weight: each.above ? 1e-4 : 1, left: each.x - each.width / 2 };
    for (let last = groups.at(-1); last && last.left + last.width > group.left; last = groups.at(-1)) {
      const weight = last.weight + group.weight;
      const left = (last.left * last.weight + (group.left - last.width) * group.weight) / weight;
      last.members.push(...group.members);
      group = { members: last.members, width: last.width + group.width, weight, left };
      groups.pop();
    }
    groups.push(group);
  }
  for (let { members, left } of groups) {
    for (const each of members) {
      each.x = left + each.width / 2;
      left += each.width;
    }
  }
}
