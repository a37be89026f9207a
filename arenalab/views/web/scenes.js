// @ts-nocheck
// What the arena pane shows, as boxes. A tensor's box has the same key in every scene, so it slides from one to the next.
//
// A box spans columns x0 to x1 and heights y0 to y1, in bytes or in rows. Its `look` is its CSS classes. It may have
// `names`, of which the first that fits is written on it, a `detail` under the name, and a `badge` in a corner.

import { bytesText, grouped } from "./dom.js";
import { chosenScene, livesSoFar, variableBadges, withinBoxes } from "./drawn.js";
import { haloBoxes, stripBands } from "./halos.js";
import { lookOf } from "./looks.js";
import { chaseBoxes, interlocked } from "./overlaps.js";
import { delegateScene } from "./partitions.js";
import { ARENA, NEVER, holderOf, latestFirst, lifeOf } from "./state.js";

/** Each gives some of the boxes of the scene of offsets. Later ones are drawn on top. */
const LAYERS = [stripBands, tensorBoxes, haloBoxes, formerPlaces, gapBox, withinBoxes, chaseBoxes];
const MOST_OUTLINES = 4; // of former places, besides that of the inspected tensor

export function sceneOf(app) {
  const { state } = app;
  const chosen = chosenScene(app);
  if (chosen) return chosen;
  const early = state.step.phase === "SETUP" || state.step.phase === "PREPARE";
  const failed = state.step.failed || state.step.decision === "request failed";
  if (state.arena.capacity && (early || (failed && state.step.phase !== "INVOKE"))) return bothEnds(app);
  return delegateScene(app) ?? (state.arena.placing ? offsets(app) : lives(app));
}

function tensorBox(state, tensor, { x0, x1, y0, y1 }) {
  const number = tensor.about.number;
  return { key: tensor.about.key, tensor: number, look: lookOf(state, tensor), x0, x1, y0, y1 };
}

// Before there are offsets: a row for each tensor, with a dot for each read that it still waits for.

function lives(app) {
  const { data, state } = app;
  const soFar = livesSoFar(app);
  const bornAt = (tensor) => tensor.first ?? tensor.about.born ?? data.subgraphs[tensor.about.id[0]].columnOf(tensor.owner);
  const rows = state.members
    .filter((tensor) => (tensor.about.born ?? tensor.owner ?? tensor.first) !== null && bornAt(tensor) >= 0)
    .sort((a, b) => bornAt(a) - bornAt(b));
  const { phase, column } = state.step;
  const walked = soFar ? Math.max(...[...soFar.values()].map(({ first }) => first)) : phase === "LIFETIMES" ? (column ?? 0) : phase === "PLACING" ? NEVER : -1;
  const boxesOf = (row) => {
    const [tensor, height] = [rows[row], rows.length - row];
    const shown = soFar ? { ...tensor, first: null, last: NEVER, root: null, ...soFar.get(tensor.about.number) } : tensor;
    return lifeBar(state, shown, { first: shown.first ?? bornAt(tensor), walked, y0: height - 0.86, y1: height - 0.14 });
  };
  const subject = rows.findIndex((tensor) => state.step.tensors.includes(tensor.about.number));
  const rowOf = (number) => rows.findIndex((tensor) => tensor.about.number === number);
  return {
    name: "lives", title: "Lives", hint: "a row for each tensor, over nodes", top: rows.length, inRows: true, levels: [],
    subject: subject < 0 ? null : boxesOf(subject)[0],
    boxOf: (number) => (rowOf(number) < 0 ? null : boxesOf(rowOf(number))[0]),
    boxesIn: (view) => rows.flatMap((_, row) => (rows.length - row >= view.y0 && rows.length - row - 1 <= view.y1 ? boxesOf(row) : [])),
    longestName: rows.reduce((most, tensor) => Math.max(most, rowLength(state, tensor)), 6),
  };
}

/** In letters. That of an alias names its root too. */
function rowLength(state, tensor) {
  const holder = holderOf(state, tensor);
  return tensor.about.label.length + (holder === tensor ? 0 : holder.about.label.length);
}

function lifeBar(state, tensor, { first, walked, y0, y1 }) {
  const holder = holderOf(state, tensor);
  const last = tensor.first === null ? first : holder.last === NEVER ? Math.max(first, walked) : holder.last;
  const bar = tensorBox(state, tensor, { x0: first, x1: Math.min(last + 1, state.columns.length), y0, y1 });
  bar.look += tensor.first === null ? " al-unborn" : holder.last === NEVER ? " al-open" : "";
  bar.look += state.step.tensors.includes(bar.tensor) ? " al-subject" : "";
  bar.row = { names: tensor.about.names, holder: holder !== tensor && holder.about, refs: tensor.refs, bytes: tensor.is_sized ? tensor.bytes : null };
  return [bar, ...reads(state, tensor, walked, y0, y1)];
}

