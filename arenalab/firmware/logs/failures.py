"""From the two figures in an error back to the request that failed, and to the size of the arena that it failed in."""

from collections.abc import Iterator
from typing import NamedTuple

from arenalab.micro.allocator import ALIGNMENT
from arenalab.trace.micro_events import HeadResized, TailAllocated, TempAllocated
from arenalab.trace.trace import Trace
from arenalab.trace.words import Region


class Asked(NamedTuple):
    region: Region
    what: str
    bytes: int
    alignment: int
    above: int  # the tail may come no lower than this
    subgraph: int
    node: int | None


def requests(trace: Trace) -> Iterator[Asked]:
    """In order. As on the real Micro, one for the tail is checked against the head alone."""
    head = 0
    for step in trace.steps:
        event = step.event
        if isinstance(event, TailAllocated):
            yield Asked(Region.TAIL, event.what, event.bytes, event.alignment, head, step.subgraph, event.node)
        elif isinstance(event, TempAllocated):
            end = event.offset + event.bytes
            yield Asked(Region.TEMPORARY, event.what, event.bytes, 1, end, step.subgraph, event.node)
        elif isinstance(event, HeadResized):
            head = event.bytes
            yield Asked(Region.HEAD, event.what, head, 1, head, step.subgraph, None)


def first_to_fail(trace: Trace, region: Region, bytes: int, missing: int) -> dict[Asked, list[int]]:
    """Each request of `bytes` that can be the first to fail and lack `missing`, with the arenas in which it does.

    The tail's padding depends only on the remainder of the arena's size, so each remainder is followed once.
    """
    asked, found = list(requests(trace)), dict[Asked, list[int]]()
    for remainder in range(ALIGNMENT):
        used = enough = 0  # of the tail; and the arena that all earlier requests fit in
        for request in asked:
            if request.region is Region.TAIL:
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
