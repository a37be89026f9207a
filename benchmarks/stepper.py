"""How fast the stepper paints and steps in JupyterLab: python benchmarks/stepper.py [MODEL...]

With no model, it takes a 2,000-node graph. A Plotly figure of the same plan is timed beside each, in the same page.
"""

import statistics
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from scale import residual_chain

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
import arenalab
from browser import chromium, execute, jupyter_lab

ROUNDS = 3
READY = ".al:not(.al-opening) .al-box"  # a long trace sends its first picture ahead of its steps
WARM_UP = "import arenalab; from arenalab import charts, step"

# Milliseconds from running a cell until a frame has been painted with each selector in its output.
FIRST_PICTURE = """async ([code, ...selectors]) => {
  const notebook = jupyterapp.shell.currentWidget.content;
  const cell = notebook.widgets[(notebook.activeCellIndex = 1)];
  cell.model.sharedModel.setSource(code);
  cell.model.outputs.clear();
  const frame = () => new Promise(requestAnimationFrame);
  await frame();
  const start = performance.now();
  jupyterapp.commands.execute("notebook:run-cell");
  const times = [];
  for (const selector of selectors) {
    while (!cell.node.querySelector(selector)) await frame();
    await frame();
    times.push(performance.now() - start);
  }
  return times;
}"""

# Milliseconds from a key press until its frame has been painted, forwards and back in turn all along the trace.
STEPS = """async () => {
  const [root, scrubber] = [".al", ".al-scrubber input"].map((selector) => document.querySelector(selector));
  const painted = () => new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
  const times = [];
  for (let place = 0; place < 40; place++) {
    scrubber.value = Math.floor((scrubber.max * place) / 40);
    scrubber.dispatchEvent(new Event("input"));
    await new Promise((done) => setTimeout(done, 150));
    const start = performance.now();
    root.dispatchEvent(new KeyboardEvent("keydown", { key: place % 2 ? "ArrowLeft" : "ArrowRight" }));
    await painted();
    times.push(performance.now() - start);
  }
  return times;
}"""

# Milliseconds from the key I until the lines or the first element have been painted, and from there into its lines.
STEPS_IN = """async () => {
  const [root, scrubber] = [".al", ".al-scrubber input"].map((selector) => document.querySelector(selector));
  const painted = () => new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
  const press = (key) => root.dispatchEvent(new KeyboardEvent("keydown", { key }));
  const [times, last] = [[], Number(scrubber.max)];
  for (let place = 39; place >= 0; place--) {
    scrubber.value = last - Math.ceil(((last - 1) * place ** 2) / 1600) - 1;
    scrubber.dispatchEvent(new Event("input"));
    while (root.dataset.line === "") {
      await new Promise((done) => setTimeout(done, 150));
      const [start, before] = [performance.now(), `${root.dataset.line} ${root.dataset.element}`];
      press("i");
      while (`${root.dataset.line} ${root.dataset.element}` === before) await new Promise((done) => setTimeout(done));
      await painted();
      times.push(performance.now() - start);
    }
    press("u");
    press("u");
  }
  return times;
}"""


def main() -> None:
    print(f"The exported page of 5,000 nodes: {len(arenalab.to_html(residual_chain(5000)).encode()) / 1e6:.1f} MB")
    with TemporaryDirectory() as folder, chromium() as browser, jupyter_lab(browser, Path(folder)) as lab:
        chain = Path(folder, "chain_2000.tflite")
        chain.write_bytes(residual_chain(2000))
        for path in [Path(word).resolve() for word in sys.argv[1:]] or [chain]:
            page = lab.run(WARM_UP, "")
            execute(page, f"path = {str(path)!r}")
            rounds = [page.evaluate(FIRST_PICTURE, ["step(path)", ".al-box", READY]) for _ in range(ROUNDS)]
            paints, ready = zip(*rounds, strict=True)
            passes = [page.evaluate(STEPS) for _ in range(ROUNDS)]
            steps = [min(times) for times in zip(*passes, strict=True)]
            entries = [] if path == chain else [page.evaluate(STEPS_IN) for _ in range(ROUNDS)]
            chart = min(page.evaluate(FIRST_PICTURE, ["charts.layout(path)", ".point"])[0] for _ in range(ROUNDS))
            print(
                f"{path.stem}: first picture {paints[0]:.0f} ms, then {min(paints):.0f} ms "
                f"({min(paints) / chart:.2f} of Plotly's still figure); "
                f"ready to step after {ready[0]:.0f} ms, then {min(ready):.0f} ms; "
                f"a step {statistics.median(steps):.0f} ms, at worst {max(steps):.0f} ms "
                f"({max(passes[0]):.0f} ms in the first pass)"
            )
            if entries := [min(times) for times in zip(*entries, strict=True)]:
                print(f"  stepping in {statistics.median(entries):.0f} ms, at worst {max(entries):.0f} ms")
            page.close()


if __name__ == "__main__":
    main()
