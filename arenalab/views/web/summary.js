// The diagnosis on top, and the outcome of the last what-if.

import { fill, h, stepLink } from "./dom.js";

const MOST_FAULTS = 5;

export function summary(app) {
  const diagnosis = h("details.al-diagnosis");
  const notice = h("p.al-notice", { role: "status" });

  function load() {
    const { data } = app;
    diagnosis.hidden = !data.diagnosis.length;
    if (diagnosis.hidden) return;
    const [[, headline, step], ...rest] = data.diagnosis;
    const troubled = data.faults.length > 0 || data.steps.at(-1).failed === true;
    const faults = data.faults.slice(0, MOST_FAULTS).map(({ text, cure, steps }) => {
      const links = Object.entries(steps).map(([name, number]) => [" ", stepLink(app, number, name)]);
      return h("li", {}, `${text} ${cure}`, links);
    });
    diagnosis.classList.toggle("al-failed", troubled);
    fill(
      diagnosis,
      h("summary", {}, h("b", {}, `${troubled ? "⚠ " : ""}${headline}`), h("span.al-caption", {}, rest.length && !troubled ? ` ${rest[0][1]}` : "")),
      h("ul", {}, faults, data.diagnosis.slice(faults.length && 1).map(([, text, number]) => h("li", {}, `${text} `, stepLink(app, number ?? step)))),
    );
  }

  function draw() {
    const { text = "", bad = false } = app.model.get("notice");
    notice.textContent = text;
    notice.classList.toggle("al-failed", bad);
  }

  return { element: h("", {}, diagnosis, notice), load, draw };
}
