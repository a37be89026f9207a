"""Marking a notebook by running it afresh, so that its saved outputs count for nothing."""

import json
from math import ceil
from pathlib import Path
from tempfile import TemporaryDirectory
from time import monotonic
from typing import NamedTuple

from nbclient import NotebookClient
from nbclient.exceptions import CellTimeoutError, DeadKernelError
from nbformat.v4 import new_code_cell, new_notebook

from arenalab.course.gradebook import SIGNS
from arenalab.course.kernel import running
from arenalab.course.lessons import EXERCISES
from arenalab.course.submissions import Submission

# What a learner prints or displays is thrown away, or an endless loop could fill the marker's memory.
SETUP = """import os, sys
sys.stdout = sys.stderr = open(os.devnull, "w")
get_ipython().display_pub.publish = get_ipython().displayhook.write_format_data = lambda *_, **__: None
import arenalab.course.grading
"""
REPORT = "__import__('arenalab.course.grading').course.grading.report({!r})"
SPARE_SECONDS = 60  # for the two cells above, which are not the learner's


class Marked(NamedTuple):
    """A status is a verdict's, or "borrowed", or "not run" if the check was never reached."""

    statuses: dict[str, str]
    trouble: str = ""


def report(path: str) -> None:
    """Called in the learner's kernel. It writes to a file, since a learner can change how IPython shows a value."""
    statuses = {name: str(each.status) for name, each in EXERCISES.items()}
    Path(path).write_text(json.dumps({name: each for name, each in statuses.items() if each and each in SIGNS}))


def marks_of(notebook: Submission, seconds: float) -> Marked:
    if notebook.cells is None:
        return Marked({}, "it cannot be read as a notebook")
    if not any("exercise" in source for source in notebook.cells):
        return Marked({}, "it checks no exercise, so it was not run")
    statuses = dict.fromkeys(notebook.exercises, "not run")
    try:
        with (
            TemporaryDirectory() as folder,
            running(new_notebook(cells=[new_code_cell()]), allow_errors=True) as client,
        ):
            return Marked(statuses, _run(client, notebook.cells, statuses, seconds, Path(folder, "statuses.json")))
    except Exception as error:  # whatever one notebook does, the others are still marked
        return Marked(statuses, f"it could not be run to its end ({type(error).__name__})")


def _run(client: NotebookClient, cells: list[str], statuses: dict[str, str], seconds: float, file: Path) -> str:
    """Returns why it stopped short. `statuses` is updated after every cell, so one that hangs costs only later ones."""
    _execute(client, SETUP, SPARE_SECONDS)
    deadline = monotonic() + seconds
    for number, source in enumerate(cells, 1):
        try:
            _execute(client, source, deadline - monotonic())
            _execute(client, REPORT.format(str(file)), SPARE_SECONDS)
        except CellTimeoutError:
            return f"it was stopped after {seconds:g} s, in code cell {number}"
        except DeadKernelError:
            return f"code cell {number} ended the kernel"
        statuses |= json.loads(file.read_bytes())
    return ""


def _execute(client: NotebookClient, source: str, seconds: float) -> None:
    client.timeout = max(1, ceil(seconds))
    client.execute_cell(new_code_cell(source), 0)
