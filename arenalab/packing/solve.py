"""The lowest plan that can be found in the time given."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from arenalab.packing.planners import lowest_gap, place
from arenalab.packing.problem import Buffer, floor, height


@dataclass(frozen=True)
class Packing:
    offsets: dict[int, int]
    height: int
    lower_bound: int
    note: str = ""

    @property
    def proven(self) -> bool:
        return self.height == self.lower_bound


def solve(
    buffers: list[Buffer],
    alignment: int = 1,
    *,
    seconds: float,
    capacity: int | None = None,
    fixed: Mapping[int, int] | None = None,
    on_progress: Callable[[Packing], None] | None = None,
) -> Packing:
    offsets = place(sorted(buffers, key=lambda b: -b.size), lowest_gap, alignment, fixed)
    return Packing(offsets, height(buffers, offsets), floor(buffers))
