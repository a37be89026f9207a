"""The stepper among a notebook's keys, files and kernels."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
import numpy as np
import pytest
from playwright.sync_api import expect

import arenalab
from browser import KERNEL_IS_IDLE, PROJECTOR, command, execute, jupyter_lab

ROOT = Path(__file__).parents[2]
TOUR = "import arenalab; s = arenalab.step(arenalab.example('tour')); s"
NOTEBOOK = "jupyterapp.shell.currentWidget"
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def notebook(lab):
    """As `scripts/lab` leaves it on a small projector: with the file browser open."""
    page = lab.run(TOUR, "", viewport={"width": 1280, "height": 720}, unfolded=True)
    page.evaluate("jupyterapp.shell.expandLeft()")
    expect(page.locator(".al")).to_be_visible()
    yield page
    page.close()


@pytest.fixture
def view(notebook):
    execute(notebook, "s.reset(); s.open_model(arenalab.example('tour')); s.step = 1")
    expect(notebook.locator(".al")).to_have_attribute("data-step", "1")
    yield notebook.locator(".al")
    assert [error for error in notebook.errors if "blob:" in error] == []


def test_it_fits_the_pane_of_a_small_projector(notebook, view):
    for phase in view.locator(".al-phases button").all():
        phase.click()
        assert view.bounding_box()["height"] <= notebook.locator(".jp-Notebook").bounding_box()["height"]
        view.scroll_into_view_if_needed()
        for part in (".al-buttons", ".al-sentence", ".al-plot", ".al-marked"):
            expect(view.locator(part)).to_be_in_viewport(ratio=0.99)
        expect(view.locator(".al-source .al-now")).to_be_in_viewport()
    panes = {pane.get_attribute("aria-label"): pane.bounding_box() for pane in view.locator(".al-pane:visible").all()}
    assert max(panes, key=lambda name: panes[name]["width"] * panes[name]["height"]) == "arena"


def test_full_screen_has_larger_type(notebook, view):
    size = "sentence => parseFloat(getComputedStyle(sentence).fontSize)"
    before = view.locator(".al-sentence").evaluate(size)
    view.get_by_role("button", name="Full screen").click()
    notebook.wait_for_function("document.fullscreenElement")
    assert view.locator(".al-sentence").evaluate(size) > 1.4 * before
    notebook.keyboard.press("f")
    notebook.wait_for_function("!document.fullscreenElement")


def test_the_keys_work_after_any_click_and_in_capitals(notebook, view):
    def choose_a_speed():
        view.get_by_label("Steps a second").click()
        view.get_by_label("Steps a second").select_option("4")

    for click in (view.get_by_label("Next decision").click, choose_a_speed, view.locator(".al-code").click):
        click()
        step = int(view.get_attribute("data-step"))
        notebook.keyboard.press("ArrowRight")
        expect(view).to_have_attribute("data-step", str(step + 1))
    notebook.keyboard.press("ArrowDown")
    assert notebook.evaluate(f"{NOTEBOOK}.content.activeCellIndex") == 0
    notebook.keyboard.press("Shift+P")
    expect(view).to_have_attribute("data-decision", "invoked")


def test_the_notebook_keeps_its_own_keys(notebook, view):
    notebook.evaluate(f"{NOTEBOOK}.model.cells.get(1).sharedModel.setSource('# changed')")
    notebook.wait_for_function(f"{NOTEBOOK}.model.dirty")
    view.locator(".al-sentence").click(position={"x": 2, "y": 2})
    notebook.keyboard.press("ControlOrMeta+s")
    notebook.wait_for_function(f"!{NOTEBOOK}.model.dirty")
    view.focus()
    notebook.keyboard.press("Escape")
    expect(view).not_to_be_focused()
    view.focus()
    notebook.keyboard.press("Shift+Enter")
    expect(view).to_have_attribute("data-step", "0")  # the cell ran again


def test_enter_moves_a_tensor(notebook, view):
    execute(notebook, "s.go_to('planned'); s.selected = 'a'")
    view.get_by_label("Move to").fill("4k")
    notebook.keyboard.press("Enter")
    expect(view.locator("[data-fact=offset]")).to_have_text("4,096 to 4,864")


def test_a_mistyped_breakpoint_stays_to_be_read(view):
    view.get_by_role("button", name="Breakpoints").click()
    view.get_by_label("Break on", exact=True).select_option("bytes")
    for typed, complaint, chips in (("1k-", "like 1k-2k", 0), ("1k-2k", "^$", 1), ("1024-2048", "already set", 1)):
        view.get_by_label("What to break on").fill(typed)
        view.get_by_role("button", name="Add").click(click_count=2 if not chips else 1)
        expect(view.locator(".al-complaint")).to_have_text(re.compile(complaint))
        expect(view.locator(".al-breakpoints .al-chip")).to_have_count(chips)
    view.get_by_role("button", name="Breakpoints").click()


def test_a_click_on_an_element_explains_it(notebook, view):
    execute(notebook, "s.go_to('Invoke'); s.step += 1")
    expect(view).to_have_attribute("data-decision", "invoked")
    view.locator(".al-map").click(position={"x": 1, "y": 1})
    wanted = arenalab.why(arenalab.example("tour")).value("skip", 0)
    expect(view.locator(".al-explained h4")).to_have_text(wanted.title)
    expect(view.locator(".al-plot")).to_be_visible()
    for typed, notice, element in (("0, 12, 0, 0", "has no element", "0"), ("0, 0, 0, 3", "^$", "3")):
        view.get_by_label("Element", exact=True).fill(typed)
        notebook.keyboard.press("Enter")
        expect(view.locator(".al-notice")).to_have_text(re.compile(notice))
        expect(view).to_have_attribute("data-element", element)
    view.press("Escape")
    expect(view.locator(".al-variables")).to_be_hidden()


def test_no_plain_letter_reaches_the_notebook(notebook, view):
    cells = f"JSON.stringify({NOTEBOOK}.model.toJSON().cells.map((cell) => [cell.cell_type, cell.source]))"
    before = notebook.evaluate(cells)
    view.locator(".al-sentence").click(position={"x": 2, "y": 2})
    for key in [*"xmabddvzy1", "Shift+M", "Enter"]:
        notebook.keyboard.press(key)
    assert notebook.evaluate(cells) == before
    expect(view).to_be_focused()


def test_a_large_upload_is_opened_and_one_over_the_limit_is_refused(notebook, view, tmp_path):
    g = arenalab.Graph()
    g.output(g.gather(g.constant(np.ones((5000, 1050), np.float32)), g.input("row", (1,), "int32")))
    g.save(tmp_path / "large.tflite")
    assert (tmp_path / "large.tflite").stat().st_size > 20 * 2**20
    for limit, part, words in ((2**20, "notice", "upload_bytes"), (2**28, "model", "large")):
        execute(notebook, f"arenalab.limits.upload_bytes = {limit}")
        with notebook.expect_file_chooser() as chooser:
            view.get_by_role("button", name="Open").click()
        chooser.value.set_files(tmp_path / "large.tflite")
        expect(view.locator(f".al-{part}")).to_contain_text(words)


def test_a_long_trace_is_whole_once_its_cell_has_run_even_if_it_was_not_displayed(notebook):
    make = "g = arenalab.Graph(); x = g.input('x', (4,))\nfor _ in range(500): x = g.neg(x)\ng.output(x)"
    is_opening = "print('isOpening' in long.view.drawing)"
    assert execute(notebook, f"{make}\nlong = arenalab.step(g); {is_opening}") == "True"
    assert execute(notebook, f"{is_opening}; long.close()") == "False"


def test_compare_with_real_from_a_cell(notebook):
    pytest.importorskip("ai_edge_litert")
    code = "print(bool(arenalab.compare_with_real(arenalab.example('tour'))))"
    assert execute(notebook, code) == "True"


def test_a_restart_is_told_and_a_reopened_notebook_shows_a_picture(lab):
    page = lab.run(TOUR, "s.as_page()")
    view, framed = page.locator(".al"), page.frame_locator(".jp-OutputArea iframe").locator(".al")
    for stepper in (view, framed):
        stepper.press("ArrowRight")
        expect(stepper).to_have_attribute("data-step", "1")
    expect(page.locator(".al-still")).to_be_hidden()
    page.evaluate(f"{NOTEBOOK}.context.save()")
    name = page.evaluate(f"{NOTEBOOK}.context.path")

    page.evaluate(f"{NOTEBOOK}.sessionContext.restartKernel()")
    expect(view.locator(".al-notice")).to_contain_text("run the cell again")
    expect(view.get_by_role("button", name="Open")).to_be_disabled()
    view.press("ArrowRight")
    expect(view).to_have_attribute("data-step", "2")
    page.evaluate(f"{NOTEBOOK}.sessionContext.shutdown()")
    page.close()

    page = lab.open(name, run=False)
    expect(page.locator(".al-still img")).to_be_visible()
    expect(page.locator(".al-still")).to_contain_text("Run the cell")
    expect(page.get_by_text("Error displaying widget")).to_be_hidden()
    command(page, "notebook:run-all-cells")
    expect(page.locator(".al")).to_be_visible()
    expect(page.locator(".al-still")).to_be_hidden()
    page.close()


def assert_steps(browser, url):
    """Runs the cells up to the first stepper. Returns the path of the notebook that was open."""
    page = browser.new_page(viewport=PROJECTOR)
    page.set_default_timeout(90_000)
    page.goto(url)
    page.wait_for_function(KERNEL_IS_IDLE)
    path = page.evaluate(f"{NOTEBOOK}.context.path")
    first = "cells.findIndex((cell) => cell.type === 'code' && cell.sharedModel.source.includes('step('))"
    page.evaluate(f"const cells = [...{NOTEBOOK}.model.cells]; {NOTEBOOK}.content.activeCellIndex = {first}")
    command(page, "notebook:run-all-above")
    command(page, "notebook:run-cell")
    page.locator(".al").first.press("End")
    expect(page.locator(".al").first).to_have_attribute("data-decision", "invoke finished")
    page.close()
    return path


def test_notebook_7(browser, tmp_path):
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(TOUR)])
    notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python 3"}
    nbformat.write(notebook, tmp_path / "tour.ipynb")
    launch = [sys.executable, "-m", "notebook", "--JupyterNotebookApp.expose_app_in_browser=True"]
    with jupyter_lab(browser, tmp_path, launch) as lab:
        assert_steps(browser, f"{lab.url}/notebooks/tour.ipynb?token={lab.token}")


def test_binders_files_open_the_tour(browser, tmp_path):
    """Less the installation, which tests/installs.py tries."""
    for folder in ("binder", "notebooks"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    script = re.sub(r"(?m)^python -m pip .*", "", (ROOT / "binder/postBuild").read_text())
    spaces = tmp_path / "spaces"
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"JUPYTERLAB_WORKSPACES_DIR": str(spaces), "PATH": path}
    subprocess.run(["bash", "-c", script], cwd=tmp_path, env=environment, check=True)
    launch = ["binder/start", sys.executable, "-m", "jupyterlab", f"--LabApp.workspaces_dir={spaces}"]
    with jupyter_lab(browser, tmp_path, launch) as lab:
        assert assert_steps(browser, f"{lab.url}/lab?token={lab.token}") == "notebooks/00-tour.ipynb"
