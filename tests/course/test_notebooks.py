import os
import re
import shutil
from pathlib import Path
from zipfile import ZipFile

import nbformat
import numpy as np
import pytest
from nbclient import NotebookClient

import arenalab
from arenalab.course.debugger import debug
from arenalab.course.lessons import EXERCISES
from arenalab.course.lessons.overlap import safe_lead
from arenalab.course.networks import wake_word
from arenalab.course.strip_picture import strip_picture
from arenalab.course.trials import results
from arenalab.micro.planning.overlap import Overlaps
from browser import command, execute

FOLDER = Path(__file__).parents[2] / "notebooks"
NOTEBOOKS = sorted(FOLDER.glob("*.ipynb"))
CHECK = re.compile(r'arenalab\.exercise\("(\w+)"\)\.check\(\1\)$')
each_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)


def code_cells(notebook):
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


def exercises_in(notebook):
    return [found[1] for cell in code_cells(notebook) if (found := CHECK.search(cell.source))]


def test_the_course_sets_every_exercise_once():
    assert len(NOTEBOOKS) == 18
    assert sorted(name for path in NOTEBOOKS for name in exercises_in(nbformat.read(path, 4))) == sorted(EXERCISES)


@each_notebook
def test_it_ships_clean_and_its_links_lead_somewhere(path):
    notebook = nbformat.read(path, 4)
    nbformat.validate(notebook)
    assert notebook.metadata.kernelspec.name == "python3"
    assert not any(cell.outputs or cell.execution_count for cell in code_cells(notebook))
    for cell in notebook.cells:
        for link in re.findall(r"\]\((\S+\.(?:ipynb|md))\)", cell.source):
            assert (FOLDER / link).exists()
    assert any("](glossary.md)" in cell.source for cell in notebook.cells)


