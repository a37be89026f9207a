"""Whose notebooks are whose, and the table of learner by exercise."""

import csv
import io
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from arenalab.common.errors import UsageError
from arenalab.common.wording import printable, without_formulas
from arenalab.course.lesson_files import lessons
from arenalab.course.syllabus import Task, syllabus

SIGNS = {"": "", "not run": "?", "unsolved": ".", "wrong": "x", "borrowed": "b", "right": "+"}  # the best comes last
LEGEND = "+ right   x wrong   . unsolved   b borrowed   ? never reached its check   blank: not handed in"


def handed_in(paths: Iterable[Path]) -> dict[Path, str]:
    """Each notebook's learner: the folder below the one given, or else what its name adds to the lesson's."""
    found = {}
    for path in paths:
        if not path.exists():
            raise UsageError(f"There is no {printable(str(path))}. Give notebooks, or folders of them.")
        for notebook in sorted(path.rglob("*.ipynb")) if path.is_dir() else [path]:
            below = notebook.relative_to(path).parts
            if not any(part.startswith((".", "__MACOSX")) for part in below):  # checkpoints, and an archive's litter
                found[notebook] = below[0] if len(below) > 1 else _learner(notebook)
    if not found:
        raise UsageError("There are no notebooks there. Give .ipynb files, or folders of them.")
    return found


def _learner(notebook: Path) -> str:
    """A name that is only the lesson's says nothing, and then the folder's is taken."""
    lesson_names = "|".join(re.escape(lesson.stem) for lesson in lessons())
    rest = re.sub(rf"{lesson_names}|\(\d+\)$|-Copy\d+$", "", notebook.stem)  # as browsers and Jupyter number copies
    return rest.strip(" -_.") or notebook.absolute().parent.name


@dataclass
class Gradebook:
    rows: dict[str, dict[str, str]] = field(default_factory=dict)  # by learner, each exercise's status

    def enter(self, learner: str, statuses: dict[str, str]) -> None:
        """Of two attempts at one exercise, the better counts."""
        row = self.rows.setdefault(learner, {})
        for name, status in statuses.items():
            row[name] = max(row.get(name, ""), status, key=list(SIGNS).index)

    @property
    def tasks(self) -> list[Task]:
        """Those of every lesson that anyone handed in."""
        seen = {name for row in self.rows.values() for name in row}
        return [task for lesson in syllabus() if seen & {t.name for t in lesson.tasks} for task in lesson.tasks]

    def __str__(self) -> str:
        table = [["learner", "right", *(task.number for task in self.tasks)]]
        table += [[printable(learner), right, *map(SIGNS.__getitem__, rest)] for learner, right, *rest in self._cells()]
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        return "\n".join([*(" ".join(map(str.ljust, row, widths)).rstrip() for row in table), "", LEGEND])

    def to_csv(self) -> str:
        writer = csv.writer(text := io.StringIO(), lineterminator="\n")
        writer.writerow(["learner", "right", *(f"{task.number} {task.name}" for task in self.tasks)])
        writer.writerows([without_formulas(printable(learner)), *rest] for learner, *rest in self._cells())
        return text.getvalue()

    def _cells(self) -> list[list[str]]:
        statuses = {learner: [row.get(task.name, "") for task in self.tasks] for learner, row in self.rows.items()}
        return [[learner, str(row.count("right")), *row] for learner, row in sorted(statuses.items())]
