// What the middle pane shows, as boxes. A box spans columns x0 to x1 and heights y0 to y1, in bytes or in rows.
// A tensor's box has the same key in every scene, so it slides from one to the next.

import { bytesText } from "./dom.js";
import { ARENA, NEVER, holderOf, lookOf } from "./state.js";

const MOST_OUTLINES = 8; // more would bury the plan, so then only the inspected tensor has one

export function sceneOf(app) {
  const { data, state } = app;
  const early = state.step.phase === "SETUP" || state.step.phase === "PREPARE";
  const failed = state.step.failed || state.step.decision === "request failed";
  if (data.micro && state.arena.capacity && (early || (failed && state.step.phase !== "INVOKE"))) return bothEnds(app);
  return state.arena.placing ? offsets(app) : lives(app);
}

function tensorBox(state, tensor, { x0, x1, y0, y1 }) {
  const number = tensor.about.number;
  return { key: `tensor ${number}`, tensor: number, look: lookOf(state, tensor), x0, x1, y0, y1 };
}

// Before there are offsets: a row for each tensor, with a dot for each read that it still waits for.

function lives({ data, state }) {
  const { step, columns } = state;
  const bornAt = (tensor) => tensor.first ?? tensor.about.born ?? data.subgraphs[tensor.about.id[0]].columnOf(tensor.owner);
  const rows = state.members
    .filter((tensor) => (tensor.about.born ?? tensor.owner ?? tensor.first) !== null && bornAt(tensor) >= 0)
    .sort((a, b) => bornAt(a) - bornAt(b));
  const walked = step.phase === "LIFETIMES" ? (step.column ?? 0) : step.phase === "PLACING" ? NEVER : -1;
  const boxes = rows.flatMap((tensor, row) => {
    const holder = holderOf(state, tensor);
    const first = bornAt(tensor);
    const last = tensor.first === null ? first : holder.last === NEVER ? Math.max(first, walked) : holder.last;
    const [y0, y1] = [rows.length - row - 0.88, rows.length - row - 0.12];
    const bar = tensorBox(state, tensor, { x0: first, x1: Math.min(last + 1, columns.length), y0, y1 });
    bar.look += tensor.first === null ? " al-unborn" : holder.last === NEVER ? " al-open" : "";
    bar.look += step.tensors.includes(bar.tensor) ? " al-subject" : "";
    const bytes = tensor.kind === "dynamic" || !(tensor.sized || data.micro) ? null : tensor.bytes;
    bar.row = { label: tensor.about.label, note: rowNote(state, tensor), bytes };
    return [bar, ...reads(state, tensor, walked, y0, y1)];
  });
  const longestName = rows.reduce((most, { about }) => Math.max(most, about.label.length), 10);
  const title = "Lives: a row for each tensor, over nodes";
  return { name: "lives", title, boxes, top: rows.length, inRows: true, longestName };
}

function rowNote(state, tensor) {
  const holder = holderOf(state, tensor);
  return holder !== tensor ? `= ${holder.about.label}` : tensor.refs;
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
  const { step, columns, arena } = state;
  const height = Math.max(state.top, state.floor, 1);
  const top = height * 1.14;
  const subject = step.phase === "PLACING" && state.tensors[step.tensors[0]];
  const marked = (numbers = []) => new Set(numbers.map((number) => holderOf(state, state.tensors[number])));
  const [inTheWay, read, written, faulty] = [state.inTheWay, step.reads, step.writes, data.faulty].map((numbers) => marked(numbers));
  const weighing = Boolean(step.inTheWay || step.gap);

  const boxes = state.blocks.map((tensor) => {
    const box = tensorBox(state, tensor, lifeOf(tensor, columns));
    const isSubject = subject && tensor === holderOf(state, subject);
    if (tensor.offset === null && !(isSubject && weighing)) {
      const y0 = top - height * 0.024 * (1.2 + (Math.max(tensor.first, 0) % 3));
      return Object.assign(box, { look: `${box.look} al-waiting`, y0, y1: y0 + height * 0.016 });
    }
    const y0 = tensor.offset ?? step.gap?.offset ?? top - tensor.bytes;
    const asleep = step.phase === "INVOKE" && step.column != null && (step.column < box.x0 || step.column >= box.x1);
    box.look += tensor.offset === null ? " al-hovering" : isSubject || written.has(tensor) ? " al-subject" : "";
    box.look += inTheWay.has(tensor) || read.has(tensor) ? " al-involved" : "";
    box.look += asleep || (weighing && !isSubject && !inTheWay.has(tensor)) ? " al-faded" : "";
    box.look += faulty.has(tensor) ? " al-faulty" : "";
    box.badge = [read.has(tensor) && "read", written.has(tensor) && "write"].filter(Boolean).join(" + ");
    box.label = [tensor, ...(state.aliases.get(tensor) ?? [])].map(({ about }) => about.label).join(" = ");
    box.movable = tensor.offset !== null && tensor.owner === null;
    return Object.assign(box, { detail: bytesText(tensor.bytes), y0, y1: y0 + tensor.bytes });
  });

  if (step.gap) {
    const { offset, room, verdict } = step.gap;
    const look = `al-gap ${verdict === "too small" ? "al-refused" : ""}`;
    const badge = `${bytesText(room)}: ${verdict}`;
    boxes.push({ key: "gap", look, badge, ...lifeOf(subject, columns), y0: offset, y1: offset + room });
  }
  const level = (key, y, badge) => ({ key, look: `al-level al-${key}`, badge, x0: 0, x1: columns.length, y0: y, y1: y });
  if (state.floor) boxes.push(level("floor", state.floor, `floor ${bytesText(state.floor)}`));
  if (arena.placing && state.blocks.some((tensor) => tensor.offset !== null)) {
    boxes.push(level("high-water", arena.high_water, `${data.micro ? "head" : "high water"} ${bytesText(arena.high_water)}`));
  }
  const settled = state.blocks.every((tensor) => tensor.offset !== null);
  const title = data.micro ? "Head" : state.arenaNumber ? `Arena of subgraph ${state.arenaNumber}` : "Arena";
  return { name: "offsets", title: `${title}: offset over nodes`, boxes: [...formerPlaces(app), ...boxes], top, settled };
}

