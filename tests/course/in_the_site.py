"""The site, built and then used in Chromium with every other address blocked. Slow, so scripts/site runs it."""

import os
import re
from pathlib import Path

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_notebook
from PIL import Image
from playwright.sync_api import expect

import arenalab
from arenalab.cli import main
from arenalab.course.lesson_files import CHECK, TOUR, lessons
from arenalab.course.solutions import solved
from arenalab.graph.flatbuffer.writer import flatbuffer
from browser import KERNEL_IS_IDLE, PROJECTOR, TYPED_PLANNER, command, execute, step_through_a_typed_planner
from home_page import (
    PATIENT,
    assert_alike,
    build_a_residual_block,
    downloaded,
    drop,
    plain_server,
    take_a_model_to_firmware,
    visitor,
)

NOTEBOOK = "jupyterapp.shell.currentWidget.context"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """SITE names a site that is built already."""
    folder = Path(os.environ.get("SITE") or tmp_path_factory.mktemp("served") / "course")
    assert "SITE" in os.environ or main(["site", "-o", str(folder)]) == 0
    with plain_server(folder) as local:
        yield local


@pytest.fixture
def page(browser, server):
    server.answered.clear()
    with visitor(browser, server.home, viewport=PROJECTOR) as page:
        yield page
    assert page.blocked == [] and page.errors == []
    # For a folder that a notebook makes, JupyterLite asks whether the site ships files in it. It ships none.
    refused = [asked for asked in server.answered if asked[2] >= 400]
    assert [path for _, path, _ in refused if not re.search(r"/api/contents/.+/all\.json$", path)] == []
    assert {asked[0] for asked in server.answered} <= {"GET"}


def visit(page, server, name):
    page.goto(f"{server.home}lab/index.html?path={name}")
    page.wait_for_function(KERNEL_IS_IDLE)


def test_the_block_is_real(browser, server):
    with visitor(browser, server.home) as page:
        page.goto(f"{server.home}jupyter-lite.json")
        assert page.evaluate("fetch('/outside').then(() => 'answered', () => 'blocked')") == "blocked"
    assert len(page.blocked) >= 1


def run_all(page, server, name, notebook):
    """Each code cell's outputs. The notebook is put in the browser's storage, as an upload would put it."""
    page.goto(f"{server.home}lab/index.html")
    page.wait_for_function("window.jupyterapp?.commands.hasCommand('docmanager:open')")
    file = {"type": "notebook", "format": "json", "content": notebook}
    page.evaluate("([name, file]) => jupyterapp.serviceManager.contents.save(name, file)", [name, file])
    visit(page, server, name)
    command(page, "notebook:run-all-cells")
    cells = [cell for cell in page.evaluate(f"{NOTEBOOK}.model.toJSON().cells") if cell["cell_type"] == "code"]
    outputs = [output for cell in cells for output in cell["outputs"]]
    assert [output for output in outputs if "ename" in output or output.get("name") == "stderr"] == []
    assert all(cell["execution_count"] for cell in cells)
    return outputs


def test_the_home_page_steps_without_python(page, server):
    page.route("**/worker.js", lambda route: route.fulfill(content_type="text/javascript", body=""))  # never ready
    page.goto(server.home)
    sentence = page.locator(".al-sentence")
    before = sentence.inner_text()
    page.keyboard.press("ArrowLeft")
    assert sentence.inner_text() != before and page.get_by_text("Starting Python").is_visible()


def test_the_home_page_takes_a_model_to_firmware(page, server, tmp_path):
    page.goto(server.home)
    take_a_model_to_firmware(page, flatbuffer(arenalab.load(arenalab.example("chain"))), tmp_path)
    drop(page, "other.tflite", flatbuffer(arenalab.load(arenalab.example("fragmented"))))
    expect(page.locator(".al-model")).to_have_text("other.tflite", **PATIENT)
    page.get_by_role("button", name="Optimize").click()
    assert arenalab.check(downloaded(page, "Download"), target="esp32-s3").faults == []
    page.keyboard.press("Escape")
    assert "other.tflite" in downloaded(page, "Page").read_text(encoding="utf-8")


