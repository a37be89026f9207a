"""LiteRT's planner with some of its decisions handed to the user. None of this is in the real runtime."""

from collections.abc import Iterator, Sequence

from arenalab.common.errors import UsageError
from arenalab.graph.lookup import find_tensor
from arenalab.graph.model import Kind, Model
from arenalab.lite.planner import ArenaPlanner
from arenalab.lite.planning.shortcuts import OutlinedArena, OutlinedPlanner, PilingArena
from arenalab.packing.answers import checked_life, checked_offset, checked_offsets
from arenalab.packing.problem import Buffer, Planner, round_up
from arenalab.runtime.active import Allocation, named
from arenalab.runtime.subgraph import Subgraph
from arenalab.runtime.tensor import Tensor
from arenalab.settings import Settings
from arenalab.trace.events import LifeChosen, Moved, Ordered, Placed
from arenalab.trace.marks import line_of
from arenalab.trace.words import Placement


def planner_for(graph: Subgraph) -> ArenaPlanner:
    settings = graph.settings
    if settings.planner or settings.lifetimes or settings.offsets:
        planner: ArenaPlanner = WhatIfPlanner(graph)
    else:
        planner = OutlinedPlanner(graph) if graph.recorder.outlines else ArenaPlanner(graph)
    if settings.preserve_all_tensors or settings.keep:
        planner.arena = PilingArena(graph.record, settings.offset_alignment, graph.runtime.backed)
    elif graph.recorder.outlines:
        planner.arena = OutlinedArena(graph.record, settings.offset_alignment, graph.runtime.backed)
    return planner


def resized_inputs(model: Model, settings: Settings, subgraph: int) -> Iterator[tuple[int, Sequence[int]]]:
    """Those of one subgraph to which the option `resize` gives a new shape."""
    for wanted, shape in (settings.resize or {}).items():
        id = find_tensor(model, wanted)
        if id.subgraph not in model.entries or id.index not in model.subgraphs[id.subgraph].inputs:
            inputs = [id.index for id in model.input_ids]
            raise UsageError(f"Only inputs can be resized, and {wanted!r} is none. They are {inputs}.")
        if id.subgraph == subgraph:
            yield id.index, shape


class WhatIfPlanner(ArenaPlanner):
    def __init__(self, graph: Subgraph) -> None:
        super().__init__(graph)
        self.moves = {find_tensor(graph.runtime.model, tensor): to for tensor, to in graph.settings.offsets.items()}

    def plan_allocations(self) -> None:
        super().plan_allocations()
        choose = self.graph.settings.lifetimes
        if choose is None:
            return
        chosen, lives = choose(self.graph.spec), self.lives
        aliases_last: dict[Tensor, int] = {}
        for tensor in lives.first:
            lives.first[tensor], lives.last[tensor] = checked_life(chosen, tensor.id.index)
            root = lives.find_shared_tensor(tensor)
            aliases_last[root] = max(aliases_last.get(root, 0), lives.last[tensor])
        lives.last.update(aliases_last)
        for tensor, first in lives.first.items():
            self.record(LifeChosen(tensor.id, first, lives.last[tensor]), line_of(choose))

    def calculate_allocations(self, tensors: list[Tensor], first: int, last: int) -> None:
        if planner := self.graph.settings.planner_function:
            self.place_with(planner, tensors, first, last)
        else:
            super().calculate_allocations(tensors, first, last)
        for tensor in tensors:
            holder = self.lives.find_shared_tensor(tensor)
            if tensor.id in self.moves and holder.kind is Kind.ARENA and holder in self.allocations:
                self.move(holder, checked_offset(self.moves[tensor.id], repr(tensor.name)))

    def place_with(self, planner: Planner, tensors: list[Tensor], first: int, last: int) -> None:
        """A planner knows nothing of earlier ranges of nodes, so its plan goes above what is still alive."""
        owners = {t.id.index: t for t in tensors if not self.is_still_an_alias(t)}
        buffers = {
            index: Buffer(index, tensor.bytes, self.lives.first[tensor], self.lives.last[tensor])
            for index, tensor in sorted(owners.items())
            if tensor.kind is Kind.ARENA
        }
        base = round_up(max((allocation.end for allocation in self.arena.active), default=0), self.arena.alignment)
        offsets = checked_offsets(planner, list(buffers.values()), self.arena.alignment)
        line, name = line_of(planner), getattr(planner, "__name__", "your planner")
        self.record(Ordered(first, last, tuple(owners[index].id for index in offsets), name), line)
        for index, offset in offsets.items():
            tensor, (_, size, born, dies) = owners[index], buffers[index]
            start, rivals = base + offset, named(self.arena.in_the_way(born, dies))
            self.allocations[tensor] = self.arena.claim(Allocation(start, start + size, born, dies, tensor.id))
            self.record(Placed(tensor.id, size, start, Placement.CHOSEN, self.arena.high_water, *rivals), line)
        for tensor in self.create_tensor_allocation_vector(tensors):  # the persistent arena is not the planner's
            if tensor.kind is Kind.PERSISTENT and tensor.id.index in owners:
                self.place(tensor)

    def move(self, tensor: Tensor, offset: int) -> None:
        before = self.allocations[tensor]
        self.allocations[tensor] = after = before._replace(offset=offset, end=offset + before.size)
        self.arena.active.replace(after if a is before else a for a in self.arena.active)
        self.arena.high_water = max(a.end for t, a in self.allocations.items() if t.kind is Kind.ARENA)
        self.record(Moved(tensor.id, before.offset, offset, self.arena.high_water))
