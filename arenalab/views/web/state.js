// The state at a step: the model as stored plus every change up to that step, as in trace/state.py.

export const NEVER = 2 ** 31 - 1;
export const ARENA = "arena_rw";
export const PERSISTENT = "arena_rw_persistent";
export const CONSTANT = "mmap_ro";

/** Add to the drawing data what does not depend on the step. */
export function indexed(data) {
  data.tensors.forEach((tensor, number) => {
    Object.assign(tensor, { number, readers: [], arena: data.subgraphs[tensor.id[0]].arena });
  });
  data.subgraphs.forEach((graph, number) => {
    graph.top = 0;
    graph.columnOf = (node) => {
      const columns = data.subgraphs[graph.arena].columns;
      return data.micro ? columns.findIndex(([g, n]) => g === number && n === node) : (node ?? 0);
    };
    for (const input of graph.inputs) Object.assign(data.tensors[input], { role: "input", born: graph.columnOf(null) });
    graph.nodes.forEach((node, index) => {
      const column = graph.columnOf(index);
      for (const input of new Set(node.inputs)) data.tensors[input].readers.push(column);
      for (const output of node.outputs) data.tensors[output].born ??= column;
    });
    for (const output of graph.outputs) data.tensors[output].role = "output";
  });
  for (const step of data.steps) {
    const graph = data.subgraphs[data.subgraphs[step.subgraph].arena];
    for (const [, name, value] of step.changes) if (name === "high_water") graph.top = Math.max(graph.top, value);
  }
  data.faulty = data.faults.flatMap((fault) => fault.tensors);
  return data;
}

function beforeAnyStep(data) {
  const tensors = data.tensors.map((about) => {
    const { name, type, shape, bytes, kind } = about.state;
    return {
      about, name, type, shape, bytes, kind, owner: null, refs: null, first: null, last: NEVER, root: null, offset: null,
      is_offline: false, value: null, sized: about.role === "input", queued: false, before: null,
    };
  });
  const arenas = data.subgraphs.map(() => ({ high_water: 0, persistent: 0, capacity: 0, tail: 0, temp: 0, tails: [] }));
  return { number: -1, tensors, arenas, inTheWay: [] };
}

function apply(data, sum, step) {
  const { tensors } = sum;
  const arena = sum.arenas[data.subgraphs[step.subgraph].arena];
  for (const [index, name, value] of step.changes) {
    const changed = index === null ? arena : tensors[index];
    if (name === "offset" && value === null && changed.offset !== null) changed.before = changed.offset;
    if (name === "offset") changed.queued = false;
    if (name === "bytes") changed.sized = true;
    changed[name] = value;
  }
  for (const index of step.queue ?? []) tensors[index].queued = true;
  if (step.decision === "aliased") tensors[step.tensors[0]].queued = false;
  if (step.decision === "tail allocated") arena.tails.push(step.request);
  if (step.queue || step.inTheWay) arena.placing = true;
  if (!step.gap) sum.inTheWay = step.inTheWay ?? [];
}

/** The sum of the changes is carried on from the last call if that was for an earlier step, so keep only the latest state. */
export function stateAt(data, number) {
  if (!data.sum || data.sum.number > number) data.sum = beforeAnyStep(data);
  while (data.sum.number < number) apply(data, data.sum, data.steps[++data.sum.number]);
  const { tensors, arenas, inTheWay } = data.sum;
  const step = data.steps[number];
  const arena = data.subgraphs[step.subgraph].arena;
  const { columns, top } = data.subgraphs[arena];
  const members = tensors.filter((tensor) => tensor.about.arena === arena && tensor.kind !== CONSTANT);
  const state = { number, step, tensors, members, inTheWay, columns, top, arena: arenas[arena], arenaNumber: arena };
  return Object.assign(state, occupancy(state));
}

/** The tensor whose allocation holds this one's bytes. */
export function holderOf(state, tensor) {
  const root = state.tensors[tensor.root];
  return root && root.kind === ARENA && tensor.kind === ARENA ? root : tensor;
}

function occupancy(state) {
  const live = state.columns.map(() => 0);
  const aliases = new Map();
  const blocks = [];
  for (const tensor of state.members) {
    const holder = holderOf(state, tensor);
    if (holder !== tensor) aliases.set(holder, [...(aliases.get(holder) ?? []), tensor]);
    else if (tensor.kind === ARENA && tensor.first !== null && tensor.last >= 0) {
      if (tensor.offset !== null || tensor.queued) blocks.push(tensor);
    }
  }
  const offline = new Map(); // tensors that an offline plan gives one offset count once
  for (const { first, last, bytes, offset, is_offline } of blocks) {
    for (let column = Math.max(first, 0); column <= last && column < live.length; column++) {
      const counted = is_offline ? (offline.get(`${column} ${offset}`) ?? 0) : 0;
      if (is_offline) offline.set(`${column} ${offset}`, Math.max(counted, bytes));
      live[column] += Math.max(bytes - counted, 0);
    }
  }
  const floor = live.reduce((most, bytes) => Math.max(most, bytes), 0);
  return { live, floor, peak: live.indexOf(floor), aliases, blocks };
}

/** The column that the strip shows: the step's own, or the birth of the tensor being placed, or else the peak. */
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

/** The class that gives a tensor its look, the same in every pane. */
export function lookOf(state, tensor) {
  if (tensor.kind === PERSISTENT) return "al-persistent";
  if (tensor.kind !== ARENA) return "al-outside";
  if (tensor.owner !== null) return "al-temporary";
  if (state.aliases.has(tensor) || holderOf(state, tensor) !== tensor) return "al-shared";
  return tensor.about.role ? "al-pinned" : "al-plain";
}
