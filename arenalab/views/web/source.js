// The function that is running: who called it, its marked line, and the values that this step weighed there.

import { button, fill, h, icon, pane, patch } from "./dom.js";

/** @import { App } from "./stepper.js" */
/** @import { Drawing, Listing, Step, Token } from "./types" */

export const WIDEN = "M5 4v3h6V4l4 4-4 4V9H5v3L1 8z";

/** @param {App} app */
export function sourcePane(app) {
  const title = h("span.al-title");
  const widen = button(icon(WIDEN), "Widen the source, or narrow it again", () => {
    widen.setAttribute("aria-pressed", app.root.classList.toggle("al-reading-source"));
  });
  const stack = h(".al-stack", { "aria-label": "call stack" });
  const weighed = h(".al-weighed", { "aria-label": "the values on this line" });
  const lines = h(".al-lines");
  const code = h(".al-code", { tabindex: 0, role: "group", "aria-label": "source code" }, lines);
  const line = h(".al-marked.al-extra", { "aria-label": "the marked line" });
  /** @type {Listing | undefined} */
  let shown;
  /** @type {HTMLElement | undefined} */
  let marked;

  const observer = new ResizeObserver(reveal);
  observer.observe(code);

  function draw() {
    const { source, number, calls, values } = whereItStands(app);
    patch(title, source.name.replace(/^kernels\/(?!textbook)\w+\//, ""), h("small", {}, `line ${number}`));
    stack.title = calls.join(" › ");
    patch(stack, calls.map((name) => h("span", {}, name)).reverse());
    if (shown !== source) fill(lines, source.lines.map(sourceLine));
    shown = source;
    marked?.classList.remove("al-now");
    marked = lines.querySelector(`[data-line="${number}"]`);
    marked?.classList.add("al-now");
    fill(line, formulaAt(app.data, app.state.step) || coloured(statementAt(source, number)));
    fill(weighed, ...values.map(([name, text]) => h("span", {}, h("i", {}, name), ` ${text}`)));
    marked?.after(weighed);
    requestAnimationFrame(reveal); // by then the other panes have changed too, and the page is laid out once
  }

  /** The marked line goes below the middle, since what leads up to it tells most. */
  function reveal() {
    if (!marked) return;
    const [top, bottom] = [marked.offsetTop, weighed.offsetTop + weighed.offsetHeight];
    const margin = Math.min(marked.offsetHeight, (code.clientHeight - (bottom - top)) / 2);
    const isInSight = top - margin >= code.scrollTop && bottom + margin <= code.scrollTop + code.clientHeight;
    if (!isInSight) code.scrollTop = Math.min(top, bottom - code.clientHeight * 0.7);
  }

  const element = pane("source", [title, h("span.al-tools", {}, widen)], stack, code);
  return { element, line, draw, close: () => observer.disconnect() };
}

/** @param {App} app */
function whereItStands({ data, state: { step }, inside: { book, moment } }) {
  const [listing, number] = moment?.scopes.at(-1) ?? step.line;
  if (moment)
    return { source: book.sources[listing], number, calls: moment.scopes.map(([, , name]) => name), values: [] };
  return { source: data.sources[listing], number, calls: data.stacks[step.stack] ?? [], values: step.weighed ?? [] };
}

/**
 * A kernel's step marks only where its function begins, so its formula tells more.
 * @param {Drawing} data @param {Step} step
 */
function formulaAt({ formulas, subgraphs }, { decision, subgraph, node = -1 }) {
  const op = ["prepared", "invoked"].includes(decision) ? (subgraphs[subgraph].nodes[node]?.op ?? "") : "";
  return Object.hasOwn(formulas, op) && formulas[op] && `${op}'s formula: ${formulas[op]}`;
}

/**
 * The tokens of a line, and of those after it until its brackets close.
 * @param {Listing} listing @param {number} number
 */
function statementAt({ lines }, number) {
  /** @type {Token[]} */
  const tokens = [];
  let open = 0;
  for (const line of lines.filter((each) => each.number >= number)) {
    const plain = line.tokens.map(([kind, text]) => (kind ? "" : text)).join("");
    open += plain.split(/[([{]/).length - plain.split(/[)\]}]/).length;
    tokens.push(...line.tokens);
    if (open <= 0) break;
    if (!/[([{]$/.test(plain)) tokens.push(["", " "]);
  }
  return tokens;
}

/** @param {Token[]} tokens */
function coloured(tokens) {
  return tokens.map(([kind, text]) => (kind ? h(`span.al-${kind}`, {}, text) : text));
}

/**
 * The pane is narrow, so indents are halved and a long line wraps. One that only records is dimmed.
 * @param {Listing["lines"][0]} line
 */
function sourceLine({ number, indent, tokens, records }) {
  return h(
    records ? ".al-recording" : "",
    { "data-line": number, style: `--indent:${indent / 2}ch` },
    coloured(tokens),
  );
}
