"""The instructor's copy of the course, with every exercise solved."""

from pathlib import Path

import nbformat

from arenalab.common.errors import UsageError
from arenalab.common.files import make_folder, write_atomically
from arenalab.common.wording import printable
from arenalab.course.lesson_files import CHECK, GLOSSARY, lessons
from arenalab.course.lessons import exercise


def solved(lesson: Path) -> nbformat.NotebookNode:
    notebook = nbformat.read(lesson, as_version=4)
    for cell in notebook.cells:
        if cell.cell_type == "code" and (check := CHECK.search(cell.source)):
            solution = exercise(check["name"]).solution()
            cell.source = solution + ("\n\n\n" if "def " in solution else "\n\n") + check[0]
    return notebook


def write_solutions(folder: Path) -> Path:
    """A notebook that is there already may hold someone's work, so then nothing is written."""
    folder = make_folder(folder)
    notebooks = {folder / lesson.name: nbformat.writes(solved(lesson)).encode() + b"\n" for lesson in lessons()}
    notebooks[folder / GLOSSARY.name] = GLOSSARY.read_bytes()
    for path, content in notebooks.items():
        if path.exists() and not (path.is_file() and path.read_bytes() == content):
            raise UsageError(f"{printable(str(path))} is there already, and differs. Choose an empty folder.")
    for path, content in notebooks.items():
        write_atomically(path, content)
    return folder
