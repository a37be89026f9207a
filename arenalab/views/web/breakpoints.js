// @ts-nocheck
// Breakpoints. Steps are matched on the same facts as in analysis/explain/breakpoints.py.

import { button, fill, grouped, h } from "./dom.js";
import { suggestingField, tensorLabels, tensorsCalled } from "./search.js";

const BREAKS = {
  node: ["node", "3"], op: ["operator", "ADD"], tensor: ["tensor", "a name"], write: ["write to tensor", "a name"],
  decision: ["decision", "share refused"],
  bytes: ["byte range", "1k-2k"], nan: ["first NaN", ""],
};
const UNITS = { k: 2 ** 10, m: 2 ** 20, g: 2 ** 30 };
const isOnTensor = (kind) => kind === "tensor" || kind === "write";

export function hitsOf(data, { kind, value, hits }) {
  if (hits) return hits;
  const tensor = isOnTensor(kind) && data.tensors.findIndex(({ id }) => String(id) === String(value));
  const stops = {
    node: (step) => step.subgraph === value[0] && step.stored === value[1],
    op: (step) => (data.storedOperators[step.subgraph][step.stored] ?? data.subgraphs[step.subgraph].nodes[step.node]?.op) === value,
    tensor: (step) => step.tensors.includes(tensor) || step.overwrites?.includes(tensor),
    write: (step) => step.written?.includes(tensor) || step.overwrites?.includes(tensor),
    decision: (step) => step.decision === value,
    bytes: (step) => step.spans?.some(([start, end]) => start < value[1] && value[0] < end),
    nan: (step) => step.nan,
  }[kind];
  const found = data.steps.filter(stops).map((step) => step.number);
  return kind === "nan" ? found.slice(0, 1) : found;
}

export function breakpointBar(app) {
  const complaint = h("span.al-complaint.al-bad", { role: "alert" });
  const wanted = suggestingField({ "aria-label": "What to break on", placeholder: BREAKS.node[1] }, () => choicesFor(app.data, kind.value), add);
  const onchange = () => {
    Object.assign(wanted.input, { value: "", placeholder: BREAKS[kind.value][1], hidden: kind.value === "nan" });
    complaint.textContent = "";
  };
  const kind = h("select", { onchange, "aria-label": "Break on" }, Object.entries(BREAKS).map(([value, [label]]) => h("option", { value }, label)));
  const chips = h("span.al-breakpoints");

  /** A complaint stays, with the text that it is about, until a breakpoint is accepted. */
  function add() {
    const [text, [name, example]] = [wanted.input.value.trim(), BREAKS[kind.value]];
    const value = parsedBreak(app, kind.value, text);
    if (value == null) complaint.textContent = `${text && `This trace has no ${name} “${text}”. `}Type ${isOnTensor(kind.value) ? "part of its name" : `it like ${example}`}.`;
    else if (!app.addBreakpoint(kind.value, value)) complaint.textContent = "That breakpoint is already set.";
    else complaint.textContent = wanted.input.value = "";
  }

  function draw() {
    const marks = app.model.get("breakpoints");
    const chip = (mark) => {
      const label = breakpointLabel(app.data, mark);
      const remove = () => app.set({ breakpoints: marks.filter((other) => other !== mark) });
      const stops = hitsOf(app.data, mark).length;
      return h("span.al-chip", { title: `It stops at ${stops} of the steps` }, `${label} (${stops})`, button("✕", `Remove the breakpoint on ${label}`, remove));
    };
    fill(chips, marks.map(chip));
  }

  const element = h(
    ".al-drawer.al-debug", { "data-panel": "breakpoints" },
    h("label", {}, h("span", {}, "Break on"), kind), wanted.elements, button("Add", "Add this breakpoint", add),
    h("span.al-group", {}, button("◀ Reverse", "To the previous breakpoint (R)", () => app.resume(-1)), button("Continue ▶", "To the next breakpoint (C)", () => app.resume(1))),
    chips, complaint,
  );
  return { element, draw, load: () => (complaint.textContent = "") };
}

function choicesFor(data, kind) {
  const all = {
    op: () => [...data.storedOperators.flat(), ...data.subgraphs.flatMap((graph) => graph.nodes.map((node) => node.op))],
    tensor: () => tensorLabels(data),
    write: () => tensorLabels(data),
    decision: () => data.steps.map((step) => step.decision),
  }[kind];
  return [...new Set(all?.())];
}

function parsedBreak({ data, state }, kind, text) {
  if (kind === "nan") return true;
  if (isOnTensor(kind)) return data.tensors[tensorsCalled(data, text)[0]]?.id;
  if (kind === "bytes") return byteRange(text);
  if (kind !== "node") return choicesFor(data, kind).find((choice) => choice.toLowerCase() === text.toLowerCase());
  const [, subgraph = state.step.subgraph, node] = text.replace(/,(?=\d{3}\b)/g, "").match(/^(?:(\d+)\s*[:, ]\s*)?(\d+)$/) ?? [];
  return data.storedOperators[subgraph]?.[node] && [Number(subgraph), Number(node)];
}

/** `1k-2k`, `0x400 to 0x800`, `1,024..2,048`, or one offset. The end is excluded. */
function byteRange(text) {
  const ends = text.toLowerCase().replace(/(?<=\d)[,_](?=\d{3}\b)/g, "").split(/\s*(?:-|–|to|\.\.|:|,)\s*|\s+(?=\d)/).map((part) => {
    const [, digits, unit] = part.match(/^(0x[\da-f]+|\d+(?:\.\d+)?)\s*(?:([kmg])i?)?(?:b|bytes?)?$/) ?? [];
    return unit ? Math.floor(Number(digits) * UNITS[unit]) : Number(digits);
  });
  const [start, end = start + 1] = ends;
  return ends.length <= 2 && ends.every(Number.isInteger) && start < end ? [start, end] : null;
}

function breakpointLabel(data, { kind, value, label }) {
  if (isOnTensor(kind)) return `${kind === "write" ? "write to " : ""}${data.tensors.find(({ id }) => String(id) === String(value))?.label ?? label}`;
  if (kind === "node") return `node ${value[0] ? value.join(":") : value[1]}, ${data.storedOperators[value[0]][value[1]]}`;
  if (kind === "bytes") return `bytes ${value.map(grouped).join(" to ")}`;
  return kind === "nan" ? "first NaN" : value;
}