function reads({ step }, tensor, walked, y0, y1) {
  const counted = step.phase === "COUNTING" ? (step.column ?? -1) : step.phase === "PREPARE" ? -1 : NEVER;
  return tensor.about.readers
    .filter((column) => column >= 0 && column <= counted)
    .map((column) => {
      const look = column <= walked ? "al-read al-done" : "al-read";
      return { key: `read ${tensor.about.number} ${column}`, look, x0: column, x1: column + 1, y0, y1 };
    });
}

// Offsets over nodes.

function offsets(app) {
  const { data, state } = app;
  const { arena, step } = state;
  const former = formerPlacesOf(app);
  const formerTop = former.filter(({ forgotten }) => forgotten).reduce((most, { offset, bytes }) => Math.max(most, offset + bytes), 0);
  const isOldPlan = former.some(({ forgotten }) => forgotten);
  const height = Math.max(state.blocks.length ? step.round.top : 0, state.floor, formerTop, 1);
  const top = height * 1.12;
  const boxes = LAYERS.flatMap((layer) => layer(app, { top, height, former }));
  const levels = [
    state.blocks.some((tensor) => tensor.offset !== null) && { key: "high-water", name: data.words.highWater, y: arena.high_water },
    state.floor > 0 && !isOldPlan && { key: "floor", name: "floor", y: state.floor },
    isOldPlan && !state.blocks.length && { key: "old-plan", name: "the old plan took", y: formerTop },
  ];
  const title = state.arenaNumber ? `Arena of subgraph ${state.arenaNumber}` : data.words.arena;
  return {
    name: "offsets", title, hint: "offsets over nodes", top, ...fixedBoxes(boxes),
    levels: levels.filter(Boolean),
    banner: arena.released && "Released: the plan stays, but it has no memory",
    settled: state.blocks.every((tensor) => tensor.offset !== null),
  };
}

function fixedBoxes(boxes) {
  const subject = boxes.find((box) => box.isSubject);
  return { boxes, subject, boxesIn: () => boxes, boxOf: (number) => boxes.find((box) => box.tensor === number) };
}

function tensorBoxes(app, { top, height }) {
  const { data, state } = app;
  const badges = variableBadges(app);
  const { step, columns } = state;
  const subject = step.phase === "PLACING" && step.tensors.length && holderOf(state, state.tensors[step.tensors[0]]);
  const holders = (numbers = []) => new Set(numbers.map((number) => holderOf(state, state.tensors[number])));
  const [inTheWay, read, written, faulty] = [state.inTheWay, step.reads, step.writes, data.faulty].map((numbers) => holders(numbers));
  const weighing = Boolean(step.inTheWay || step.gap);
  const resized = step.phase === "PREPARE" && holders(step.tensors);

  return state.blocks.flatMap((tensor) => {
    const box = tensorBox(state, tensor, lifeOf(tensor, columns.length));
    if (tensor.offset === null && !(tensor === subject && weighing)) {
      box.y0 = top - height * 0.022 * (1.2 + (Math.max(tensor.first, 0) % 3));
      return Object.assign(box, { look: `${box.look} al-waiting`, y1: box.y0 + height * 0.014 });
    }
    box.y0 = tensor.offset ?? step.gap?.offset ?? top - tensor.bytes;
    box.y1 = box.y0 + tensor.bytes;
    box.isSubject = tensor === subject || written.has(tensor) || (resized && resized.has(tensor));
    const asleep = step.phase === "INVOKE" && step.column != null && (step.column < box.x0 || step.column >= box.x1);
    box.look += tensor.offset === null ? " al-hovering" : box.isSubject ? " al-subject" : "";
    if (inTheWay.has(tensor) || read.has(tensor)) box.look += " al-involved";
    if (asleep || (weighing && !box.isSubject && !inTheWay.has(tensor))) box.look += " al-faded";
    if (faulty.has(tensor)) box.look += " al-faulty";
    if (state.arena.released) box.look += " al-released";
    const touch = read.has(tensor) ? (written.has(tensor) ? "read + write" : "read") : written.has(tensor) && "write";
    box.badge = app.inside.spot ? badges.get(tensor) : touch;
    box.aside = tensor.about.purpose && !box.look.includes("al-faded") && [`${tensor.about.label}, ${bytesText(tensor.bytes)}`, tensor.about.label];
    box.names = state.aliases.has(tensor) ? sharedNames(tensor, state.aliases.get(tensor)) : tensor.about.names;
    box.detail = bytesText(tensor.bytes);
    box.covers = tensor.offset === null;
    box.movable = tensor.offset !== null && tensor.owner === null;
    return interlocked(app, box);
  });
}

