// Within a step: the variables that are buffers, offsets, ranges or lives, and a kernel's reads and writes, as boxes.

import { bytesText, grouped } from "./dom.js";
import { lookOf } from "./looks.js";
import { chase } from "./overlaps.js";
import { holderOf, lifeOf, NEVER } from "./state.js";

/** @import { App } from "./stepper.js" */
/** @import { Box, Buffer, Passage, Shape, TensorMap } from "./types" */

const MOST_RUNS = 64;
const MOST_COMPARED = 300; // boxes, to find those that collide

/**
 * The variables of one kind, by name. Those of the innermost function come last.
 * @template {keyof Shape} K
 * @param {App} app @param {K} kind @param {number} scopes how many functions to look in, from the innermost
 * @returns {[string, NonNullable<Shape[K]>][]}
 */
function variablesOf({ inside: { book, moment } }, kind, scopes = Infinity) {
  const all = (moment?.scopes.slice(-scopes) ?? []).flatMap(([, , , numbers]) =>
    numbers.map((number) => book.variables[number]),
  );
  return all.flatMap(([name, , shape]) => (shape?.[kind] == null ? [] : [[name, shape[kind]]]));
}

/**
 * What a planner has chosen so far, in place of the trace's own offsets. It also draws a function that has no graph.
 * @param {App} app
 */
export function chosenScene(app) {
  const { passage } = app.inside;
  if (!passage || (!passage.buffers.length && app.data.tensors.length)) return null;
  const { buffers } = passage;
  const top = 1.2 * topOf(app, passage);
  const width = buffers.reduce(
    (most, { first, last }) => Math.max(most, 1 + (last === NEVER ? first : last)),
    app.state.columns.length,
  );
  const found = variablesOf(app, "offsets");
  const offsets = new Map(
    (found.find(([name]) => /offset|plac|plan/.test(name)) ?? found.find(([, all]) => all.length))?.[1],
  );
  const named = variablesOf(app, "buffer");
  const current = named.find(([, { id }]) => !offsets.has(id))?.[1] ?? named[0]?.[1];
  const boxes = buffers.map((buffer) => {
    const box = bufferBox(app, buffer, width, offsets.get(buffer.id), top);
    const names = named.filter(([, { id }]) => id === buffer.id).map(([name]) => name);
    if (names.length && !offsets.has(buffer.id))
      Object.assign(box, {
        look: box.look.replace("al-waiting", "al-hovering"),
        covers: true,
        ...hovering(buffer, top),
      });
    else if (names.length) box.look += buffer.id === current?.id ? " al-subject" : " al-involved";
    return box.look.includes("al-waiting")
      ? { ...box, names: undefined }
      : { ...box, badge: [...new Set(names)].join(", ") };
  });
  const placed = boxes.filter((_, index) => offsets.has(buffers[index].id));
  for (const box of placed.length <= MOST_COMPARED ? placed : [])
    if (placed.some((other) => collide(box, other))) box.look += " al-faulty";
  const all = [...boxes, ...variableMarks(app, current ? lifeOf(current, width) : { x0: 0, x1: width }, placed)];
  const highWater = placed.reduce((most, { y1 }) => Math.max(most, y1), 0);
  const columns = Array.from({ length: width }, (_, node) => [0, node]);
  return {
    ...{
      name: "chosen",
      title: "Arena",
      hint: "as the variables have it",
      top,
      isEmpty: !passage.top,
      timeless: !buffers.length,
    },
    axis: width > app.state.columns.length ? { columns, column: null, nodes: [] } : undefined,
    levels: highWater ? [{ key: "high-water", name: "so far", y: highWater }] : [],
    subject: boxes.find((_, index) => buffers[index].id === current?.id),
    boxesIn: () => all,
    boxOf: (/** @type {number} */ number) => boxes.find((box) => box.tensor === number),
  };
}

/**
 * The most that any line reaches, so that the scale holds still.
 * @param {App} app @param {Passage} passage
 */
function topOf({ inside: { book } }, passage) {
  if (passage.top === undefined) {
    const sizes = new Map(passage.buffers.map(({ id, size }) => [id, size]));
    const numbers = new Set(passage.moments.flatMap(({ scopes }) => scopes.flatMap((scope) => scope[3])));
    const ends = [...numbers].flatMap((number) => {
      const { offset = 0, ranges = [], offsets = [] } = book.variables[number][2] ?? {};
      return [offset, ...ranges.map(([, end]) => end), ...offsets.map(([id, start]) => start + (sizes.get(id) ?? 0))];
    });
    passage.top = [...ends, ...sizes.values()].reduce((most, end) => Math.max(most, end), 0);
  }
  return passage.top || 1;
}

/** @param {App} app @param {Buffer} buffer @param {number} width @param {number | undefined} offset @param {number} top @returns {Box} */
function bufferBox({ state }, buffer, width, offset, top) {
  const tensor = state.tensors[buffer.tensor ?? -1];
  const look = tensor ? lookOf(state, tensor) : "al-plain";
  /** @type {string[]} */
  const names = tensor?.about.names ?? [];
  const box = {
    key: tensor ? tensor.about.key : `buffer ${buffer.id}`,
    ...{ tensor: buffer.tensor, detail: bytesText(buffer.size), ...lifeOf(buffer, width) },
    names: [...names.map((name) => `${name}, id ${buffer.id}`), `id ${buffer.id}`, ...names],
  };
  if (offset !== undefined) return { ...box, look, y0: offset, y1: offset + buffer.size };
  const y0 = top * (1 - 0.02 * (1.2 + (buffer.first % 3)));
  return { ...box, look: `${look} al-waiting`, y0, y1: y0 + top * 0.012 };
}

