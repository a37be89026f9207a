"""The notebooks that a class handed in, and whose each one is. Two learners never become one: doubt is refused."""

import io
import json
import os
import re
import zipfile
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, takewhile
from pathlib import Path

from arenalab.common.errors import UsageError
from arenalab.common.wording import listing, printable
from arenalab.course.lesson_files import CHECK, FORMER_NAMES, lessons
from arenalab.course.lessons import EXERCISES

# How course systems name a learner's file or folder. With an id, namesakes stay apart.
SYSTEMS = {
    "Moodle": r"(?P<name>[^/]+?)_(?P<id>\d+)_assignsubmission_file",
    "Blackboard": r"(?P<name>[^/]+?)_attempt_\d{4}(-\d\d){5}",  # the assignment's title comes before the name
    "Brightspace": r"(?P<id>\d+)-\d+ - (?P<name>[^/]+?) ?- [^/]*\b20\d\d\b",
    "Canvas": r"(?P<name>[^/_]+)_(?:LATE_|late_)?(?P<id>\d{3,})_(?P<upload>\d{5,})_",
    "GitHub Classroom": r"(?P<assignment>[^/]+)-submissions/(?P=assignment)-(?P<name>[^/]+)/",
}
NBGRADER_STEPS = {"source", "release", "autograded", "feedback", "solution"}  # beside "submitted"
COPY = r"(-Copy\d+| ?\(\d+\))+$"  # as Jupyter and browsers number them


@dataclass(frozen=True, eq=False)
class Submission:
    path: Path  # which may lead through an archive
    file: Path | zipfile.Path

    @cached_property
    def cells(self) -> list[str] | None:
        """The source of its code cells, if it can be read."""
        try:
            cells = json.loads(self.file.read_bytes())["cells"]
            return ["".join(cell["source"]) for cell in cells if cell["cell_type"] == "code"]
        except Exception:  # of the disk, the archive or the JSON
            return None

    @property
    def exercises(self) -> list[str]:
        return [c["name"] for cell in self.cells or () for c in CHECK.finditer(cell) if c["name"] in EXERCISES]

    @property
    def title(self) -> str:
        return re.sub(COPY, "", self.stem)

    @property
    def stem(self) -> str:
        """With a lesson's present name in place of a former one."""
        return re.sub("|".join(FORMER_NAMES), lambda former: FORMER_NAMES[former[0]], self.path.stem)


Owners = dict[Submission, str]


def handed_in(paths: Iterable[Path]) -> Owners:
    """Each notebook's learner, by a course system's naming, or else by its folder or the name of its file."""
    found = _without_teachers_copies(list({each.path: each for path in paths for each in _found_at(path)}.values()))
    if not found:
        raise UsageError("There are no notebooks there. Give .ipynb files, or folders or zip archives of them.")
    known: Owners = {}
    for system, pattern in SYSTEMS.items():
        known |= _by_system(system, pattern, [each for each in found if each not in known], _top(found))
    others = _by_place([each for each in found if each not in known], _top(found))
    for name in set(known.values()) & set(others.values()):
        raise UsageError(f"Cannot tell whether two learners are called {printable(name)}. Rename one's file.")
    return {each: known.get(each) or others[each] for each in found}


def _found_at(path: Path) -> Iterator[Submission]:
    if not path.exists():
        raise UsageError(f"There is no {printable(str(path))}. Give notebooks, or folders or zip archives of them.")
    path = Path(os.path.abspath(path))
    for file in sorted(path.rglob("*")) if path.is_dir() else [path]:
        if not _is_litter(file.relative_to(path)) and not file.is_dir():
            yield from _unpacked(Submission(file, file), depth=2)  # a download, and a learner's own archive within it


def _unpacked(found: Submission, depth: int) -> Iterator[Submission]:
    suffix = found.path.suffix.lower()
    if suffix == ".ipynb":
        yield found
    elif suffix == ".zip" and depth:
        try:
            archive = zipfile.ZipFile(io.BytesIO(found.file.read_bytes()))
        except Exception:  # it is listed as unreadable, so that its learner is not forgotten
            yield found
            return
        for name in sorted(archive.namelist()):
            inside = Path(name.replace("\\", "/").lstrip("/"))
            if not _is_litter(inside):
                path = found.path.with_suffix("") / inside
                yield from _unpacked(Submission(path, zipfile.Path(archive, name)), depth - 1)


