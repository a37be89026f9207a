// The stepper: it holds the step and the selection, and has every pane draw them.

import { answerLine } from "./answer.js";
import { arenaPane } from "./arena.js";
import { breakpointBar, hitsOf } from "./breakpoints.js";
import { buffersPane } from "./buffers.js";
import { whatIfBar } from "./controls.js";
import { clamp, h } from "./dom.js";
import { Editor } from "./editor.js";
import { graphPane } from "./graph.js";
import { header } from "./header.js";
import { Inside } from "./inside.js";
import { inspectorPane } from "./inspector.js";
import { Kernel } from "./kernel.js";
import { pressKey } from "./keys.js";
import { mapsPane } from "./maps.js";
import { MOVES, toNode } from "./moves.js";
import { fileOpener } from "./opener.js";
import { Ruler } from "./ruler.js";
import { sourcePane } from "./source.js";
import { holderOf, indexed, stateAt } from "./state.js";
import { transport } from "./transport.js";
import { variablesPane } from "./variables.js";

/** @import { Drawing, Model, Step } from "./types" */

const POPOVERS = ["diagnosis", "keys", "python"]; // one at a time; the other panels are drawers, which stay open
const UNFOLDED = "arenalab.unfolded"; // the browser's storage remembers it

export class App {
  /** @type {Drawing} */ data = /** @type {any} */ (null);
  /** @type {{ number: number, step: Step, [name: string]: any }} from state.js */ state = /** @type {any} */ (null);
  /** @type {Map<string, number>} each tensor's number, by its id */ numbers = new Map();
  /** @type {Map<number | undefined, object>} where tensors were before the last what-if */ told = new Map();
  /** @type {number[]} the steps at which a breakpoint stops */ hits = [];
  /** @type {number | null} */ selected = null;
  /** @type {number | null} */ hovered = null;
  /** @type {Set<string>} */ opened = new Set();
  width = 1000;
  isDrawing = false;
  wasClicked = false;

  /** @param {Model} model @param {HTMLElement} host */
  constructor(model, host) {
    this.model = model;
    this.kernel = new Kernel(this, host);
    this.inside = new Inside(this);
    this.opener = fileOpener(this);
    this.header = header(this, this.opener.element);
    this.whatIf = whatIfBar(this);
    this.debug = breakpointBar(this);
    this.source = sourcePane(this);
    this.transport = transport(this, this.source.line);
    this.answer = answerLine(this);
    this.editor = new Editor(this);
    this.graph = graphPane(this);
    this.maps = mapsPane(this);
    this.arena = arenaPane(this);
    this.buffers = buffersPane(this);
    this.inspector = inspectorPane(this);
    this.variables = variablesPane(this);
    const panes = [
      this.graph,
      this.maps,
      this.arena,
      this.buffers,
      this.source,
      this.inspector,
      this.variables,
      this.editor,
    ];
    const frame = h(".al-frame", {}, [
      [this.header.element, this.opener.question, this.whatIf.element, this.debug.element],
      [this.header.trouble, this.header.notice, this.answer.element, this.transport.element, this.transport.story],
      h(".al-panes", {}, ...panes.map((pane) => pane.element)),
    ]);
    /** @type {HTMLElement} */
    this.root = h(".al", { tabindex: 0, role: "group", "aria-label": "Stepper. Use the arrow keys to step." }, frame);
    this.listen();
    host.append(this.root);
    this.ruler = new Ruler(frame);
    this.observer = new ResizeObserver(([{ contentRect }]) => this.measure(frame, contentRect.width));
    this.observer.observe(frame);
    this.unfold(remembered(UNFOLDED) === "true");
    this.showPanels();
  }

  listen() {
    const { root } = this;
    root.onkeydown = (event) => pressKey(this, event);
    root.onmouseover = root.onmouseleave = (event) => this.hover(/** @type {Element} */ (event.target));
    root.onclick = (event) => this.click(/** @type {Element} */ (event.target), event.detail > 0);
    root.onchange = ({ target }) => {
      if (target instanceof HTMLSelectElement && this.wasClicked) this.takeKeys();
    };
    root.onkeyup = () => {
      this.wasClicked = false;
    };
  }

