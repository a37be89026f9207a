"""The learner's own copy of the course, and JupyterLab on it."""

import json
import os
import re
from collections.abc import Sequence
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import quote

import nbformat
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from arenalab.common.files import make_folder, write_atomically
from arenalab.common.wording import printable
from arenalab.course.examples import example
from arenalab.course.lesson_files import KERNEL, TOUR, command_path, course_files
from arenalab.graph.loading import load

WELCOME = """\
# Your model

Choose **Run ▸ Run All Cells**, click the stepper, and use the arrow keys.
For a microcontroller, set `runtime` to `"micro"`. New to arenas? Take [the tour]({tour}) first."""


def open_lab(folder: Path, model: str | None = None, jupyter_flags: Sequence[str] = ()) -> int:
    """Serve `folder` until JupyterLab is shut down, and return its exit status."""
    opening = None if model is None else _opening_code(model)  # first, so that a bad model leaves nothing behind
    folder = copy_course(folder)
    first = TOUR if opening is None else _model_notebook(folder, str(model), opening).name
    print(f"Your notebooks are in {printable(str(folder))}. Press Ctrl+C twice to stop JupyterLab.", flush=True)
    flags = [f"--ServerApp.root_dir={folder}", f"--LabApp.default_url=/lab/tree/{quote(first)}", "--allow-root"]
    if os.name == "posix":  # the default is a login shell, which takes `arenalab` off the PATH, in another folder
        shell = ["sh", "-c", 'cd "$JUPYTER_SERVER_ROOT"; exec "$0"', os.environ.get("SHELL") or "sh"]
        flags.append(f"--ServerApp.terminado_settings={ {'shell_command': shell} }")
    return _serve([*flags, *jupyter_flags])


def copy_course(folder: Path) -> Path:
    """Add the files that `folder` lacks. One that is there may hold the learner's work, so it stays."""
    folder = make_folder(folder)
    for lesson in course_files():
        if not os.path.lexists(folder / lesson.name):
            write_atomically(folder / lesson.name, lesson.read_bytes())
    return folder


def _opening_code(model: str) -> str:
    """The Python expression that opens the model, once it is known to open."""
    name = model.removeprefix("example:")
    if name != model:
        example(name)
        return f"arenalab.example({name!r})"
    load(model)
    return f"arenalab.load({str(Path(model).expanduser().absolute())!r})"


def _model_notebook(folder: Path, model: str, opening: str) -> Path:
    """The notebook made for this model before, or else a new one under a name that is free."""
    stem = re.sub(r"[^\w-]+", "-", Path(model.removeprefix("example:")).stem)[:50].strip("-") or "model"
    for number in count(1):
        path = folder / f"step-{stem}{f'-{number}' if number > 1 else ''}.ipynb"
        if not os.path.lexists(path):
            write_atomically(path, nbformat.writes(_stepping(opening)))
            break
        if _made_for(path) == opening:
            break
    return path


def _stepping(opening: str) -> nbformat.NotebookNode:
    cells = [
        new_markdown_cell(WELCOME.format(tour=TOUR)),
        new_code_cell(
            f'import arenalab\n\nmodel = {opening}\nruntime = "lite"\n\n'
            "stepper = arenalab.step(model, runtime=runtime)\nstepper"
        ),
        new_markdown_cell("How large is the arena, and what is alive at the peak?"),
        new_code_cell("arenalab.plan(model, runtime=runtime)"),
        new_markdown_cell("Does any node read bytes that were overwritten, or never written?"),
        new_code_cell("arenalab.check(model, runtime=runtime)"),
    ]
    kernelspec = {"name": KERNEL, "display_name": "Python 3", "language": "python"}
    return new_notebook(cells=cells, metadata={"kernelspec": kernelspec, "arenalab": {"version": 1, "model": opening}})


def _made_for(path: Path) -> str | None:
    try:
        return json.loads(path.read_bytes())["metadata"]["arenalab"]["model"]
    except (OSError, ValueError, KeyError, TypeError):
        return None


def _serve(flags: list[str]) -> int:
    """In this process, so that JupyterLab itself answers Ctrl+C and signals."""
    from ipykernel.kernelspec import write_kernel_spec
    from jupyterlab.labapp import LabApp

    with TemporaryDirectory(prefix="arenalab-") as home:
        write_kernel_spec(Path(home, "kernels", KERNEL))  # the user's own kernel of this name may not have arenalab
        os.environ["JUPYTER_PATH"] = os.pathsep.join(filter(None, [home, os.environ.get("JUPYTER_PATH")]))
        os.environ["PATH"] = command_path()
        try:
            LabApp.launch_instance(flags)
        except SystemExit as stop:
            return stop.code if isinstance(stop.code, int) else int(stop.code is not None)
    return 0
