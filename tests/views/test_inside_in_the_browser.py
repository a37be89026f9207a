"""The three depths of stepping, the calm first screen and real inputs, as a person meets them."""

import re
import zipfile

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

import arenalab
import learners
from arenalab.trace.events import Calling, Invoked, MemoryReleased, Ordered
from browser import KERNEL_IS_IDLE, TYPED_PLANNER, command, execute, step_through_a_typed_planner

SMALL_PROJECTOR = {"width": 1280, "height": 720}
NOTEBOOK = "jupyterapp.shell.currentWidget"
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def notebook(lab):
    page = lab.run(TYPED_PLANNER, viewport=SMALL_PROJECTOR)
    expect(page.locator(".al")).to_be_visible()
    yield page
    assert [error for error in page.errors if "blob:" in error] == []
    page.close()


def run(page, code):
    """In place of the notebook's first cell. Returns the stepper that it shows."""
    cell = f"{NOTEBOOK}.content.widgets[0].model"
    page.evaluate(f"(code) => ({cell}.sharedModel.setSource(code), {cell}.outputs.clear())", code)
    command(page, "notebook:run-all-cells")
    expect(page.locator(".al")).to_be_visible()
    return page.locator(".al")


def test_a_planner_typed_in_a_cell(notebook):
    step_through_a_typed_planner(notebook.locator(".al"))
    assert execute(notebook, "s.step_into(); s.step_into(); print(s.line[1], s.variables['offsets'])") == "6 {}"


def test_the_first_screen_is_calm_and_what_is_unfolded_is_remembered(notebook):
    view = run(notebook, "arenalab.step(arenalab.example('tour'))")
    expect(view.locator(".al-pane:visible")).to_have_count(1)
    assert view.locator(":is(button, select, input):not([data-phase]):visible").count() <= 11
    view.get_by_role("button", name="More").click()
    view = run(notebook, "arenalab.step(arenalab.example('chain'))")
    expect(view.locator(".al-pane:visible")).to_have_count(4)
    assert view.locator(".al-code").evaluate("code => code.scrollWidth <= code.clientWidth")
    view.get_by_role("button", name="More").click()


def test_the_window_slides_and_the_bytes_move(notebook):
    view = run(
        notebook, "s = arenalab.step(arenalab.example('digits'), arenalab.digit(7), at='Invoke'); s.step += 1; s"
    )
    window, written = view.locator(".al-reading .al-window-cell"), view.locator(".al-plot .al-callout.al-writing")
    offset = int(execute(notebook, "print(s.plan.offset('skip'))"))
    view.get_by_role("button", name="Step in").click()
    expect(written).to_have_text(f"writes at {offset:,}")
    expect(window).to_have_attribute("style", re.compile(r"left:-12\.5.*width:37\.5"))  # it hangs over the padding
    view.press("Space")
    expect(view).to_have_attribute("data-element", "56")
    expect(view.get_by_label("Play or pause")).to_have_attribute("aria-pressed", "false")
    expect(window).to_have_attribute("style", re.compile(r"left:75\.0"))
    expect(written).to_have_text(f"writes at {offset + 4 * 56:,}")
    view.locator(".al-plane.al-writing").click()
    expect(view.get_by_label("Element", exact=True)).to_have_value(re.compile("0, [34], [34], 0"))
    while "x[n" not in view.locator(".al-source .al-now").inner_text():
        line = view.get_attribute("data-line")
        view.press("i")
        expect(view).not_to_have_attribute("data-line", line)
    expect(view.locator(".al-plane .al-touched")).to_have_count(1)
    expect(view.locator(".al-plot .al-callout.al-reading")).to_contain_text("reads at")


def test_a_refused_exercise_opens_at_its_line(notebook):
    code = "def align(offset, alignment):\n    down = offset // alignment * alignment\n    return down\n"
    view = run(notebook, f"{code}arenalab.exercise('align').check(align)")
    expect(view.locator(".al-source .al-now")).to_contain_text("down = offset")
    expect(view.locator(".al-sentence")).to_have_text("Here the result becomes 64, where 128 is right.")


def opened(page, view, path):
    with page.expect_file_chooser() as chooser:
        view.get_by_role("button", name="Open").click()
    chooser.value.set_files(path)


def test_open_chooses_in_a_bundle_and_feeds_a_picture(notebook, tmp_path):
    with zipfile.ZipFile(tmp_path / "both.task", "w") as bundle:
        for name in ("chain", "digits"):
            arenalab.example(name).save(tmp_path / f"{name}.tflite")
            bundle.write(tmp_path / f"{name}.tflite", f"{name}.tflite")
    Image.fromarray(np.uint8(255 * arenalab.digit(3).reshape(8, 8))).save(tmp_path / "three.png")
    view = run(notebook, "arenalab.step(arenalab.example('tour'), budget='1M')")
    opened(notebook, view, tmp_path / "both.task")
    view.get_by_role("button", name="digits.tflite").click()
    expect(view.locator(".al-model")).to_have_text("both.task:digits.tflite")
    expect(view.locator(".al-outcome")).to_contain_text("of 1,048,576 B: fits")
    opened(notebook, view, tmp_path / "three.png")
    expect(view.locator(".al-score b").first).to_have_text("[3]")
    expect(view.locator(".al-fed")).to_contain_text("assumed")
    view.get_by_label("Pixels").select_option("-1 to 1")
    expect(view.locator(".al-fed > .al-caption")).to_contain_text("run from -1 to 1")
    expect(view.locator(".al-fed")).not_to_contain_text("assumed")


