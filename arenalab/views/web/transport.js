// The phases, the buttons, the scrubber and the sentence.

import { button, fill, h, icon, percent } from "./dom.js";

const FORWARDS = {
  next: ["M5 3l6 5-6 5z", "decision (→)"],
  nextNode: ["M2 3l6 5-6 5zM8 3l6 5-6 5z", "node (↓)"],
  nextPhase: ["M0 3l5 5-5 5zM5 3l5 5-5 5zM10 3l5 5-5 5z", "phase (Page Down)"],
};
const BACKWARDS = { previousPhase: ["nextPhase", "phase (Page Up)"], previousNode: ["nextNode", "node (↑)"], previous: ["next", "decision (←)"] };
const TO_THE_END = "M3 3l7 5-7 5zM11 3h2v10h-2z";
const SPEEDS = [0.5, 1, 2, 4, 10, 30]; // steps a second
const MENTION = "\x1f";

const mention = ({ number, label }) => h("span.al-mention", { "data-tensor": number }, label);

export function transport(app) {
  const mover = (name, path, title) => {
    const element = button(icon(path), title, () => app.move(name));
    element.classList.toggle("al-mirrored", name === "start" || name in BACKWARDS);
    return element;
  };
  const play = button("Play", "Play or pause (Space)", toggle);
  play.classList.add("al-play");
  const speed = h("select", { "aria-label": "Steps a second", title: "Steps a second" }, SPEEDS.map((n) => h("option", { value: n, selected: n === 1 }, `${n}×`)));
  const calls = h("span.al-group", {}, button("Over", "Step over a subgraph (O)", () => app.move("over")), button("Out", "Step out of this subgraph (U)", () => app.move("out")));
  const buttons = h(
    "span.al-group", {},
    mover("start", TO_THE_END, "First step (Home)"),
    Object.entries(BACKWARDS).map(([name, [like, what]]) => mover(name, FORWARDS[like][0], `Previous ${what}`)),
    play,
    Object.entries(FORWARDS).map(([name, [path, what]]) => mover(name, path, `Next ${what}`)),
    mover("end", TO_THE_END, "Last step (End)"),
  );
  const phases = h("nav.al-phases", { "aria-label": "Phases" });
  const scrubber = h("input", { type: "range", min: 0, "aria-label": "Step", oninput: () => app.go(Number(scrubber.value)) });
  const marks = h(".al-marks");
  const counter = h("span.al-counter");
  const sentence = h("p.al-sentence", { "aria-live": "polite" });
  let timer = null;

  function load() {
    const { data } = app;
    scrubber.max = data.steps.length - 1;
    calls.hidden = !data.steps.some((step) => step.depth);
    const jump = (phase) => () => app.go(data.steps.findIndex((step) => step.phase === phase));
    fill(phases, Object.entries(data.phases).map(([phase, name]) => h("button", { type: "button", "data-phase": phase, onclick: jump(phase) }, name)));
  }

  function draw() {
    const { data, state } = app;
    const { step, number } = state;
    scrubber.value = number;
    counter.textContent = `${number} / ${data.steps.length - 1}`;
    for (const each of phases.children) each.setAttribute("aria-current", each.dataset.phase === step.phase && "step");
    const fault = data.faults.find((each) => Object.values(each.steps).includes(number));
    const part = fault && Object.keys(fault.steps).findLast((name) => fault.steps[name] === number);
    sentence.classList.toggle("al-failed", Boolean(step.failed || fault));
    fill(sentence, step.sentence.split(MENTION).map((piece, index) => (index % 2 ? mention(data.tensors[piece]) : piece)), fault && h("b.al-bad", {}, ` ⚠ This is ${part} ${part === "the read" ? "that goes wrong" : "behind a fault"}.`));
  }

  function mark(hits) {
    const places = new Set(hits.map((hit) => Math.round((400 * hit) / Number(scrubber.max)) / 400));
    fill(marks, [...places].map((place) => h("i", { style: `left:${percent(place)}` })));
  }

  function tick() {
    app.go(app.state.number + 1);
    if (app.state.number === app.data.steps.length - 1 || app.hits.includes(app.state.number)) pause();
    else timer = setTimeout(tick, 1000 / Number(speed.value));
  }

  function toggle() {
    if (timer !== null) return pause();
    if (app.state.number === app.data.steps.length - 1) app.go(0);
    play.textContent = "Pause";
    sentence.setAttribute("aria-live", "off");
    timer = setTimeout(tick, 150);
  }

  function pause() {
    clearTimeout(timer);
    timer = null;
    play.textContent = "Play";
    sentence.setAttribute("aria-live", "polite");
  }

  const bar = h(".al-bar", {}, phases, h("span.al-buttons", {}, buttons, calls, speed));
  const element = h(".al-transport", {}, bar, h(".al-bar", {}, h(".al-scrubber", {}, marks, scrubber), counter), sentence);
  return { element, load, draw, mark, toggle, close: pause };
}