def test_the_home_pages_link_carries_a_hand_built_graph(page, browser, server):
    page.goto(server.home)
    link = build_a_residual_block(page)
    with visitor(browser, server.home) as other:
        other.goto(link)
        assert_alike(page, other)


def test_the_home_page_leads_to_the_tour_which_steps_and_plans_again(page, server):
    page.goto(server.home)
    page.get_by_role("link", name="Course").click()
    page.locator(".jp-CodeCell .cm-content").first.click()
    page.wait_for_function(KERNEL_IS_IDLE)
    page.keyboard.press("Shift+Enter")
    stepper = page.locator(".al").first
    stepper.wait_for()

    before = stepper.inner_text()
    stepper.focus()
    page.keyboard.press("ArrowRight")
    assert stepper.inner_text() != before
    execute(page, "Out[1].what_if(runtime='micro')")
    stepper.get_by_text("Micro").first.wait_for(state="attached")


def test_an_opened_model_goes_to_no_server_and_is_there_after_a_reload(page, server, tmp_path):
    arenalab.example("residual").save(tmp_path / "mine.tflite")
    visit(page, server, TOUR)
    page.locator(".jp-CodeCell .cm-content").first.click()
    page.keyboard.press("Shift+Enter")
    with page.expect_file_chooser() as chooser:
        page.locator(".jp-OutputArea").get_by_role("button", name="Open").first.click()
    chooser.value.set_files(tmp_path / "mine.tflite")
    page.locator(".al").first.get_by_text("narrow").first.wait_for(state="attached")
    page.get_by_text('has it as "mine.tflite"').wait_for()

    page.reload()
    page.wait_for_function(KERNEL_IS_IDLE)
    kept = execute(page, "import arenalab; print(arenalab.load('mine.tflite').content.hex())")
    assert kept == (tmp_path / "mine.tflite").read_bytes().hex()


def test_the_stop_button_offers_the_restart_that_ends_an_endless_cell(page, server):
    visit(page, server, TOUR)
    execute(page, "pass")
    page.locator(".jp-CodeCell .cm-content").first.fill("while True: pass")
    page.keyboard.press("Shift+Enter")
    page.locator("[data-command='notebook:interrupt-kernel']").first.click()
    page.get_by_role("button", name="Restart Python").click()
    page.locator(".jp-Dialog .jp-mod-accept").click()
    page.wait_for_function(KERNEL_IS_IDLE)
    assert execute(page, "print(6 * 7)") == "42"
    assert "while True" in page.locator(".jp-CodeCell").first.inner_text()


FEATURES = """
import arenalab, numpy as np
assert all(getattr(arenalab, name) for name in arenalab.__all__)
tangle, reader = arenalab.example("tangle"), arenalab.example("digits_int8")
assert arenalab.plan(tangle, planner="exact").arena_bytes == arenalab.plan(tangle).floor_bytes
assert arenalab.optimize(arenalab.example("funnel"), "small.tflite", budget="24KiB").verdict
assert arenalab.plan("small.tflite", runtime="micro").smallest_arena_bytes <= 24 * 1024
assert arenalab.compare_quantized(arenalab.example("digits"), reader, arenalab.digit(7)).layers
assert "<script" in arenalab.to_html(reader) and "<svg" in arenalab.to_svg(arenalab.plan(reader))
huge = arenalab.Graph()
huge.output(huge.memory(huge.memory(huge.input("x", bytes=2**30), bytes=2**30), bytes=2**30))
assert arenalab.plan(huge).arena_bytes == arenalab.plan(huge).floor_bytes == 3 * 2**30  # past NumPy's intp
for absent in (lambda: arenalab.download("vww_96_int8"), lambda: arenalab.compare_with_real(reader)):
    try:
        absent()
    except arenalab.ArenalabError as error:
        print(error)
"""


def test_what_the_browser_lacks_falls_back_or_says_so(page, server):
    visit(page, server, TOUR)
    print(said := execute(page, FEATURES))
    assert "drag it into the file browser" in said and "real" in said.splitlines()[-1]


def notebook_of(*sources):
    return new_notebook(cells=list(map(new_code_cell, sources)), metadata=nbformat.read(lessons()[0], 4).metadata)


