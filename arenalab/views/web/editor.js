// The editor's pane: the palette, the chosen node's settings and the history. views/editor.py describes all three.
// An edit is sent as plain data, such as { do: "set", node: "conv2", filters: "8" }.

import { textField } from "./controls.js";
import { button, clamp, fill, h, pane } from "./dom.js";

/** @import { App } from "./stepper.js" */
/** @import { Editing, EditedNode, Vertex } from "./types" */

export class Editor {
  /** @type {Editing | null} null in a stepper that cannot edit */ editing = null;
  /** @type {Vertex[]} for the graph pane */ graph = [];
  /** The chosen node's, among them. */
  place = -1;
  /** @type {Promise<unknown>} each edit waits for the one before, since it may name what that one adds */
  queue = Promise.resolve();
  wantsOpen = true;
  isWritten = true;

  /** @param {App} app */
  constructor(app) {
    this.app = app;
    this.branches = h("input", { type: "checkbox" });
    this.palette = h(".al-palette", { role: "group", "aria-label": "Add a layer" });
    this.form = h("fieldset.al-form", { "aria-label": "The chosen node" });
    this.entries = h("ol.al-history", { "aria-label": "History" });
    this.names = h("datalist", { id: `al-names-${Math.random().toString(36).slice(2)}` });
    this.undo = button("Undo", "Undo (Z)", () => this.send("undo"));
    this.redo = button("Redo", "Redo (Y)", () => this.send("redo"));
    const save = button("Save", "Download the model as .tflite", () => this.download());
    const branch = h("label", { title: "Leave the chosen node's readers as they are" }, this.branches, "as a branch");
    const body = h(".al-editor-body", {}, this.palette, this.form, this.entries, this.names);
    this.element = pane("editor", [h("span.al-title", {}, "Add"), branch, this.undo, this.redo, save], body);
  }

  get isOpen() {
    return Boolean(this.editing?.hasControls) && this.wantsOpen;
  }

  /** @returns {EditedNode | undefined} */
  get chosen() {
    return this.editing?.nodes[this.place];
  }

  /** @param {boolean} isWanted */
  open(isWanted) {
    this.wantsOpen = isWanted;
    this.app.root.classList.toggle("al-editing", this.isOpen);
    this.app.header.edit.setAttribute("aria-pressed", String(this.isOpen));
    this.app.header.edit.hidden = !this.editing?.hasControls;
    this.app.header.showKeys();
  }

  /** A result that is left out of the plan has no number, and goes by its key. */
  load() {
    const { app } = this;
    const chosen = app.data.editing?.peak === null ? this.chosen : undefined; // a peak comes with a new model
    this.editing = app.data.editing ?? null;
    this.open(this.wantsOpen);
    if (!this.editing) return;
    const { nodes, results } = this.editing;
    const numberOf = (/** @type {string} */ key) => app.numbers.get(`0,${results[key].index}`) ?? `key ${key}`;
    this.graph = nodes.map(({ inputs, outputs, ...node }) => ({
      ...node,
      inputs: inputs.map(([, key]) => numberOf(key)),
      outputs: outputs.map(numberOf),
    }));
    const wanted = nodes.findIndex(({ key }) => key === (this.editing?.added ?? chosen?.key));
    this.place =
      wanted >= 0 ? wanted : Math.min(chosen ? Math.max(this.place - 1, 0) : this.atThePeak(), nodes.length - 1);
    fill(this.names, ...Object.values(results).map(({ name }) => h("option", { value: name })));
    this.draw();
  }

  atThePeak() {
    const place = this.graph.findIndex(({ node }) => node === this.editing?.peak);
    return place < 0 ? this.graph.length - 1 : place;
  }

  /** @param {number} place */
  choose(place) {
    this.place = clamp(place, 0, this.graph.length - 1);
    const [result] = this.graph[this.place]?.outputs ?? [];
    this.app.select(typeof result === "number" ? result : null);
    this.draw();
    this.app.draw();
  }

  /** Selecting a tensor anywhere chooses the node that writes it. */
  follow() {
    const place = this.graph.findIndex(({ outputs }) => outputs.some((each) => each === this.app.selected));
    if (place < 0 || place === this.place) return;
    this.place = place;
    this.draw();
  }