function lifeOf(tensor, columns) {
  return { x0: Math.min(Math.max(tensor.first, 0), columns.length - 1), x1: Math.min(tensor.last + 1, columns.length) };
}

/** Outlines where tensors were before a resize or a what-if moved them. */
function formerPlaces({ state, model, focus }) {
  const told = new Map((model.get("notice").was ?? []).map(([id, offset, bytes]) => [String(id), [offset, bytes]]));
  if (state.step.phase === "INVOKE" && !told.size) return [];
  const outlines = state.blocks.flatMap((tensor) => {
    const [offset, bytes] = told.get(String(tensor.about.id)) ?? [tensor.before, tensor.bytes];
    if (offset === null || tensor.offset === null || offset === tensor.offset || tensor.kind !== ARENA) return [];
    return { key: `was ${tensor.about.number}`, look: "al-was", ...lifeOf(tensor, state.columns), y0: offset, y1: offset + bytes };
  });
  return outlines.length <= MOST_OUTLINES ? outlines : outlines.filter(({ key }) => key === `was ${focus}`);
}

// Micro's one buffer, while it is being set up: the head and the temporary section from below, the tail from above.

export function regions({ data, state }) {
  const { arena, step } = state;
  const tail = { key: "tail", look: "al-persistent", label: "tail", y0: arena.capacity - arena.tail, y1: arena.capacity };
  const found = arena.tail ? [tail] : [];
  if (step.decision === "tail allocated") {
    found.push({ key: "request", look: "al-persistent al-subject", y0: tail.y0, y1: tail.y0 + step.request.bytes });
  }
  if (arena.high_water) found.push({ key: "head", look: "al-plain", label: "head", y0: 0, y1: arena.high_water });
  if (arena.temp > arena.high_water) {
    found.push({ key: "temp", look: "al-temporary", label: "temporary section", y0: arena.high_water, y1: arena.temp });
  }
  const refused = [step, step.failed && data.steps[state.number - 1]].find((each) => each?.decision === "request failed");
  if (refused) {
    const { what, offset, bytes } = refused.request;
    const badge = `no room for ${what}: ${bytesText(bytes)}`;
    found.push({ key: "refused", look: "al-gap al-refused", badge, y0: Math.max(offset, 0), y1: offset + bytes });
  }
  return found;
}

function bothEnds(app) {
  const { arena, columns } = app.state;
  const across = { x0: 0, x1: columns.length };
  const boxes = regions(app).map((box) => {
    return { ...box, ...across, label: box.label && `${box.label} · ${bytesText(box.y1 - box.y0)}` };
  });
  const badge = `arena ${bytesText(arena.capacity)}`;
  boxes.push({ key: "capacity", look: "al-level al-high-water", badge, ...across, y0: arena.capacity, y1: arena.capacity });
  const top = 1.08 * boxes.reduce((most, box) => Math.max(most, box.y1), 1);
  return { name: "ends", title: "One buffer: the tail grows down, the head up", boxes, top, tail: arena.tails, timeless: true };
}
