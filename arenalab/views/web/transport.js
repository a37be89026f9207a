// The buttons, the phases, the scrubber and the sentence.

import { button, fill, grouped, h, icon, percent } from "./dom.js";
import { callDepth, phaseStarts, toPhase } from "./moves.js";

/** @import { App } from "./stepper.js" */
/** @import { Drawing, Fault, Step } from "./types" */
/** @typedef {[move: Parameters<App["move"]>[0], arrow: string, title: string]} Mover */

const [ONE, TWO, LAST] = ["M5 3l7 5-7 5z", "M2 3l6 5-6 5zM8 3l6 5-6 5z", "M3 3l7 5-7 5zM11 3h2v10h-2z"];
const [PLAY, PAUSE] = ["M4.5 2l9 6-9 6z", "M3.5 2.5h3v11h-3zM9.5 2.5h3v11h-3z"];
/** @type {Mover[]} */
const BACKWARDS = [
  ["start", LAST, "First step (Home)"],
  ["previousNode", TWO, "Previous node (↑)"],
  ["previous", ONE, "Previous decision (←)"],
];
/** @type {Mover[]} */
const FORWARDS = [
  ["next", ONE, "Next decision (→)"],
  ["nextNode", TWO, "Next node (↓)"],
  ["end", LAST, "Last step (End)"],
];
const SPEEDS = [0.5, 1, 2, 4, 10, 30]; // steps a second
const WITHIN = 4; // lines and elements are played so many times faster
const MOST_MARKS = 300; // along the scrubber
const MENTION = "\x1f";

/** @param {App} app @param {HTMLElement} markedLine */
export function transport(app, markedLine) {
  /** @type {(list: Mover[], look?: string) => HTMLElement[]} */
  const movers = (list, look) =>
    list.map(([name, arrow, title]) =>
      button(icon(arrow, look), title, () => app.move(name), arrow === ONE ? "" : "al-extra"),
    );
  const player = playButton(app);
  const phases = h("nav.al-phases", { "aria-label": "Phases" });
  const scrub = () => (app.inside.spot ? app.inside.scrub(Number(scrubber.value)) : app.go(Number(scrubber.value)));
  const scrubber = h("input", { type: "range", min: 0, "aria-label": "Step", oninput: scrub });
  const [breaks, marks, counter] = [h(".al-breaks"), h(".al-marks"), h("span.al-counter")];
  const sentence = h("p.al-sentence", { "aria-live": "polite" });
  const call = h("span.al-call");
  const stepIn = () => app.inside.inTurn(() => app.inside.into());
  const into = button("Step in", "Go through this step line by line, or a kernel by element (I)", stepIn);
  const over = button("Over", "Step over a call or a subgraph (O)", () => app.move("over"));
  const out = button("Out", "Step out (U)", () => app.move("out"));
  const calls = h(".al-calls", {}, call, h("span.al-group", {}, into, over, out));
  const story = h(".al-story", {}, h(".al-told", {}, sentence, markedLine), calls);
  let hasCalls = false;

  function load() {
    const { steps } = app.data;
    hasCalls = steps.some((step) => step.depth);
    const outer = new Set(steps.map((step) => step.outermost.phase));
    const shown = Object.entries(app.data.phases).filter(([phase]) => outer.has(phase));
    fill(
      phases,
      ...shown.map(([phase, [name, purpose]]) => {
        const onclick = () => app.go(toPhase(steps, app.state.number, phase));
        return h(
          "button",
          { type: "button", "data-phase": phase, title: `${name}: ${purpose}`, onclick },
          name,
          h("small", {}, purpose),
        );
      }),
    );
    fill(
      breaks,
      ticksAt(
        phaseStarts(steps)
          .map((step) => step.number)
          .slice(1),
      ),
    );
  }

  function draw() {
    const { data, inside } = app;
    const { step, number } = app.state;
    const { noun = "", at = number, last = data.steps.length - 1 } = inside.progress ?? {};
    Object.assign(scrubber, { max: last, value: at });
    scrubber.style.setProperty("--done", percent(at / (last || 1)));
    counter.textContent = `${noun} ${grouped(at)} / ${grouped(last)}`.trim();
    for (const each of phases.children)
      each.setAttribute("aria-current", each.dataset.phase === step.outermost.phase && "step");
    const fault = data.faults.find((each) => Object.values(each.steps).includes(number));
    const note = [inside.moment?.note, inside.spot?.note].filter(Boolean).join(" ");
    story.classList.toggle("al-failed", Boolean(step.failed || fault || inside.spot?.note));
    const told = inside.element?.sentence ?? callSentence(app) ?? mentioning(data, step.sentence);
    fill(sentence, note && !inside.isByElement ? h("b", {}, note) : [told, fault && faultNote(fault, number)]);
    fill(call, hasCalls && whereInCalls(data, step));
    into.hidden = !inside.canEnter;
    over.hidden = out.hidden = !(hasCalls || inside.spot);
    out.disabled = !(callDepth(step) || inside.spot);
    sentence.setAttribute("aria-live", player.isPlaying() ? "off" : "polite");
  }

  /** @param {number[]} numbers */
  function ticksAt(numbers) {
    const last = app.data.steps.length - 1;
    const places = new Set(numbers.map((number) => Math.round((MOST_MARKS * number) / last) / MOST_MARKS));
    return [...places].map((place) => h("i", { style: `left:${percent(place)}` }));
  }

  const buttons = h(".al-buttons", {}, movers(BACKWARDS, "al-mirrored"), player.play, movers(FORWARDS), player.speed);
  const timeline = h(".al-timeline", {}, phases, h(".al-scrubber", {}, scrubber, breaks, marks), counter);
  const element = h(".al-transport", {}, buttons, timeline);
  const mark = (/** @type {number[]} */ hits) => fill(marks, ticksAt(hits));
  return { element, story, load, draw, mark, toggle: player.toggle, close: player.pause };
}

