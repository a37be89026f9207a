"""Where a stepper stands within a step, and moving in and out. web/inside.js moves by the same rules."""

import json
from collections.abc import Sequence
from typing import NamedTuple

from arenalab.analysis.explain.inside import Inside, Passage
from arenalab.common.bulk import in_bulk
from arenalab.common.errors import UsageError
from arenalab.trace.lines import Scope
from arenalab.trace.trace import Trace
from arenalab.views.passages import Book, start_of

NO_LINES = "There are no lines to show here. They come from making the run again, which did not give the same steps."


class Spot(NamedTuple):
    step: int
    element: int | None  # of a kernel's output
    line: int | None  # the number of a moment in the passage; None for an element as a whole
    note: str = ""  # on that line, such as why an exercise was refused


class Depths:
    def __init__(self, trace: Trace) -> None:
        self.trace, self.inside = trace, Inside(trace)
        self.passage: Passage | None = None  # the one that the browser has
        self.book = ""

    @in_bulk()
    def enter(self, step: int, element: int | Sequence[int] = 0, line: int | None = None, towards: int = 1) -> Spot:
        """At the first step from this one that has anything within it. `line` may count from the end."""
        for number in range(step, len(self.trace) if towards > 0 else -1, towards):
            if self.inside.has_elements(number) and not self.inside.users_lines(number):
                passage = self.inside.element(number, element, with_lines=line is not None)
                self.show(passage, with_lines=line is not None)
                assert passage.element
                has_lines = line is not None and passage.moments
                return Spot(
                    number, passage.element.result.flat, (line or 0) % len(passage.moments) if has_lines else None
                )
            if lines := self.inside.lines(number):
                self.show(lines)
                return Spot(number, None, line % len(lines.moments) if line else start_of(self.trace, lines, number))
            if not self.inside.can_replay:
                break
        raise UsageError(NO_LINES if not self.inside.can_replay else "No line is left to step into.")

    def show(self, passage: Passage, with_lines: bool = True) -> None:
        book = Book(self.trace)
        book.add(passage, with_lines)
        self.passage, self.book = passage, json.dumps(book.data(), separators=(",", ":"))

    def into(self, step: int, spot: Spot | None) -> Spot:
        """One level deeper, or on by one line."""
        if spot is None or self.passage is None:
            return self.enter(step)
        one, moments = self.passage.element, self.passage.moments
        if spot.line is None and moments:
            return self.enter(step, spot.element or 0, line=0)
        if spot.line is not None and spot.line + 1 < len(moments):
            return Spot(step, spot.element, spot.line + 1)
        if one and one.result.flat + 1 < one.op.output.size:
            return self.enter(step, one.result.flat + 1, line=0)
        return self.enter(self.passage.steps.stop) if self.passage.steps.stop < len(self.trace) else spot

    def scope(self, spot: Spot | None) -> Scope | None:
        """The function that is running there."""
        if spot is None or self.passage is None or not self.passage.moments:
            return None
        line = self.passage.stored_at if spot.line is None else spot.line
        return self.passage.moments[line].scopes[-1]


def out_of(spot: Spot | None) -> Spot | None:
    """From a kernel's lines to their element, and from anywhere else to the step."""
    return Spot(spot.step, spot.element, None) if spot and None not in (spot.element, spot.line) else None
