// The bar above the stepper: the model, the board and the budget, what can be downloaded, and the verdict.

import { textField } from "../../views/web/controls.js";
import { button, fill, h } from "../../views/web/dom.js";

/** @import { Home } from "./home.js" */
/** @import { Bar } from "./types" */

/** @param {Home} home @param {string | undefined} course its address */
export function homeBar(home, course) {
  const input = h("input", { type: "file", hidden: true, "aria-label": "Your model" });
  input.onchange = () => home.open(input.files[0]).then(() => Object.assign(input, { value: "" }));
  const open = button(
    "Open a model",
    "A .tflite file, a C array or a bundle; or a picture or a sound to feed it",
    () => input.click(),
    "al-first",
  );
  const examples = h("select", { "aria-label": "Examples" });
  examples.onchange = () => home.showExample(examples.value.slice(1));
  const boards = h("select", { "aria-label": "Board" });
  boards.onchange = () => ask("board", { name: boards.value });
  const budgetField = { size: 10, placeholder: "e.g. 96 KiB", "aria-label": "Budget" };
  const budget = textField(budgetField, (/** @type {string} */ size) => ask("budget", { size }));
  const products = [
    button("Optimize", "Store a smaller plan in a copy of the model", () => home.optimize()),
    button("Firmware", "Download the C++ that loads it on this board", () => home.firmware()),
    button("Page", "Download the stepper as one page to share, without the weights", () => home.page()),
    button("Link", "A link to this example or hand-built graph, as it stands", () => home.link()),
  ];
  const python = h("span.al-python-state", { role: "status" }, "Starting Python…");
  const line = h("p.al-home-verdict", { role: "status" });
  const controls = h("fieldset.al-home-controls", {}, [
    h("span.al-tools", {}, open, input, examples),
    h("span.al-tools", {}, h("label", {}, "Board", boards), h("label", {}, "Budget", budget)),
    h("span.al-tools.al-home-products", {}, products),
  ]);
  const top = h(".al-home-top", {}, h("h1", {}, "arenalab"), controls, course && h("a", { href: course }, "Course"));
  const element = h("header.al.al-home-bar", {}, top, h(".al-home-lines", {}, line, python));

  /** A refusal puts back the value in force. @param {string} action @param {object} details */
  async function ask(action, details) {
    if ((await home.ask(action, details)).failed) draw();
  }

  function draw() {
    /** @type {Bar} */
    const bar = home.relay.get("bar");
    const option = (/** @type {string} */ value, /** @type {string} */ text, title = "") =>
      h("option", { value, title }, text);
    const named = Object.entries(bar.examples).map(([name, about]) => option(`:${name}`, name, about));
    fill(examples, h("option", { value: "", hidden: true }, "Examples"), option(":", "An empty graph"), named);
    const groups = Object.entries(bar.boards).map(([label, titles]) =>
      h("optgroup", { label }, ...Object.entries(titles).map(([name, title]) => option(name, title))),
    );
    const isListed = Object.values(bar.boards).some((titles) => bar.board in titles);
    fill(boards, groups, !isListed && option(bar.board, bar.board));
    [examples.value, boards.value] = ["", bar.board];
    if (document.activeElement !== budget || budget.value === budget.defaultValue)
      budget.value = budget.defaultValue = bar.budget;
    drawVerdict(bar);
  }

  /** Until there is a question to answer, its line says what the page is for. @param {Bar} bar */
  function drawVerdict({ verdict, work, board, budget }) {
    const isAsked = verdict && (work.example === null || budget || board !== "litert");
    const welcome = [
      h("b", {}, "Will your model fit?"),
      " Drop a .tflite file here, and choose a board. It never leaves your computer. Or step through this example with ← and →.",
    ];
    const details = button("Details", "The whole verdict, and what to do next", () => home.advice(), "al-link");
    line.dataset.outcome = isAsked ? verdict.outcome : "";
    if (isAsked) fill(line, h("span", {}, h("b", {}, verdict.headline), " ", verdict.reasons), details);
    else
      fill(line, h("span", {}, verdict ? welcome : "A graph gets its verdict once it has nodes, and none is broken."));
  }

  return { element, controls, python, draw };
}
