"""Micro's planning with some of its decisions handed to the user. None of this is in the real runtime."""

from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any

from arenalab.common.errors import UsageError
from arenalab.graph.lookup import find_tensor
from arenalab.graph.model import Model, TensorId
from arenalab.micro.allocator import Request
from arenalab.micro.lifetimes import UNMARKED, MicroLifetimes
from arenalab.micro.operators.needs import Scratch
from arenalab.micro.planners import HeadBuffer, HeadPlanner
from arenalab.micro.planning.overlap import Overlaps, spoiling
from arenalab.micro.runtime import MicroRuntime
from arenalab.packing.answers import checked_life, checked_offset, checked_offsets
from arenalab.packing.problem import Buffer, Planner
from arenalab.runtime.op import Op
from arenalab.runtime.tensor import Tensor
from arenalab.settings import ChooseLifetimes, Settings
from arenalab.trace.events import LifeChosen, Moved, Ordered
from arenalab.trace.marks import line_of
from arenalab.trace.recorder import Recorder
from arenalab.trace.words import Placement, Role


class WhatIfRuntime(MicroRuntime):
    chosen: dict[int, int] | None = None  # another planner's answer, kept so that it is asked only once

    def __init__(
        self, model: Model, settings: Settings, capacity: int, recorder: Recorder | None = None, backed: bool = True
    ) -> None:
        super().__init__(model, settings, capacity, recorder, backed)
        self.vendor_scratch = _vendor_scratch(model, settings)

    def prepare_kernel(self, op: Op) -> Sequence[Request | Scratch]:
        needs, extra = super().prepare_kernel(op), self.vendor_scratch.get((op.subgraph, op.index))
        return [*needs, Scratch("vendor scratch", extra, "uint8")] if extra else needs

    def get_offline_planned_offsets(self) -> dict[TensorId, int]:
        """The stored plan reuses a kept tensor's bytes, so the planner must find it others."""
        return {id: offset for id, offset in super().get_offline_planned_offsets().items() if id not in self.kept}

    def finish_model_allocation(self) -> None:
        super().finish_model_allocation()
        for _, op in self.nodes if self.allocator.buffer is not None else ():
            op.invoke = spoiling(op, Overlaps(self.model.subgraphs[op.subgraph].tensors, self.target)) or op.invoke

    def mark_lifetimes(self, planned: list[Tensor]) -> MicroLifetimes:
        lives, keeps_all = super().mark_lifetimes(planned), self.is_linear and self.settings.planner
        lives.update_last_used(planned if keeps_all else map(self.tensor, self.kept), Role.KEPT)
        if self.settings.lifetimes:
            _choose_lifetimes(lives, self.model, self.settings.lifetimes)
        return lives

    def create_plan(self, buffers: list[HeadBuffer], offline: dict[TensorId, int]) -> HeadPlanner:
        if planner := self.settings.planner_function:
            plan, boxes = HeadPlanner(buffers, len(self.timeline) - 1, self.record), [Buffer(*b[:4]) for b in buffers]
            self.chosen = self.chosen or checked_offsets(planner, boxes, self.settings.offset_alignment)
            _place_with(planner, plan, self.chosen)
        else:
            plan = super().create_plan(buffers, offline)
        _move(plan, self.model, self.settings.offsets or {})
        return plan


def _choose_lifetimes(lives: MicroLifetimes, model: Model, choose: ChooseLifetimes) -> None:
    """The user's function counts in one subgraph's nodes, which are turned into planner steps."""
    for subgraph, spec in zip(lives.subgraphs, model.subgraphs, strict=True):
        reached = [t for t in subgraph.tensors[: len(spec.tensors)] if lives.first.get(t, UNMARKED) != UNMARKED]
        if not (reached and spec.nodes):
            continue
        chosen, end = choose(spec), len(spec.nodes) - 1
        for tensor in reached:
            first, last = checked_life(chosen, tensor.id.index)
            born_at = None if first == 0 and tensor in subgraph.inputs else min(first, end)
            lives.first[tensor] = lives.spans[subgraph.index, born_at][0]
            lives.last[tensor] = lives.spans[subgraph.index, min(last, end)][1]
            subgraph.record(LifeChosen(tensor.id, lives.first[tensor], lives.last[tensor]), line_of(choose))


def _place_with(planner: Planner, plan: HeadPlanner, offsets: Mapping[int, int]) -> None:
    buffers = {buffer.number: buffer for buffer in plan.buffers}
    line, name = line_of(planner), getattr(planner, "__name__", "your planner")
    plan.record(Ordered(0, plan.last_step, tuple(buffers[number].tensor for number in offsets), name), line)
    for number, offset in offsets.items():
        plan.claim(buffers[number], offset, Placement.CHOSEN, plan.in_the_way_of(buffers[number]), line)


def _move(plan: HeadPlanner, model: Model, moves: Mapping[Any, int]) -> None:
    for wanted, offset in moves.items():
        tensor = find_tensor(model, wanted)
        if tensor not in plan.offsets:
            raise UsageError(f"Tensor {tensor.index} is not in the head, so it cannot be moved. Choose a planned one.")
        before, plan.offsets[tensor] = plan.offsets[tensor], checked_offset(offset, f"tensor {tensor.index}")
        plan.head = max(plan.offsets[buffer.tensor] + buffer.size for buffer in plan.buffers)
        plan.record(Moved(tensor, before, plan.offsets[tensor], plan.head))


def _vendor_scratch(model: Model, settings: Settings) -> dict[tuple[int, int], int]:
    """Extra scratch bytes by subgraph and node. Users number nodes as the file does, whatever order they run in."""
    found: dict[tuple[int, int], int] = {}
    for key, bytes in (settings.scratch or {}).items():
        place: Any = key if isinstance(key, tuple) and len(key) == 2 else (0, key)
        subgraph, node = place
        if subgraph not in range(len(model.subgraphs)) or node not in range(len(model.subgraphs[subgraph].nodes)):
            raise UsageError(
                f"There is no node {key!r} to give scratch to. "
                f"Choose from 0 to {len(model.main.nodes) - 1}, or give (subgraph, node)."
            )
        if not isinstance(bytes, Integral) or int(bytes) < 0:
            raise UsageError(f"The scratch of node {key!r} is {bytes!r}. Give a whole number of bytes, 0 or more.")
        if subgraph == 0 and settings.order is not None:
            node = list(settings.order).index(node)
        found[subgraph, node] = int(bytes)
    return found
