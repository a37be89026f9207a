// The page that takes a file: the stepper, the bar above it, and the reports that open over both.

import { button, fill, h } from "../../views/web/dom.js";
import { mount } from "../../views/web/stepper.js";
import { homeBar } from "./bar.js";
import { bytesOf, keepInTab, keepUpload, keptInTab, keptUpload } from "./memory.js";
import { Relay } from "./relay.js";

/** @import { Asked, Given, PageReply, Remembered } from "./types" */

export class Home {
  /** @type {Asked[]} the requests that brought in the latest file */ upload = [];
  /** @type {Remembered["file"]} */ file = null;
  isKept = true;
  /** Until earlier work is back, nothing is remembered in its place. */
  isResuming = false;

  /** @param {HTMLElement} main @param {Given} given */
  constructor(main, given) {
    this.main = main;
    this.given = given;
    this.relay = new Relay(given);
    this.bar = homeBar(this, given.course);
    /** @type {HTMLDialogElement} */
    this.dialog = h("dialog.al.al-home-report");
    main.append(this.bar.element);
    this.app = mount(this.relay, main).app;
    main.append(this.dialog);
    this.edit(false);
    this.bar.draw();
    this.app.takeKeys();
    this.listen();
  }

  listen() {
    const { relay, main } = this;
    relay.on("change:bar", () => this.bar.draw());
    relay.on("change", () => this.remember());
    relay.on("answered", (asked, reply) => asked && this.keepTheFile(asked, reply));
    relay.on("progress", (text) => this.app.kernel.say(text));
    relay.on("ready", () => fill(this.bar.python));
    relay.on("ended", () => this.end());
    window.onhashchange = () => this.follow();
    window.onpagehide = () => this.remember();
    window.onbeforeunload = (event) => {
      if (!this.isKept && relay.get("bar").work.history.entries.length) event.preventDefault(); // so the browser asks
    };
    window.ondragover = (event) => {
      if (!event.dataTransfer?.types.includes("Files")) return;
      event.preventDefault();
      main.classList.add("al-dropping");
    };
    window.ondragleave = ({ relatedTarget }) => relatedTarget || main.classList.remove("al-dropping");
    window.ondrop = (event) => {
      main.classList.remove("al-dropping");
      if (!event.dataTransfer?.files.length) return;
      event.preventDefault();
      this.open(event.dataTransfer.files[0]);
    };
  }

  async start() {
    /** @type {Remembered | null} */
    const remembered = JSON.parse(keptInTab("work") || "null");
    if (location.hash.length > 1) await this.follow();
    else if (remembered?.version === 1) await this.whileResuming(() => this.resume(remembered));
  }

  /** @param {string} action @param {object} details @param {string} [waiting] @returns {Promise<PageReply>} */
  ask(action, details = {}, waiting = undefined) {
    return this.app.ask(action, details, { waiting });
  }

  /** @param {boolean} isWanted */
  edit(isWanted) {
    this.app.editor.open(isWanted);
    this.app.draw();
  }

  /** @param {File | undefined} file */
  async open(file) {
    this.dialog.close();
    if (file) await this.app.opener.send(file);
    this.app.takeKeys();
  }

  /** @param {string} name "" for an empty graph */
  async showExample(name) {
    await this.ask("example", { name });
    if (!name) this.edit(true);
    this.bar.draw();
  }

  end() {
    const again = this.given.worker ? "Reload the page" : "Run arenalab open again";
    this.app.kernel.gone = `Python has stopped. You can still step. ${again} to go on.`;
    this.app.kernel.setLive(false);
    this.bar.controls.disabled = true;
    fill(this.bar.python);
    this.app.showControls();
    this.app.editor.draw();
  }

  // Reloading, and links

  /** @param {Asked} asked @param {PageReply} reply */
  keepTheFile(asked, reply) {
    const { action } = asked[0];
    if (action === "begin upload") this.upload = [];
    if (action.endsWith("upload") || reply.isModel) this.upload.push(asked);
    if (!reply.isModel) return;
    this.file = keepUpload(this.upload.splice(0)) ? "kept" : "too large";
  }