  /**
   * The type grows with the stepper, and what fits must be worked out again.
   * @param {HTMLElement} frame @param {number} width
   */
  measure(frame, width) {
    if (!width) return;
    [this.width, this.ruler] = [width, new Ruler(frame)];
    this.draw();
  }

  close() {
    this.observer.disconnect();
    for (const part of [this.transport, this.graph, this.arena, this.source]) part.close();
  }

  get isLive() {
    return this.kernel.isLive;
  }

  get canAsk() {
    return Boolean(this.model.send) && this.isLive;
  }

  get canReplan() {
    return this.model.get("can_replan") && this.isLive;
  }

  /** @param {number} value */
  canExplain(value) {
    return this.canAsk && Boolean(this.data.values[value]?.explained);
  }

  /** The tensor in the inspector. */
  get focus() {
    return this.selected ?? this.state.subject;
  }

  load() {
    this.data = indexed(JSON.parse(this.model.get("drawing")));
    this.numbers = new Map(this.data.tensors.map(({ id, number }) => [String(id), number]));
    this.root.classList.toggle("al-opening", Boolean(this.data.isOpening));
    this.root.classList.toggle("al-bare", !this.data.tensors.length && this.data.steps.length === 1);
    this.kernel.forget();
    for (const part of [this.header, this.transport, this.debug, this.editor]) part.load();
    this.readSelection();
    this.showBreakpoints();
    this.showControls();
    this.showNotice();
  }

  draw() {
    const { root, inside } = this;
    this.state = stateAt(this.data, clamp(this.model.get("step"), 0, this.data.steps.length - 1));
    inside.read();
    root.classList.toggle("al-within", Boolean(inside.spot));
    root.classList.toggle("al-in-kernel", Boolean(inside.element));
    this.isDrawing = true;
    for (const part of [this.transport, this.answer, this.buffers, this.inspector, this.arena, this.source])
      part.draw();
    for (const part of inside.spot ? [this.variables, this.maps] : [this.graph]) part.draw();
    this.isDrawing = false;
    this.link();
    const { line, element } = inside.spot ?? {};
    const { number, step } = this.state;
    Object.assign(root.dataset, { step: number, decision: step.decision, line: line ?? "", element: element ?? "" });
  }

  readSelection() {
    this.selected = this.numbers.get(String(this.model.get("selected"))) ?? null;
  }

  showSelection() {
    this.readSelection();
    this.editor.follow();
    this.draw();
    if (this.selected === null) return;
    for (const part of this.inside.spot ? [this.arena] : [this.graph, this.arena]) part.reveal(this.selected);
  }

  showBreakpoints() {
    /** @type {number[]} */
    const hits = this.model.get("breakpoints").flatMap((/** @type {any} */ mark) => hitsOf(this.data, mark));
    this.hits = [...new Set(hits)].sort((a, b) => a - b);
    this.transport.mark(this.hits);
    for (const part of [this.debug, this.header]) part.draw();
  }

  showControls() {
    for (const part of [this.whatIf, this.opener, this.header]) part.draw();
    this.answer.load();
  }

  showNotice() {
    /** @type {[unknown, number, number][]} */
    const was = this.model.get("notice").was ?? [];
    this.told = new Map(was.map(([id, offset, bytes]) => [this.numbers.get(String(id)), { offset, bytes }]));
    this.header.draw();
    this.draw();
  }

  get isUnfolded() {
    return this.root.classList.contains("al-unfolded");
  }

  /**
   * Show the other panes and the rarer controls, or only the sentence, the arena and the transport.
   * @param {boolean} isWanted
   */
  unfold(isWanted) {
    this.root.classList.toggle("al-unfolded", isWanted);
    this.header.more.setAttribute("aria-pressed", String(isWanted));
  }

  toggleUnfolded() {
    this.unfold(!this.isUnfolded || this.editor.isOpen);
    this.editor.open(false);
    this.draw();
    remembered(UNFOLDED, String(this.isUnfolded));
  }

  get popover() {
    return POPOVERS.find((name) => this.opened.has(name));
  }

  /** @param {string} panel */
  toggle(panel) {
    if (POPOVERS.includes(panel) && this.popover !== panel) this.opened.delete(this.popover ?? "");
    if (!this.opened.delete(panel)) this.opened.add(panel);
    this.showPanels();
  }

