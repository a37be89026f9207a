// Where each way of stepping leads. Every function takes the steps and a step's number, and returns another.

/** @import { Step } from "./types" */
/** @typedef {(steps: Step[], from: number) => number} Move */
/** @typedef {(step: Step) => string} Grouping */

/** @type {Grouping} All that a subgraph does is part of its caller's phase. */
const byPhase = (step) => step.outermost.phase;
/** @type {Grouping} */
const byNode = (step) => `${step.phase} ${step.subgraph} ${step.node ?? `tensor ${step.tensors[0]}`}`;

/** @type {(key: Grouping) => Move} */
const nextGroup = (key) => (steps, from) => {
  let to = from;
  while (to < steps.length - 1 && key(steps[to]) === key(steps[from])) to++;
  return to;
};

/** @type {(key: Grouping) => Move} */
const previousGroup = (key) => (steps, from) => {
  let to = Math.max(from - 1, 0);
  while (to > 0 && key(steps[to - 1]) === key(steps[to])) to--;
  return to;
};

/** @param {Step[]} steps @param {number} from @param {(step: Step) => boolean} wanted */
function nextWhere(steps, from, wanted) {
  return steps.find((step) => step.number > from && wanted(step))?.number ?? steps.length - 1;
}

/**
 * How many calls are under way. The step that makes a call counts as within it.
 * @param {Step} step
 */
export function callDepth(step) {
  return step.depth + (step.call ? 1 : 0);
}

/** @satisfies {Record<string, Move>} */
export const MOVES = {
  start: () => 0,
  previousPhase: previousGroup(byPhase),
  previousNode: previousGroup(byNode),
  previous: (_, from) => from - 1,
  next: (_, from) => from + 1,
  nextNode: nextGroup(byNode),
  nextPhase: nextGroup(byPhase),
  end: (steps) => steps.length - 1,
  over: (steps, from) => nextWhere(steps, from, (step) => step.depth <= steps[from].depth && !step.call),
  out(steps, from) {
    const depth = callDepth(steps[from]);
    return depth ? nextWhere(steps, from, (step) => step.depth < depth) : from;
  },
};

/**
 * A node's step in this same call and phase, or else its next, or else its first.
 * @param {Step[]} steps @param {number} from @param {number} node
 */
export function toNode(steps, from, node) {
  const here = steps[from];
  const own = steps.filter((step) => step.subgraph === here.subgraph && step.node === node);
  const alike = own.filter(
    (step) => step.phase === here.phase && step.round === here.round && step.caller === here.caller,
  );
  const distance = (/** @type {Step} */ step) => Math.abs(step.number - from);
  const [nearest] = node === here.node ? [] : alike.sort((a, b) => distance(a) - distance(b));
  return (nearest ?? own.find((step) => step.number > from) ?? own[0] ?? here).number;
}

/**
 * The first step of each stretch of one phase.
 * @param {Step[]} steps
 */
export function phaseStarts(steps) {
  return steps.filter((step, number) => !number || byPhase(step) !== byPhase(steps[number - 1]));
}

/**
 * A phase can come again, after a resize or a pause. From its start go to the next time; else to the one in this round.
 * @param {Step[]} steps @param {number} from @param {string} phase
 */
export function toPhase(steps, from, phase) {
  const starts = phaseStarts(steps).filter((step) => byPhase(step) === phase);
  const here = starts.indexOf(steps[from]);
  if (here >= 0) return starts[(here + 1) % starts.length].number;
  const isUnderWay = byPhase(steps[from]) === phase;
  const { round } = steps[from].outermost;
  const inRound = !isUnderWay && starts.find((step) => steps[step.number + 1]?.outermost.round === round);
  return (inRound || (starts.findLast((step) => step.number <= from) ?? starts[0])).number;
}
