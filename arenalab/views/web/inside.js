// Moving within a step: by line, or in a kernel by element. views/depths.py moves by the same rules.
// The book holds passages of lines. A page has all that it will ever have, and a notebook asks Python for each.

import { clamp } from "./dom.js";

/** @import { App } from "./stepper.js" */
/** @import { Book, Passage, Spot } from "./types" */

const NEEDS_PYTHON = "This page does not hold that. Open the model in a notebook to step into it.";

export class Inside {
  /** @type {Book} */ book = { sources: [], variables: [], passages: [] };
  /** @type {Spot | null} */ spot = null;
  /** @type {Passage | null} */ passage = null;
  /** @type {Promise<unknown> | null} a move that waits for Python */ pending = null;
  text = "";

  /** @param {App} app */
  constructor(app) {
    this.app = app;
  }

  read() {
    const { model, state } = this.app;
    if (this.text !== (model.get("book") ?? "")) {
      this.text = model.get("book");
      this.book = this.text ? JSON.parse(this.text) : { sources: [], variables: [], passages: [] };
    }
    /** @type {Spot | null} */
    const spot = model.get("spot");
    this.passage = (spot?.step === state.number && this.find(spot.step, spot.element ?? 0, spot.line)) || null;
    this.spot = this.passage && spot;
  }

  /** @param {number} step @param {number | string} element @param {number | null} line */
  find(step, element, line) {
    return this.book.passages.find(({ steps, element: own, isWhole }) => {
      return steps[0] <= step && step <= steps[1] && (!own || (own.index === element && (isWhole || line === null)));
    });
  }

  get element() {
    return this.passage?.element ?? null;
  }

  get isByElement() {
    return this.spot?.line === null;
  }

  get momentNumber() {
    return this.passage ? Math.min(this.spot?.line ?? this.passage.storedAt, this.passage.moments.length - 1) : -1;
  }

  get moment() {
    return this.passage?.moments[this.momentNumber];
  }

  get canEnter() {
    return this.app.canAsk || this.book.passages.length > 0;
  }

  /**
   * Keys that are pressed while Python works take effect after it, in order.
   * @param {() => unknown} action
   */
  inTurn(action) {
    const result = this.pending ? this.pending.then(action) : action();
    if (!(result instanceof Promise)) return;
    const turn = result.finally(() => {
      if (this.pending === turn) this.pending = null;
    });
    this.pending = turn;
  }

  /**
   * At the first step from this one that has anything within it. A negative `line` counts from the end.
   * @param {number} step @param {{ element?: number | string, line?: number | null, towards?: number }} where
   */
  enter(step, { element = 0, line = null, towards = 1 } = {}) {
    const { app } = this;
    if (!app.data.steps[step]) return;
    let passage = this.find(step, element, line);
    if (!passage && app.canAsk)
      return app
        .ask("enter", { step, element, line, towards }, { waiting: "Working it out…" })
        .then(({ spot }) => spot && app.set({ spot, step: spot.step }));
    if (!passage && element === 0) {
      const { passages } = this.book;
      const near =
        towards > 0 ? passages.find(({ steps }) => steps[0] > step) : passages.findLast(({ steps }) => steps[1] < step);
      if (near && Math.abs(near.steps[towards > 0 ? 0 : 1] - step) <= 3)
        [passage, step] = [near, near.steps[towards > 0 ? 0 : 1]];
    }
    if (!passage) return app.kernel.say(NEEDS_PYTHON);
    const count = passage.moments.length;
    const start = passage.element ? null : (passage.starts[step] ?? 0);
    app.kernel.forget();
    app.set({
      spot: {
        step,
        element: passage.element?.index ?? null,
        line: line === null || !count ? start : (line + count) % count,
        note: "",
      },
      step,
    });
  }

  /** One level deeper, or on by one line. */
  into() {
    if (!this.spot) return this.enter(this.app.state.number);
    const goesDeeper = this.isByElement && this.passage?.moments.length;
    return goesDeeper ? this.enter(this.spot.step, { element: this.spot.element ?? 0, line: 0 }) : this.byLine(1);
  }

