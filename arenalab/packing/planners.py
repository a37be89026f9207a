"""The planner gallery. Most planners are two choices: an order for the buffers, and a rule that picks a gap."""

from arenalab.packing.heuristics import (
    by_birth,
    by_breadth,
    by_litert_rank,
    by_size,
    lowest_gap,
    no_reuse,
    place,
    tightest_gap,
)
from arenalab.packing.problem import Buffer, Planner

EXACT_SECONDS = 10.0


def first_fit(buffers: list[Buffer], alignment: int) -> dict[int, int]:
    """In order of birth, each into the lowest gap: what a `malloc` that cannot see the future does."""
    return place(by_birth(buffers), lowest_gap, alignment)


def best_fit(buffers: list[Buffer], alignment: int) -> dict[int, int]:
    """LiteRT's rule: buffers that live throughout, then the largest first, each into the tightest gap.

    Among equals the higher id goes first, where LiteRT leaves the order to its C++ library.
    """
    return place(by_litert_rank(buffers), tightest_gap, alignment)


def greedy(buffers: list[Buffer], alignment: int) -> dict[int, int]:
    """Micro's planner: the largest first, the higher id among equals, each into the lowest gap."""
    return place(by_size(buffers, alignment), lowest_gap, alignment)


def greedy_by_breadth(buffers: list[Buffer], alignment: int) -> dict[int, int]:
    """The node with the most live bytes first, its buffers from the largest down, each into the tightest gap."""
    return place(by_breadth(buffers), tightest_gap, alignment)


def exact(buffers: list[Buffer], alignment: int) -> dict[int, int]:
    """The lowest plan there is, from the bottom up; or the best found, if the search outlasts `EXACT_SECONDS`."""
    from arenalab.packing.solve import solve  # slow to import, and every plan imports this gallery

    return solve(buffers, alignment, seconds=EXACT_SECONDS).offsets


PLANNERS: dict[str, Planner] = {
    planner.__name__: planner for planner in (no_reuse, first_fit, best_fit, greedy, greedy_by_breadth, exact)
}
