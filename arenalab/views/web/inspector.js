// @ts-nocheck
// Everything about one tensor: the selected one, or else the one that this step is about.

import { textField } from "./controls.js";
import { button, bytesText, fill, grouped, h, pane, percent, shapeText, stepLink } from "./dom.js";
import { pieceText } from "./halos.js";
import { cellAt, heatCanvas, unravelled } from "./heat.js";
import { lookOf } from "./looks.js";
import { searchField } from "./search.js";
import { ARENA, NEVER, WORKSPACE, columnName, holderOf } from "./state.js";

const HOMES = {
  mmap_ro: "in the model file", dynamic: "on the heap (dynamic)", persistent_ro: "computed in Prepare",
  custom: "in the caller's buffer", workspace: "in the delegate's workspace",
};

export function inspectorPane(app) {
  const title = h("span.al-title");
  const search = searchField(app);
  const release = button("✕", "Follow the steps again (Esc)", () => app.select(null));
  const body = h(".al-details", { tabindex: 0, role: "group", "aria-label": "tensor details" });
  let shown;

  function draw() {
    const tensor = app.state.tensors[app.focus];
    const isHeld = app.selected !== null;
    if (isHeld && shown !== app.focus) body.scrollTop = 0;
    shown = app.focus;
    app.root.classList.toggle("al-inspecting", isHeld);
    release.hidden = !isHeld;
    if (!tensor) return fill(title, "The model has no tensors");
    fill(title, h(`i.al-swatch.${lookOf(app.state, tensor)}`), h("span", { "data-tensor": tensor.about.number }, tensor.about.label));
    const hint = h("p.al-caption.al-hint", {}, "Click a tensor to hold it here and ask why.");
    fill(body, factsTable(app, tensor), valueSection(app, tensor), isHeld ? questions(app, tensor) : tensor.value === null && !app.data.withholds && hint);
  }

  return { element: pane("inspector", [title, h("span.al-tools", {}, search.elements, release)], body), draw, search: search.input };
}

function factsTable(app, tensor) {
  const { state } = app;
  const holder = holderOf(state, tensor);
  const sharers = holder === tensor ? (state.aliases.get(tensor) ?? []) : [holder];
  const rows = {
    shape: tensor.is_sized ? `${shapeText(tensor.shape)} ${tensor.type}, ${bytesText(tensor.bytes)}` : `${tensor.type}, size not known yet`,
    for: tensor.about.purpose,
    strip: tensor.about.piece && pieceText(tensor.about.piece),
    life: lifeText(app, tensor, holder),
    offset: tensor.kind in HOMES && !(tensor.kind === WORKSPACE && tensor.offset !== null) ? HOMES[tensor.kind] : offsetText(holder),
    references: !state.arena.placing && tensor.refs !== null && String(tensor.refs),
    shares: sharers.map(({ about }) => about.label).join(", "),
  };
  return h("dl", {}, Object.entries(rows).map(([name, text]) => text && [h("dt", {}, name), h("dd", { "data-fact": name }, text)]));
}

function lifeText({ data, state }, tensor, holder) {
  const moment = (time) => (time === NEVER ? "the end" : columnName(data, (data.oneArena && state.columns[time]) || [0, time], false));
  if (tensor.first === null) return tensor.kind === ARENA && "not known yet";
  if (tensor.first < 0) return "never opened";
  if (state.step.phase === "LIFETIMES" && data.oneArena) return `from ${moment(tensor.first)}, so far to ${moment(holder.last)}`;
  if (holder.last === tensor.first) return `${moment(tensor.first)} only`;
  if (holder.last === NEVER && state.step.phase === "LIFETIMES") return `from ${moment(tensor.first)}, still alive`;
  return `${moment(tensor.first)} to ${moment(holder.last)}`;
}

function offsetText({ offset, bytes, kind }) {
  if (offset === null) return "not placed yet";
  return `${grouped(offset)} to ${grouped(offset + bytes)}${kind === ARENA ? "" : kind === WORKSPACE ? " of the workspace" : ", persistent"}`;
}