def test_a_solved_puzzles_moves_are_kept_in_its_cell(page, server):
    start = 'import arenalab\ns = arenalab.step(arenalab.example("fragmented"), controls=False)\n'
    moves = 's.move("d", 832); s.move("c", 64); s.move("y", 128)'
    run_all(page, server, "puzzle.ipynb", notebook_of(start + moves, 'arenalab.exercise("fragment_puzzle").check(s)'))
    assert '"d": 832' in page.evaluate(f"{NOTEBOOK}.model.toJSON().cells[1].source")


def test_a_drawn_digit_is_read(page, server):
    run_all(page, server, "pad.ipynb", notebook_of('import arenalab as a; a.digit_pad(a.step(a.example("digits")))'))
    square = page.locator(".al-pad svg").bounding_box()
    page.mouse.move(square["x"] + 30, square["y"] + 20)
    page.mouse.down()
    page.mouse.move(square["x"] + 90, square["y"] + 20)
    page.mouse.move(square["x"] + 50, square["y"] + 110)
    page.mouse.up()
    page.locator(".al-reading[data-answer='7']").wait_for()


def test_a_typed_planner_is_stepped_into_and_an_endless_one_is_stopped(page, server):
    run_all(page, server, "typed.ipynb", notebook_of(TYPED_PLANNER))
    step_through_a_typed_planner(page.locator(".al"))
    endless = "def endless(buffers, alignment):\n    turns = 0\n    while True:\n        turns += 1"
    execute(page, f"{endless}\narenalab.limits.user_seconds = 1\ns.what_if(planner=endless)")
    page.locator(".al-trouble", has_text="still running").wait_for()
    assert int(page.locator("[data-variable=turns] span").inner_text()) > 100


def test_a_picture_is_opened_and_a_kernel_is_stepped_into(page, server, tmp_path):
    Image.fromarray((255 * arenalab.digit(3).reshape(8, 8)).astype("uint8")).save(tmp_path / "three.png")
    run_all(page, server, "picture.ipynb", notebook_of('import arenalab as a; a.step(a.example("digits"), at=-2)'))
    view = page.locator(".al")
    with page.expect_file_chooser() as chooser:
        view.get_by_role("button", name="Open").click()
    chooser.value.set_files(tmp_path / "three.png")
    assert view.locator(".al-score b").first.inner_text() == "[3]"
    for _ in range(3):
        view.press("i")
    view.locator("[data-variable=depth]", has_text="10").wait_for()


def test_work_is_there_after_a_reload(page, server):
    visit(page, server, "01-why-an-arena.ipynb")
    execute(page, "import arenalab")
    cell = page.locator(".jp-CodeCell", has_text="def tensor_bytes")
    cell.locator(".cm-content").click()
    page.keyboard.press("ControlOrMeta+a")
    answer = "def tensor_bytes(shape, dtype): return __import__('numpy').empty(shape, dtype).nbytes"
    page.keyboard.insert_text(f'{answer}\narenalab.exercise("tensor_bytes").check(tensor_bytes)')
    command(page, "notebook:run-cell")
    cell.locator(".al-verdict[data-status=right]").wait_for()
    page.wait_for_function(f"!{NOTEBOOK}.model.dirty")  # saved with no key pressed

    page.reload()
    assert answer in cell.inner_text()
    cell.locator(".al-verdict[data-status=right]").wait_for()
    page.wait_for_function(KERNEL_IS_IDLE)
    assert execute(page, "import arenalab; print(arenalab.progress())").startswith("1 of ")


@pytest.mark.parametrize("status", ["unsolved", "right"])
@pytest.mark.parametrize("lesson", lessons(), ids=lambda lesson: lesson.stem)
def test_every_notebook_runs(page, server, lesson, status):
    notebook = solved(lesson) if status == "right" else nbformat.read(lesson, 4)
    checks = [cell for cell in notebook.cells if cell.cell_type == "code" and CHECK.search(cell.source)]
    outputs = run_all(page, server, f"my-{lesson.name}", notebook)
    html = "".join("".join(output.get("data", {}).get("text/html", "")) for output in outputs)
    assert re.findall(r'data-status="(\w+)"', html) == [status] * len(checks)
