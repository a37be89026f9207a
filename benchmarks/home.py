"""How soon the site's home page draws, and judges a dropped model: python benchmarks/home.py SITE [MODEL]

SITE is a folder that `arenalab site` built. The model is MLPerf Tiny's vww_96_int8 unless one is given. Each round has
a new browser profile and a local server. The course's first picture, through JupyterLite, is timed beside them.
"""

import statistics
import sys
from pathlib import Path
from time import monotonic

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
import arenalab
from browser import KERNEL_IS_IDLE, chromium
from home_page import LAPTOP, drop, plain_server

ROUNDS = 3
# Seconds since the page was asked for, once a frame has been painted with this text in this element.
PAINTED = """async ([selector, text]) => {
  const frame = () => new Promise(requestAnimationFrame);
  while (!document.querySelector(selector)?.textContent.includes(text)) await new Promise((on) => setTimeout(on, 20));
  await frame();
  await frame();
  return performance.now() / 1000;
}"""


def home_page(page, address, model):
    page.goto(address, wait_until="commit")
    picture = page.evaluate(PAINTED, [".al-box", ""])
    drop(page, model.name, model.read_bytes())
    return picture, page.evaluate(PAINTED, [".al-home-verdict", model.name])


def notebook(page, address):
    start = monotonic()
    page.goto(f"{address}lab/index.html?path=00-tour.ipynb")
    page.locator(".jp-CodeCell .cm-content").first.click()
    page.wait_for_function(KERNEL_IS_IDLE)
    page.keyboard.press("Shift+Enter")
    page.locator(".al").first.wait_for()
    return monotonic() - start


def main(site, model=None):
    model, rounds = Path(model or arenalab.download("vww_96_int8")), []
    with plain_server(Path(site).resolve()) as server, chromium() as browser:

        def timed(visit, *arguments):
            with browser.new_page(viewport=LAPTOP) as page:
                page.set_default_timeout(300_000)
                return visit(page, server.home, *arguments)

        for _ in range(ROUNDS):
            rounds.append((*timed(home_page, model), timed(notebook)))
    picture, verdict, course = map(statistics.median, zip(*rounds, strict=True))
    print(f"first picture     {picture:5.2f} s  (target 1 s)")
    print(f"verdict           {verdict:5.2f} s  (target 8 s), {verdict / course:.2f} of the next")
    print(f"notebook picture  {course:5.2f} s")


if __name__ == "__main__":
    main(*sys.argv[1:])
