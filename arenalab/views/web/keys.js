// The stepper's own keys. Those with Ctrl, Alt or Cmd, and Shift+Enter, are left to the notebook.

import { h } from "./dom.js";

/** @import { App } from "./stepper.js" */
/** @typedef {(app: App) => unknown} Action */

/** @type {(name: Parameters<App["move"]>[0]) => Action} */
const moving = (name) => (app) => app.move(name);
/** @type {(x: number, y: number) => Action} */
const panning = (x, y) => (app) => app.arena.pan(x, y);
/** @type {(steps: number) => Action} */
const zooming = (steps) => (app) => app.arena.zoom(steps);

/** @type {[written: string, meaning: string, actions: Record<string, Action>][]} */
const KEYS = [
  ["← →", "a decision; inside, a line or an element", { arrowleft: moving("previous"), arrowright: moving("next") }],
  ["↑ ↓", "a node; inside, over a call or a row", { arrowup: moving("previousNode"), arrowdown: moving("nextNode") }],
  ["PgUp PgDn", "a phase; in a kernel, a channel", { pageup: moving("previousPhase"), pagedown: moving("nextPhase") }],
  ["Home End", "to the first or the last", { home: moving("start"), end: moving("end") }],
  ["Space", "play or pause", { " ": (app) => app.transport.toggle() }],
  ["I", "into the lines, or a kernel's elements", { i: (app) => app.inside.inTurn(() => app.inside.into()) }],
  ["O U", "over a call or a subgraph, or out", { o: moving("over"), u: moving("out") }],
  ["C R", "to the next or previous breakpoint", { c: (app) => app.resume(1), r: (app) => app.resume(-1) }],
  ["P", "to the peak", { p: (app) => app.showPeak() }],
  [
    "+ - 0",
    "zoom in, out, or to fit",
    { "+": zooming(1), "=": zooming(1), "-": zooming(-1), 0: (app) => app.arena.fit() },
  ],
  [
    "Shift+arrow",
    "pan",
    {
      "shift arrowleft": panning(-0.25, 0),
      "shift arrowright": panning(0.25, 0),
      "shift arrowup": panning(0, 0.25),
      "shift arrowdown": panning(0, -0.25),
    },
  ],
  ["/", "find a tensor", { "/": findTensor }],
  ["F", "full screen", { f: (app) => app.fullScreen() }],
  ["?", "this list", { "?": (app) => app.toggle("keys") }],
];
/** @type {(by: number) => Action} */
const choosing = (by) => (app) => app.editor.choose(app.editor.place + by);
/** @type {(selector: string) => Action} */
const focusing = (selector) => (app) => app.editor.element.querySelector(selector)?.focus();

/** @type {typeof KEYS} */
const EDITING_KEYS = [
  ["J K", "choose the next or the previous node", { j: choosing(1), k: choosing(-1) }],
  [
    "A E",
    "to the layers, or to the node's settings",
    { a: focusing(".al-palette :enabled"), e: focusing(".al-form :enabled") },
  ],
  ["Delete", "delete the node", { delete: (app) => app.editor.change("delete") }],
];
/** @type {typeof KEYS} */
const HISTORY_KEYS = [
  ["Z Y", "undo or redo", { z: (app) => app.editor.send("undo"), y: (app) => app.editor.send("redo") }],
];

/** @param {App} app */
function keysOf({ editor }) {
  return [...KEYS, ...(editor.isOpen ? EDITING_KEYS : []), ...(editor.editing ? HISTORY_KEYS : [])];
}

/** @param {App} app */
function findTensor(app) {
  app.unfold(true);
  app.set({ spot: null });
  app.inspector.search.focus();
}

/** @param {App} app */
export function keyTable(app) {
  const written = (/** @type {string} */ keys) => keys.split(" ").map((key) => h("kbd", {}, key));
  return h("dl", {}, ...keysOf(app).map(([keys, meaning]) => [h("dt", {}, written(keys)), h("dd", {}, meaning)]));
}

/** @param {App} app @param {KeyboardEvent} event */
export function pressKey(app, event) {
  const [key, target] = [event.key.toLowerCase(), /** @type {Element} */ (event.target)];
  const isTyped = event.getModifierState?.("AltGraph") || !(event.ctrlKey || event.metaKey || event.altKey);
  if (!isTyped || (key === "enter" && event.shiftKey)) return;
  const actions = new Map(keysOf(app).flatMap(([, , each]) => Object.entries(each)));
  const shifted = event.shiftKey ? actions.get(`shift ${key}`) : undefined;
  const action = key === "escape" ? escapeAction(app, target) : (shifted ?? actions.get(key));
  if (!action && key === "escape") {
    /** @type {HTMLElement | null} */ (app.root.closest(".jp-Cell"))?.focus({ preventScroll: true });
    return;
  }
  event.stopPropagation(); // to the notebook, a plain X cuts the cell and an M makes it Markdown
  if (!action || belongsToTarget(key, target)) return;
  action(app);
  event.preventDefault();
}

/**
 * A click hands the keys back to the stepper, so a button or a list has them only after the Tab key.
 * @param {string} key @param {Element} target
 */
function belongsToTarget(key, target) {
  if (target.matches("input[type=text]")) return key !== "escape";
  if (target.matches(".al-what-if input[type=range]")) return /^(arrow|home|end|page)/.test(key);
  if (target.matches(".al-editor select, .al-python pre")) return key !== "escape";
  if (target.matches("select")) return ["arrowup", "arrowdown", "enter", " "].includes(key);
  if (target.matches(".al-code, .al-details")) return /^arrow/.test(key);
  return target.matches("button, input[type=checkbox]") && ["enter", " "].includes(key);
}

/**
 * Esc is the stepper's only while there is something to leave. After that it hands the keys to the notebook.
 * @param {App} app @param {Element} target @returns {Action | undefined}
 */
function escapeAction(app, target) {
  const { popover } = app;
  if (target.matches("input[type=text], .al-editor *")) return () => app.takeKeys();
  if (popover) return () => app.toggle(popover);
  if (app.selected !== null) return () => app.select(null);
  return app.inside.spot ? () => app.inside.out() : undefined;
}
