"""The packing problem with the graph taken away: buffers, lifetimes and offsets."""

from collections.abc import Callable
from typing import NamedTuple


class Buffer(NamedTuple):
    """`size` bytes that are needed from node `first` to node `last`, both included."""

    id: int
    size: int
    first: int
    last: int

    def meets(self, other: "Buffer") -> bool:
        """Whether the two are ever alive together, and so may not share bytes."""
        return self.first <= other.last and other.first <= self.last


# Takes the buffers and the alignment; returns each buffer's offset by id, in the order that it placed them.
Planner = Callable[[list[Buffer], int], dict[int, int]]


def round_up(offset: int, alignment: int) -> int:
    return -(-offset // alignment) * alignment
