// The square that a digit is drawn on. Python turns the strokes into pixels.

const EXAMPLES_OF_EACH = 5;
const NEW_DIGIT_AFTER_MS = 2500; // a 4 or a 7 may take two strokes

function render({ model, el }) {
  el.classList.add("al-pad");
  el.innerHTML = `
    <figure><svg viewBox="0 0 128 128" role="img" aria-label="A pad to draw a digit on"><path/></svg>
      <figcaption>draw a digit</figcaption></figure>
    <figure><div>${[..."1234567890"].map((n) => `<button value="${n}">${n}</button>`).join("")}
      <button value="">Clear</button></div><figcaption>or pick one</figcaption></figure>`;
  const square = el.querySelector("svg");
  const presses = Array(10).fill(0);
  let strokes = [];
  let lifted = 0;

  function show() {
    el.querySelector("path").setAttribute("d", strokes.map((points) => `M${points[0]}L${points.join(" ")}`).join(""));
  }

  function extend(event) {
    const { left, top, width } = square.getBoundingClientRect();
    strokes.at(-1).push([event.clientX - left, event.clientY - top].map((pixels) => (pixels * 128) / width));
    show();
  }

  square.onpointerdown = (event) => {
    if (event.button) return;
    if (event.timeStamp - lifted > NEW_DIGIT_AFTER_MS) strokes = [];
    strokes.push([]);
    square.setPointerCapture(event.pointerId);
    extend(event);
  };
  square.onpointermove = (event) => square.hasPointerCapture(event.pointerId) && extend(event);
  square.onlostpointercapture = (event) => {
    lifted = event.timeStamp;
    model.send({ strokes });
  };
  for (const button of el.querySelectorAll("button")) {
    button.onclick = () => {
      strokes = [];
      show();
      if (button.value) model.send({ digit: +button.value, example: presses[button.value]++ % EXAMPLES_OF_EACH });
    };
  }
}

export default { render };
