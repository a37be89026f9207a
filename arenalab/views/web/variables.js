// Within a step: the variables of each function that is running, or for one element of a kernel, its arithmetic.

import { fill, h, pane } from "./dom.js";

/** @import { App } from "./stepper.js" */
/** @import { Book, Scope } from "./types" */

const MOST_SCOPES = 3;
const LONG = 24; // letters; such values come last

/** @param {App} app */
export function variablesPane(app) {
  const title = h("span.al-title");
  const body = h(".al-details", { tabindex: 0, role: "group", "aria-label": "variables" });

  function draw() {
    const { book, passage, element, isByElement, momentNumber } = app.inside;
    const isExplained = Boolean(isByElement && element?.html);
    title.textContent = isExplained ? "How it comes about" : "Variables";
    body.classList.toggle("al-explained", isExplained);
    if (isExplained) {
      body.innerHTML = element?.html; // Python has escaped every name in it
      return;
    }
    const [now, before] = [momentNumber, momentNumber - 1].map((number) => passage?.moments[number]?.scopes ?? []);
    const tables = now.map((scope, depth) => [
      depth < now.length - 1 && h("p.al-caption", {}, `in ${scope[2]}`),
      variableTable(book, scope, before[depth]),
    ]);
    const isWithheld = now.some(([, , , variables]) => variables.some((number) => book.variables[number][1] === "…"));
    const reason = isWithheld && h("p.al-caption", {}, "A page leaves out the values that could give weights away.");
    fill(body, tables.reverse().slice(0, MOST_SCOPES), reason);
  }

  return { element: pane("variables", title, body), draw };
}

/**
 * Those that the last line changed stand out.
 * @param {Book} book @param {Scope} scope @param {Scope | undefined} before the same function, a line earlier
 */
function variableTable({ variables }, [, , name, numbers], before) {
  const earlier = new Map(
    before?.[2] === name ? before[3].map((number) => [variables[number][0], variables[number][1]]) : [],
  );
  const isLong = (/** @type {number} */ number) => Number(variables[number][1].length > LONG);
  const rows = numbers
    .toSorted((a, b) => isLong(a) - isLong(b))
    .map((number) => {
      const [variable, text] = variables[number];
      const look = before?.[2] === name && earlier.get(variable) !== text ? ".al-changed" : "";
      return h(`.al-variable${look}`, { "data-variable": variable }, h("i", {}, variable), " ", h("span", {}, text));
    });
  return h(".al-scope", {}, rows);
}
