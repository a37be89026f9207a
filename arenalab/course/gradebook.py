"""The table of learner by exercise."""

import csv
import io
from dataclasses import dataclass, field

from arenalab.common.wording import printable, without_formulas
from arenalab.course.syllabus import Lesson, syllabus

SIGNS = {"": " ", "not run": "?", "unsolved": ".", "wrong": "x", "borrowed": "b", "right": "+"}  # the best comes last
LEGEND = """Under each lesson's number is a sign for each of its exercises:
+ right   x wrong   . unsolved   b borrowed   ? not reached   blank: missing"""


@dataclass
class Gradebook:
    rows: dict[str, dict[str, str]] = field(default_factory=dict)  # by learner, each exercise's status

    def enter(self, learner: str, statuses: dict[str, str]) -> None:
        """Of two attempts at one exercise, the better counts."""
        row = self.rows.setdefault(learner, {})
        for name, status in statuses.items():
            row[name] = max(row.get(name, ""), status, key=list(SIGNS).index)

    @property
    def lessons(self) -> list[Lesson]:
        """Those that anyone handed in."""
        seen = {name for row in self.rows.values() for name in row}
        return [lesson for lesson in syllabus() if seen & {task.name for task in lesson.tasks}]

    def to_text(self, width: int) -> str:
        """Lessons that do not fit in `width` columns go on in a further table."""
        rows = dict(sorted(self.rows.items()))
        names = _padded(["learner", *map(printable, rows)])
        tables = [_joined(names, _padded(["right", *map(_right, rows.values())]))]
        for lesson in self.lessons:
            signs = ("".join(SIGNS[row.get(task.name, "")] for task in lesson.tasks) for row in rows.values())
            column = _padded([lesson.tasks[0].number.partition(".")[0], *signs])
            if len(tables[-1][0]) + 1 + len(column[0]) > width:
                tables.append(names)
            tables[-1] = _joined(tables[-1], column)
        return "\n\n".join([*("\n".join(map(str.rstrip, table)) for table in tables), LEGEND])

    def to_csv(self) -> str:
        tasks = [task for lesson in self.lessons for task in lesson.tasks]
        writer = csv.writer(text := io.StringIO(), lineterminator="\n")
        writer.writerow(["learner", "right", *(f"{task.number} {task.name}" for task in tasks)])
        for learner, row in sorted(self.rows.items()):
            writer.writerow([without_formulas(printable(learner)), _right(row), *(row.get(t.name, "") for t in tasks)])
        return text.getvalue()


def _right(row: dict[str, str]) -> str:
    return str(list(row.values()).count("right"))


def _padded(column: list[str]) -> list[str]:
    return [cell.ljust(max(map(len, column))) for cell in column]


def _joined(left: list[str], right: list[str]) -> list[str]:
    return list(map(" ".join, zip(left, right, strict=True)))