  showPanels() {
    for (const panel of this.all("[data-panel]")) {
      const isOpen = this.opened.has(panel.dataset.panel ?? "");
      if (panel.contains(document.activeElement) && !isOpen) this.takeKeys();
      panel.hidden = !isOpen;
    }
    for (const opener of this.all("[data-opens]")) {
      opener.setAttribute("aria-expanded", String(this.opened.has(opener.dataset.opens ?? "")));
    }
  }

  /** @param {string} selector @returns {NodeListOf<HTMLElement>} */
  all(selector) {
    return this.root.querySelectorAll(selector);
  }

  fullScreen() {
    const refusal = "This page may not go full screen. Export the stepper with to_html(), and open that.";
    if (document.fullscreenElement === this.root) document.exitFullscreen();
    else this.root.requestFullscreen().catch(() => this.kernel.say(refusal));
  }

  /** Mark the hovered and the selected tensor wherever they appear. */
  link() {
    if (this.isDrawing) return;
    for (const [look, number] of Object.entries({ "al-hovered": this.hovered, "al-selected": this.selected })) {
      for (const element of this.all(`.${look}`)) element.classList.remove(look);
      const tensor = number !== null && this.state.tensors[number];
      if (!tensor) continue;
      const holder = holderOf(this.state, tensor).about.number;
      for (const each of this.all(`[data-tensor="${number}"], .al-box[data-tensor="${holder}"]`))
        each.classList.add(look);
    }
  }

  /** @param {Record<string, unknown>} traits */
  set(traits) {
    for (const [name, value] of Object.entries(traits)) this.model.set(name, value);
    if (this.isLive) this.model.save_changes();
  }

  /** @param {Parameters<Kernel["ask"]>} request */
  async ask(...request) {
    const { editing } = this.data;
    const reply = await this.kernel.ask(...request);
    if (this.data.editing !== editing) this.editor.writeIntoTheCell();
    return reply;
  }

  /** @param {number} step */
  go(step) {
    this.kernel.forget();
    this.set({ spot: null, step: clamp(step, 0, this.data.steps.length - 1) });
  }

  /**
   * Within a step, most moves go by line or by element instead.
   * @param {keyof typeof MOVES} name
   */
  move(name) {
    this.inside.inTurn(() =>
      (this.inside.moves(name) ?? (() => this.go(MOVES[name](this.data.steps, this.state.number))))(),
    );
  }

  /** @param {1 | -1} direction */
  resume(direction) {
    const { number } = this.state;
    const hit = direction > 0 ? this.hits.find((step) => step > number) : this.hits.findLast((step) => step < number);
    this.go(hit ?? direction * this.data.steps.length);
    if (hit !== undefined) return;
    const [where, end] = direction > 0 ? ["further on", "last"] : ["further back", "first"];
    this.kernel.say(`No breakpoint stops ${where}, so this is the ${end} step.`);
  }

  /** @param {number} node */
  goToNode(node) {
    this.go(toNode(this.data.steps, this.state.number, node));
  }

  showPeak() {
    this.go(this.data.peak);
    this.arena.revealColumn(this.state.peak);
  }

  /** @param {number | null} number */
  select(number) {
    this.set({ selected: number === null ? null : this.data.tensors[number].id });
  }

  /**
   * Returns whether it is new.
   * @param {string} kind @param {unknown} value
   */
  addBreakpoint(kind, value) {
    /** @type {{ kind: string, value: unknown }[]} */
    const marks = this.model.get("breakpoints");
    const isNew = !marks.some((mark) => mark.kind === kind && String(mark.value) === String(value));
    if (isNew) this.set({ breakpoints: [...marks, { kind, value }] });
    return isNew;
  }

  takeKeys() {
    this.root.focus({ preventScroll: true });
  }

  /** @param {Element} target */
  hover(target) {
    /** @type {(HTMLElement & { item?: { title?: string } }) | null} */
    const element = target.closest("[data-tensor]");
    const number = element && Number(element.dataset.tensor);
    if (element && !element.item?.title) element.setAttribute("title", this.state.tensors[Number(number)].name);
    if (number === this.hovered) return;
    this.hovered = number;
    this.link();
  }