  /** From a kernel's lines to their element, and from anywhere else to the step. */
  out() {
    this.app.set({ spot: this.element && !this.isByElement ? { ...this.spot, line: null, note: "" } : null });
  }

  /** @param {number} line */
  toLine(line) {
    this.app.set({ spot: { ...this.spot, line, note: "" } });
  }

  /** @param {number | string} element a flat index, or as typed, one for each axis */
  toElement(element) {
    return this.enter(this.app.state.number, { element, line: this.isByElement ? null : 0 });
  }

  /**
   * Past either end lies the neighbouring element, or the neighbouring step.
   * @param {number} by @param {boolean} over whether to pass over the lines of what this line calls
   */
  byLine(by, over = false) {
    const { passage, element, moment } = this;
    if (!passage) return;
    let line = this.momentNumber + by;
    while (over && passage.moments[line]?.scopes.length > (moment?.scopes.length ?? 0)) line += by;
    if (passage.moments[line]) return this.toLine(line);
    const [neighbour, end] = [(element?.index ?? -2) + by, by > 0 ? 0 : -1];
    if (neighbour >= 0 && neighbour < this.elementCount && this.app.canAsk) {
      return this.enter(this.app.state.number, { element: neighbour, line: end });
    }
    return this.enter(passage.steps[by > 0 ? 1 : 0] + by, { line: end || null, towards: by });
  }

  get elementCount() {
    return this.element?.shape.reduce((product, length) => product * length, 1) ?? 0;
  }

  /** How far apart the output's elements are that lie side by side on its map, and one above the other. */
  get strides() {
    const { columns = 1, channels = 0 } = this.element?.maps.at(-1) ?? {};
    return { across: channels || 1, down: columns * (channels || 1) };
  }

  /** Whether Play has reached the end of a row of elements, or of the lines. */
  get isAtTheEnd() {
    const { across, down } = this.strides;
    const index = this.element?.index ?? 0;
    if (this.isByElement) return (index % down) + across >= down || index + across >= this.elementCount;
    return this.momentNumber === (this.passage?.moments.length ?? 0) - 1;
  }

  /**
   * What a move of the transport does here, if not what it does outside.
   * @param {string} name @returns {(() => unknown) | undefined}
   */
  moves(name) {
    const { spot, passage, element } = this;
    if (!spot || !passage) return;
    const { across, down } = this.strides;
    const to = (/** @type {number} */ index) => () => index >= 0 && index < this.elementCount && this.toElement(index);
    const by = (/** @type {number} */ distance) => to((element?.index ?? 0) + distance);
    /** @type {Record<string, () => unknown>} */
    const moves = this.isByElement
      ? {
          ...{ next: by(across), previous: by(-across), nextNode: by(down), previousNode: by(-down), over: by(across) },
          ...{ nextPhase: by(1), previousPhase: by(-1), start: to(0), end: to(this.elementCount - 1) },
        }
      : {
          next: () => this.byLine(1),
          previous: () => this.byLine(-1),
          nextNode: () => this.byLine(1, true),
          previousNode: () => this.byLine(-1, true),
          over: () => this.byLine(1, true),
          start: () => this.toLine(0),
          end: () => this.toLine(passage.moments.length - 1),
        };
    return name === "out" ? () => this.out() : moves[name];
  }

  /** Where the scrubber stands, how far it goes, and what it counts. */
  get progress() {
    const { element, passage } = this;
    if (this.isByElement) return { noun: "element", at: element?.index ?? 0, last: this.elementCount - 1 };
    return passage && { noun: "lines", at: this.momentNumber, last: passage.moments.length - 1 };
  }

  /** @param {number} place on the scrubber */
  scrub(place) {
    if (!this.isByElement) this.toLine(place);
    else if (!this.pending) this.inTurn(() => this.toElement(clamp(place, 0, this.elementCount - 1)));
  }

  /**
   * Go to where one element of a value was computed.
   * @param {number} value its number in the drawing @param {number} element
   */
  explain(value, element) {
    this.app.select(null);
    this.inTurn(() => this.enter(this.app.data.values[value].step, { element }));
  }
}
