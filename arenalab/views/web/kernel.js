// Asking Python. views/requests.py answers every request, even one that fails.

/** @import { App } from "./stepper.js" */
/** @import { Reply } from "./types" */

const PATIENCE = 200; // milliseconds before the stepper says that it is waiting
const GONE = "Python has stopped or restarted. You can still step; run the cell again for what-ifs.";

export class Kernel {
  /** @type {Map<string | undefined, { resolve: (reply: Reply) => void, timer: number }>} */ pending = new Map();
  gone = GONE;

  /** @param {App} app @param {HTMLElement} host */
  constructor(app, host) {
    this.app = app;
    this.isLive = !host.closest(".jupyter-widgets-disconnected");
    /** What the stepper says in place of the notice. */
    this.status = this.isLive ? "" : GONE;
  }

  /**
   * The reply has `failed` if the request was refused. The notice then says why.
   * @param {string} action @param {object} details @param {{ buffers?: ArrayBuffer[], waiting?: string }} more
   * @returns {Promise<Reply>}
   */
  ask(action, details = {}, { buffers = [], waiting = "Planning again…" } = {}) {
    if (!this.isLive) return Promise.resolve({ failed: true });
    const id = Math.random().toString(36).slice(2);
    const timer = setTimeout(() => this.say(waiting), action === "upload" ? 0 : PATIENCE);
    this.app.model.send?.({ id, action, ...details }, undefined, buffers);
    return new Promise((resolve) => this.pending.set(id, { resolve, timer }));
  }

  /**
   * Every view of one stepper hears every reply.
   * @param {Reply} reply
   */
  hear(reply) {
    const request = this.pending.get(reply.id);
    if (!request) return;
    this.pending.delete(reply.id);
    clearTimeout(request.timer);
    this.forget();
    request.resolve(reply);
  }

  /** @param {boolean} isLive */
  setLive(isLive) {
    for (const id of isLive ? [] : [...this.pending.keys()]) this.hear({ id, failed: true });
    this.isLive = isLive;
    this.say(isLive ? "" : this.gone);
  }

  /** @param {string} text */
  say(text) {
    this.status = text;
    this.app.header.draw();
  }

  /** What was said holds only until the reader moves on. */
  forget() {
    if (this.status && !this.pending.size) this.say(this.isLive ? "" : this.gone);
  }
}
