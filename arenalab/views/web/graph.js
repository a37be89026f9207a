// The graph, top to bottom in the order that it runs. Only the rows in sight are drawn.

import { fill, h, pane } from "./dom.js";
import { CONSTANT, lookOf } from "./state.js";

const ROW = 25;
const LANE = 7; // between edges that skip rows
const MOST_LANES = 6;

export function graphPane(app) {
  const title = h("span.al-title");
  const sheet = h(".al-sheet");
  const scroller = h(".al-scroller", { onscroll: paint, tabindex: -1 }, sheet);
  let layout;

  function draw() {
    const { data, state } = app;
    const { subgraph, node, tensors } = state.step;
    if (layout?.graph !== data.subgraphs[subgraph]) layout = graphLayout(data, data.subgraphs[subgraph]);
    title.textContent = subgraph ? `Subgraph ${subgraph} ${layout.graph.name}` : "Graph";
    sheet.style.height = `${layout.rows.length * ROW + 8}px`;
    const owner = state.tensors[tensors[0]]?.owner;
    scrollTo(layout.nodeRows[node ?? owner] ?? layout.tensorRows.get(tensors[0]));
  }

  function scrollTo(row) {
    const height = scroller.clientHeight || 380;
    const y = row * ROW - scroller.scrollTop;
    if (y < 2 * ROW || y > height - 3 * ROW) scroller.scrollTop = row * ROW - height / 3;
    paint();
  }

  function paint() {
    if (!layout) return;
    const first = Math.max(0, Math.floor(scroller.scrollTop / ROW) - 2);
    const last = first + Math.ceil((scroller.clientHeight || 900) / ROW) + 4;
    const gutter = 10 + LANE * layout.lanes;
    const current = layout.nodeRows[app.state.step.node];
    const edges = layout.edges
      .filter(({ from, to }) => from <= last && to >= first)
      .map((edge) => h(`path${edge.to === current ? ".al-now" : ""}`, { d: edgePath(edge, gutter), "data-tensor": edge.tensor }));
    const rows = layout.rows.slice(first, last).map((row, index) => {
      const element = row.tensor === undefined ? nodeRow(app, layout.graph, row.node) : tensorRow(app, row.tensor);
      element.style.cssText = `top:${(first + index) * ROW + 4}px;left:${gutter}px`;
      return element;
    });
    fill(sheet, h("svg.al-edges", { "aria-hidden": "true" }, edges), rows);
    app.link();
  }

  const reveal = (tensor) => scrollTo(layout.tensorRows.get(tensor));
  return { element: pane("graph", title, scroller), draw, reveal };
}

function graphLayout(data, graph) {
  const rows = [];
  const [tensorRows, nodeRows, edges] = [new Map(), [], []];
  const addTensor = (tensor) => tensorRows.has(tensor) || tensorRows.set(tensor, rows.push({ tensor }) - 1);
  const variable = (tensor) => data.tensors[tensor].state.kind !== CONSTANT;
  graph.inputs.forEach(addTensor);
  graph.nodes.forEach(({ inputs, outputs }, node) => {
    const read = [...new Set(inputs.filter(variable))];
    read.forEach(addTensor);
    const to = nodeRows.push(rows.push({ node }) - 1) && rows.length - 1;
    edges.push(...read.map((tensor) => ({ tensor, from: tensorRows.get(tensor), to })));
    outputs.forEach(addTensor);
    if (outputs.length) edges.push({ from: to, to: rows.length - 1, straight: true });
  });
  return { graph, rows, tensorRows, nodeRows, edges, lanes: assignLanes(edges) };
}

/** A tensor that is read further down keeps one lane until its last reader, so lanes show what is alive. */
function assignLanes(edges) {
  const skipping = edges.filter((edge) => !edge.straight && edge.to > edge.from + 1).sort((a, b) => a.from - b.from);
  const lastRead = new Map(skipping.map((edge) => [edge.from, edge.to]));
  const [laneOf, busyUntil] = [new Map(), []];
  for (const edge of skipping) {
    if (!laneOf.has(edge.from)) {
      const free = busyUntil.findIndex((row) => row < edge.from);
      laneOf.set(edge.from, free < 0 ? busyUntil.length : free);
      busyUntil[laneOf.get(edge.from)] = lastRead.get(edge.from);
    }
    edge.lane = laneOf.get(edge.from) % MOST_LANES;
  }
  return Math.min(busyUntil.length, MOST_LANES);
}

function edgePath({ from, to, lane }, gutter) {
  const [y0, y1] = [from, to].map((row) => row * ROW + 4 + ROW / 2 - 2);
  if (lane === undefined) return `M${gutter + 13} ${y0}V${y1}`;
  const x = gutter - 9 - lane * LANE;
  return `M${gutter + 8} ${y0}H${x + 4}q-4 0 -4 4V${y1 - 4}q0 4 4 4H${gutter}m-4 -3l4 3l-4 3`;
}

function nodeRow(app, graph, node) {
  const isNow = app.state.step.node === node;
  const attributes = { title: "Go to this node's next step", onclick: () => app.goToNode(node), "aria-current": isNow && "step" };
  return h(`.al-node${isNow ? ".al-now" : ""}`, attributes, h("b", {}, node), h("span", {}, graph.nodes[node].op));
}

function tensorRow({ state }, number) {
  const tensor = state.tensors[number];
  const counting = tensor.refs !== null && !state.arena.placing;
  const isNow = state.step.tensors.includes(number);
  return h(
    `.al-edge-label${isNow ? ".al-now" : ""}`, { "data-tensor": number },
    h(`i.al-swatch.${lookOf(state, tensor)}`),
    h("span", {}, tensor.about.label),
    counting && h("b.al-refs", { title: "references" }, tensor.refs),
  );
}
