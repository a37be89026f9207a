// @ts-nocheck
// The arena pane: it draws a scene's boxes, and lets the reader zoom, pan and drag a tensor.

import { nodeTicks, offsetTicks, overview, rowLabels, rowName, tailItems } from "./axes.js";
import { button, bytesText, clamp, grouped, h, keyed, pane, patch, percent, track } from "./dom.js";
import { labelsFor } from "./labels.js";
import { nowColumn } from "./now.js";
import { sceneOf } from "./scenes.js";
import { holderOf } from "./state.js";
import { belowTheChart, legend } from "./strips.js";
import { Viewport } from "./viewport.js";

const SNAP_PIXELS = 9;
const MOST_ANIMATED = 120;
const ZOOM = 1.6;

export function arenaPane(app) {
  const [title, key, strips, levels] = ["span.al-title", ".al-legend", ".al-strips", ".al-levels"].map((name) => h(name));
  const [cursor, boxes, labels, banner] = [".al-cursor", ".al-boxes", ".al-labels", ".al-banner"].map((name) => h(name));
  const plot = h(".al-plot", { role: "img", onpointerdown: grab }, cursor, boxes, labels, banner);
  const [left, right, below] = [".al-y-axis", ".al-sizes", ".al-x-axis"].map((axis) => h(axis, { "aria-hidden": "true" }));
  const map = h(".al-overview", { title: "Live bytes over the whole graph. Click to go there.", onpointerdown: jump });
  const now = nowColumn(app);
  const nowTitle = h(".al-now-title");
  const tools = h(
    "span.al-tools", {},
    button("Peak", "Go to the peak (P)", () => app.showPeak()),
    button("−", "Zoom out (-)", () => zoom(-1), "al-extra"),
    button("+", "Zoom in (+, or Ctrl and the wheel)", () => zoom(1), "al-extra"),
    button("Fit", "Show everything (0)", fit, "al-extra"),
  );
  const chart = h(".al-chart", {}, levels, left, plot, right, nowTitle, now.element, below, map);
  const [syncBoxes, syncLabels] = [keyed(boxes), keyed(labels)];
  const views = new Map();
  let scene, axis, view, dragged, namesWidth;
  let size = { width: 520, height: 270 };

  const observer = new ResizeObserver(([{ contentRect }]) => {
    if (!contentRect.width || !scene) return;
    size = contentRect;
    view.resize(scene, size.height, app.ruler.em);
    follow();
    paint();
  });
  observer.observe(plot);
  plot.addEventListener("wheel", wheel, { passive: false });

  function draw() {
    const { state } = app;
    scene = sceneOf(app);
    axis = scene.axis ?? { columns: state.columns, column: state.step.column };
    const name = `${scene.name} ${scene.id} ${state.arenaNumber} ${axis.columns.length}`;
    if (!views.has(name)) views.set(name, new Viewport(scene, axis.columns.length));
    view = views.get(name);
    view.resize(scene, size.height, app.ruler.em);
    follow();
    if (scene.name === "offsets") now.read();
    patch(title, scene.title, h("small", {}, scene.hint));
    patch(levels, scene.levels.map(({ key, name, y }) => h(`span.al-${key}`, {}, `${name} ${bytesText(y)}`)));
    patch(banner, scene.banner && h("span", {}, scene.banner));
    patch(strips, belowTheChart(app, scene.name === "offsets" && now.caption()));
    nowTitle.textContent = state.step.phase === "INVOKE" ? "bytes now" : "this node";
    plot.setAttribute("aria-label", `${scene.title}: ${scene.hint}`);
    chart.dataset.scene = scene.name;
    app.root.classList.toggle("al-no-arena", Boolean(scene.isEmpty));
    namesWidth = Math.min((0.58 * (scene.longestName ?? 0) + 3) * app.ruler.em, 0.2 * app.width);
    chart.style.setProperty("--names", `${namesWidth}px`);
    paint(true);
  }

  function follow() {
    const { column } = axis;
    if (scene.subject || column != null) view.reveal({ ...scene.subject, ...(column != null && { x0: column, x1: column + 1 }) });
  }

  function paint(animated = false) {
    const { state, ruler } = app;
    if (scene.settled) view.fitHeights(scene.boxes, state.arena.high_water);
    const inRows = scene.boxesIn(view).map((box) => (box.key === dragged?.key ? dragged : box));
    const shown = inRows.filter((box) => view.sees(box)).map((box) => ({ box, rect: rectOf(box) }));
    const column = scene.timeless ? null : axis.column;
    plot.classList.toggle("al-animated", animated && shown.length <= MOST_ANIMATED);
    Object.assign(plot.dataset, { columns: [view.x0, view.x1], heights: [view.y0, view.y1] });
    cursor.hidden = column == null;
    cursor.style.cssText = `left:${percent(view.x(column))};width:${percent(view.x(view.x0 + 1))}`;
    syncBoxes([...shown.map(boxItem), ...scene.levels.map(levelItem)]);
    syncLabels(labelsFor(shown, size, ruler, rectOf({ x0: column, x1: column + 1, y0: view.y0, y1: view.y1 })));
    if (scene.name === "offsets") now.paint(view, size.height);
    patch(left, scene.inRows ? rowLabels(view, inRows, (row) => rowName(row, ruler, namesWidth)) : offsetTicks(view));
    patch(right, scene.tail ? tailItems(scene.tail, state.step.request) : rowLabels(view, inRows, ({ bytes }) => (bytes === null ? "?" : bytesText(bytes))));
    patch(below, scene.timeless ? [] : nodeTicks(app, axis, view, size.width));
    patch(map, view.isPartial && overview(scene.axis ? { live: axis.columns.map(() => 0) } : state, view));
    patch(key, legend(chart));
    app.link();
  }

  function rectOf(box) {
    const [x0, x1] = [box.x0, box.x1].map((column) => clamp(view.x(column), 0, 1) * size.width);
    const [y0, y1] = [box.y0, box.y1].map((height) => clamp(view.y(height), 0, 1) * size.height);
    return { x: x0, y: y0, width: x1 - x0, height: y1 - y0 };
  }

  function boxItem({ box, rect }) {
    const [x0, x1] = [box.x0, box.x1].map((column) => clamp(view.x(column), -0.02, 1.02));
    const [y0, y1] = [box.y0, box.y1].map((height) => clamp(view.y(height), -0.02, 1.02));
    const corner = ([x, y, pixels = 0]) => `calc(${percent((view.x(x) - x0) / (x1 - x0))} + ${pixels}px) calc(${percent((y1 - view.y(y)) / (y1 - y0))} + ${pixels}px)`;
    const clip = box.outline ? `;clip-path:polygon(${box.outline.map(corner)})` : "";
    return {
      box, key: box.key, tensor: box.tensor,
      look: `al-box ${box.look}${rect.height < 10 ? " al-thin" : ""}${box.movable && app.canReplan ? " al-movable" : ""}`,
      style: `left:${percent(x0)};width:${percent(x1 - x0)};bottom:${percent(y0)};height:${percent(y1 - y0)}${clip}`,
    };
  }

  function levelItem({ key, y }) {
    return { key: `level ${key}`, look: `al-level al-at-${key}`, style: `bottom:${percent(Math.min(view.y(y), 1.02))}` };
  }

  /**
   * In by so many steps, around a point given as shares of the plot, or else around the inspected tensor.
   * @param {number} steps @param {number} [atX] @param {number} [atY]
   */
  function zoom(steps, atX, atY) {
    const box = scene.boxOf(app.focus);
    const at = (share) => clamp(share, 0, 1);
    view.zoom(ZOOM ** -steps, atX ?? at(box ? view.x(box.x0) : 0.5), atY ?? at(box ? view.y(box.y0) : 0));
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
      zoom(-clamp(event.deltaY, -60, 60) / 100, (event.clientX - left) / size.width, (bottom - event.clientY) / size.height);
    } else if (event.shiftKey || Math.abs(event.deltaX) > Math.abs(event.deltaY)) {
      pan((event.deltaX || event.deltaY) / size.width, 0);
    } else return;
    event.preventDefault();
  }

  function jump(event) {
    const { left, width } = map.getBoundingClientRect();
    const centre = (pointer) => pan(view.x(((pointer.clientX - left) / width) * view.width) - 0.5, 0);
    centre(event);
    track(centre);
  }

  /** The first few pixels tell whether a drag moves a tensor or the view. Zoomed in, only the selected tensor moves. */
  function grab(event) {
    if (event.button) return;
    const box = event.target.matches(".al-movable") && event.target.item.box;
    let [last, gesture] = [event, null];
    const panning = (pointer) => pan((last.clientX - pointer.clientX) / size.width, (pointer.clientY - last.clientY) / size.height);
    const move = (pointer) => {
      const [across, up] = [Math.abs(pointer.clientX - event.clientX), Math.abs(pointer.clientY - event.clientY)];
      if (!gesture && Math.hypot(across, up) < 4) return;
      const isMeant = view.byHand || view.isPartial ? up > across && (!view.byHand || box.tensor === app.selected) : up >= 4;
      gesture ??= box && isMeant ? (to) => drag(box, event.clientY - to.clientY) : view.byHand || view.isPartial || !box ? panning : null;
      gesture?.(pointer);
      last = pointer;
    };
    track(move, async () => {
      if (gesture === panning) plot.addEventListener("click", (click) => (click.stopPropagation(), app.takeKeys()), { once: true, signal: AbortSignal.timeout(50) });
      if (dragged && dragged.y0 !== box.y0) await app.ask("move", { tensor: app.data.tensors[box.tensor].id, offset: dragged.y0 });
      dragged = null;
      paint(true);
    });
  }

  function drag(box, pixels) {
    const bytesPerPixel = (view.y1 - view.y0) / size.height;
    const y0 = snapped(box, box.y0 + pixels * bytesPerPixel, SNAP_PIXELS * bytesPerPixel);
    dragged = { ...box, outline: null, look: `${box.look} al-hovering`, covers: true, callout: `to ${grouped(y0)}`, y0, y1: y0 + box.y1 - box.y0 };
    paint();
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
    const box = scene.boxOf(number) ?? scene.boxOf(holderOf(app.state, app.state.tensors[number]).about.number);
    if (box) view.reveal(box);
    paint();
  }

  function revealColumn(column) {
    view.reveal({ x0: column, x1: column + 1 });
    paint();
  }

  const element = pane("arena", [title, tools], chart, strips, key);
  return { element, draw, zoom, fit, pan, reveal, revealColumn, close: () => observer.disconnect() };
}