  /** How the graph pane draws a node. @param {Vertex} vertex */
  drawn(vertex) {
    const { key, broken, isLeftOut, isRandom } = vertex;
    const looks = [key === this.chosen?.key && "al-chosen", broken ? "al-broken" : isLeftOut && "al-left-out"];
    return {
      look: looks.filter(Boolean).join("."),
      title: broken ?? (isLeftOut ? "It waits for a broken node." : "Click to change this node."),
      onclick: () => this.choose(this.graph.findIndex((each) => each.key === key)),
      badge: broken ? h("i.al-flag", {}, "⚠") : isRandom && h("i.al-flag", { title: "Its weights are random" }, "⚄"),
    };
  }

  /** @param {string} action @param {() => object | undefined} details worked out when its turn comes */
  send(action, details = () => ({})) {
    this.queue = this.queue.then(async () => {
      const given = details();
      if (given && (await this.app.ask(action, given)).failed) this.draw(); // which puts back the values in force
    });
  }

  /** An edit of the chosen node. @param {string} action @param {object} details */
  change(action, details = {}, node = this.chosen?.key) {
    this.send("edit", () => (node === undefined ? undefined : { edit: { do: action, node, ...details } }));
  }

  /** A layer with two inputs gets the earliest tensor of the same shape as its second. @param {string} layer */
  add(layer) {
    const branches = this.branches.checked;
    this.send("edit", () => {
      const { results, palette, nodes } = /** @type {Editing} */ (this.editing);
      const taken = new Set(Object.entries(results).flatMap(([key, { name }]) => [key, name]));
      let number = 1;
      while (taken.has(`${layer}${number}`)) number++;
      const first = this.chosen?.outputs[0] ?? "";
      const earlier = nodes.slice(0, this.place + 1).flatMap(({ outputs }) => outputs);
      const second = earlier.find((key) => results[key].shape === results[first]?.shape);
      const reads = [first, second].slice(0, palette[layer]);
      return { edit: { do: branches || !reads.length ? "add" : "insert", layer, name: `${layer}${number}`, reads } };
    });
  }

  async download() {
    const { name, content } = await this.app.ask("save");
    if (content) h("a", { download: name, href: `data:application/octet-stream;base64,${content}` }).click();
  }

  /** The history is written into the cell's call of `edit`, so that it is saved and handed in with the notebook. */
  async writeIntoTheCell() {
    const own = this.app.root.closest(".jp-Cell");
    const cells = [own, ...(own?.closest(".jp-Notebook")?.querySelectorAll(".jp-Cell") ?? [])];
    const views = cells.flatMap((cell) => {
      const content = /** @type {any} */ (cell?.querySelector(".jp-InputArea .cm-content"));
      return (content?.cmTile ?? content?.cmView)?.view ?? []; // CodeMirror's, under its newer or its older name
    });
    const texts = views.map((view) => view.state.doc.toString());
    const { cell, text } = await this.app.ask("write history", { cells: texts });
    const view = views[cell ?? -1];
    const isWritten = text === undefined ? cell === -1 : view.state.doc.toString() === texts[cell ?? -1];
    if (isWritten && text) view.dispatch({ changes: { from: 0, to: view.state.doc.length, insert: text } });
    if (isWritten === this.isWritten) return;
    this.isWritten = isWritten;
    this.draw();
  }

  /** The control that had the focus gets it back, with whatever was being typed into it. */
  draw() {
    const { editing, chosen, element, app } = this;
    if (!editing) return;
    const nameOf = (/** @type {Element} */ control) => control.ariaLabel ?? control.textContent;
    const focused = /** @type {HTMLInputElement | null} */ (element.querySelector(".al-editor-body :focus"));
    const layers = Object.entries(editing.palette).map(([layer, reads]) => {
      const adding = button(layer.replace("_", " "), `Add ${layer} after the chosen node`, () => this.add(layer));
      adding.disabled = !app.isLive || (reads > 0 && !chosen?.outputs.length);
      return adding;
    });
    if (focused) focused.onblur = null;
    fill(this.palette, layers);
    fill(this.form, chosen ? this.fields(editing, chosen) : h("p.al-caption", {}, "Begin with an input."));
    fill(this.entries, this.history(editing));
    this.form.disabled = !app.isLive;
    [this.undo.disabled, this.redo.disabled] = [!(editing.canUndo && app.isLive), !(editing.canRedo && app.isLive)];
    const controls = focused ? [...element.querySelectorAll(".al-editor-body :is(button, input, select)")] : [];
    const again = controls.find((control) => focused && nameOf(control) === nameOf(focused));
    again?.focus({ preventScroll: true });
    if (again && focused?.type === "text" && focused.value !== focused.defaultValue) again.value = focused.value;
    if (document.activeElement?.matches(":disabled") && element.contains(document.activeElement)) app.takeKeys();
  }

