"""Take the pictures in docs/images from real JupyterLab. Needs Chromium and the test extra."""

import io
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image

ROOT = Path(__file__).parents[1]
sys.path.insert(0, str(ROOT / "tests"))
from browser import chromium, execute, jupyter_lab  # noqa: E402

IMAGES = ROOT / "docs" / "images"
SLIDE = (0, 120, 270, 450)  # the moments of a 450 ms slide that become frames
FREEZE = """(time) => document.getAnimations().forEach((slide) => {
  slide.pause();
  slide.currentTime = time;
  if (time >= 450) slide.finish();
})"""
WHERE = "({ dataset }) => `${dataset.step} ${dataset.element} ${dataset.line}`"
DIGITS = "arenalab.step(arenalab.example('digits'), arenalab.digit(7), kernels='reference', at='ExecuteAllocations')"
AT_A_GAP = """s.break_on(decision="gap tried"); s.continue_(); s.clear_breakpoints(); s.step_into()
while s.variables.get("room", 0) <= 0: s.step_into()"""


def picture(page):
    return Image.open(io.BytesIO(page.locator(".al").screenshot(animations="allow"))).convert("RGB")


def film(page, keys, pause=1300):
    """A frame for each moment of the slide that each key sets off."""
    view, frames, durations = page.locator(".al"), [], []
    for key in keys:
        before = view.evaluate(WHERE)
        view.press(key)
        page.wait_for_function(f"(before) => ({WHERE})(document.querySelector('.al')) !== before", arg=before)
        for time in SLIDE[1:] if pause > 1000 else SLIDE[-1:]:
            page.evaluate(FREEZE, time)
            frames.append(picture(page))
            durations.append(pause if time == SLIDE[-1] else 100)
    return frames, durations


def palette_of(frames):
    """One palette for all frames, so that what does not move is stored once."""
    width, height = frames[0].size
    sheet = Image.new("RGB", (width, height * len(frames)))
    for number, frame in enumerate(frames):
        sheet.paste(frame, (0, height * number))
    return sheet.quantize(255, Image.Quantize.MAXCOVERAGE, kmeans=3)


def animation(page):
    """Placing, a few lines of the planner, the run, and a convolution's window."""
    execute(page, "s.step += 12")
    page.wait_for_timeout(2000)
    left = int(execute(page, "print(s.trace.allocated - s.step)"))
    scenes = [film(page, ["ArrowRight"] * 4), film(page, ["i", "End"], 1000), film(page, ["u"], 600)]
    scenes.append(film(page, ["ArrowRight"] * (left - 2), 600))
    scenes.append(film(page, ["i", "ArrowDown", "ArrowDown"], 900))
    scenes.append(film(page, ["ArrowRight"] * 7, 450))
    frames, durations = ([each for scene in scenes for each in scene[part]] for part in (0, 1))
    palette = palette_of(frames)
    frames = [frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in frames]
    frames[0].save(IMAGES / "stepper.gif", save_all=True, append_images=frames[1:], duration=durations, loop=0)


def still(page, name, code):
    execute(page, code)
    page.wait_for_timeout(2500)
    picture(page).save(IMAGES / f"{name}.png", optimize=True)


def main():
    IMAGES.mkdir(exist_ok=True)
    with TemporaryDirectory() as folder, chromium() as browser, jupyter_lab(browser, Path(folder)) as lab:
        page = lab.run(f"import arenalab\n(s := {DIGITS})")
        page.locator(".al").scroll_into_view_if_needed()
        animation(page)
        still(page, "kernel", "s.step_into((0, 3, 4, 2))\nfor _ in range(24): s.step_into()")
        still(page, "lines", f"s.open_model(arenalab.example('tour'))\n{AT_A_GAP}")
        page.close()

        page = lab.run(
            "import arenalab\n(s := arenalab.step(arenalab.example('alias_overwrite')))", dark=True, unfolded=True
        )
        page.wait_for_selector(".al-box")
        still(page, "fault", "s.step = -2; s.selected = 'b'")


if __name__ == "__main__":
    main()
