// The graph, in layers, with edges as thick as their tensors. Only what is in sight is drawn.

import { button, bytesText, clamp, h, icon, pane, patch, shapeText } from "./dom.js";
import { folded, layered, repeats } from "./layers.js";
import { lookOf } from "./looks.js";
import { delegatedNode, fileGraph } from "./partitions.js";
import { WIDEN } from "./source.js";
import { CONSTANT } from "./state.js";

/** @import { App } from "./stepper.js" */
/** @import { Placed, Repeat, Route, Vertex } from "./types" */

const [LAYER, BOX, MARGIN, THICKEST] = [3.75, 2.55, 0.4, 0.75]; // in em, so that they grow with the type
const [NARROWEST, WIDEST] = [7.5, 15]; // a box with its margin

/** @param {App} app */
export function graphPane(app) {
  const title = h("span.al-title");
  const unfold = button("Unfold", "Show every repeated block", () => toggleFolds());
  const widen = button(icon(WIDEN), "Widen the graph, or narrow it again", () => {
    widen.setAttribute("aria-pressed", app.root.classList.toggle("al-reading-graph"));
  });
  const sheet = h(".al-sheet");
  const scroller = h(
    ".al-scroller",
    { onscroll: () => scroller.scrollTop !== top && paint(scroller.scrollTop) },
    sheet,
  );
  scroller.tabIndex = -1;
  /** @type {{ source?: object, vertices: Vertex[], folds: Repeat[] }} */
  let graph = { vertices: [], folds: [] };
  let [layout, laidOutFor, isFolded, now] = [layered([]), "", true, -1];
  let [top, size] = [0, { width: 200, height: 380 }]; // remembered, since asking the element would lay the page out

  const observer = new ResizeObserver(([{ contentRect }]) => {
    if (!contentRect.width || !graph.source) return;
    [size, top] = [contentRect, scroller.scrollTop];
    draw();
  });
  observer.observe(scroller);

  const across = () => clamp(size.width / app.ruler.em / layout.width, NARROWEST, WIDEST) * app.ruler.em;
  const xOf = (/** @type {Placed} */ { x }) =>
    (x - layout.left) * across() + Math.max(size.width - layout.width * across(), 0) / 2;
  const yOf = (/** @type {Placed} */ { layer }) => (layer * LAYER + MARGIN) * app.ruler.em;
  const writerOf = (/** @type {unknown} */ tensor) =>
    graph.vertices.findIndex(({ outputs }) => outputs.some((each) => each === tensor));

  function toggleFolds() {
    isFolded = !isFolded;
    draw();
  }

  function draw() {
    const { data, state, editor } = app;
    const { subgraph, tensors } = state.step;
    const inFile = fileGraph(app);
    const { graph: stored, node, near } = inFile ?? { graph: data.subgraphs[subgraph], node: state.step.node };
    const source = editor.isOpen ? editor.graph : stored;
    if (graph.source !== source) {
      const vertices = editor.isOpen ? editor.graph : verticesOf(app, stored);
      [graph, laidOutFor] = [{ source, vertices, folds: repeats(vertices) }, ""];
      sheet.replaceChildren(); // a box that looks the same may lead to another step
    }
    const placeOf = (/** @type {number} */ number) =>
      editor.isOpen ? writerOf(stored.nodes[number]?.outputs[0]) : graph.vertices.findIndex((v) => v.node === number);
    const kind = inFile ? "The file's graph" : data.delegation ? "Execution plan" : "Graph";
    title.textContent = editor.isOpen ? "Graph" : subgraph ? `Subgraph ${subgraph}` : kind;
    title.title = stored.name;
    const before = now;
    now = node == null ? -1 : placeOf(node);
    const nearest = near ?? state.tensors[tensors[0]]?.owner;
    const place = now >= 0 ? now : nearest == null ? writerOf(tensors[0]) : placeOf(nearest);
    show(editor.isOpen && (now < 0 || now === before) ? editor.place : place);
  }

  /** @param {number} place the vertex to bring into sight, or -1 */
  function show(place) {
    const { vertices, folds } = graph;
    const wanted = [place, now, vertices.findIndex(({ broken }) => broken)].filter((each) => each >= 0);
    const key = isFolded && folds.length ? `around ${wanted}` : "all";
    if (key !== laidOutFor)
      [layout, laidOutFor] = [layered(isFolded ? folded(vertices, folds, wanted) : vertices), key];
    unfold.remove();
    if (folds.length) title.after(unfold);
    unfold.setAttribute("aria-pressed", String(!isFolded));
    const [pitch, height] = [LAYER * app.ruler.em, (layout.height * LAYER - 0.3) * app.ruler.em];
    sheet.style.cssText = `width:${Math.floor(layout.width * across())}px;height:${Math.max(height, 0)}px`;
    const box = layout.boxes.find(({ vertex }) => vertex === vertices[place]);
    const isOut = box && (yOf(box) < top + pitch || yOf(box) > top + size.height - 2 * pitch);
    const allowed = Math.round(clamp(isOut ? yOf(box) - size.height / 3 : top, 0, height - size.height));
    const moves = allowed !== top;
    paint(allowed);
    if (moves) scroller.scrollTop = allowed;
    const middle = box ?? layout.boxes.find((each) => yOf(each) > top + size.height / 3);
    if (middle && layout.width * across() > size.width + 1) scroller.scrollLeft = xOf(middle) - size.width / 2;
  }

  /** @param {number} scrolled */
  function paint(scrolled) {
    top = scrolled;
    const { em } = app.ruler;
    const [first, last] = [top / LAYER / em - 2, (top + size.height) / LAYER / em + 1];
    const bytesOf = (/** @type {Route} */ { tensor }) => app.state.tensors[tensor]?.bytes ?? 0;
    const most = layout.routes.reduce((most, route) => Math.max(most, bytesOf(route)), 1);
    const edges = layout.routes
      .filter(({ from, to }) => from.layer <= last && to.layer >= first)
      .map((route) =>
        h(`path${route.to.vertex === graph.vertices[now] ? ".al-now" : ""}`, {
          d: pathOf(route),
          "data-tensor": typeof route.tensor === "number" && route.tensor,
          "stroke-width": (1 + (THICKEST * em * bytesOf(route)) / most).toFixed(1),
        }),
      );
    const boxes = layout.boxes
      .filter(({ layer }) => first <= layer && layer <= last)
      .map((box) => {
        const { vertex } = box;
        const width = across() - 2 * MARGIN * em;
        const element = vertex.inside
          ? foldBox(vertex.inside, vertex.times, toggleFolds)
          : vertexBox(app, vertex, vertex === graph.vertices[now], width);
        element.style.cssText = `top:${yOf(box)}px;left:${xOf(box) - width / 2}px;width:${width}px;height:${BOX * em}px`;
        return element;
      });
    patch(sheet, h("svg.al-edges", { "aria-hidden": "true" }, edges), boxes);
    app.link();
  }

  /** An edge meets a box on the side that it comes from. @param {Route} route */
  function pathOf({ from, to, via }) {
    const [height, reach] = [BOX * app.ruler.em, across() / 3];
    const meeting = (/** @type {Placed} */ box, /** @type {Placed} */ other) =>
      xOf(box) + clamp((xOf(other) - xOf(box)) / 2, -reach, reach);
    const gap = LAYER * app.ruler.em - height;
    if (to.layer - from.layer - 1 !== via.length)
      return `M${xOf(from) + reach} ${yOf(from) + height}v${gap / 2}M${xOf(to) + reach} ${yOf(to)}v${-gap / 2}`;
    let [x, path] = [meeting(from, via[0] ?? to), ""];
    for (const next of [...via, to]) {
      const [nextX, y] = [next === to ? meeting(to, via.at(-1) ?? from) : xOf(next), yOf(next)];
      path += `${path ? "L" : "M"}${x} ${y - gap}C${x} ${y - gap / 3} ${nextX} ${y - gap / 1.5} ${nextX} ${y}`;
      x = nextX;
    }
    return path;
  }

  const reveal = (/** @type {number} */ tensor) => show(writerOf(tensor));
  return { element: pane("graph", [title, widen], scroller), draw, reveal, close: () => observer.disconnect() };
}

