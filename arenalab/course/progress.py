"""How far a learner has come, by the verdicts that are saved in their notebooks. No code is run."""

import json
import os
import re
from dataclasses import dataclass
from html import escape
from pathlib import Path

from arenalab.common.errors import UsageError
from arenalab.common.wording import printable
from arenalab.course.feedback import COLOURS
from arenalab.course.syllabus import Task, syllabus

SAVED = re.compile(r'data-exercise="(\w+)" data-status="(right|wrong|unsolved)"')
SIGNS = {"right": "✓", "wrong": "✗", "unsolved": "·"}
BEST_LAST = ["unsolved", "wrong", "right"]


@dataclass(frozen=True, repr=False)
class CourseProgress:
    statuses: dict[str, str]  # "right", "wrong" or "unsolved", for every exercise by name

    @property
    def headline(self) -> str:
        solved = list(self.statuses.values()).count("right")
        return f"{solved} of {len(self.statuses)} exercises are solved, in the notebooks as they were last saved."

    def __repr__(self) -> str:
        width = max(len(lesson.title) for lesson in syllabus())
        rows = [f"{lesson.title:{width}}  {'  '.join(map(self._text, lesson.tasks))}" for lesson in syllabus()]
        return "\n".join([self.headline, *rows])

    def _repr_html_(self) -> str:
        left = 'style="text-align: left"'
        rows = "".join(
            f'<tr><td {left}><a href="{lesson.file}">{escape(lesson.title)}</a></td>'
            f"{''.join(f'<td {left}>{self._html(task)}</td>' for task in lesson.tasks)}</tr>"
            for lesson in syllabus()
        )
        return f"<p>{self.headline}</p><table>{rows}</table>"

    def _text(self, task: Task) -> str:
        return f"{SIGNS[self.statuses[task.name]]} {task.number:4}"

    def _html(self, task: Task) -> str:
        status = self.statuses[task.name]
        look = "opacity: 0.6" if status == "unsolved" else f"color: {COLOURS[status]}; font-weight: bold"
        return f'<span title="{task.name}" style="{look}">{self._text(task)}</span>'


def progress(folder: str | os.PathLike[str] = ".") -> CourseProgress:
    """Which exercises are solved in the notebooks of a folder. Where there are copies, the best one counts."""
    if not isinstance(folder, str | os.PathLike) or not Path(folder).expanduser().is_dir():
        raise UsageError(f"{printable(str(folder))} is not a folder. Give the one that holds your notebooks.")
    statuses = {task.name: "unsolved" for lesson in syllabus() for task in lesson.tasks}
    for path in Path(folder).expanduser().glob("*.ipynb"):
        for name, status in _saved_verdicts(path):
            if name in statuses:
                statuses[name] = max(statuses[name], status, key=BEST_LAST.index)
    return CourseProgress(statuses)


def _saved_verdicts(path: Path) -> list[tuple[str, str]]:
    """Read as plain JSON, since a browser's Python has no nbformat. A damaged notebook has none."""
    try:
        outputs = [output for cell in json.loads(path.read_bytes())["cells"] for output in cell.get("outputs", ())]
        return SAVED.findall("".join("".join(output.get("data", {}).get("text/html", "")) for output in outputs))
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        return []
