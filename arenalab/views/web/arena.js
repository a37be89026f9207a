// The middle pane: it draws a scene's boxes, and lets the reader zoom, pan and drag a tensor.

import { nodeTicks, offsetTicks, overview, rowLabels, rowName, tailItems } from "./axes.js";
import { button, bytesText, clamp, fill, grouped, h, pane, percent } from "./dom.js";
import { sceneOf } from "./scenes.js";
import { holderOf } from "./state.js";
import { Viewport } from "./viewport.js";

const LETTER_PIXELS = 6.3;
const SNAP_PIXELS = 9;
const MOST_ANIMATED = 300;

export function arenaPane(app) {
  const title = h("span.al-title");
  const plot = h(".al-plot", { role: "img", onpointerdown: grab });
  const cursor = plot.appendChild(h(".al-cursor"));
  const [left, right, below] = [".al-y-axis", ".al-sizes", ".al-x-axis"].map((axis) => h(axis, { "aria-hidden": "true" }));
  const map = h(".al-overview", { title: "Live bytes over the whole graph. Click to go there.", onpointerdown: jump });
  const tools = h(
    "span.al-tools", {},
    button("Peak", "Jump to the peak (P)", () => app.showPeak()),
    button("−", "Zoom out (-)", () => zoom(1.6)),
    button("+", "Zoom in (+, or Ctrl and the wheel)", () => zoom(1 / 1.6)),
    button("Fit", "Show everything (0)", fit),
  );
  const chart = h(".al-chart", {}, left, plot, right, below, map);
  const drawn = new Map(); // each box's element, by key
  const views = new Map();
  let scene, view;
  let size = { width: 520, height: 270 };

  const observer = new ResizeObserver(([{ contentRect }]) => {
    if (!contentRect.width || !scene) return;
    size = contentRect;
    view.resize(scene, size.height);
    paint();
  });
  observer.observe(plot);
  plot.addEventListener("wheel", wheel, { passive: false });

  function draw() {
    const { state } = app;
    scene = sceneOf(app);
    const key = `${scene.name} ${state.arenaNumber} ${state.columns.length}`;
    if (!views.has(key)) views.set(key, new Viewport(scene, state.columns.length, size.height));
    view = views.get(key);
    view.resize(scene, size.height);
    const subject = scene.boxes.find((box) => /al-(subject|hovering)/.test(box.look));
    const column = state.step.column == null ? {} : { x0: state.step.column, x1: state.step.column + 1 };
    if (subject || column.x1) view.reveal({ ...subject, ...column });
    title.textContent = scene.title;
    plot.setAttribute("aria-label", scene.title);
    chart.dataset.scene = scene.name;
    chart.style.setProperty("--names", `${36 + 7 * (scene.longestName ?? 0)}px`);
    paint(true);
  }

  function paint(animated = false) {
    const { state } = app;
    if (scene.settled) view.fitHeights(scene.boxes);
    const visible = scene.boxes.filter((box) => view.sees(box));
    plot.classList.toggle("al-animated", animated && visible.length <= MOST_ANIMATED);
    const keys = new Set(visible.map((box) => box.key));
    for (const [key, element] of drawn) if (!keys.has(key) && drawn.delete(key)) element.remove();
    for (const box of visible) paintBox(box);
    const column = scene.timeless ? null : state.step.column;
    cursor.hidden = column == null;
    cursor.style.cssText = `left:${percent(view.x(column))};width:${percent(view.x(view.x0 + 1))}`;
    fill(left, scene.inRows ? rowLabels(view, scene.boxes, rowName) : offsetTicks(view));
    fill(right, scene.tail ? tailItems(scene.tail, state.step.request) : rowLabels(view, scene.boxes, ({ bytes }) => (bytes === null ? "?" : bytesText(bytes))));
    fill(below, scene.timeless ? [] : nodeTicks(app, view, size.width));
    fill(map, view.isPartial ? overview(state, view) : []);
    app.link();
  }

  function paintBox(box) {
    const [x0, x1] = [box.x0, box.x1].map((column) => clamp(view.x(column), -0.004, 1.004));
    const [y0, y1] = [box.y0, box.y1].map((height) => clamp(view.y(height), -0.01, 1.01));
    const [width, height] = [(x1 - x0) * size.width, (y1 - y0) * size.height];
    const needed = (box.label?.length ?? 0) * LETTER_PIXELS + 6;
    const upright = width < needed && height > width * 1.2 && width >= 12;
    const [along, across] = upright ? [height, width] : [width, height];
    const legible = across >= 11 && along >= Math.min(needed, 50);
    const detail = legible && across >= 30 && along >= (box.detail?.length ?? 0) * LETTER_PIXELS + 4 && box.detail;
    const badge = (box.tensor == null || (height >= 48 && width >= 34)) && box.badge;
    const style = `left:${percent(x0)};width:${percent(x1 - x0)};bottom:${percent(y0)};height:${percent(y1 - y0)}`;
    const look = `al-box ${box.look}${upright ? " al-upright" : ""}${height < 10 ? " al-thin" : ""}${box.movable && app.canReplan ? " al-movable" : ""}`;
    const texts = [legible && box.label && trimmed(box.label, Math.floor((along - 6) / LETTER_PIXELS)), detail, badge];

    if (!drawn.has(box.key)) drawn.set(box.key, plot.appendChild(h("", { "data-tensor": box.tensor })));
    const element = drawn.get(box.key);
    const signature = [style, look, ...texts].join();
    element.box = box;
    if (element.signature === signature) return;
    Object.assign(element, { signature, className: look });
    element.style.cssText = style;
    if (box.tensor == null && box.label) element.title = box.label;
    const words = texts[0] && h(".al-words", {}, h("span", {}, texts[0]), detail && h("small", {}, detail));
    fill(element, words || null, badge ? h("b.al-badge", {}, badge) : null);
  }

  function zoom(factor, atX, atY) {
    const subject = scene.boxes.find((box) => box.tensor != null && box.tensor === app.focus);
    const at = (share) => clamp(share, 0, 1);
    view.zoom(factor, atX ?? at(subject ? view.x(subject.x0) : 0.5), atY ?? at(subject ? view.y(subject.y0) : 0));
    paint();
  }

  function fit() {
    view.fit();
    paint();
  }

  function pan(shareX, shareY) {
    view.pan(shareX * (view.x1 - view.x0), shareY * (view.y1 - view.y0));
    paint();
  }

  /** A plain vertical wheel is left to scroll the notebook. */
  function wheel(event) {
    const { left, bottom } = plot.getBoundingClientRect();
    if (event.ctrlKey || event.metaKey) {
      const factor = Math.exp(clamp(event.deltaY, -60, 60) / 200);
      zoom(factor, (event.clientX - left) / size.width, (bottom - event.clientY) / size.height);
    } else if (event.shiftKey || Math.abs(event.deltaX) > Math.abs(event.deltaY)) {
      pan((event.deltaX || event.deltaY) / size.width, 0);
    } else return;
    event.preventDefault();
  }

  function jump(event) {
    const { left, width } = map.getBoundingClientRect();
    const centre = (pointer) => pan(view.x(((pointer.clientX - left) / width) * view.width) - 0.5, 0);
    centre(event);
    track(event, centre);
  }

  function grab(event) {
    const element = event.target.closest(".al-movable");
    if (event.button) return;
    if (element) return drag(event, element);
    let last = event;
    track(event, (pointer) => {
      pan((last.clientX - pointer.clientX) / size.width, (pointer.clientY - last.clientY) / size.height);
      last = pointer;
    });
  }

  function drag(event, element) {
    const { box } = element;
    const bytesPerPixel = (view.y1 - view.y0) / size.height;
    let offset = box.y0;
    const move = (pointer) => {
      if (offset === box.y0 && Math.abs(pointer.clientY - event.clientY) < 4) return;
      offset = snapped(box, box.y0 + (event.clientY - pointer.clientY) * bytesPerPixel, SNAP_PIXELS * bytesPerPixel);
      plot.classList.remove("al-animated");
      paintBox({ ...box, look: `${box.look} al-hovering`, detail: `at ${grouped(offset)}`, y0: offset, y1: offset + box.y1 - box.y0 });
    };
    track(event, move, () => (offset === box.y0 ? paintBox(box) : app.request("move", box.tensor, { offset })));
  }

  /** To the alignment, and to the edge of a neighbour if one is near. */
  function snapped(box, wanted, reach) {
    const unit = app.data.alignment;
    const neighbours = scene.boxes.filter((o) => o.detail && o.key !== box.key && o.x0 < box.x1 && box.x0 < o.x1);
    const edges = neighbours.flatMap((o) => [Math.ceil(o.y1 / unit), Math.floor((o.y0 - box.y1 + box.y0) / unit)]);
    const [nearest] = [0, ...edges].sort((a, b) => Math.abs(a * unit - wanted) - Math.abs(b * unit - wanted));
    return unit * Math.max(0, Math.abs(nearest * unit - wanted) <= reach ? nearest : Math.round(wanted / unit));
  }

  function reveal(number) {
    const holder = holderOf(app.state, app.state.tensors[number]).about.number;
    const box = scene.boxes.find((each) => each.tensor === number) ?? scene.boxes.find((each) => each.tensor === holder);
    if (box) view.reveal(box);
    paint();
  }

  function revealColumn(column) {
    view.reveal({ x0: column, x1: column + 1 });
    paint();
  }

  function forget() {
    for (const element of drawn.values()) element.signature = null;
  }

  const element = pane("arena", [title, tools], chart);
  return { element, draw, zoom, fit, pan, reveal, revealColumn, forget, close: () => observer.disconnect() };
}

/** Converters number their layers at the end of the name, so the cut is made near its start. */
function trimmed(label, letters) {
  const head = Math.floor(letters / 4);
  return label.length <= letters ? label : `${label.slice(0, head)}…${label.slice(head + 1 - letters)}`.replace(/….?…/, "…");
}

function track(start, move, finish = () => {}) {
  const done = new AbortController();
  const options = { signal: done.signal };
  window.addEventListener("pointermove", move, options);
  for (const name of ["pointerup", "pointercancel"]) {
    window.addEventListener(name, () => (done.abort(), finish()), options);
  }
}
