// @ts-nocheck
// Delegation: the file's own nodes as they are taken, refused and grouped, and the delegate's workspace as a second arena.
// `data.delegation` comes from partitions.py.

import { bytesText, h } from "./dom.js";
import { lookOf } from "./looks.js";
import { CONSTANT, WORKSPACE } from "./state.js";

/** The file's node and the workspace's plan that a step shows, or nothing if it is about LiteRT's own execution plan. */
function insideDelegate({ data, state }) {
  const { phase, number } = state.step;
  return data.delegation?.steps[number] ?? (["DELEGATION", "WORKSPACE"].includes(phase) && data.delegation ? {} : null);
}

/** For the graph pane: the graph as the file has it, while the step is about the file's nodes. */
export function fileGraph(app) {
  const inside = insideDelegate(app);
  if (!inside) return null;
  const { subgraphs, delegation } = app.data;
  const { subgraph, tensors, node: place } = app.state.step;
  const graph = (subgraphs[subgraph].inFile ??= { ...subgraphs[subgraph], nodes: delegation.nodes[subgraph] });
  const first = tensors.length ? -1 : graph.nodes.findIndex((node) => place != null && node.place === place);
  return { graph, node: inside.node, near: first < 0 ? undefined : first };
}

/** How such a node is drawn at this step. A click goes to the delegate's answer. */
export function delegatedNode(app, node) {
  const { number } = app.state;
  const isGrouped = node.grouped <= number;
  const answer = node.taken ? `Taken by ${app.data.delegation.name}.` : `Stays with LiteRT: ${node.reason}`;
  return {
    look: verdictLook(node, number),
    title: `${node.op}. ${node.asked <= number ? answer : ""} Click to go to the answer.`,
    onclick: () => app.go(node.asked ?? number),
    badge: isGrouped && h("i.al-subset", { title: `subset ${node.subset}` }, node.subset),
  };
}

function verdictLook(node, number) {
  return node.asked <= number ? (node.taken ? "al-taken" : "al-left") : "";
}

export function delegateScene(app) {
  const inside = insideDelegate(app);
  const plan = app.data.delegation?.plans[inside?.plan];
  if (!plan?.values.length) return inside && partitionScene(app, inside);
  return plan.values[0].step <= app.state.number ? workspaceOffsets(app, plan, inside) : workspaceLives(app, plan, inside);
}

// A row for each tensor, over a band for each run of nodes that go together. One that lies within a partition leaves the arena.

function partitionScene({ data, state }, inside) {
  const { subgraph } = state.step;
  const nodes = data.delegation.nodes[subgraph];
  const rows = (data.subgraphs[subgraph].livesInFile ??= livesInFile(data, data.subgraphs[subgraph], nodes)).map(({ number, first, last }) => {
    const tensor = state.tensors[number];
    return { key: tensor.about.key, tensor: number, look: lookOf(state, tensor), first, last, names: tensor.about.names, bytes: tensor.bytes };
  });
  const axis = { columns: nodes.map((_, node) => [subgraph, node]), column: inside.node, nodes };
  const bands = bandsOf(nodes, state.number).map((band) => ({ ...band, y0: -rows.length - 40, y1: rows.length + 1 }));
  return { ...rowScene(state, rows, axis, bands), id: "partitions", title: "Partitions", hint: "each tensor, over the file's nodes" };
}

function livesInFile(data, graph, nodes) {
  const lives = new Map(graph.inputs.map((number) => [number, { number, first: 0, last: 0 }]));
  nodes.forEach(({ inputs, outputs }, node) => {
    for (const number of [...inputs, ...outputs].filter((each) => data.tensors[each].kind !== CONSTANT)) {
      lives.set(number, { number, first: lives.get(number)?.first ?? node, last: node });
    }
  });
  return [...lives.values()];
}

/** Neighbours share a band once they are in one subset. */
function bandsOf(nodes, number) {
  const bands = [];
  nodes.forEach((node, x0) => {
    const [look, subset, before] = [verdictLook(node, number), node.grouped <= number ? node.subset : NaN, bands.at(-1)];
    if (before?.subset === subset && before.x1 === x0) before.x1++;
    else if (look) bands.push({ key: `band ${x0}`, look: `al-band ${look}${node.replaced <= number ? " al-replaced" : ""}`, subset, x0, x1: x0 + 1 });
  });
  return bands;
}

function rowScene(state, rows, axis, behind = []) {
  const bars = rows.map(({ first, last, names, bytes, holder, ...box }, row) => {
    const isSubject = box.isSubject ?? state.step.tensors.includes(box.tensor);
    const place = { x0: first, x1: last + 1, y0: rows.length - row - 0.86, y1: rows.length - row - 0.14 };
    return { ...box, ...place, isSubject, look: box.look + (isSubject ? " al-subject" : ""), row: { names, bytes, holder, refs: null } };
  });
  const atColumn = bars.findLast(({ x0 }) => x0 <= axis.column);
  return {
    name: "lives", axis, top: rows.length, inRows: true, levels: [],
    subject: bars.find((bar) => bar.isSubject) ?? atColumn,
    boxOf: (number) => bars.find((bar) => bar.tensor === number),
    boxesIn: () => [...behind, ...bars],
    longestName: rows.reduce((most, { names }) => Math.max(most, names[0].length), 6),
  };
}

