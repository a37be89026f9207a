import os
import re
import shutil
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

import arenalab
from arenalab.course.lessons import EXERCISES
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
    assert len(NOTEBOOKS) == 12
    assert sorted(name for path in NOTEBOOKS for name in exercises_in(nbformat.read(path, 4))) == sorted(EXERCISES)


@each_notebook
def test_it_ships_clean_and_its_links_lead_somewhere(path):
    notebook = nbformat.read(path, 4)
    nbformat.validate(notebook)
    assert notebook.metadata.kernelspec.name == "python3"
    assert not any(cell.outputs or cell.execution_count for cell in code_cells(notebook))
    for cell in notebook.cells:
        for link in re.findall(r"\]\((\S+\.ipynb)\)", cell.source):
            assert (FOLDER / link).exists()


@each_notebook
def test_it_runs_unsolved_without_a_complaint(path, tmp_path):
    notebook = nbformat.read(path, 4)
    NotebookClient(notebook, timeout=300, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = [output for cell in code_cells(notebook) for output in cell.outputs]
    assert [output.text for output in outputs if output.get("name") == "stderr"] == []
    pages = [output.get("data", {}).get("text/html", "") for output in outputs]
    assert re.findall(r'data-status="(\w+)"', "".join(pages)) == ["unsolved"] * len(exercises_in(notebook))
    assert os.listdir(tmp_path) == []


@pytest.mark.parametrize("path", NOTEBOOKS[1:], ids=lambda path: path.stem)
def test_each_solution_works_when_pasted_into_its_cell(path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for cell in code_cells(nbformat.read(path, 4)):
        if found := CHECK.search(cell.source):
            exec(arenalab.exercise(found[1]).solution(), names)
            verdict = eval(found[0], names)
            assert verdict, verdict
        else:
            exec(cell.source, names)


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
        'import arenalab; s = arenalab.step(arenalab.example("fragmented"), at="planned", controls=False); s'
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
    assert "Solved" in execute(page, 'print(arenalab.exercise("fragment_puzzle").check(s))')
