"""Naming a place in a trace."""

from typing import Any

from arenalab.common.errors import UsageError
from arenalab.trace.events import Phase
from arenalab.trace.recorder import Step
from arenalab.trace.trace import Trace

Position = Any  # a step's number, a name, or anything with a `.step`

PURPOSES = {
    Phase.SETUP: "make the records",
    Phase.DELEGATION: "hand nodes over",
    Phase.PREPARE: "size the tensors",
    Phase.WORKSPACE: "plan the delegate's",
    Phase.COUNTING: "count the readers",
    Phase.SHARING: "work in place",
    Phase.LIFETIMES: "find births and deaths",
    Phase.PLACING: "choose the offsets",
    Phase.INVOKE: "run the nodes",
}


def phase_name(trace: Trace, phase: Phase) -> str:
    return trace.settings.platform.words.placing if phase is Phase.PLACING else phase.value


def find_step(trace: Trace, position: Position) -> int:
    position = getattr(position, "step", position)
    if isinstance(position, str) and not position.removeprefix("-").isdecimal():
        return _by_name(trace, position)
    return trace.number(position)


def _by_name(trace: Trace, wanted: str) -> int:
    named = {"planned": trace.allocated, "end": len(trace) - 1}
    for number, step in sorted(enumerate(trace.steps), key=lambda each: each[1].depth):  # the main graph's come first
        named.setdefault(phase_name(trace, step.phase), number)
    for name, number in named.items():
        if wanted.lower() == name.lower():
            return number
    raise UsageError(f"Cannot go to {wanted!r}. Give a step's number or one of {', '.join(named)}.")


def same_moment(old: Trace, number: int, new: Trace) -> int:
    """Where to stand in `new` so that a what-if does not lose the reader's place."""
    if number in (0, len(old) - 1) and not (old.stopped and old.stopped.failed):
        return min(number, 1) * (len(new) - 1)
    here = _subject(old.steps[number])
    same = [n for n, step in enumerate(new.steps) if _subject(step) == here]
    if number == old.allocated or not same:
        return new.allocated
    earlier = sum(_subject(step) == here for step in old.steps[:number])
    return same[min(earlier, len(same) - 1)]


def _subject(step: Step) -> tuple[object, ...]:
    return step.phase, step.subgraph, getattr(step.event, "node", None), getattr(step.event, "tensor", None)