  /** @param {Editing} editing @param {EditedNode} node */
  fields({ results, choices }, node) {
    /** @type {(action: string, details?: object) => void} */
    const change = (action, details) => this.change(action, details, node.key);
    /** @type {(label: string, field: HTMLElement, look?: string) => HTMLElement} */
    const labelled = (label, field, look = "") => {
      field.ariaLabel = label;
      return h(`label.${look}`, {}, h("span", {}, label), field);
    };
    /** @type {(value: string, send: (text: string) => void, more?: object) => HTMLElement} */
    const text = (value, send, more = {}) => textField({ value, ...more }, send);
    const settings = Object.entries(node.settings).map(([name, value]) => {
      const set = (/** @type {string} */ given) => change("set", { [name]: given });
      if (!choices[name]) return labelled(name, text(value, set), name === "shape" ? "al-wide" : "");
      const options = [...new Set([...choices[name], value])].map((each) =>
        h("option", { selected: each === value }, each),
      );
      const select = h("select", { onchange: () => set(select.value) }, options);
      return labelled(name, select);
    });
    const keyOf = (/** @type {string} */ name) =>
      Object.keys(results).find((key) => results[key].name === name) ?? name;
    const inputs = [...node.inputs, ...(node.nextInput === null ? [] : [/** @type {const} */ ([node.nextInput, ""])])];
    const reads = inputs.map(([input, key]) => {
      const connect = (/** @type {string} */ to) => change("connect", { input, to: keyOf(to.trim()) || null });
      const field = text(results[key]?.name ?? "", connect, { list: this.names.id });
      return labelled(inputs.length > 1 ? `input ${input}` : "reads", field, "al-wide");
    });
    const marks = h("input", { type: "checkbox", checked: node.isOutput });
    marks.onchange = () => change("output", { marked: marks.checked });
    const rename = text(node.name, (name) => change("rename", { name }));
    return [
      h("legend", {}, h("b", {}, node.op ?? "input"), ` ${results[node.key]?.shape ?? ""}`),
      node.broken && h("p.al-bad", { role: "alert" }, `⚠ ${node.broken}`),
      [settings, reads, node.outputs.length > 0 && labelled("name", rename, "al-wide")],
      h(".al-actions", {}, [
        node.outputs.length > 0 && h("label", {}, marks, "output"),
        button("↑", "Run it earlier", () => change("move", { by: -1 })),
        button("↓", "Run it later", () => change("move", { by: 1 })),
        button("Start here", "Make its result the graph's input", () => change("start_at")),
        button("End here", "Keep only what its result is computed from", () => change("end_at")),
        button("Delete", "Its readers then read what it read (Delete)", () => change("delete")),
      ]),
    ];
  }

  /** The latest comes first. @param {Editing} editing */
  history({ entries }) {
    const items = entries.map(([words, skipped], number) =>
      h("li", { title: skipped && `Skipped. ${skipped}` }, [
        h(skipped ? "s" : "span", {}, words),
        button("✕", `Remove: ${words}`, () => this.send("remove", () => ({ number }))),
      ]),
    );
    const lost = "These edits cannot be written into the cell here. To keep them, copy the call under Python.";
    return [!this.isWritten && h("li.al-bad", {}, lost), items.reverse()];
  }
}

/** The graph and the options in force as Python, ready to copy. @param {App} app */
export function pythonPanel(app) {
  const element = h(".al-python.al-popover", { "data-panel": "python" });
  async function load() {
    fill(element, "Writing…");
    const { listings = [] } = await app.ask("python", {}, { waiting: "Writing…" });
    const parts = listings.map(([title, text]) => {
      const code = h("pre", { tabindex: 0 }, text);
      const copy = button("Copy", `Copy: ${title}`, () => {
        getSelection()?.selectAllChildren(code);
        navigator.clipboard?.writeText(text); // a page without HTTPS has none, and the text is then left selected
      });
      return [h("header", {}, h("b", {}, title), copy), code];
    });
    fill(element, parts);
  }
  return { element, load };
}
