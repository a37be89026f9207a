"""Collecting events, each with the line of source that reported it."""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple, Protocol

import numpy as np

from arenalab import limits
from arenalab.common.errors import ArenalabError
from arenalab.graph.model import TensorId
from arenalab.trace.events import Event, InvokeStarted, Phase, Stopped
from arenalab.trace.frames import Stack, Weighed, stack_at, weighed_at
from arenalab.trace.marks import Line, Where, deciding_line
from arenalab.trace.outline import LEFT_OUT
from arenalab.trace.values import Value, snapshot

NO_LINE = Line("", 0)


class Step(NamedTuple):
    event: Event
    phase: Phase
    subgraph: int
    depth: int  # how many control-flow nodes it is inside
    line: Line
    stack: Stack = ()
    weighed: Weighed = ()


class Record(Protocol):
    """What a runtime calls at each decision. That was made by the caller itself, unless `where` says otherwise."""

    def __call__(self, event: Event, where: Where | None = None) -> None: ...


class TraceFull(ArenalabError):
    """Ends a run that was made only to be recorded, and that might otherwise loop for ever."""


# Told of each step of any recording that begins while it is set. The stepper traces lines between two steps.
on_step: ContextVar[Callable[[list[Step]], None] | None] = ContextVar("on_step", default=None)


class Recorder:
    def __init__(self, on: bool = True, ends_run: bool = False, inspects: bool = True, outlines: bool = False) -> None:
        self.on = on
        self.ends_run = ends_run  # once no more of it is recorded
        self.inspects = inspects  # whether to keep the stack and the values, which a mere plan does without
        self.outlines = outlines  # whether to do without single decisions and lines of source too
        self.steps: list[Step] = []
        self._on_step = on_step.get() if inspects else None
        self._depth = 0
        self._value_bytes = 0
        self._run_began: int | None = None

    def for_subgraph(self, subgraph: int) -> Record:
        def record(event: Event, where: Where | None = None) -> None:
            if self.on:
                self.add(event, subgraph, self._depth, where or sys._getframe(1))

        def outline(event: Event, where: Where | None = None) -> None:
            if type(event) not in LEFT_OUT:
                self.steps.append(Step(event, event.phase or Phase.PREPARE, subgraph, self._depth, NO_LINE))

        return outline if self.outlines else record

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

    def add(self, event: Event, subgraph: int, depth: int, where: Where | None = None) -> None:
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
        where = where or sys._getframe(1)
        line = where if isinstance(where, Line) else deciding_line(where.f_code.co_filename, where.f_lineno)
        stack, weighed = _inspect(line, where) if self.inspects else ((), ())
        self.steps.append(Step(event, phase, subgraph, depth, line, stack, weighed))
        if self._on_step:
            self._on_step(self.steps)
        if self.ends_run and not self.on:
            raise TraceFull


def _inspect(line: Line, where: Where) -> tuple[Stack, Weighed]:
    if isinstance(where, Line):
        return stack_at(line, sys._getframe()), ()
    return stack_at(line, where), weighed_at(line, where)
