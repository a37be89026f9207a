"""One arena at one step, as rectangles: who holds which bytes when, and how full that makes it."""

from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

from arenalab.graph.model import Kind, TensorId
from arenalab.trace.state import State
from arenalab.trace.trace import Column, Trace


class Block(NamedTuple):
    """An allocation. `first` and `last` are positions in the layout's columns, both included."""

    tensor: TensorId
    label: str
    offset: int
    bytes: int
    first: int
    last: int
    is_temporary: bool
    aliases: tuple[TensorId, ...]
    is_offline: bool = False  # the model's own plan fixes its offset


@dataclass(frozen=True)
class Layout:
    columns: tuple[Column, ...]
    blocks: tuple[Block, ...]
    high_water: int

    @cached_property
    def live_bytes(self) -> list[int]:
        """For each column. Bytes that an offline plan gives to several tensors count once."""
        changes = [0] * (len(self.columns) + 1)
        offline, ends = [0] * len(self.columns), [0] * len(self.columns)  # and where what is counted so far ends
        for block in sorted(self.blocks, key=lambda block: block.offset):
            life = range(max(block.first, 0), block.last + 1)  # Micro's -1 is a tensor never reached, or never written
            if block.is_offline:
                for column in life:
                    start = max(ends[column], block.offset)
                    ends[column] = max(start, block.offset + block.bytes)
                    offline[column] += ends[column] - start
            elif life:
                changes[life.start] += block.bytes
                changes[life.stop] -= block.bytes
        return list(map(sum, zip(accumulate(changes), offline, strict=False)))

    @property
    def floor(self) -> int:
        """The most bytes alive at once. No choice of offsets needs less."""
        return max(self.live_bytes)

    @property
    def peak(self) -> int:
        """The first column that reaches the floor."""
        return self.live_bytes.index(self.floor)

    def alive_at(self, column: int) -> list[Block]:
        """Largest first."""
        return sorted((b for b in self.blocks if b.first <= column <= b.last), key=lambda b: -b.bytes)


def layout(trace: Trace, state: State, arena: int | None = None) -> Layout:
    """With no `arena`, that of the subgraph that is invoked."""
    arena = trace.model.entry if arena is None else arena
    columns = trace.columns(arena)
    members = {
        id: t for id, t in state.tensors.items() if t.kind is Kind.ARENA and state.arena_of(id.subgraph) == arena
    }
    aliases: dict[TensorId, list[TensorId]] = {}
    for id in members:
        if state.holder(id) != id:
            aliases.setdefault(state.holder(id), []).append(id)
    end = len(columns) - 1
    blocks = tuple(
        Block(
            tensor=id,
            label=trace.labels[id],
            offset=tensor.offset,
            bytes=tensor.bytes,
            first=min(tensor.first, end),
            last=min(tensor.last, end),
            is_temporary=tensor.owner is not None,
            aliases=tuple(aliases.get(id, ())),
            is_offline=tensor.is_offline,
        )
        for id, tensor in members.items()
        if tensor.offset is not None and tensor.first is not None and state.holder(id) == id
    )
    return Layout(columns, blocks, state.arenas[arena].high_water)
