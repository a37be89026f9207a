"""Collecting events, each with the line of source that reported it."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import PurePath
from traceback import extract_tb
from typing import NamedTuple, Protocol

import numpy as np

from arenalab import limits
from arenalab.errors import ArenalabError
from arenalab.graph.model import TensorId
from arenalab.trace.events import Event, InvokeStarted, Phase, Stopped
from arenalab.trace.values import Value, snapshot


class Line(NamedTuple):
    file: str
    number: int


_line = cache(Line)  # a few dozen lines make all the steps


class Step(NamedTuple):
    event: Event
    phase: Phase
    subgraph: int
    depth: int  # how many control-flow nodes it is inside
    line: Line


class Record(Protocol):
    """What a runtime calls at each decision. The line is the caller's own unless one is given."""

    def __call__(self, event: Event, line: Line | None = None) -> None: ...


def calling_line() -> Line:
    """The line that called the function that calls this."""
    frame = sys._getframe(2)
    return _line(frame.f_code.co_filename, frame.f_lineno)


def line_of(function: object) -> Line | None:
    code = getattr(function, "__code__", None)
    return _line(code.co_filename, code.co_firstlineno) if code else None


def raising_line(error: BaseException) -> Line:
    """Where a failure began: the innermost line that is neither NumPy's nor a mere `require`."""
    frames = extract_tb((error.__cause__ or error).__traceback__)
    own = [f for f in frames if f.name != "require" and "numpy" not in PurePath(f.filename).parts]
    return Line(own[-1].filename, own[-1].lineno or 1)


class TraceFull(ArenalabError):
    """Ends a run that was made only to be recorded, and that might otherwise loop for ever."""


class Recorder:
    def __init__(self, on: bool = True, ends_run: bool = False) -> None:
        self.on = on
        self.ends_run = ends_run  # once no more of it is recorded
        self.steps: list[Step] = []
        self._depth = 0
        self._value_bytes = 0
        self._run_began: int | None = None

    def for_subgraph(self, subgraph: int) -> Record:
        def record(event: Event, line: Line | None = None) -> None:
            if self.on:
                self._add(event, subgraph, line or calling_line())

        return record

    @contextmanager
    def deeper(self) -> Iterator[None]:
        """Around a call into a subgraph."""
        self._depth += 1
        try:
            yield
        finally:
            self._depth -= 1

    def values(self, arrays: Iterable[tuple[TensorId, np.ndarray | None]]) -> dict[TensorId, Value]:
        """Snapshots of the arrays that exist, whole for as long as the budget lasts."""
        kept = {}
        for tensor, array in arrays if self.on else ():
            if array is not None:
                cost = array.nbytes + (sum(map(sys.getsizeof, array.flat)) if array.dtype == object else 0)
                fits = self._value_bytes + cost <= limits.value_bytes
                self._value_bytes += cost if fits else 0
                kept[tensor] = snapshot(array, keep=fits)
        return kept

    def _add(self, event: Event, subgraph: int, line: Line) -> None:
        count = len(self.steps)
        if count >= limits.trace_steps:
            limits.enforce("trace_steps", count + 1, "Steps in the trace")
        if self._run_began is None:
            self._run_began = count if isinstance(event, InvokeStarted) else None
        elif count - self._run_began >= limits.run_steps and not isinstance(event, Stopped):
            self.on = False
            reason = f"Only the first {limits.run_steps:,} steps of the run are recorded."
            event = Stopped(f"{reason} To see more, {limits.how_to_raise('run_steps')}.", failed=False)
        phase = event.phase or (self.steps[-1].phase if self.steps else Phase.PREPARE)
        self.steps.append(Step(event, phase, subgraph, self._depth, line))
        if self.ends_run and not self.on:
            raise TraceFull