def test_a_sideways_drag_pans_and_moves_nothing(notebook):
    view = run(notebook, "s = arenalab.step(arenalab.example('resnet'), at='planned', kernels='reference'); s")
    for _ in range(3):
        view.press("+")
    plot = view.locator(".al-plot")
    largest = "all => all.map((box) => box.getBoundingClientRect()).sort((a, b) => b.height - a.height)[0].toJSON()"
    plot.scroll_into_view_if_needed()
    box, before = view.locator(".al-movable").evaluate_all(largest), plot.get_attribute("data-columns")
    x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    notebook.mouse.move(x, y)
    notebook.mouse.down()
    notebook.mouse.move(x + (-200 if before.startswith("0,") else 200), y - 25, steps=8)
    notebook.mouse.up()
    assert plot.get_attribute("data-columns") != before
    assert execute(notebook, "print(s.trace.settings.offsets)") == "{}"


def test_the_pad_and_its_stepper_are_in_sight_together(notebook):
    view = run(notebook, "s = arenalab.step(arenalab.example('digits')); display(arenalab.digit_pad(s), s)")
    view.evaluate("view => view.scrollIntoView({ block: 'end' })")
    for part in (view, notebook.locator(".al-pad")):
        expect(part).to_be_in_viewport(ratio=0.99)
    expect(notebook.locator(".al-still:visible")).to_have_count(0)


def test_a_linked_chart_is_whole_when_it_reaches_the_browser(notebook):
    compared = (
        "e = arenalab.compare_quantized(arenalab.example('digits'), arenalab.example('digits_int8'), arenalab.digit(7))"
    )
    run(notebook, f"{compared}\ns = arenalab.step(e.trace); display(arenalab.charts.quantization(e, s), s)")
    expect(notebook.locator(".js-plotly-plot .trace")).to_have_count(3)


def test_a_saved_lesson_shows_no_dead_widget(lab):
    """tests/course/test_notebooks.py holds that every lesson's widgets have stand-ins like these."""
    page = lab.run("import arenalab; s = arenalab.step(arenalab.example('digits')); display(arenalab.digit_pad(s), s)")
    name = page.evaluate(f"{NOTEBOOK}.context.path")
    page.locator(".al-pad").wait_for()
    page.wait_for_function(KERNEL_IS_IDLE)
    page.evaluate(f"{NOTEBOOK}.context.save()")
    page.evaluate(f"{NOTEBOOK}.sessionContext.shutdown()")
    page.close()
    page = lab.open(name, run=False)
    expect(page.get_by_text("Run the cell to draw a digit.")).to_be_visible()
    expect(page.get_by_text("model not found").first).to_be_attached()
    expect(page.get_by_text("model not found").locator("visible=true")).to_have_count(0)
    page.close()


def test_a_page_goes_through_a_users_code_and_a_kernel(exported):
    trace = arenalab.record(arenalab.example("tour"), planner=learners.planner)
    page = exported(trace, step=next(trace.events(Ordered))[0])
    view = page.locator(".al")
    view.press("i")
    expect(view.locator(".al-source .al-now")).to_have_text("offsets = {}")
    view.press("End")
    expect(view.locator("[data-variable=return]")).to_be_visible()
    expect(view.locator(".al-plot .al-box:not(.al-waiting, .al-range)")).to_have_count(8)
    view.press("ArrowRight")
    expect(view.locator(".al-source header")).to_contain_text("lite/")

    view = exported(trace, step=next(trace.events(Invoked))[0]).locator(".al")
    view.press("i")
    expect(view.locator(".al-window-cell")).to_have_count(2)
    view.press("ArrowRight")
    expect(view.locator(".al-notice")).to_contain_text("in a notebook")

    view = exported(trace, step=next(number for number, event in trace.events(Invoked) if event.node == 5)).locator(
        ".al"
    )
    view.press("i")
    expect(view.locator(".al-callout.al-writing")).to_contain_text("reads, then writes at")  # ADD works in place


def test_a_loop_is_labelled_and_left_where_one_expects(exported):
    trace = arenalab.record(arenalab.example("loop"))
    calls = [number for number, event in trace.events(Calling) if not event.prepares]
    *_, (released, _) = trace.events(MemoryReleased)
    expect(exported(trace, step=released).locator(".al-call")).to_have_text("WHILE › body")

    view = exported(trace, step=calls[2]).locator(".al")
    view.press("u")
    expect(view).to_have_attribute("data-step", str(calls[3]))
    for _ in range(3):
        view.press("ArrowRight")
    view.locator(".al-node", has_text="TANH").click()
    expect(view).to_have_attribute("data-step", str(calls[3] + 4))
    view.press("c")
    expect(view.locator(".al-notice")).to_contain_text("No breakpoint stops further on")
