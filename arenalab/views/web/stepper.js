// The stepper: it holds the step and the selection, and has every pane draw them.

import { arenaPane } from "./arena.js";
import { debugBar, hitsOf } from "./breakpoints.js";
import { clamp, h } from "./dom.js";
import { graphPane } from "./graph.js";
import { inspectorPane } from "./inspector.js";
import { MOVES } from "./moves.js";
import { sourcePane } from "./source.js";
import { holderOf, indexed, stateAt } from "./state.js";
import { stripPane } from "./strip.js";
import { summary } from "./summary.js";
import { transport } from "./transport.js";

const KEYS = {
  ArrowLeft: "previous", ArrowRight: "next", ArrowUp: "previousNode", ArrowDown: "nextNode",
  PageUp: "previousPhase", PageDown: "nextPhase", Home: "start", End: "end", o: "over", u: "out",
};
const PANS = { ArrowLeft: [-0.25, 0], ArrowRight: [0.25, 0], ArrowUp: [0, 0.25], ArrowDown: [0, -0.25] };

class App {
  constructor(model, host) {
    this.model = model;
    this.hovered = null;
    const [top, controls, graph, arena, strip, source, inspector, debug] = [
      summary, transport, graphPane, arenaPane, stripPane, sourcePane, inspectorPane, debugBar,
    ].map((make) => make(this));
    Object.assign(this, { top, controls, graph, arena, strip, source, inspector, debug });
    arena.element.append(strip.element);
    const panes = h(".al-panes", {}, graph.element, arena.element, source.element, inspector.element);
    const attributes = {
      tabindex: 0, role: "group", "aria-label": "Stepper. Use the arrow keys to step.",
      "data-lm-suppress-shortcuts": "true", // keeps JupyterLab's own shortcuts off these keys
      onkeydown: (event) => this.key(event),
      onmouseover: (event) => this.hover(event),
      onmouseleave: (event) => this.hover(event),
      onclick: (event) => this.click(event),
    };
    this.root = host.appendChild(h(".al", attributes, top.element, controls.element, panes, debug.element));
  }

  get canReplan() {
    return this.model.get("can_replan");
  }

  /** The tensor in the inspector. */
  get focus() {
    return this.selected ?? this.state.step.tensors.find((number) => this.state.tensors[number].kind !== "mmap_ro");
  }

  load() {
    this.data = indexed(JSON.parse(this.model.get("drawing")));
    this.top.load();
    this.controls.load();
    this.arena.forget();
    this.readSelection();
    this.showBreakpoints();
    this.draw();
    this.top.draw();
  }

  draw() {
    this.state = stateAt(this.data, clamp(this.model.get("step"), 0, this.data.steps.length - 1));
    for (const part of [this.controls, this.strip, this.inspector, this.arena, this.graph, this.source]) part.draw();
    Object.assign(this.root.dataset, { step: this.state.number, decision: this.state.step.decision });
  }

  readSelection() {
    const wanted = String(this.model.get("selected"));
    this.selected = this.data.tensors.find(({ id }) => String(id) === wanted)?.number ?? null;
  }

  showSelection() {
    this.readSelection();
    this.inspector.draw();
    this.source.draw();
    if (this.selected !== null) for (const part of [this.graph, this.arena]) part.reveal(this.selected);
    this.link();
  }

  showBreakpoints() {
    const hits = this.model.get("breakpoints").flatMap((mark) => hitsOf(this.data, mark));
    this.hits = [...new Set(hits)].sort((a, b) => a - b);
    this.controls.mark(this.hits);
    this.debug.draw();
  }

  /** Mark the hovered and the selected tensor wherever they appear. */
  link() {
    for (const [look, number] of [["al-hovered", this.hovered], ["al-selected", this.selected]]) {
      for (const element of this.root.querySelectorAll(`.${look}`)) element.classList.remove(look);
      const tensor = this.state.tensors[number];
      if (!tensor) continue;
      const selector = `[data-tensor="${number}"], .al-box[data-tensor="${holderOf(this.state, tensor).about.number}"]`;
      for (const element of this.root.querySelectorAll(selector)) element.classList.add(look);
    }
  }

  set(name, value) {
    this.model.set(name, value);
    this.model.save_changes();
  }

  go(step) {
    this.set("step", clamp(step, 0, this.data.steps.length - 1));
  }