/**
 * An input or a variable is a vertex with no operator.
 * @param {App} app @param {{ inputs: number[], nodes: Vertex[] }} graph @returns {Vertex[]}
 */
function verticesOf(app, { inputs, nodes }) {
  const written = new Set(nodes.flatMap(({ outputs }) => outputs));
  const read = nodes.flatMap((node) => node.inputs).filter((each) => app.state.tensors[each].kind !== CONSTANT);
  const given = [...new Set([...inputs, ...read])].filter((each) => !written.has(each));
  return [
    ...given.map((tensor) => ({ inputs: [], outputs: [tensor] })),
    ...nodes.map((each, node) => ({ ...each, node, kind: each.taken })),
  ];
}

/** @param {Vertex[]} inside @param {number | undefined} times @param {() => void} onclick */
function foldBox(inside, times, onclick) {
  const title = `${[...new Set(inside.map(({ op }) => op))].join(", ")}. Click to unfold.`;
  const range = `nodes ${inside[0].node ?? "…"} to ${inside.at(-1)?.node ?? "…"}`;
  return h(".al-vertex.al-fold", { title, onclick }, h("b", {}, `${times} more blocks`), h("span", {}, range));
}

/** @param {App} app @param {Vertex} vertex @param {boolean} isNow @param {number} pixels */
function vertexBox(app, vertex, isNow, pixels) {
  const { state, editor } = app;
  const { op, node, outputs } = vertex;
  const plain = {
    look: op === app.data.delegation?.op ? "al-taken" : "",
    title: `${op}. Click to go to this node's next step.`,
    onclick: () => app.goToNode(node ?? 0),
    badge: null,
  };
  const how = editor.isOpen ? editor.drawn(vertex) : fileGraph(app) ? delegatedNode(app, vertex) : plain;
  const { look, badge, ...attributes } = how;
  const head = h(`.al-node.${look}${isNow ? ".al-now" : ""}`, { ...attributes, "aria-current": isNow && "step" }, [
    h("b", {}, node),
    h("span", {}, op ?? "input"),
    badge,
  ]);
  const result = outputs.find((each) => each === app.selected || state.step.tensors.includes(Number(each)));
  const tensor = result ?? outputs[0];
  const label =
    typeof tensor === "number"
      ? tensorLabel(app, tensor, pixels)
      : h(".al-edge-label", { onclick: attributes.onclick }, h("span", {}, vertex.name));
  return h(`.al-vertex${op ? "" : ".al-given"}`, { "data-node": vertex.key }, (op || editor.isOpen) && head, label);
}

/** @param {App} app @param {number} number @param {number} pixels */
function tensorLabel({ ruler, state }, number, pixels) {
  const tensor = state.tensors[number];
  const { names } = tensor.about;
  const counting = tensor.refs !== null && !state.arena.placing;
  const room = pixels - (counting ? 3.8 : 2.2) * ruler.em;
  const name = ruler.fitting(names, room) ?? names.at(-1);
  const figure = ruler.fitting([shapeText(tensor.shape), bytesText(tensor.bytes)], room - ruler.width(`${name}  `));
  return h(`.al-edge-label${state.step.tensors.includes(number) ? ".al-now" : ""}`, { "data-tensor": number }, [
    h(`i.al-swatch.${lookOf(state, tensor)}`),
    h("span", { "data-figure": figure }, name),
    counting && h("b.al-refs", { title: "references" }, tensor.refs),
  ]);
}