def _is_litter(path: Path) -> bool:
    return any(part.startswith((".", "__MACOSX")) or part == "site-packages" for part in path.parts)


def _top(notebooks: list[Submission]) -> Path:
    """The deepest folder that holds them all."""
    return Path(os.path.commonpath([each.path.parent for each in notebooks]))


def _without_teachers_copies(notebooks: list[Submission]) -> list[Submission]:
    """Of an nbgrader course, only what is in `submitted`."""
    top = _top(notebooks) if notebooks else Path()
    steps = {each: each.path.relative_to(top).parts[0] for each in notebooks}
    return [each for each in notebooks if "submitted" not in steps.values() or steps[each] not in NBGRADER_STEPS]


def _by_system(system: str, pattern: str, notebooks: list[Submission], top: Path) -> Owners:
    """A folder that holds them all is no learner's, whatever it is called."""
    places = {each: f"/{each.path.relative_to(top.parent).as_posix()}" for each in notebooks}
    matches = {each: re.search(f"/{pattern}[^/]*", place) for each, place in places.items()}
    found = {each: match for each, match in matches.items() if match and match[0] != f"/{top.name}"}
    fields = {each: match.groupdict() for each, match in found.items()}
    if system == "Canvas":  # its names are plain enough to arise by chance, but it never numbers two uploads alike
        uploads = {(match["upload"], match[0]) for match in found.values()}
        if len(uploads) > len(dict(uploads)):
            return {}
    if system == "Blackboard":
        words = zip(*(f["name"].split("_")[:-1] for f in fields.values()), strict=False)
        title = len(list(takewhile(lambda column: len(set(column)) == 1, words)))
        return {each: f["name"].split("_", title)[-1] for each, f in fields.items()}
    namesakes = Counter(name for name, _ in {(f["name"], f.get("id")) for f in fields.values()})
    return {each: f["name"] + (f" ({f['id']})" if namesakes[f["name"]] > 1 else "") for each, f in fields.items()}


def _by_place(notebooks: list[Submission], top: Path) -> Owners:
    """The folders at the top are learners. If every one has a lesson twice, they are weeks or groups of learners."""
    for depth in (0, 1):
        owners = {each: _learner(each, each.path.relative_to(top).parts[depth:]) for each in notebooks}
        clashes = list(_clashes(owners))
        if not clashes:
            return owners
        if {owners[first] for first, _ in clashes} != set(owners.values()) or top in {n.path.parent for n in notebooks}:
            break
    pairs = (" and ".join(printable(str(each.path.relative_to(top))) for each in pair) for pair in clashes)
    raise UsageError(
        f"Cannot tell whether these are by one learner or by two: {listing((f'({pair})' for pair in pairs), 6)}. "
        "Give each learner a folder, with one notebook for each lesson."
    )


def _learner(notebook: Submission, parts: tuple[str, ...]) -> str:
    """Its outermost folder, or else what its name adds to the lesson's. If that is nothing, the folder it lies in."""
    return parts[0] if len(parts) > 1 else _signature(notebook) or notebook.path.parent.name


def _signature(notebook: Submission) -> str:
    return re.sub("|".join(re.escape(lesson.stem) for lesson in lessons()), "", notebook.title).strip(" -_.")


def _clashes(owners: Owners) -> Iterator[tuple[Submission, Submission]]:
    """Notebooks that would share a row and do the same work, unless one is plainly a copy of the other."""
    rows = defaultdict(list)
    for notebook, learner in owners.items():
        rows[learner].append(notebook)
    for learner, notebooks in rows.items():
        others = {name for each, owner in owners.items() if owner != learner for name in each.exercises}
        for a, b in combinations(notebooks, 2):
            is_same_work = a.title == b.title or set(a.exercises) & set(b.exercises)
            if is_same_work and not _is_copy(a, b, has_classmates=bool(others & set(a.exercises))):
                yield a, b


def _is_copy(a: Submission, b: Submission, has_classmates: bool) -> bool:
    """`name(1)` is how Google Drive tells different learners' files apart.

    A browser's `name (1)` may be anyone's too, unless other learners' work on this lesson has rows of its own.
    """
    numbers = a.stem.removeprefix(a.title) + b.stem.removeprefix(b.title)
    is_one_learners = "(" not in (numbers.replace(" (", "") if has_classmates else numbers)
    return (a.path.parent, a.title) == (b.path.parent, b.title) and is_one_learners
