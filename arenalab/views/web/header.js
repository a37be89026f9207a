// The header: which model, on what, and its verdict. Under it, whatever is wrong and the outcome of the last what-if.

import { button, bytesText, fill, h, icon, stepLink } from "./dom.js";
import { pythonPanel } from "./editor.js";
import { keyTable } from "./keys.js";

/** @import { App } from "./stepper.js" */
/** @import { Drawing, Fault } from "./types" */

const MOST_FAULTS = 5;
const EXPAND = "M1 1h5v1.6H2.6V6H1zM10 1h5v5h-1.6V2.6H10zM1 10h1.6v3.4H6V15H1zM13.4 10H15v5h-5v-1.6h3.4z";

/** @param {App} app @param {HTMLElement} open the button that opens a file */
export function header(app, open) {
  /** @type {(panel: string, label: unknown, title: string, look?: string) => HTMLElement} */
  const opener = (panel, label, title, look) => {
    const element = button(label, title, () => app.toggle(panel), look);
    element.dataset.opens = panel;
    return element;
  };
  const [name, runtime, count] = [h("h2.al-model"), h("span.al-runtime"), h("b.al-count")];
  const verdict = opener("diagnosis", "", "What is that made of, and why?", "al-outcome");
  const whatIf = opener("what-if", "What if", "Plan and run again with other options");
  const more = button("More", "The graph, the source, the inspector and more controls", () => app.toggleUnfolded());
  const edit = button("Edit", "Change the graph", () => {
    app.editor.open(!app.editor.isOpen);
    app.draw();
  });
  const [python, code] = [
    opener("python", "Python", "The graph and its plan as code to copy", "al-extra"),
    pythonPanel(app),
  ];
  python.addEventListener("click", () => app.popover === "python" && code.load());
  const sizing = h("span.al-sizing", {}, "⚄ Random weights, sizing only");
  const tools = h(".al-tools", {}, [
    opener("breakpoints", ["Breakpoints", count], "Stop at a node, a tensor or a range of bytes", "al-extra"),
    opener("keys", "?", "The keys (?)", "al-extra"),
    [python, whatIf, open, edit, more, button(icon(EXPAND), "Full screen (F)", () => app.fullScreen())],
  ]);
  const trouble = h(".al-trouble.al-line");
  const notice = h("p.al-notice.al-line", { role: "status" });
  const diagnosis = h(".al-diagnosis.al-popover", { "data-panel": "diagnosis" });
  diagnosis.onclick = (/** @type {{ target: Element }} */ { target }) => {
    if (target.matches(".al-link")) app.toggle("diagnosis");
  };

  function load() {
    const { data } = app;
    name.textContent = name.title = data.title;
    fill(runtime, data.runtime, ...data.options.map((text) => h("span.al-option", {}, text)));
    runtime.title = [data.runtime, ...data.options].join(", ");
    sizing.hidden = !data.isForSizing;
    verdict.hidden = !data.verdict;
    verdict.dataset.outcome = data.verdict?.outcome ?? "";
    fill(verdict, data.verdict?.text);
    const isTroubled = data.diagnosis.length > 0 && (data.faults.length > 0 || data.steps.at(-1)?.failed === true);
    const [, symptom, step] = data.diagnosis[0] ?? [];
    const why = button("why", "The cause, and what to do", () => app.toggle("diagnosis"), "al-link");
    const cut =
      data.editing &&
      data.faults.length > 0 &&
      button("cut it down", "Keep only the nodes that show the fault", () => app.editor.send("cut_down"), "al-link");
    fill(trouble, isTroubled && [h("b", {}, `⚠ ${symptom}`), " ", stepLink(app, step), " ", why, " ", cut]);
    const faults = data.faults.slice(0, MOST_FAULTS).map((fault) => faultItem(app, fault));
    const notes = data.notes.map((note) => h("p.al-caption", {}, note));
    fill(diagnosis, totalTable(data), h("ul", {}, faults, answerItems(app)), notes);
  }

  function draw() {
    const { status } = app.kernel;
    const { text = "", bad = false } = status ? { text: status } : app.model.get("notice");
    notice.textContent = text;
    notice.classList.toggle("al-failed", bad);
    notice.classList.toggle("al-quiet", Boolean(status));
    whatIf.hidden = python.hidden = !app.model.get("controls")?.length;
    count.textContent = app.model.get("breakpoints").length || "";
  }

  const keys = h(".al-keys.al-popover", { "data-panel": "keys" });
  const showKeys = () => fill(keys, keyTable(app));
  const element = h("header.al-header", {}, name, runtime, verdict, sizing, tools, diagnosis, keys, code.element);
  return { element, trouble, notice, more, edit, showKeys, load, draw };
}

/** @param {Drawing} data */
function totalTable({ total }) {
  const rows = total.map(([name, bytes, holds, isEstimate]) => [
    h("b", {}, `${isEstimate ? "about " : ""}${bytesText(bytes)}`),
    h("span", {}, name),
    h("span.al-caption", {}, holds),
  ]);
  return total.length > 2 && h(".al-total", {}, rows);
}

/** @param {App} app @param {Fault} fault */
function faultItem(app, { text, cure, steps }) {
  return h(
    "li",
    {},
    `${text} ${cure}`,
    ...Object.entries(steps).map(([name, step]) => [" ", stepLink(app, step, name)]),
  );
}

/** @param {App} app */
function answerItems(app) {
  const { diagnosis, faults } = app.data;
  return diagnosis
    .filter(([question]) => !(faults.length && question.includes("wrong")))
    .map(([, text, step]) => h("li", {}, `${text} `, stepLink(app, step)));
}