@each_notebook
def test_it_runs_unsolved_without_a_complaint(path, tmp_path):
    notebook = nbformat.read(path, 4)
    NotebookClient(notebook, timeout=300, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = [output for cell in code_cells(notebook) for output in cell.outputs]
    assert [output.text for output in outputs if output.get("name") == "stderr"] == []
    pages = [output.get("data", {}).get("text/html", "") for output in outputs]
    assert re.findall(r'data-status="(\w+)"', "".join(pages)) == ["unsolved"] * len(exercises_in(notebook))
    assert os.listdir(tmp_path) == []
    for output, following in zip(outputs, [*pages[1:], ""], strict=True):  # saved, a widget says "model not found"
        assert "application/vnd.jupyter.widget-view+json" not in output.get("data", {}) or "al-still" in following


@pytest.mark.parametrize("path", NOTEBOOKS[1:], ids=lambda path: path.stem)
def test_each_solution_works_when_pasted_into_its_cell(path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"display": print}
    for cell in code_cells(nbformat.read(path, 4)):
        if found := CHECK.search(cell.source):
            exec(arenalab.exercise(found[1]).solution(), names)
            verdict = eval(found[0], names)
            assert verdict, verdict
        else:
            exec(cell.source, names)
    if "project" in path.name:
        assert names["verdict"] and names["is_the_same"]
        assert "meter_model/meter_model_self_test.cpp" in ZipFile("meter_model.zip").namelist()


@pytest.mark.parametrize("where", [{}, {"target": "cortex-m4"}, {"delegate": "xnnpack"}], ids=str)
def test_the_checklist_takes_a_model_of_strings_which_micro_cannot_run(where):
    g = arenalab.Graph("strings")
    g.output(g.gather(g.input("words", (3,), "string"), [0]))
    _, *cells = code_cells(nbformat.read(FOLDER / "16-your-own-model.ipynb", 4))
    names = {"arenalab": arenalab, "model": g, "where": where, "budget": "1 MiB"}
    assert ("does not run" in eval(cells[0].source, names).headline) == ("target" in where)
    for cell in cells:
        exec(cell.source, names)


def test_the_log_in_the_lesson_on_boards_is_the_one_that_its_story_gives():
    text, model = (FOLDER / "12-to-a-board.ipynb").read_text(encoding="utf-8"), arenalab.example("digits_int8")
    [log] = set(re.findall(r"Failed to resize buffer\. Requested: \d+, available \d+, missing: \d+", text))
    copied = arenalab.plan(model, target="cortex-m4").smallest_arena_bytes
    requested, available, missing = map(int, re.findall(r"\d+", log))
    assert f"arena_size={copied} + {missing}" in text and requested - available == missing
    assert f"lacks {missing:,} B" in arenalab.record(model, target="esp32-s3", arena_size=copied).stopped.reason
    found = arenalab.diagnose(model, log, target="esp32-s3")
    assert found.is_confirmed and arenalab.exercise("arena_for_the_s3").check(found.arena_bytes)


def test_the_rule_in_the_lesson_on_overlap_gives_the_engines_lead_by_whole_pixels():
    for stride, filters in [(1, 2), (1, 8), (2, 8), (2, 12)]:
        g = arenalab.Graph()
        g.output(y := g.conv(g.input("x", (1, 1, 15, 4)), filters, size=(1, 3), stride=stride, padding="valid"))
        main = g.build().main
        exact = Overlaps(main.tensors, arenalab.target("python")).safe_lead(main.nodes[0])
        assert safe_lead(y.shape[2], stride, 16, 4 * filters) == exact + 4  # a kernel reads before it writes a float


def test_the_picture_of_strips_names_the_rows_that_each_needs():
    assert re.findall(r"\(\d+, \d+\)", strip_picture([8]).data) == [
        *("(0, 19)", "(0, 17)", "(0, 8)"),
        *("(16, 35)", "(16, 33)", "(8, 16)"),
    ]
    with pytest.raises(arenalab.ArenalabError, match="rising"):
        strip_picture([8, 4])


def test_the_debugger_opens_inside_the_learners_function_even_if_it_raises():
    def unwritten(buffers, alignment):
        raise NotImplementedError

    def stacked(buffers, alignment):
        return {buffer.id: 4096 * buffer.id for buffer in buffers}

    for planner in (unwritten, stacked):
        debugger = debug(arenalab.example("chain"), planner=planner)
        assert debugger.line[0] == __file__ and "buffers" in debugger.variables


def test_streaming_gives_the_whole_windows_answer_for_less_work_in_more_memory():
    sound = np.random.default_rng(1).standard_normal((1, 32, 1, 40), np.float32)
    streamed = results(arenalab.record(wake_word(), np.split(sound, 32, axis=1), runtime="micro"))
    assert np.allclose(np.ravel(streamed[-3:]), results(arenalab.record(wake_word(32), sound))[0], atol=1e-5)
    whole, streaming = (arenalab.plan(wake_word(frames), target="cortex-m4") for frames in (30, 1))
    assert round(whole.multiply_accumulates / streaming.multiply_accumulates) == 18
    assert streaming.verdict and streaming.needed_bytes > whole.needed_bytes


def test_a_learner_solves_an_exercise_in_jupyterlab(lab):
    shutil.copy(FOLDER / "01-why-an-arena.ipynb", lab.folder)
    page = lab.open("01-why-an-arena.ipynb", run=False)
    execute(page, "import arenalab")
    cell = page.locator(".jp-CodeCell", has_text="def back_to_back")

    def attempt(body):
        cell.locator(".cm-content").click()
        page.keyboard.press("ControlOrMeta+a")
        check = 'arenalab.exercise("back_to_back").check(back_to_back)'
        page.keyboard.insert_text(f"def back_to_back(buffers, alignment):\n    {body}\n{check}")
        command(page, "notebook:run-cell")

    attempt("return {buffer.id: 0 for buffer in buffers}")
    verdict = cell.locator(".al-verdict[data-status=wrong]")
    assert "has 1 node" in verdict.inner_text()
    cell.locator(".al[data-decision=invoked]").wait_for()

    first_hint, second_hint = verdict.get_by_text("running total"), verdict.get_by_text("own size")
    assert not first_hint.is_visible()
    verdict.get_by_text("Hint 1 of").click()
    assert first_hint.is_visible() and not second_hint.is_visible()

    attempt("return {b.id: sum(a.size for a in buffers[:n]) for n, b in enumerate(buffers)}")
    assert "Solved" in cell.locator(".al-verdict[data-status=right]").inner_text()
    cell.locator(".al[data-decision=committed]").wait_for()
    assert page.errors == []


def test_a_learner_solves_a_puzzle_by_dragging(lab):
    page = lab.run(
        'import arenalab; s = arenalab.edit(arenalab.example("fragmented"), controls=False); s',
        'arenalab.exercise("fragment_puzzle").check(s)',
    )
    page.wait_for_selector(".al-movable")

    def box(name):
        page.wait_for_timeout(1000)  # the boxes slide into place
        number = page.locator("[data-tensor]", has_text=re.compile(f"^{name}$")).first.get_attribute("data-tensor")
        return page.locator(f".al-movable[data-tensor='{number}']").bounding_box()

    def drag(grabbed, onto):
        """Until its bottom edge is at the height `onto`."""
        x, y = grabbed["x"] + grabbed["width"] * 0.75, grabbed["y"] + grabbed["height"] / 2
        page.mouse.move(x, y)
        page.mouse.down()
        page.mouse.move(x, onto - grabbed["height"] / 2, steps=5)
        page.mouse.up()

    drag(box("y"), onto=box("x")["y"])
    drag(box("c"), onto=box("x")["y"])
    drag(box("d"), onto=box("c")["y"])
    page.wait_for_selector("text=high water 1,792 B")

    cell = page.locator(".jp-CodeCell", has_text="check(s)")
    page.locator(".cm-content", has_text='"d"').wait_for()  # written into the editor's own cell
    command(page, "notebook:run-all-cells")  # a new stepper, as after quitting
    assert cell.locator(".al-verdict").get_attribute("data-status") == "right"


def test_the_boxes_that_lesson_2_asks_for_are_labelled(lab):
    *_, chart = code_cells(nbformat.read(FOLDER / "02-lifetimes.ipynb", 4))
    page = lab.run(f"import arenalab\n{chart.source}")
    for name in ("down1", "down2", "down3"):
        page.locator(".bartext", has_text=name).wait_for(state="attached")
        assert page.locator(".bartext", has_text=name).bounding_box()["height"] > 8
