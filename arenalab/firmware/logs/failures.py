"""From the two figures in an error back to the request that failed, and to the size of the arena that it failed in."""

from collections.abc import Iterator, Sequence

from arenalab.micro.allocator import ALIGNMENT
from arenalab.trace.micro_events import Demand
from arenalab.trace.words import Section


def first_to_fail(demands: Sequence[Demand], region: Section, bytes: int, missing: int) -> dict[Demand, list[int]]:
    """Each request of `bytes` that can be the first to fail and lack `missing`, with the arenas in which it does.

    The tail's padding depends only on the remainder of the arena's size, so each remainder is followed once.
    """
    asked, found = list(_as_checked(demands)), dict[Demand, list[int]]()
    for remainder in range(ALIGNMENT):
        used = enough = 0  # of the tail; and the arena that all earlier requests fit in
        for request in asked:
            if request.region is Section.TAIL:
                used += request.bytes + (remainder - used - request.bytes) % request.alignment
            arena = request.above + used - missing
            if (
                (request.region, request.bytes) == (region, bytes)
                and arena >= enough
                and arena % ALIGNMENT == remainder
            ):
                found.setdefault(request, []).append(arena)
            enough = max(enough, request.above + used)
    return found


def _as_checked(demands: Sequence[Demand]) -> Iterator[Demand]:
    """The real Micro checks a request for the tail against the head alone."""
    head = 0
    for demand in demands:
        head = demand.bytes if demand.region is Section.HEAD else head
        yield demand._replace(above=head) if demand.region is Section.TAIL else demand
