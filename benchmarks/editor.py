"""How long an edit takes to be painted in JupyterLab: python benchmarks/editor.py [MODEL...]

With no model, it takes a 30-node int8 network. Beside each edit, running a cell that steps through the model is timed.
"""

import statistics
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from stepper import FIRST_PICTURE, READY

import arenalab
from browser import chromium, execute, jupyter_lab

PROCESSOR_TIME = "import time; print(time.process_time())"

# Milliseconds from Enter in the chosen node's first field until the new plan has been painted.
EDITS = """async () => {
  const painted = () => new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
  const times = [];
  for (let round = 0; round < 15; round++) {
    await new Promise((done) => setTimeout(done, 700));
    const [field, start] = [document.querySelector(".al-form input"), performance.now()];
    field.value = (field.ariaLabel === "filters" ? 9 : 2) + (round % 2);
    field.dispatchEvent(new KeyboardEvent("keydown", { key: "Enter" }));
    await new Promise((done) => {
      new MutationObserver(done).observe(document.querySelector(".al-history"), { childList: true });
    });
    await painted();
    times.push(performance.now() - start);
  }
  return times;
}"""


def network() -> arenalab.Graph:
    g = arenalab.Graph()
    x = g.conv(g.input("x", (1, 96, 96, 1)), 8, stride=2, activation="relu")
    for block in range(13):
        x = g.depthwise(x, stride=2 if block in (1, 3, 5, 11) else 1, activation="relu")
        x = g.conv(x, 16 << min(block // 2, 3), size=1, activation="relu")
    g.output(g.dense(g.flatten(g.average_pool(x)), 2))
    return arenalab.quantize(g)


def main() -> None:
    with TemporaryDirectory() as folder, chromium() as browser, jupyter_lab(browser, Path(folder)) as lab:
        for path in [Path(word).resolve() for word in sys.argv[1:]] or [
            network().save(Path(folder, "30_nodes.tflite"))
        ]:
            for runtime in ("lite", "micro"):
                page = lab.run("from arenalab import edit, step", "")
                execute(page, f"path, runtime = {str(path)!r}, {runtime!r}")
                cell = min(
                    page.evaluate(FIRST_PICTURE, ["step(path, runtime=runtime, at='planned')", READY])[0]
                    for _ in range(3)
                )
                page.evaluate(FIRST_PICTURE, ["edit(path, runtime=runtime)", ".al-form input"])
                before = float(execute(page, PROCESSOR_TIME))
                times = page.evaluate(EDITS)
                in_python = 1000 * (float(execute(page, PROCESSOR_TIME)) - before) / len(times)
                median = statistics.median(times)
                print(
                    f"{path.stem}, {runtime}: an edit {median:.0f} ms, from {min(times):.0f} to {max(times):.0f} "
                    f"({median / cell:.2f} of running the cell again), with {in_python:.0f} ms of Python's CPU time"
                )
                page.close()


if __name__ == "__main__":
    main()
