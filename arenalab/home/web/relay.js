// The stepper's model where there is no notebook: its traits and requests go to session.py, in a worker or over a socket.

/** @import { Asked, Given, PageReply } from "./types" */

const SET_BY_THE_PAGE = ["step", "selected", "spot", "breakpoints"];

export class Relay {
  /** @type {Map<string, ((...details: any[]) => void)[]>} */ listeners = new Map();
  /** @type {Asked[]} */ waiting = [];
  /** @type {Asked | null | undefined} what Python is answering: null if only traits were sent */ current;
  /** @type {(message: string | ArrayBuffer) => void} */ post = () => {};
  isReady = false;
  hasChanged = false;

  /** @param {Given} given */
  constructor({ traits, worker, socket = "" }) {
    this.traits = traits;
    const address = new URL(socket, location.href).href.replace("http", "ws");
    const port = worker ? new Worker(worker, { type: "module" }) : new WebSocket(address);
    port.addEventListener("message", (event) => this.hear(JSON.parse(/** @type {MessageEvent} */ (event).data)));
    port.addEventListener("open", () => this.hear({ isReady: true }));
    for (const end of ["error", "close"]) port.addEventListener(end, () => this.emit("ended"));
    this.post = (message) => (port instanceof Worker ? port.postMessage(message) : port.send(message));
  }

  /** @param {string} name @returns {any} */
  get(name) {
    return this.traits[name];
  }

  /** @param {string} name @param {unknown} value */
  set(name, value) {
    this.update({ [name]: value });
  }

  /** @param {string} event @param {(...details: any[]) => void} listener */
  on(event, listener) {
    this.listeners.set(event, [...(this.listeners.get(event) ?? []), listener]);
  }

  save_changes() {
    this.hasChanged = true;
    this.sendNext();
  }

  /** @param {any} request @param {undefined} _ @param {ArrayBuffer[]} buffers */
  send(request, _, buffers) {
    this.waiting.push([request, buffers]);
    this.sendNext();
  }

  /** @param {string} event @param {unknown[]} details */
  emit(event, ...details) {
    for (const listener of this.listeners.get(event) ?? []) listener(...details);
  }

  /** All are set before any is drawn, and the drawing comes first. @param {Record<string, unknown>} traits */
  update(traits) {
    const isSame = (/** @type {unknown} */ a, /** @type {unknown} */ b) =>
      typeof a === "object" ? JSON.stringify(a) === JSON.stringify(b) : a === b;
    const changed = Object.keys(traits).filter((name) => !isSame(traits[name], this.traits[name]));
    Object.assign(this.traits, traits);
    if (changed.includes("drawing")) this.emit("change:drawing");
    for (const name of changed) if (name !== "drawing") this.emit(`change:${name}`);
    if (changed.length) this.emit("change");
  }

  /** One message at a time, so that the traits which it carries are never older than Python's last answer. */
  sendNext() {
    if (!this.isReady || this.current !== undefined || !(this.waiting.length || this.hasChanged)) return;
    [this.current, this.hasChanged] = [this.waiting.shift() ?? null, false];
    const [request, buffers = []] = this.current ?? [];
    for (const buffer of buffers) this.post(buffer);
    const traits = Object.fromEntries(SET_BY_THE_PAGE.map((name) => [name, this.traits[name]]));
    this.post(JSON.stringify({ traits, request }));
  }

  /** @param {{ isReady?: boolean, progress?: string, traits?: Record<string, unknown>, reply?: PageReply }} message */
  hear({ isReady, progress, traits, reply }) {
    if (progress) this.emit("progress", progress);
    if (isReady) {
      this.isReady = true;
      this.emit("ready");
    }
    if (traits) {
      const asked = this.current;
      this.current = undefined;
      if (reply) this.emit("answered", asked, reply);
      this.update(traits);
      if (reply) this.emit("msg:custom", reply);
    }
    this.sendNext();
  }
}
