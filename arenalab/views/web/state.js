// @ts-nocheck
// The state at a step: the model as stored plus every change up to that step, as in trace/state.py.

export const NEVER = 2 ** 31 - 1;
export const ARENA = "arena_rw";
export const PERSISTENT = "arena_rw_persistent";
export const CONSTANT = "mmap_ro";
export const WORKSPACE = "workspace";

/** Add to the drawing's data what does not depend on the step. */
export function indexed(data) {
  data.tensors.forEach((tensor, number) => {
    const [subgraph] = tensor.id;
    const rows = tensor.piece && `[${tensor.piece.rows.join(":")}]`;
    const names = [tensor.label, rows && tensor.label.length > 18 && `…${tensor.label.slice(-16)}`, rows || tensor.short].filter(Boolean); // from the most telling to the shortest
    Object.assign(tensor, { number, key: `tensor ${subgraph} ${tensor.label}`, names, readers: [], arena: data.subgraphs[subgraph].arena });
  });
  data.subgraphs.forEach((graph, number) => indexGraph(data, graph, number));
  indexSteps(data);
  data.faulty = data.faults.flatMap((fault) => fault.tensors);
  data.fold = new Fold(data);
  return data;
}

function indexGraph(data, graph, number) {
  const own = new Map();
  data.subgraphs[graph.arena].columns.forEach(([subgraph, node], column) => subgraph === number && !own.has(node) && own.set(node, column));
  graph.columnOf = (node) => own.get(node) ?? (data.oneArena ? -1 : 0);
  for (const input of graph.inputs) Object.assign(data.tensors[input], { role: "input", born: graph.columnOf(null) });
  graph.nodes.forEach((node, index) => {
    const column = graph.columnOf(index);
    for (const input of new Set(node.inputs)) data.tensors[input].readers.push(column);
    for (const output of node.outputs) data.tensors[output].born ??= column;
  });
  for (const output of graph.outputs) data.tensors[output].role = "output";
}

/** A `round` is one AllocateTensors with the runs that follow it. Its arena is drawn to one scale throughout. */
function indexSteps(data) {
  const [rounds, latest] = [[], []]; // by arena, and by depth
  data.steps.forEach((step, number) => {
    Object.assign(step, { number, subgraph: step.subgraph ?? 0, depth: step.depth ?? 0, tensors: step.tensors ?? [], changes: step.changes ?? [] });
    const arena = data.subgraphs[step.subgraph].arena;
    if (!rounds[arena] || (rounds[arena].top && step.decision === "started" && !data.oneArena)) rounds[arena] = { top: 0, first: number };
    step.round = rounds[arena];
    for (const [, name, value] of step.changes) if (name === "high_water") step.round.top = Math.max(step.round.top, value);
    step.caller = latest[step.depth - 1]; // the step that called this one's subgraph
    step.outermost = step.caller?.outermost ?? step;
    latest[step.depth] = step;
  });
}

/** Sums the changes. It notes what each one replaces, so that a step back costs as little as a step on. */
class Fold {
  constructor(data) {
    Object.assign(this, { data, number: -1, undo: [], marks: [], inTheWay: [] });
    this.tensors = data.tensors.map((about) => ({
      about, name: about.name ?? about.label, type: about.type, shape: about.shape, bytes: about.bytes, kind: about.kind ?? ARENA,
      is_sized: !about.unsized, owner: null, refs: null, first: null, last: NEVER, root: null, offset: null, is_offline: false,
      value: null, queued: false, place: null, former: null,
    }));
    this.arenas = data.subgraphs.map(() => ({
      high_water: 0, persistent: 0, committed: 0, capacity: 0, tail: 0, temp: 0,
      placing: false, released: false, commits: 0, tails: null, stores: null, began: -1,
    }));
    this.subject = data.subgraphs[0].inputs[0] ?? 0;
  }

  goTo(number) {
    const { undo, marks } = this;
    if (number < this.number) {
      while (undo.length > marks[number + 1]) undo.pop()[undo.pop()] = undo.pop();
      marks.length = number + 1;
    }
    while (marks.length <= number) this.apply(this.data.steps[marks.push(undo.length) - 1]);
    this.number = number;
  }

  set(owner, name, value) {
    if (owner[name] === value) return;
    this.undo.push(owner[name], name, owner);
    owner[name] = value;
  }

  apply(step) {
    const { tensors } = this;
    const arena = this.arenas[this.data.subgraphs[step.subgraph].arena];
    for (const [index, name, value] of step.changes) {
      if (index === null) this.changeArena(arena, name, value);
      else this.changeTensor(tensors[index], name, value, arena);
    }
    for (const index of step.queue ?? []) this.set(tensors[index], "queued", true);
    if (step.decision === "aliased") this.set(tensors[step.tensors[0]], "queued", false);
    if (step.decision === "committed") this.set(arena, "commits", arena.commits + 1);
    if (step.decision === "tail allocated") this.set(arena, "tails", { ...step.request, earlier: arena.tails });
    if (step.queue || step.inTheWay) this.set(arena, "placing", true);
    if (!step.gap) this.set(this, "inTheWay", step.inTheWay);
    if (step.decision === "invoke started" && !(step.depth && this.data.oneArena)) this.set(arena, "began", step.number);
    for (const tensor of step.stores ?? []) this.store(arena, tensors[tensor], step);
    const subject = [...step.tensors, ...(step.queue ?? [])].find((index) => tensors[index].kind !== CONSTANT);
    this.set(this, "subject", subject ?? this.tensorNear(step) ?? this.subject);
  }

