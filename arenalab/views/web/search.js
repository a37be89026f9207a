// @ts-nocheck
// Finding a tensor by a part of its name, or by its number.

import { fill, h } from "./dom.js";
import { CONSTANT } from "./state.js";

const MOST_SUGGESTIONS = 30;

/** A text field that offers those of `choices()` that hold what has been typed. */
export function suggestingField(attributes, choices, submit) {
  const suggestions = h("datalist", { id: `al-${Math.random().toString(36).slice(2)}` });
  const suggest = () => {
    const matching = choices().filter((choice) => choice.toLowerCase().includes(input.value.trim().toLowerCase()));
    fill(suggestions, matching.slice(0, MOST_SUGGESTIONS).map((choice) => h("option", { value: choice })));
  };
  const onkeydown = (event) => event.key === "Enter" && submit();
  const input = h("input", { type: "text", spellcheck: "false", list: suggestions.id, oninput: suggest, onfocus: suggest, onkeydown, ...attributes });
  return { input, elements: [input, suggestions] };
}

export function searchField(app) {
  const field = suggestingField({ "aria-label": "Find a tensor by name (/)", placeholder: "Find…", class: "al-search" }, () => tensorLabels(app.data), find);
  field.input.addEventListener("input", (event) => {
    field.input.setCustomValidity("");
    if (event.inputType === "insertReplacementText") find(); // a suggestion was chosen
  });

  /** Enter again goes on to the next match. */
  function find() {
    const matches = tensorsCalled(app.data, field.input.value);
    field.input.setCustomValidity(matches.length ? "" : "No tensor has that in its name.");
    if (field.input.reportValidity()) app.select(matches[(matches.indexOf(app.selected) + 1) % matches.length]);
  }

  return field;
}

export function tensorLabels({ tensors }) {
  return tensors.filter(({ kind }) => kind !== CONSTANT).map(({ label }) => label);
}

export function tensorsCalled({ tensors }, text) {
  const wanted = text.trim().toLowerCase();
  const exact = tensors.filter(({ names, id }) => [...names, `#${id[1]}`].some((name) => name.toLowerCase() === wanted));
  const partial = tensors.filter(({ label, name = "" }) => wanted && `${label} ${name}`.toLowerCase().includes(wanted));
  const inArena = partial.filter(({ kind }) => kind !== CONSTANT);
  return [exact, inArena, partial].find((found) => found.length)?.map(({ number }) => number) ?? [];
}
