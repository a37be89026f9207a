// @ts-nocheck
// The graph, top to bottom in the order that it runs. Only the rows in sight are drawn.

import { clamp, h, pane, patch } from "./dom.js";
import { lookOf } from "./looks.js";
import { delegatedNode, fileGraph } from "./partitions.js";
import { CONSTANT } from "./state.js";

const ROW = 23; // this and the other measures are in thirteenths of an em, so that they grow with the type
const LANE = 6; // between edges that skip rows
const MOST_LANES = 5;

export function graphPane(app) {
  const title = h("span.al-title");
  const sheet = h(".al-sheet");
  const scroller = h(".al-scroller", { onscroll: () => scroller.scrollTop !== top && paint(scroller.scrollTop), tabindex: -1 }, sheet);
  let layout, inFile;
  let [top, size] = [0, { width: 140, height: 380 }]; // remembered, since asking the element would lay the page out
  const unit = () => app.ruler.em / 13;

  const observer = new ResizeObserver(([{ contentRect }]) => {
    if (!contentRect.width || !layout) return;
    size = contentRect;
    top = scroller.scrollTop;
    draw();
  });
  observer.observe(scroller);

  function draw() {
    const { data, state } = app;
    const { subgraph, tensors } = state.step;
    inFile = fileGraph(app);
    const { graph, node, near } = inFile ?? { graph: data.subgraphs[subgraph], node: state.step.node };
    if (layout?.graph !== graph) {
      layout = graphLayout(data, graph);
      sheet.replaceChildren(); // a row that looks the same may lead to another step
    }
    title.textContent = subgraph ? `Subgraph ${subgraph}` : inFile ? "The file's graph" : data.delegation ? "Execution plan" : "Graph";
    title.title = layout.graph.name;
    sheet.style.height = `${(layout.rows.length * ROW + 8) * unit()}px`;
    const owner = state.tensors[tensors[0]]?.owner;
    scrollTo(layout.nodeRows[node ?? near ?? owner] ?? layout.tensorRows.get(tensors[0]));
  }

  function scrollTo(row) {
    const rowPixels = ROW * unit();
    const y = row * rowPixels - top;
    const wanted = y < 2 * rowPixels || y > size.height - 3 * rowPixels ? row * rowPixels - size.height / 3 : top;
    const allowed = Math.round(clamp(wanted, 0, (layout.rows.length * ROW + 8) * unit() - size.height));
    const moves = allowed !== top;
    paint(allowed);
    if (moves) scroller.scrollTop = allowed;
  }

  function paint(scrolled) {
    top = scrolled;
    const first = Math.max(0, Math.floor(top / ROW / unit()) - 2);
    const last = first + Math.ceil(size.height / ROW / unit()) + 4;
    const gutter = 7 + LANE * layout.lanes;
    const room = size.width - (gutter + 5) * unit();
    const current = layout.nodeRows[(inFile ?? app.state.step).node];
    const edges = layout.edges
      .filter(({ from, to }) => from <= last && to >= first)
      .map((edge) => h(`path${edge.to === current ? ".al-now" : ""}`, { d: edgePath(edge, gutter), "data-tensor": edge.tensor }));
    const rows = layout.rows.slice(first, last).map((row, index) => {
      const element = row.tensor === undefined ? nodeRow(app, layout.graph, row.node, inFile) : tensorRow(app, row.tensor, room);
      element.style.cssText = `top:${((first + index) * ROW + 4) * unit()}px;left:${gutter * unit()}px`;
      return element;
    });
    patch(sheet, h("svg.al-edges", { "aria-hidden": "true", style: `--unit:${unit()}` }, edges), rows);
    app.link();
  }

  const reveal = (tensor) => scrollTo(layout.tensorRows.get(tensor));
  return { element: pane("graph", title, scroller), draw, reveal, close: () => observer.disconnect() };
}

function graphLayout(data, graph) {
  const rows = [];
  const [tensorRows, nodeRows, edges] = [new Map(), [], []];
  const addTensor = (tensor) => tensorRows.has(tensor) || tensorRows.set(tensor, rows.push({ tensor }) - 1);
  const variable = (tensor) => data.tensors[tensor].kind !== CONSTANT;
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
  const [y0, y1] = [from, to].map((row) => row * ROW + 4 + ROW / 2 - 1.5);
  if (lane === undefined) return `M${gutter + 11} ${y0}V${y1}`;
  const x = gutter - 8 - lane * LANE;
  return `M${gutter + 5} ${y0}H${x + 4}q-4 0 -4 4V${y1 - 4}q0 4 4 4H${gutter}m-4 -3l4 3l-4 3`;
}

function nodeRow(app, graph, node, inFile) {
  const { state } = app;
  const isNow = (inFile ?? state.step).node === node;
  const { op } = graph.nodes[node];
  const plain = { look: op === app.data.delegation?.op ? "al-taken" : "", title: `${op}. Click to go to this node's next step.`, onclick: () => app.goToNode(node) };
  const { look, badge, ...attributes } = inFile ? delegatedNode(app, graph.nodes[node]) : plain;
  return h(`.al-node.${look}${isNow ? ".al-now" : ""}`, { ...attributes, "aria-current": isNow && "step" }, h("b", {}, node), h("span", {}, op), badge);
}

function tensorRow({ ruler, state }, number, pixels) {
  const tensor = state.tensors[number];
  const { names } = tensor.about;
  const counting = tensor.refs !== null && !state.arena.placing;
  const isNow = state.step.tensors.includes(number);
  return h(
    `.al-edge-label${isNow ? ".al-now" : ""}`, { "data-tensor": number },
    h(`i.al-swatch.${lookOf(state, tensor)}`),
    h("span", {}, ruler.fitting(names, pixels - (counting ? 3.4 : 1.7) * ruler.em) ?? names.at(-1)),
    counting && h("b.al-refs", { title: "references" }, tensor.refs),
  );
}