  /**
   * When a key pressed the button, the focus stays where it is.
   * @param {Element} target @param {boolean} isByPointer
   */
  click(target, isByPointer) {
    this.wasClicked = isByPointer;
    if (isByPointer && !target.closest("label, select, input[type=text]")) this.takeKeys();
    if (this.popover && !target.closest(".al-popover, button")) this.toggle(this.popover);
    const number = target.closest("[data-tensor]")?.getAttribute("data-tensor");
    if (number) this.select(Number(number) === this.selected ? null : Number(number));
  }
}

/**
 * Read a preference, after setting it if a value is given. A sandboxed page has no storage.
 * @param {string} key @param {string} [value]
 */
function remembered(key, value) {
  try {
    if (value) localStorage.setItem(key, value);
    return localStorage.getItem(key);
  } catch {
    return null;
  }
}

/** @param {Model} model @param {HTMLElement} el */
export function mount(model, el) {
  const app = new App(model, el);
  const checkKernel = () => {
    app.kernel.setLive(!el.closest(".jupyter-widgets-disconnected"));
    app.showControls();
    app.editor.draw();
    app.draw();
  };
  /** @type {Record<string, (detail: any) => void>} */
  const listeners = {
    "change:drawing": () => app.load(),
    "change:step": () => app.draw(),
    "change:spot": () => app.draw(),
    "change:book": () => app.inside.pending || app.draw(), // a move that waits for it draws it
    "change:selected": () => app.showSelection(),
    "change:breakpoints": () => app.showBreakpoints(),
    "change:controls": () => app.showControls(),
    "change:fed": () => app.showControls(),
    "change:notice": () => app.showNotice(),
    "msg:custom": (reply) => app.kernel.hear(reply),
    comm_live_update: () => queueMicrotask(checkKernel),
  };
  // A new plan changes many traits at once, and loading it shows them all. So each listener skips what is shown already.
  const traits = Object.keys(listeners).flatMap((event) => event.match(/(?<=^change:).*/) ?? []);
  const shown = new Map();
  const load = () => {
    for (const name of traits) shown.set(name, model.get(name));
    app.load();
  };
  for (const name of traits) {
    const show = listeners[`change:${name}`];
    listeners[`change:${name}`] = () => {
      if (shown.get("drawing") !== model.get("drawing")) return load();
      if (shown.get(name) === model.get(name)) return;
      shown.set(name, model.get(name));
      show(undefined);
    };
  }
  for (const [event, listener] of Object.entries(listeners)) model.on(event, listener);
  load();
  const still = model.get("still"); // the picture that stands in for the stepper wherever this script does not run
  if (still)
    el.append(h("style", {}, `.${still}, .jp-OutputArea-child:has(> * > .${still}) { display: none !important; }`));
  const stop = () => {
    for (const [event, listener] of Object.entries(listeners)) model.off?.(event, listener);
    app.close();
  };
  return { app, stop };
}

/** @param {{ model: Model, el: HTMLElement }} widget */
const render = ({ model, el }) => mount(model, el).stop;

/**
 * For an exported page, where a plain object stands in for the notebook's model.
 * @param {HTMLElement} el @param {string} drawing @param {number} step @param {object} others
 */
export function mountAlone(el, drawing, step, others = {}) {
  /** @type {Record<string, unknown>} */
  const values = { drawing, step, selected: null, spot: null, breakpoints: [], notice: {}, ...others };
  /** @type {Record<string, () => void>} */
  const listeners = {};
  /** @type {Model} */
  const model = {
    get: (name) => values[name],
    set(name, value) {
      if (values[name] === value) return;
      values[name] = value;
      listeners[`change:${name}`]();
    },
    on(event, listener) {
      listeners[event] = listener;
    },
    save_changes() {},
  };
  mount(model, el);
}

/**
 * An exported page holds its data gzipped, in base 64.
 * @param {HTMLElement} el @param {string} packed
 */
export async function mountPacked(el, packed) {
  const bytes = Uint8Array.from(atob(packed), (letter) => letter.charCodeAt(0));
  const unpacked = new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip")));
  const { drawing, step, ...others } = await unpacked.json();
  mountAlone(el, drawing, step, others);
}

export default { render };