/** @param {Buffer} buffer @param {number} top */
function hovering({ size }, top) {
  return { y0: top - size, y1: top };
}

/** @param {Box} a @param {Box} b */
function collide(a, b) {
  return a !== b && a.x0 < b.x1 && b.x0 < a.x1 && a.y0 < b.y1 && b.y0 < a.y1;
}

/**
 * Ranges as bands, offsets as lines, and the gap that is being weighed.
 * @param {App} app @param {{ x0: number, x1: number }} life @param {{ y0: number }[]} placed @returns {Box[]}
 */
function variableMarks(app, life, placed) {
  const [name, ranges = []] = variablesOf(app, "ranges").at(-1) ?? [];
  const bands = ranges.map(([y0, y1], index) => {
    return {
      key: `range ${index}`,
      look: "al-range",
      names: placed.length ? undefined : [`${name}: ${y0} to ${y1}`],
      ...life,
      y0,
      y1,
    };
  });
  const offsets = variablesOf(app, "offset", 1);
  const lines = [...new Set(offsets.map(([, offset]) => offset))].map((y) => {
    const names = offsets.filter(([, offset]) => offset === y).map(([each]) => each);
    return {
      key: `offset ${names[0]}`,
      look: "al-pointer",
      callout: `${names.join(" = ")} = ${grouped(y)}`,
      ...life,
      y0: y,
      y1: y,
    };
  });
  const [[roomName, room] = ["", 0]] = variablesOf(app, "room", 1);
  const [, y0] = offsets.find(([, offset]) => [...placed, ...bands].some((above) => above.y0 === offset + room)) ?? [];
  const gap =
    room && y0 !== undefined
      ? [{ key: "gap", look: "al-gap", callout: `${roomName} = ${grouped(room)}`, ...life, y0, y1: y0 + room }]
      : [];
  return [...bands, ...gap, ...lines];
}

/**
 * A layer of the scene of offsets.
 * @param {App} app @returns {Box[]}
 */
export function withinBoxes(app) {
  const { state, inside } = app;
  if (!inside.spot) return [];
  const { column = 0, tensors } = state.step;
  if (inside.element) return touchedBytes(app).map((box) => ({ ...box, x0: column, x1: column + 1 }));
  const subject = state.tensors[tensors[0]];
  const life = subject?.first == null ? { x0: 0, x1: state.columns.length } : lifeOf(subject, state.columns.length);
  return variableMarks(
    app,
    life,
    state.blocks.map((/** @type {{ offset: number }} */ { offset }) => ({ y0: offset })),
  );
}

/**
 * The names of the variables that hold each placed tensor.
 * @param {App} app
 */
export function variableBadges(app) {
  const { state } = app;
  return new Map(variablesOf(app, "tensor", 1).map(([name, number]) => [holderOf(state, state.tensors[number]), name]));
}

/**
 * What a function that works out lives has so far, by tensor. Null if it has nothing of the kind.
 * @param {App} app
 */
export function livesSoFar(app) {
  /** @type {Map<number, { first: number | null, last: number }>} */
  const lives = new Map();
  for (const [number, first, last] of variablesOf(app, "lives").flatMap(([, all]) => all)) {
    const known = lives.get(number);
    lives.set(number, { first: first ?? known?.first ?? null, last: last ?? known?.last ?? NEVER });
  }
  return lives.size ? lives : null;
}

/**
 * The bytes that a kernel has yet to write, those that this element reads and writes, and those of this very line.
 * @param {App} app @returns {Omit<Box, "x0" | "x1">[]}
 */
export function touchedBytes(app) {
  const { inside } = app;
  const maps = inside.element?.maps ?? [];
  const touches = inside.isByElement ? [] : (inside.moment?.touches ?? []);
  /** @type {(map: TensorMap, key: string, look: string, run: number[], verb?: string | false) => Omit<Box, "x0" | "x1">} */
  const span = ({ offset, itemBytes }, key, look, [start, end], verb) => {
    const [y0, y1] = [start, end].map((element) => (offset ?? 0) + element * itemBytes);
    const isChased = look.includes("al-reading") && Boolean(chase(app));
    return { key, look, y0, y1, isChased, callout: verb && `${verb} ${grouped(y0)}` };
  };
  const starts = maps.map(({ offset, runs, itemBytes }) => (offset ?? NaN) + runs[0]?.[0] * itemBytes);
  const isInPlace = inside.isByElement && starts.slice(0, -1).includes(starts[maps.length - 1]);
  return maps.flatMap((map, position) => {
    const isOutput = position === maps.length - 1;
    const look = isOutput ? "al-writing" : "al-reading";
    const writes = isInPlace ? "reads, then writes at" : "writes at";
    const verb = isOutput ? writes : starts[position] !== starts.at(-1) && "reads from";
    if (map.offset === null) return [];
    const runs = map.runs.length > MOST_RUNS ? [[map.runs[0][0], map.runs[map.runs.length - 1][1]]] : map.runs;
    const own = touches.filter(([tensor, , isWrite]) => tensor === map.tensor && isWrite === isOutput);
    return [
      ...(isOutput && !chase(app) ? [span(map, "unwritten", "al-unwritten", [runs[0][1], inside.elementCount])] : []),
      ...runs.map((run, index) =>
        span(map, `run ${position} ${index}`, `al-bytes ${look}`, run, inside.isByElement && !index && verb),
      ),
      ...own.map(([, at], index) =>
        span(
          map,
          `touch ${position} ${index}`,
          `al-bytes al-touched ${look}`,
          [at, at + 1],
          isOutput ? verb : "reads at",
        ),
      ),
    ];
  });
}
