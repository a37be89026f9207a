import json
import os
import sys
import sysconfig
import time
import zipfile
from pathlib import Path
from urllib.parse import unquote

import nbformat
import pytest
from hatchling.builders.wheel import WheelBuilder

import arenalab
from arenalab.common.errors import ModelError, UsageError
from arenalab.course import workspace
from arenalab.course.lesson_files import TOUR, course_files, lessons
from browser import KERNEL_IS_IDLE, command, execute, jupyter_lab

ROOT = Path(__file__).parents[2]


@pytest.fixture
def opened(monkeypatch, tmp_path):
    """Does all but start the server, and returns the notebook that it would open."""
    started = []
    monkeypatch.setattr(workspace, "_serve", started.append)
    monkeypatch.chdir(tmp_path)

    def open_lab(model=None):
        workspace.open_lab(Path("mine"), model)
        url = next(flag for flag in started[-1] if "default_url" in flag)
        return tmp_path / "mine" / unquote(url.rpartition("/")[2])

    return open_lab


def run(path):
    names = {}
    for cell in nbformat.read(path, as_version=4).cells:
        if cell.cell_type == "code":
            exec(cell.source, names)
    return names


def test_edits_stay_and_deleted_lessons_come_back(opened):
    tour = opened()
    assert tour.name == TOUR
    last = tour.with_name(lessons()[-1].name)
    last.unlink()
    tour.write_text("my answers")
    opened()
    assert tour.read_text() == "my answers"
    assert sorted(os.listdir(tour.parent)) == [file.name for file in course_files()]


@pytest.mark.parametrize("name", ["my model.tflite", "模型 #1?%.bin", 'it\'s "a"\\\n{b}', "...", "x" * 250])
def test_the_notebook_steps_a_model_of_any_name(opened, monkeypatch, name):
    arenalab.example("chain").save(name)
    notebook = opened(name)
    monkeypatch.chdir(notebook.parent)
    assert run(notebook)["stepper"].plan.arena_bytes == arenalab.plan(arenalab.example("chain")).arena_bytes


def test_the_notebook_steps_an_example(opened):
    assert run(opened("example:loop"))["stepper"].trace.model.name == "loop"


def test_a_models_notebook_is_reopened_with_its_edits(opened):
    notebook = opened("example:chain")
    edited = notebook.read_text(encoding="utf-8").replace("Your model", "My model")
    notebook.write_text(edited, encoding="utf-8")
    assert opened("example:chain") == notebook
    assert notebook.read_text(encoding="utf-8") == edited


@pytest.mark.parametrize("content", [None, "", "[]", '{"nbformat": 4}', '{"metadata": {"arenalab": 1}}'])
def test_another_file_of_that_name_is_kept(opened, content):
    taken = opened("example:chain")
    if content is not None:
        taken.write_text(content)
    before = taken.read_bytes()
    arenalab.example("loop").save("chain.tflite")
    assert opened("chain.tflite").name == "step-chain-2.ipynb"
    assert taken.read_bytes() == before


@pytest.mark.parametrize(("model", "error"), [("absent.tflite", ModelError), ("example:absent", UsageError)])
def test_a_bad_model_leaves_nothing_behind(opened, tmp_path, model, error):
    with pytest.raises(error, match="absent"):
        opened(model)
    assert list(tmp_path.iterdir()) == []


def test_the_command_opens_the_notebook_on_this_interpreter(browser, tmp_path, monkeypatch):
    other = tmp_path / "elsewhere" / "kernels" / "python3"
    other.mkdir(parents=True)
    (other / "kernel.json").write_text(json.dumps({"argv": ["false"], "display_name": "Other", "language": "python"}))
    monkeypatch.setenv("JUPYTER_PATH", str(other.parents[1]))
    launch = [sys.executable, "-m", "arenalab", "lab", "example:chain", "--folder", "my coursé", "--jupyter"]
    with jupyter_lab(browser, tmp_path, launch) as lab:
        page = browser.new_page()
        page.set_default_timeout(90_000)
        page.goto(f"{lab.url}/?token={lab.token}")
        page.wait_for_function(KERNEL_IS_IDLE)
        command(page, "notebook:run-all-cells")
        page.wait_for_selector(".al[data-step='0']")
        assert execute(page, "import sys; print(sys.prefix)") == sys.prefix
        assert "usage: arenalab" in execute(page, "!arenalab --help")

        command(page, "terminal:create-new")
        page.locator(".xterm-screen").click()
        page.keyboard.type("command -v arenalab > found.part; mv found.part found\n")
        found, deadline = tmp_path / "my coursé" / "found", time.monotonic() + 90
        while not found.exists() and time.monotonic() < deadline:
            page.wait_for_timeout(100)
        assert found.read_text().startswith(sysconfig.get_path("scripts"))


def test_the_wheel_holds_the_notebooks_and_web_files(tmp_path):
    [wheel] = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    data = [*ROOT.glob("arenalab/*/web/*"), *ROOT.glob("arenalab/course/digits/*.*")]
    web = {path.relative_to(ROOT).as_posix() for path in data}
    notebooks = {f"arenalab/course/notebooks/{path.name}" for path in course_files()}
    assert {f"arenalab/course/notebooks/{TOUR}", "arenalab/views/web/stepper.js"} <= web | notebooks
    with zipfile.ZipFile(wheel) as archive:
        assert web | notebooks <= set(archive.namelist())
