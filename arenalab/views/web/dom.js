// @ts-nocheck
// Making elements and writing figures. Text only ever enters the page as text nodes, so a model's names stay text.

const SVG = "http://www.w3.org/2000/svg";

/** h("button.al-link", { title: "…", onclick }, "label") @returns {any} */
export function h(selector, attributes = {}, ...children) {
  const [tag, ...classes] = selector.split(/[. ]/);
  const isSvg = tag === "svg" || tag === "path";
  const element = isSvg ? document.createElementNS(SVG, tag) : document.createElement(tag || "div");
  element.classList.add(...classes.filter(Boolean));
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value != null && value !== false) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...present(children));
  return element;
}

export function fill(element, ...children) {
  const hadFocus = element.contains(document.activeElement) && element !== document.activeElement;
  element.replaceChildren(...present(children));
  if (hadFocus) element.closest(".al")?.focus({ preventScroll: true }); // or the keys would stop working
}

/** As `fill`, for what has no state of its own. Children that stay the same are kept, and need no new layout. */
export function patch(element, ...children) {
  const wanted = present(children).map((child) => (child instanceof Node ? child : document.createTextNode(child)));
  const kept = [...element.childNodes];
  let at = 0;
  for (const child of wanted) {
    const same = kept.findIndex((old, index) => index >= at && old.isEqualNode(child));
    if (same < 0) element.insertBefore(child, kept[at] ?? null);
    else for (; at <= same; at++) if (at < same) kept[at].remove();
  }
  for (const old of kept.slice(at)) old.remove();
}

function present(children) {
  return children.flat(3).filter((child) => child != null && child !== false && child !== "");
}

/**
 * Returns a function that makes `parent` hold an element for each item, kept by `key` so that CSS can slide it.
 * An item has a `look`, a `style`, and perhaps a `tensor` and a `title`. `content` is called when `shows` changes.
 */
export function keyed(parent) {
  const elements = new Map();
  return (items) => {
    const keys = new Set(items.map((item) => item.key));
    for (const [key, element] of elements) if (!keys.has(key) && elements.delete(key)) element.remove();
    for (const item of items) {
      if (!elements.has(item.key)) elements.set(item.key, parent.appendChild(h("")));
      const element = elements.get(item.key);
      const before = element.item ?? {};
      element.item = item;
      if (item.tensor !== before.tensor) item.tensor == null ? delete element.dataset.tensor : (element.dataset.tensor = item.tensor);
      if (item.look !== before.look) element.className = item.look;
      if (item.style !== before.style) element.style.cssText = item.style;
      if (item.title !== before.title) element.title = item.title ?? "";
      if (item.shows !== before.shows) fill(element, item.content?.());
    }
  };
}

/** @returns {any} */
export function button(label, title, onclick, look = "") {
  const hasWords = [label].flat().some((part) => typeof part === "string" && /\w/.test(part));
  return h(`button.${look}`, { type: "button", title, "aria-label": !hasWords && title, onclick }, label);
}

export function icon(path, look = "") {
  return h(`svg.al-icon.${look}`, { viewBox: "0 0 16 16", "aria-hidden": "true" }, h("path", { d: path }));
}

export function stepLink(app, step, label = `step ${grouped(step)}`) {
  return step == null ? null : h("button.al-link", { type: "button", onclick: () => app.go(step) }, label);
}

export function pane(name, title, ...children) {
  return h(`section.al-pane.al-${name}`, { "aria-label": name }, h("header", {}, title), ...children);
}

/** Follow the pointer until it is let go. */
export function track(move, finish = () => {}) {
  const done = new AbortController();
  const options = { signal: done.signal };
  window.addEventListener("pointermove", move, options);
  for (const name of ["pointerup", "pointercancel"]) {
    window.addEventListener(name, () => (done.abort(), finish()), options);
  }
}

const GROUPED = new Intl.NumberFormat("en-US");
const written = new Map(); // a large graph has the same few sizes thousands of times
export const grouped = (number) => written.get(number) ?? written.set(number, GROUPED.format(number)).get(number);
export const bytesText = (count) => `${grouped(count)} B`;
export const shapeText = (shape) => shape.join("×") || "scalar";
export const clamp = (value, low, high) => Math.max(low, Math.min(high, value));
export const percent = (share) => `${(100 * share).toFixed(4)}%`;