// The workspace. Its columns are the delegate's operators, each under the number of the node that it stems from.

function workspaceAxis({ data, state }, plan, inside) {
  const { subgraph } = state.step;
  const column = plan.operators.lastIndexOf(inside.node);
  return { columns: plan.operators.map((node) => [subgraph, node]), column: column < 0 ? null : column, nodes: data.delegation.nodes[subgraph] };
}

function valueNames(data, { tensor, key }) {
  return data.tensors[tensor]?.names ?? [key];
}

function valueLook({ tensor }, isShared) {
  return isShared ? "al-shared" : tensor === null ? "al-temporary" : "al-inside";
}

/** Before any is placed. A root's life grows as other values take its bytes. */
function workspaceLives(app, plan, inside) {
  const { data, state } = app;
  const roots = new Map(plan.values.map((value) => [value.key, value]));
  const shared = new Set(plan.reuses.filter(({ step }) => step <= state.number).flatMap(({ key, root }) => [key, root]));
  const rows = [...plan.values, ...plan.reuses].sort((a, b) => a.first - b.first).map((value) => ({
    key: value.key, tensor: value.tensor, bytes: value.bytes, first: value.first, names: valueNames(data, value),
    last: plan.reuses.find(({ root, step }) => root === value.key && step > state.number)?.first ?? value.last,
    look: valueLook(value, shared.has(value.key)), isSubject: value.step === state.number,
    holder: value.root && shared.has(value.key) && { names: valueNames(data, roots.get(value.root)) },
  }));
  const scene = rowScene(state, rows, workspaceAxis(app, plan, inside));
  return { ...scene, id: `lives ${inside.plan}`, title: "Workspace", hint: "each value, over the delegate's operators" };
}

function workspaceOffsets(app, plan, inside) {
  const { data, state } = app;
  const axis = workspaceAxis(app, plan, inside);
  const top = plan.bytes * 1.12 || 1.12 * Math.max(...plan.values.map(({ offset, bytes }) => offset + bytes));
  const boxes = plan.values.map((value) => {
    const all = [value, ...plan.reuses.filter(({ root }) => root === value.key)];
    const box = { key: value.key, tensor: value.tensor, look: valueLook(value, all.length > 1), x0: value.first, x1: value.last + 1 };
    if (value.step > state.number) {
      const y0 = top * (1 - 0.02 * (1.2 + (value.first % 3)));
      return { ...box, look: `${box.look} al-waiting`, y0, y1: y0 + top * 0.012 };
    }
    const isSubject = value.step === state.number || (inside.node != null && all.some(({ tensor }) => state.step.tensors.includes(tensor)));
    const asleep = axis.column !== null && (axis.column < box.x0 || axis.column >= box.x1);
    const names = [all.map((each) => valueNames(data, each)[0]).join(" = "), ...valueNames(data, value)];
    const look = box.look + (isSubject ? " al-subject" : asleep ? " al-faded" : "");
    return { ...box, look, isSubject, names, detail: bytesText(value.bytes), y0: value.offset, y1: value.offset + value.bytes };
  });
  const highWater = boxes.reduce((most, box) => Math.max(most, box.detail ? box.y1 : 0), 0);
  return {
    name: "workspace", id: inside.plan, title: "Workspace", hint: "offsets over the delegate's operators", axis, top, boxes,
    levels: [{ key: "high-water", name: "high water", y: highWater }],
    subject: boxes.find((box) => box.isSubject),
    boxesIn: () => boxes,
    boxOf: (number) => boxes.find((box) => box.tensor === number),
  };
}

/** Under the plot: the block that all partitions share, and how many tensors have left the arena for it. */
export function workspaceStrip({ data, state }) {
  const plans = data.delegation?.plans.filter(({ planned }) => planned <= state.number) ?? [];
  const count = state.members.filter(({ kind }) => kind === WORKSPACE).length;
  const bytes = plans.reduce((most, plan) => Math.max(most, plan.bytes), 0);
  const left = count > 0 && `${count} ${count > 1 ? "tensors have" : "tensor has"} left the arena for the workspace`;
  const text = [left, bytes > 0 && `All partitions share its ${bytesText(bytes)}`].filter(Boolean).join(". ");
  return text && h(".al-caption.al-workspace-caption", {}, h("i.al-swatch.al-inside"), left ? `${text}.` : `Workspace: ${bytesText(bytes)}.`);
}
