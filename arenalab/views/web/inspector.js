// Everything about one tensor: the selected one, or else the one that this step is about.

import { button, bytesText, fill, grouped, h, pane, shapeText, stepLink } from "./dom.js";
import { ARENA, NEVER, columnName, holderOf, lookOf } from "./state.js";

const HOMES = {
  mmap_ro: "in the model file", dynamic: "on the heap (dynamic)", persistent_ro: "computed in Prepare",
  custom: "in the caller's buffer",
};
const HEAT = [[68, 1, 84], [59, 82, 139], [33, 145, 140], [94, 201, 98], [253, 231, 37]]; // viridis
const NOT_FINITE = 255;

export function inspectorPane(app) {
  const header = h("span.al-title");
  const tools = h("span.al-tools");
  const body = h(".al-details", { tabindex: 0, role: "group", "aria-label": "tensor details" });
  let shown;

  function draw() {
    const tensor = app.state.tensors[app.focus];
    if (shown !== app.focus) body.scrollTop = 0;
    shown = app.focus;
    app.root.classList.toggle("al-inspecting", app.selected !== null);
    fill(tools, app.selected !== null && button("✕", "Follow the steps again (Esc)", () => app.select(null)));
    if (!tensor) {
      fill(header, "Inspector");
      return fill(body, h("p.al-caption", {}, "Click a tensor in any pane, or find one by name, to keep it here."));
    }
    const { about } = tensor;
    fill(header, h(`i.al-swatch.${lookOf(app.state, tensor)}`), h("span", { "data-tensor": about.number }, about.label));
    fill(body, factsTable(app, tensor), valueSection(app, tensor), app.selected !== null && questions(app, tensor));
  }

  return { element: pane("inspector", [header, tools], body), draw };
}

function factsTable(app, tensor) {
  const { data, state } = app;
  const holder = holderOf(state, tensor);
  const sharers = holder === tensor ? (state.aliases.get(tensor) ?? []) : [holder];
  const rows = {
    shape: `${shapeText(tensor.shape)} ${tensor.type}, ${bytesText(tensor.bytes)}`,
    life: lifeText(app, tensor, holder),
    offset: HOMES[tensor.kind] ?? offsetText(holder),
    references: !state.arena.placing && tensor.refs !== null && String(tensor.refs),
    shares: sharers.map(({ about }) => about.label).join(", "),
  };
  const cells = Object.entries(rows).map(([name, text]) => text && [h("dt", {}, name), h("dd", {}, text)]);
  return h("dl", {}, cells.filter(Boolean));
}

function lifeText({ data, state }, tensor, holder) {
  const moment = (time) => (time === NEVER ? "the end" : columnName(data, (data.micro && state.columns[time]) || [0, time], false));
  if (tensor.first === null) return tensor.kind === ARENA && "not known yet";
  if (tensor.first < 0) return "never opened";
  if (holder.last === tensor.first) return `${moment(tensor.first)} only`;
  if (holder.last === NEVER && state.step.phase === "LIFETIMES") return `from ${moment(tensor.first)}, still alive`;
  return `${moment(tensor.first)} to ${moment(holder.last)}`;
}

function offsetText({ offset, bytes, kind }) {
  if (offset === null) return "not placed yet";
  return `${grouped(offset)} to ${grouped(offset + bytes)}${kind === ARENA ? "" : ", persistent"}`;
}

function valueSection({ data, state }, tensor) {
  const value = data.values[tensor.value];
  if (!value) return null;
  const { scale, zeroPoint } = tensor.about;
  const brief = (number) => String(Number(number?.toPrecision(4) ?? NaN));
  const summary = (convert) => `${brief(convert(value.low))} to ${brief(convert(value.high))}, mean ${brief(convert(value.mean))}`;
  const dead = tensor.kind === ARENA && state.step.column > holderOf(state, tensor).last;
  const lines = [
    value.low !== null && summary((stored) => stored),
    value.low !== null && scale && `dequantized: ${summary((stored) => scale * (stored - zeroPoint))}`,
    value.nans > 0 && h("b.al-bad", {}, `${grouped(value.nans)} NaN`),
    value.first ? h("code", {}, value.first.join(" "), value.count > value.first.length && "\u00a0…") : "Only statistics were kept.",
    dead && h("i", {}, "Its true value. It is dead, so its bytes may hold another's."),
  ];
  return h(".al-value", {}, value.heat && heatMap(value.heat), h("", {}, lines.filter(Boolean).map((line) => h("", {}, line))));
}

function heatMap({ width, levels, caption }) {
  const cells = Uint8Array.from(atob(levels), (letter) => letter.charCodeAt(0));
  const image = new ImageData(width, cells.length / width);
  cells.forEach((level, index) => {
    const position = (level / NOT_FINITE) * (HEAT.length - 1);
    const [low, high] = [HEAT[Math.floor(position)], HEAT[Math.ceil(position)]];
    const colour = level === NOT_FINITE ? [255, 0, 80] : low.map((c, i) => c + (high[i] - c) * (position % 1));
    image.data.set([...colour, 255], 4 * index);
  });
  const label = `Heat map, from dark (low) to yellow (high)${caption && `: ${caption}`}`;
  const canvas = h("canvas.al-heat", { width, height: image.height, role: "img", title: label, "aria-label": label });
  canvas.getContext("2d").putImageData(image, 0, 0);
  return canvas;
}

function questions(app, tensor) {
  const { about } = tensor;
  const changeable = app.canReplan && tensor.kind === ARENA && tensor.owner === null;
  const offset = holderOf(app.state, tensor).offset;
  const moveTo = ({ target }) => target.validity.valid && target.value && app.request("move", about.number, { offset: Number(target.value) });
  const actions = [
    button("Break", "Stop at every step about this tensor", () => app.addBreakpoint("tensor", about.id)),
    changeable && button("Price", "What would keeping it to the end cost?", () => app.request("price", about.number)),
    changeable && button("Pin", "Keep it to the end, and plan again", () => app.request("keep", about.number)),
    changeable && offset !== null && h("label", {}, "Move to ", h("input", { type: "number", min: 0, value: offset, onchange: moveTo })),
  ];
  return [
    h(".al-actions", {}, actions),
    about.answers.map(([question, text, step]) => h("p.al-answer", {}, h("b", {}, question), ` ${text} `, stepLink(app, step))),
    h("p.al-caption.al-full-name", {}, `Tensor ${about.id[1]}: ${tensor.name}`),
  ];
}