  move(name) {
    this.go(MOVES[name](this.data.steps, this.state.number));
  }

  resume(direction) {
    const { number } = this.state;
    const hit = direction > 0 ? this.hits.find((step) => step > number) : this.hits.findLast((step) => step < number);
    this.go(hit ?? direction * this.data.steps.length);
  }

  goToNode(node) {
    const hits = hitsOf(this.data, { kind: "node", value: [this.state.step.subgraph, node] });
    const inPhase = hits.find((step) => this.data.steps[step].phase === this.state.step.phase && node !== this.state.step.node);
    this.go(inPhase ?? hits.find((step) => step > this.state.number) ?? hits[0] ?? this.state.number);
  }

  showPeak() {
    const { steps, allocated } = this.data;
    const planned = stateAt(this.data, this.state.number > allocated && !this.state.arenaNumber ? this.state.number : allocated);
    const running = steps.findIndex((step) => step.decision === "invoked" && step.column === planned.peak && !this.data.subgraphs[step.subgraph].arena);
    this.go(running < 0 ? allocated : running);
    this.draw(); // even if the step stays: `planned` may have changed the tensors that `this.state` holds
    this.arena.revealColumn(planned.peak);
  }

  select(number) {
    this.set("selected", number === null ? null : this.data.tensors[number].id);
  }

  addBreakpoint(kind, value) {
    this.set("breakpoints", [...this.model.get("breakpoints"), { kind, value }]);
  }

  request(action, tensor, details = {}) {
    this.model.send({ action, tensor: this.data.tensors[tensor].id, ...details });
  }

  hover({ target }) {
    const element = target.closest("[data-tensor]");
    const number = element ? Number(element.dataset.tensor) : null;
    if (element) element.setAttribute("title", this.state.tensors[number].name || this.data.tensors[number].label);
    if (number === this.hovered) return;
    this.hovered = number;
    this.link();
  }

  click({ target }) {
    const element = target.closest("[data-tensor]");
    if (!element) return;
    const number = Number(element.dataset.tensor);
    this.select(number === this.selected ? null : number);
  }

  key(event) {
    const { key, target } = event;
    const typing = target.matches("input:not([type=range]), select");
    const scrolling = target.matches(".al-code, .al-details") && /Up|Down/.test(key);
    if (typing && key === "Escape") this.root.focus();
    if (typing || scrolling || event.ctrlKey || event.metaKey || event.altKey) return;
    const action = {
      " ": target.matches("button, summary") ? null : () => this.controls.toggle(),
      c: () => this.resume(1), r: () => this.resume(-1), p: () => this.showPeak(),
      "+": () => this.arena.zoom(1 / 1.6), "=": () => this.arena.zoom(1 / 1.6), "-": () => this.arena.zoom(1.6), 0: () => this.arena.fit(),
      "/": () => this.debug.search.focus(), Escape: () => this.select(null),
    }[key];
    if (event.shiftKey && key in PANS) this.arena.pan(...PANS[key]);
    else if (key in KEYS) this.move(KEYS[key]);
    else if (action) action();
    else return;
    event.preventDefault();
    event.stopPropagation();
  }
}

function render({ model, el }) {
  const app = new App(model, el);
  const listeners = {
    drawing: () => app.load(),
    step: () => app.draw(),
    selected: () => app.showSelection(),
    breakpoints: () => app.showBreakpoints(),
    notice: () => (app.top.draw(), app.arena.forget(), app.arena.draw()),
  };
  for (const [name, listener] of Object.entries(listeners)) model.on(`change:${name}`, listener);
  app.load();
  const firstLayout = requestAnimationFrame(() => app.draw()); // scrolling needs the panes' real sizes
  return () => {
    for (const [name, listener] of Object.entries(listeners)) model.off(`change:${name}`, listener);
    cancelAnimationFrame(firstLayout);
    app.controls.close();
    app.arena.close();
  };
}

/** For an exported page, where a plain object stands in for the notebook's model. */
export function mountAlone(el, drawing, step, others = {}) {
  const values = { drawing, step, selected: null, breakpoints: [], notice: {}, can_replan: false, ...others };
  const listeners = {};
  const model = {
    get: (name) => values[name],
    set: (name, value) => ((values[name] = value), listeners[`change:${name}`]()),
    on: (event, listener) => (listeners[event] = listener),
    save_changes() {},
  };
  render({ model, el });
}

export default { render };