  changeArena(arena, name, value) {
    if (name === "committed") this.set(arena, "released", !value && arena.committed > 0);
    if (arena.released) this.set(arena, "stores", null);
    this.set(arena, name, value);
  }

  changeTensor(tensor, name, value, arena) {
    if (name === "shape" && String(value) !== String(tensor.shape)) this.set(tensor, "value", null);
    if (name === "offset") {
      if (value === null && tensor.place) this.set(tensor, "former", { ...tensor.place, commits: arena.commits });
      this.set(tensor, "place", value === null ? null : { offset: value, bytes: tensor.bytes });
      this.set(tensor, "queued", false);
    }
    this.set(tensor, name, value);
  }

  store(arena, tensor, step) {
    const { offset } = holderOf(this, tensor);
    this.set(arena, "stores", { tensor, offset, end: offset + tensor.bytes, value: tensor.value, step, earlier: arena.stores });
  }

  /** For a step that is about a node or a subgraph, and names no tensor. */
  tensorNear({ subgraph, node }) {
    const graph = this.data.subgraphs[subgraph];
    const isHere = this.tensors[this.subject]?.about.id[0] === subgraph;
    return graph.nodes[node]?.outputs[0] ?? (isHere ? null : (graph.inputs[0] ?? graph.outputs[0]));
  }
}

/** The tensors and arenas in it change with the next call, so keep only the latest state. */
export function stateAt(data, number) {
  data.fold.goTo(number);
  const { tensors, arenas, inTheWay = [], subject } = data.fold;
  const step = data.steps[number];
  const arena = data.subgraphs[step.subgraph].arena;
  const { columns } = data.subgraphs[arena];
  const members = tensors.filter((tensor) => tensor.about.arena === arena && tensor.kind !== CONSTANT);
  const state = { number, step, tensors, members, inTheWay, subject, columns, arena: arenas[arena], arenaNumber: arena };
  return Object.assign(state, occupancy(state));
}

/** A chain of records, each with its `earlier` one, from the latest back. */
export function* latestFirst(record) {
  for (; record; record = record.earlier) yield record;
}

/** The tensor whose allocation holds this one's bytes. */
export function holderOf(state, tensor) {
  const root = tensor.root === null ? null : state.tensors[tensor.root];
  return root && root.kind === ARENA && tensor.kind === ARENA ? root : tensor;
}

function occupancy(state) {
  const aliases = new Map();
  const blocks = [];
  for (const tensor of state.members) {
    const holder = holderOf(state, tensor);
    if (holder !== tensor) aliases.set(holder, [...(aliases.get(holder) ?? []), tensor]);
    else if (tensor.kind === ARENA && tensor.first !== null && tensor.last >= 0) {
      if (tensor.offset !== null || tensor.queued) blocks.push(tensor);
    }
  }
  const live = liveBytes(blocks, state.columns.length);
  const floor = live.reduce((most, bytes) => Math.max(most, bytes), 0);
  return { live, floor, peak: live.indexOf(floor), aliases, blocks };
}

/** For each column. Bytes that an offline plan gives to several tensors count once. */
function liveBytes(blocks, columns) {
  const changes = new Array(columns + 1).fill(0);
  const ends = new Array(columns).fill(0); // of what is counted so far
  const add = (from, to, bytes) => ((changes[from] += bytes), (changes[to] -= bytes));
  for (const tensor of blocks) {
    const { x0, x1 } = lifeOf(tensor, columns);
    if (!tensor.is_offline) add(x0, x1, tensor.bytes);
  }
  for (const tensor of blocks.filter(({ is_offline }) => is_offline).sort((a, b) => a.offset - b.offset)) {
    const [{ x0, x1 }, end] = [lifeOf(tensor, columns), tensor.offset + tensor.bytes];
    for (let column = x0; column < x1; column++) {
      add(column, column + 1, Math.max(end - Math.max(ends[column], tensor.offset), 0));
      ends[column] = Math.max(ends[column], end);
    }
  }
  let sum = 0;
  return changes.slice(0, -1).map((change) => (sum += change));
}

/** The columns that a tensor lives through, the last excluded. */
export function lifeOf({ first, last }, columns) {
  return { x0: Math.min(Math.max(first, 0), columns - 1), x1: Math.min(last + 1, columns) };
}

/** The step's own column, or the birth of the tensor being placed, or else the peak. */
export function columnNow(state) {
  const subject = state.tensors[state.step.tensors[0]];
  const column = state.step.column ?? subject?.first ?? state.peak;
  return Math.max(0, Math.min(column, state.columns.length - 1));
}

export function columnName(data, [subgraph, node], withOperator = true) {
  const where = subgraph ? ` of subgraph ${subgraph}` : "";
  if (node === null) return `the start${where}`;
  return `node ${node}${withOperator ? ` (${data.subgraphs[subgraph].nodes[node].op})` : ""}${where}`;
}