/**
 * It plays to the end or to a breakpoint. Within a step it plays the lines, or a row of a kernel's output.
 * @param {App} app
 */
function playButton(app) {
  const play = button(icon(PLAY), "Play or pause (Space)", toggle, "al-play");
  const choices = SPEEDS.map((n) => h("option", { value: n, selected: n === 1 }, `${n}×`));
  const speed = h("select.al-extra", { "aria-label": "Steps a second", title: "Steps a second" }, choices);
  const isAtTheEnd = () => (app.inside.spot ? app.inside.isAtTheEnd : app.state.number === app.data.steps.length - 1);
  /** @type {number | undefined} */
  let timer;

  async function tick() {
    const mine = timer;
    app.move("next");
    await app.inside.pending;
    if (timer !== mine) return;
    const isStopped = app.inside.spot ? !app.canAsk && app.inside.isByElement : app.hits.includes(app.state.number);
    if (isStopped || isAtTheEnd()) pause();
    else timer = setTimeout(tick, 1000 / Number(speed.value) / (app.inside.spot ? WITHIN : 1));
  }

  function toggle() {
    if (timer !== undefined) return pause();
    if (isAtTheEnd() && !app.inside.isByElement) app.move("start");
    timer = setTimeout(tick, 150);
    show();
  }

  function pause() {
    clearTimeout(timer);
    timer = undefined;
    show();
  }

  function show() {
    play.querySelector("path").setAttribute("d", timer === undefined ? PLAY : PAUSE);
    play.setAttribute("aria-pressed", timer !== undefined);
  }

  return { play, speed, toggle, pause, isPlaying: () => timer !== undefined };
}

/**
 * Within a call that decides many steps, the sentence of any one of them would mislead.
 * @param {App} app
 */
function callSentence({ inside: { passage, moment } }) {
  const [first, last] = passage?.steps ?? [];
  return moment && first !== last ? `This one call of ${moment.scopes[0][2]} decides steps ${first} to ${last}.` : null;
}

/** @param {Drawing} data @param {string} sentence with tensors' numbers between marks */
function mentioning({ tensors }, sentence) {
  return sentence.split(MENTION).map((piece, index) => {
    return index % 2 ? h("span.al-mention", { "data-tensor": piece }, tensors[Number(piece)].label) : piece;
  });
}

/** @param {Fault} fault @param {number} number */
function faultNote(fault, number) {
  const part = Object.keys(fault.steps).findLast((name) => fault.steps[name] === number);
  return h("b.al-bad", {}, ` ⚠ This is ${part} ${part === "the read" ? "that goes wrong" : "behind a fault"}.`);
}

/**
 * `WHILE › body, iteration 2`, for each call that is under way, and the subgraph's own phase if it differs.
 * @param {Drawing} data @param {Step} step
 */
function whereInCalls(data, step) {
  const names = [];
  for (let inner = /** @type {Step | undefined} */ (step); inner; inner = inner.caller) {
    const within = inner;
    const isOwn = (/** @type {Step | undefined} */ each) => each?.call?.callee === within.subgraph;
    if (inner === step && step.call) names.unshift(callName(data, step, true));
    if (!inner.caller?.call) continue;
    // A loop releases both of its subgraphs after its last call, which was that of the condition.
    const caller = isOwn(inner.caller)
      ? inner.caller
      : data.steps.findLast((each) => each.number < step.number && isOwn(each));
    names.unshift(caller ? callName(data, caller, caller === inner.caller) : `subgraph ${inner.subgraph}`);
  }
  if (step.phase !== step.outermost.phase) names.push(data.phases[step.phase][0]);
  return names.length ? names.join(" › ") : step.subgraph ? `subgraph ${step.subgraph}` : "main graph";
}

/** @param {Drawing} data @param {Step} step @param {boolean} isUnderWay */
function callName({ subgraphs }, { subgraph, node = 0, call }, isUnderWay) {
  const turn = isUnderWay && call?.iteration != null ? `, iteration ${call.iteration + 1}` : "";
  return `${subgraphs[subgraph].nodes[node].op} › ${call?.purpose}${turn}`;
}