function valueSection(app, tensor) {
  const { data, state } = app;
  const value = data.values[tensor.value];
  const isWithheld = !value && data.withholds && state.step.phase === "INVOKE" && tensor.kind === ARENA;
  if (!value) return isWithheld && h("p.al-caption", {}, "A page leaves out the values that could give weights away.");
  const { scale, zeroPoint } = tensor.about;
  const brief = (number) => String(Number(number?.toPrecision(3) ?? NaN));
  const range = (convert) => `${brief(convert(value.low))} to ${brief(convert(value.high))}`;
  const dead = tensor.kind === ARENA && tensor.about.arena === state.arenaNumber && state.step.column > holderOf(state, tensor).last;
  const lines = [
    tensor.type === "resource" && h("span.al-caption", {}, "Its variable holds:"),
    value.low != null && `${range((stored) => stored)}, mean ${brief(value.mean)}`,
    value.low != null && scale && `dequantized: ${range((stored) => scale * (stored - zeroPoint))}`,
    value.nans > 0 && h("b.al-bad", {}, `${grouped(value.nans)} NaN`),
    value.first ? h("code", {}, value.first, value.more && "\u00a0…") : "Only statistics were kept.",
    value.heat?.caption && h("span.al-caption", {}, value.heat.caption),
    app.canExplain(tensor.value) && button(value.heat ? "Click an element to explain it" : "Explain it", "Where does this value come from?", () => app.inside.explain(tensor.value, value.heat?.strides[0] ?? 0), "al-link"),
    dead && h("i.al-caption", {}, "As computed. It is dead now, so its bytes may hold another's."),
  ];
  return h(".al-value", {}, value.heat && heatMap(app, tensor, value), h(".al-figures", {}, lines.map((line) => line && h("", {}, line))));
}

function heatMap(app, tensor, value) {
  const canvas = heatCanvas(value.heat, { role: "img", "aria-label": "The values, from dark (low) to yellow (high)" });
  const marker = h("i", { hidden: true });
  const onpointermove = (event) => {
    const cell = cellAt(value, canvas, event);
    marker.hidden = !cell;
    if (!cell) return;
    const { width, height } = canvas;
    marker.style.cssText = `left:${percent(cell.column / width)};top:${percent(cell.row / height)};width:${percent(1 / width)};height:${percent(1 / height)}`;
    canvas.title = `[${unravelled(cell.index, tensor.shape).join(", ")}]`;
  };
  const onclick = (event) => {
    const cell = cellAt(value, canvas, event);
    if (cell && app.canExplain(tensor.value)) app.inside.explain(tensor.value, cell.index);
  };
  const look = app.canExplain(tensor.value) ? ".al-explains" : "";
  return h(`.al-map${look}`, { onpointermove, onclick, onpointerleave: () => (marker.hidden = true) }, canvas, marker);
}

function questions(app, tensor) {
  const { about } = tensor;
  const changeable = app.canReplan && tensor.kind === ARENA && tensor.owner === null;
  const { offset } = holderOf(app.state, tensor);
  const ask = (action, details) => app.ask(action, { tensor: about.id, ...details }).then(() => app.inspector.draw());
  const breakOn = (kind) => (app.addBreakpoint(kind, about.id), app.unfold(true));
  const actions = [
    button("Break", "Stop at every step about this tensor, and where its bytes are overwritten", () => breakOn("tensor")),
    button("Break on write", "Stop only where it is written or overwritten", () => breakOn("write")),
    changeable && button("Price", "What would keeping it to the end cost?", () => ask("price")),
    changeable && button("Pin", "Keep it to the end, and plan again", () => ask("keep")),
    changeable && offset !== null && h("label", {}, "Move to", textField({ value: grouped(offset), size: 6 }, (text) => ask("move", { offset: text }))),
  ];
  const [lastOffset, lastBytes] = about.atTheEnd ?? [offset, tensor.bytes];
  const isAhead = about.answers && (lastOffset !== offset || lastBytes !== tensor.bytes);
  return [
    h(".al-actions", {}, actions),
    isAhead && h("p.al-caption", {}, "Looking ahead, to the plan as it ends up:"),
    about.answers?.map(([question, text, step]) => h("p.al-answer", {}, h("b", {}, app.data.questions[question]), ` ${text} `, stepLink(app, step))),
    h("p.al-caption.al-full-name", {}, `Tensor ${about.id[1]}: ${tensor.name}`),
  ];
}