function sharedNames(holder, aliases) {
  const all = [holder, ...aliases];
  const joined = (name) => all.map(({ about }) => name(about)).join(" = ");
  return [joined(({ label }) => label), joined(({ short, label }) => short ?? label), ...holder.about.names];
}

/** Where tensors were, with the size that they had there: before a resize, until the new plan is in force, or before a what-if. */
function formerPlacesOf({ state, told, focus }) {
  const commits = state.arena.commits - (state.step.decision === "committed");
  const found = [];
  for (const tensor of state.members) {
    const isOwn = tensor.former?.commits === commits;
    const place = isOwn ? tensor.former : tensor.offset !== null && told.get(tensor.about.number);
    if (!place || tensor.kind !== ARENA || holderOf(state, tensor) !== tensor) continue;
    if (place.offset === tensor.offset && place.bytes === tensor.bytes) continue;
    found.push({ tensor, ...place, forgotten: tensor.offset === null && !tensor.queued });
  }
  const largest = new Set(found.filter(({ forgotten }) => !forgotten).sort((a, b) => b.bytes - a.bytes).slice(0, MOST_OUTLINES));
  return found.filter((place) => place.forgotten || largest.has(place) || place.tensor.about.number === focus);
}

function formerPlaces({ state, focus }, { former, top }) {
  return former.filter(({ offset, bytes }) => offset + bytes <= top).map(({ tensor, offset, bytes, forgotten }) => {
    const { number, names } = tensor.about;
    const place = { ...lifeOf(tensor, state.columns.length), y0: offset, y1: offset + bytes };
    if (!forgotten) {
      const look = number === focus ? "al-was al-now" : "al-was";
      return { key: `was ${number}`, look, isFocus: number === focus, note: names.map((name) => `was ${name}`), ...place };
    }
    const box = tensorBox(state, tensor, place);
    box.isSubject = state.step.tensors.includes(number);
    box.look += ` al-forgotten${box.isSubject ? " al-subject" : ""}`;
    const now = tensor.is_sized ? bytesText(tensor.bytes) : "?";
    return Object.assign(box, { names, detail: bytes === tensor.bytes ? now : `${grouped(bytes)} → ${now}` });
  });
}

function gapBox({ state, inside }) {
  if (!state.step.gap || inside.spot) return [];
  const { offset, room, verdict } = state.step.gap;
  const life = lifeOf(state.tensors[state.step.tensors[0]], state.columns.length);
  const look = `al-gap${verdict === "too small" ? " al-refused" : ""}`;
  return { key: "gap", look, callout: `${bytesText(room)}: ${verdict}`, ...life, y0: offset, y1: offset + room };
}

// Micro's one buffer, while it is being set up: the head and the temporary section from below, the tail from above.

export function regions({ data, state }) {
  const { arena, step } = state;
  const tail = { key: "tail", look: "al-persistent", label: "tail", y0: arena.capacity - arena.tail, y1: arena.capacity };
  const found = arena.tail ? [tail] : [];
  if (step.decision === "tail allocated") {
    found.push({ key: "request", look: "al-persistent al-subject", y0: step.request.offset, y1: step.request.offset + step.request.bytes });
  }
  if (arena.high_water) found.push({ key: "head", look: "al-plain", label: "head", y0: 0, y1: arena.high_water });
  if (arena.temp > arena.high_water) {
    found.push({ key: "temp", look: "al-temporary", label: "temporary section", y0: arena.high_water, y1: arena.temp });
  }
  const refused = [step, step.failed && data.steps[state.number - 1]].find((each) => each?.decision === "request failed");
  if (refused) {
    const { offset, bytes } = refused.request;
    found.push({ key: "refused", look: "al-gap al-refused", callout: `no room for ${bytesText(bytes)}`, y0: Math.max(offset, 0), y1: offset + bytes });
  }
  return found;
}

function bothEnds(app) {
  const { arena, columns } = app.state;
  const boxes = regions(app).map((box) => {
    const sized = (label) => `${label} · ${bytesText(box.y1 - box.y0)}`;
    return { ...box, x0: 0, x1: columns.length, names: box.label && [box.label, box.label.split(" ")[0]].map(sized) };
  });
  return {
    name: "ends", title: "One buffer", hint: "the tail grows down, the head up", timeless: true, ...fixedBoxes(boxes),
    top: 1.04 * boxes.reduce((most, box) => Math.max(most, box.y1), arena.capacity),
    levels: [{ key: "high-water", name: "arena", y: arena.capacity }],
    tail: [...latestFirst(arena.tails)].reverse(),
  };
}
