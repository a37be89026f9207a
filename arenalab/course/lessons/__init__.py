"""The exercises, a file for each lesson or two. Each file holds solutions, then judges, then its list of exercises."""

from difflib import get_close_matches

from arenalab.common.arguments import shown
from arenalab.common.errors import UsageError
from arenalab.course.exercise import Exercise
from arenalab.course.lessons import (
    arena,
    boards,
    delegates,
    detective,
    kernels,
    language,
    lives,
    micro,
    offsets,
    overlap,
    packing,
    project,
    running,
    sharing,
    state,
    strips,
)

_CORE = (arena, lives, offsets, sharing, kernels, running, state, micro, detective, packing)
_LATER = (language, boards, delegates, strips, overlap, project)
EXERCISES = {each.name: each for lesson in (*_CORE, *_LATER) for each in lesson.EXERCISES}


def exercise(name: str) -> Exercise:
    """An exercise of the course, with its `check`, `hint`, `solution` and `borrow`."""
    if not isinstance(name, str) or name not in EXERCISES:
        near = get_close_matches(str(name), EXERCISES)
        cure = f"Choose one of {', '.join(near)}" if near else "Copy the name from the exercise's cell in its lesson"
        raise UsageError(f"There is no exercise {shown(name)}. {cure}.")
    return EXERCISES[name]
