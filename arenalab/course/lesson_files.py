"""Where the course's notebooks are, and where they find the `arenalab` command."""

import os
import re
import sysconfig
from pathlib import Path

TOUR = "00-tour.ipynb"
FORMER_NAMES = {"11-your-own-model": "16-your-own-model"}  # which learners' copies still have
KERNEL = "python3"
CHECK = re.compile(
    r"""arenalab\.exercise\(["'](?P<name>\w+)["']\)\.check\((?P<attempt>\w+)\)"""
)  # ends an exercise's cell

_HERE = Path(__file__).parent
# A wheel holds the notebooks inside the package. In a clone they are at the top, where readers look for them.
NOTEBOOKS = _HERE / "notebooks" if (_HERE / "notebooks").is_dir() else _HERE.parents[1] / "notebooks"
GLOSSARY = NOTEBOOKS / "glossary.md"


def lessons() -> list[Path]:
    """The tour and the lessons, in order."""
    return sorted(NOTEBOOKS.glob("[0-9]*.ipynb"))


def course_files() -> list[Path]:
    """All that a learner's folder holds."""
    return [*lessons(), GLOSSARY]


def command_path() -> str:
    """A PATH on which `!arenalab` works, even if this environment was never activated."""
    return os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()])
