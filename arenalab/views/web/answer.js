// What the model was fed, if that was a file, and its top outputs.

import { fill, h, patch } from "./dom.js";

/** @import { App } from "./stepper.js" */
/** @typedef {{ option: string, label: string, value: string, choices: string[] }} Choice */

const MOST_OUTPUTS = 2;

/** @param {App} app */
export function answerLine(app) {
  const [notes, scores] = [h(".al-fed"), h(".al-scores")];
  const element = h(".al-answers.al-line", {}, notes, scores);

  function load() {
    /** @type {{ notes?: string[], controls?: Choice[] }} */
    const { notes: texts = [], controls = [] } = app.model.get("fed") ?? {};
    fill(
      notes,
      texts.length > 0 && h("span.al-caption", {}, texts.join(" ")),
      app.canReplan && controls.map(choiceField),
    );
    if (app.state) draw();
  }

  /** @param {Choice} choice */
  function choiceField({ option, label, value, choices }) {
    const options = choices.map((choice) => h("option", { selected: choice === value }, choice));
    const select = h(
      "select",
      { onchange: () => app.ask("feed", { option, value: select.value }).then(load) },
      options,
    );
    return h("label", {}, label, select);
  }

  /** With random inputs the outputs mean little, so they wait until the caller reads them. */
  function draw() {
    const { data, state } = app;
    const isFed = notes.childNodes.length > 0;
    const isRead = state.step.decision === "invoke finished" && state.number === data.steps.length - 1;
    const shown = isFed || isRead ? data.answers.slice(0, MOST_OUTPUTS) : [];
    patch(
      scores,
      ...shown.map(([tensor, top]) => [
        h("span.al-caption", {}, `Largest of ${data.tensors[tensor].label}:`),
        top.map(([index, label, value]) =>
          h("span.al-score", { title: `Element ${index}` }, h("b", {}, label || `[${index}]`), ` ${value}`),
        ),
      ]),
    );
    element.hidden = Boolean(app.inside.spot) || !(isFed || shown.length);
  }

  return { element, load, draw };
}