  remember() {
    if (this.isResuming) return;
    const { file, app, relay } = this;
    const work = { ...relay.get("bar").work, step: relay.get("step") };
    const isWhole = work.example !== null || file !== "too large";
    this.isKept =
      keepInTab("work", JSON.stringify({ version: 1, work, file, isEditing: app.editor.isOpen })) && isWhole;
  }

  /** @param {() => Promise<unknown>} resume */
  async whileResuming(resume) {
    this.isResuming = this.main.inert = true;
    await resume();
    this.isResuming = this.main.inert = false;
    this.remember();
    this.app.takeKeys();
  }

  /** @param {Remembered} remembered */
  async resume({ work, file, isEditing }) {
    const waiting = "Bringing back your work…";
    if (work.example === null && file) {
      const upload = keptUpload();
      if (!upload) return this.app.kernel.say("Your file was too large for this tab to keep. Open it again.");
      for (const [{ id, action, ...details }, buffers] of upload)
        if ((await this.app.ask(action, details, { buffers, waiting })).failed) return;
    }
    const isOpen = JSON.stringify(work) === JSON.stringify({ ...this.relay.get("bar").work, step: work.step });
    if (isOpen) this.app.go(work.step);
    else await this.ask("resume", { work }, waiting);
    this.edit(isEditing);
  }

  /** The address then drops the link, or a reload would undo whatever was done since. */
  async follow() {
    const link = location.hash.slice(1);
    if (!link) return;
    await this.whileResuming(async () => {
      const { failed } = await this.ask("follow", { link }, "Opening the link…");
      history.replaceState(null, "", location.pathname);
      if (failed) return;
      this.edit(this.relay.get("bar").work.example === "");
    });
  }

  // What can be taken away

  async advice() {
    const { report } = await this.ask("advice", {}, "Looking for ways to save…");
    if (report) this.show("The verdict", report);
  }

  async optimize() {
    const reply = await this.ask("optimize", {}, "Optimizing…");
    if (!reply.report) return;
    const file = fileIn(reply);
    this.show("The optimized model", reply.report, [
      button("Download", file.name, () => saveAs(file), "al-first"),
      button("Open it here", "To step it, or to write its firmware", () => this.open(file)),
    ]);
  }

  async firmware() {
    const reply = await this.ask("firmware", {}, "Writing the firmware…");
    const download = reply.content && button("Download", reply.name, () => saveAs(fileIn(reply)), "al-first");
    if (reply.report) this.show("Firmware", reply.report, download);
  }

  async page() {
    const reply = await this.ask("page", {}, "Writing the page…");
    if (reply.content) saveAs(fileIn(reply));
  }

  /** The address of `arenalab open` holds its token, so there a link is given without it. */
  async link() {
    const { text } = await this.ask("link", {}, "Making the link…");
    if (!text) return;
    const link = `${this.given.socket ? "" : location.origin + location.pathname}#${text}`;
    const how = this.given.socket ? "Add this to the address of any arenalab page" : "This link opens the page";
    const copy = button("Copy", "Copy the link", () => {
      getSelection()?.selectAllChildren(/** @type {Element} */ (this.dialog.querySelector("pre")));
      navigator.clipboard?.writeText(link).then(() => fill(copy, "Copied"));
    });
    this.show(`${how}, with the graph, its options and its step`, link, copy);
  }

  /** @param {string} title @param {string} report @param {unknown} [buttons] */
  show(title, report, buttons) {
    const close = button("Close", "Close (Esc)", () => this.dialog.close());
    this.dialog.ariaLabel = title;
    this.dialog.replaceChildren(h("h2", {}, title), h("pre", {}, report), h(".al-tools", {}, buttons, close));
    this.dialog.showModal();
  }
}

/** @param {PageReply} reply */
function fileIn({ name = "", content = "" }) {
  return new File([bytesOf(atob(content))], name);
}

/** @param {File} file */
function saveAs(file) {
  const href = URL.createObjectURL(file);
  h("a", { download: file.name, href }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
