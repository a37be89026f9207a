"""Choosing the arena's size, which firmware is simply given.

A plan that is only looked at allocates once, in an endless arena, and its steps are then moved down into the smallest.
A run needs its bytes first, and the stepper shows the allocator's own variables, so those two are rehearsed.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cache, cached_property

from arenalab.common.errors import KernelError
from arenalab.graph.model import Model, TensorId
from arenalab.micro.allocator import ALIGNMENT
from arenalab.micro.planners import HeadBuffer, HeadPlanner
from arenalab.micro.planning.what_if import WhatIfRuntime
from arenalab.micro.sizing.smallest import smallest_capacity, with_hindsight
from arenalab.micro.support.refusals import ArenaTooSmall
from arenalab.packing.problem import round_up
from arenalab.runtime.active import Allocation
from arenalab.runtime.op import Op
from arenalab.runtime.subgraph import Runtime
from arenalab.settings import Settings
from arenalab.trace.micro_events import ArenaCreated, HeadResized, TailAllocated, TempAllocated
from arenalab.trace.recorder import Recorder, Step
from arenalab.trace.trace import Trace

ENDLESS = 2**80


class Rehearsal(WhatIfRuntime):
    """In an endless arena. It records nothing, and fetches no arithmetic."""

    is_complete = False  # it stays so if allocation fails for another reason than size
    head: tuple[Allocation, ...] = ()

    def __init__(self, model: Model, settings: Settings) -> None:
        super().__init__(model, settings, ENDLESS, backed=False)

    def fetch_invoke(self, op: Op) -> None:
        if self.row(op).needs_a_model:  # these kernels allocate
            super().fetch_invoke(op)

    def create_plan(self, buffers: list[HeadBuffer], offline: dict[TensorId, int]) -> HeadPlanner:
        plan = super().create_plan(buffers, offline)
        self.head = tuple(plan.placed)
        return plan

    @cached_property
    def smallest(self) -> int:
        return smallest_capacity(self.allocator.demands)[0]


def rehearse(model: Model, settings: Settings, chosen: dict[int, int] | None = None) -> Rehearsal:
    rehearsal = Rehearsal(model, settings)
    rehearsal.chosen = chosen
    with suppress(KernelError):  # the real allocation will get as far, and report it
        rehearsal.allocate_tensors()
        rehearsal.is_complete = True
    return rehearsal


class SizedRuntime(WhatIfRuntime):
    """In `arena_size`, or else in the smallest multiple of `step` that works.

    The tail's padding is the same in every multiple of 16, so that is the one tail that reports and pictures show.
    """

    def __init__(
        self,
        model: Model,
        settings: Settings,
        recorder: Recorder | None = None,
        backed: bool = True,
        rehearsal: Rehearsal | None = None,
        step: int = ALIGNMENT,
    ) -> None:
        if rehearsal is None and _is_sized_first(settings, recorder, backed):
            rehearsal = rehearse(model, settings)
        capacity = settings.arena_size or (round_up(rehearsal.smallest, step) if rehearsal else ENDLESS)
        super().__init__(model, settings, capacity, recorder, backed)
        self.chosen = rehearsal.chosen if rehearsal else None
        self.demands = self.allocator.demands

    @classmethod
    def factory(cls, model: Model, settings: Settings) -> Callable[[Recorder, bool], Runtime]:
        rehearsed = cache(lambda: rehearse(model, settings))

        def create(recorder: Recorder, backed: bool) -> Runtime:
            rehearsal = rehearsed() if _is_sized_first(settings, recorder, backed) else None
            return cls(model, settings, recorder, backed, rehearsal)

        return create

    def allocate_tensors(self, subgraph: int = 0) -> None:
        try:
            super().allocate_tensors()
        except ArenaTooSmall as error:
            rehearsal = rehearse(self.model, self.settings, self.chosen)
            self.demands, self.timeline = rehearsal.allocator.demands, rehearsal.timeline
            error.advise(self.allocator.capacity, rehearsal.smallest)
            raise

    def trace(self, allocated: int | None) -> Trace:
        trace = super().trace(allocated)
        first, *rest = trace.steps
        assert isinstance(first.event, ArenaCreated)
        created = with_hindsight(first.event, self.demands, [graph.execution_plan for graph in self.subgraphs])
        if created.capacity == ENDLESS:
            created = replace(created, capacity=round_up(created.smallest, ALIGNMENT))
            rest = [_lowered(step, ENDLESS - created.capacity) for step in rest]
        return replace(trace, steps=(first._replace(event=created), *rest))


def _is_sized_first(settings: Settings, recorder: Recorder | None, backed: bool) -> bool:
    return not settings.arena_size and (backed or (recorder is not None and recorder.inspects))


def _lowered(step: Step, by: int) -> Step:
    """As it would be if the arena's top were lower. Only the tail's addresses and the room below it change."""
    event = step.event
    if isinstance(event, TailAllocated):
        return step._replace(event=replace(event, offset=event.offset - by))
    if isinstance(event, TempAllocated | HeadResized):
        return step._replace(event=replace(event, free=event.free - by))
    return step
