// @ts-nocheck
// The what-if controls, as views/controls.py describes them. Python answers them.

import { button, fill, grouped, h } from "./dom.js";

/** How each kind of control is made, from its description and a function that sends its new value. */
const FIELDS = {
  choice: ({ choices, value }, send) =>
    h("select", { onchange: ({ target }) => send(target.value) }, choices.map((choice) => h("option", { value: choice, selected: choice === value }, choice))),
  switch: ({ value }, send) => h("input", { type: "checkbox", checked: value, onchange: ({ target }) => send(target.checked) }),
  text: ({ value, hint }, send) => textField({ value, placeholder: hint, size: Math.min(Math.max(value.length, hint.length), 24) }, send),
  size: ({ label, value, most }, send) => {
    const field = textField({ value: grouped(value), size: 9 }, send);
    const oninput = ({ target }) => (field.value = grouped(Number(target.value)));
    return [field, h("input", { type: "range", min: 1, max: most, value, "aria-label": `${label}, as a slider`, oninput, onchange: ({ target }) => send(target.value) })];
  },
};

/** It is sent on Enter, or when it is left with a new text in it. */
export function textField(attributes, send) {
  const submit = ({ target }) => {
    if (target.value !== target.defaultValue) send((target.defaultValue = target.value));
  };
  return h("input", { type: "text", spellcheck: "false", ...attributes, onchange: submit, onkeydown: (event) => event.key === "Enter" && submit(event) });
}

export function whatIfBar(app) {
  const element = h("fieldset.al-drawer.al-what-if", { "data-panel": "what-if", "aria-label": "What if" });

  /** Also after a refusal, which puts back the value in force. */
  function draw() {
    const ask = (action, details) => app.ask(action, details).then(draw);
    const fields = (app.model.get("controls") ?? []).map((control) => {
      const field = FIELDS[control.kind](control, (value) => ask("set", { option: control.option, value }));
      [field].flat()[0].setAttribute("aria-label", control.label);
      return h("label", { title: control.help }, h("span", {}, control.label), field);
    });
    element.disabled = !app.isLive;
    fill(element, fields, button("Reset", "Undo every what-if", () => ask("reset")));
  }

  return { element, draw };
}
