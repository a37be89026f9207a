"""The lowest plan that can be found in the time given: heuristics, then a complete search, then CP-SAT."""

from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from time import monotonic

from arenalab.common.errors import UsageError
from arenalab.packing.heuristics import (
    by_birth,
    by_breadth,
    by_litert_rank,
    by_size,
    lowest_gap,
    no_reuse,
    tightest_gap,
)
from arenalab.packing.placing import place_quickly
from arenalab.packing.problem import Buffer, aligned_floor, each_collision, height, round_up
from arenalab.packing.record import REPORT_SECONDS, BestSoFar, Packing, bottom_up
from arenalab.packing.search import PYTHON, Search
from arenalab.packing.worker import Worker

GREEDY_SECONDS = 0.5  # Micro's planner may take this long under any limit, so that the result is no higher than its
PYTHON_SECONDS = 0.2  # most models yield to the search in less time than it takes to load Numba
MOST_BYTES = 2**53  # CP-SAT reports its bound as a float, which is exact up to here

INTERRUPTED = "Interrupted: this is the best plan found so far."
OUT_OF_TIME = "Time ran out: more seconds may give a lower plan, or prove this one best."  # begins a note
NO_SOLVER = 'For lower plans and proofs, install the solver extra: pip install ".[solver]" in a clone of arenalab.'


def solve(
    buffers: list[Buffer],
    alignment: int = 1,
    *,
    seconds: float,
    capacity: int | None = None,
    fixed: Mapping[int, int] | None = None,
    on_progress: Callable[[Packing], None] | None = None,
    quick: bool = False,
) -> Packing:
    """Pack until the plan is proven best or fits `capacity`, or until time is up or Ctrl-C is pressed.

    The result is always a sound plan, though it may be higher than `capacity`. `fixed` pins offsets by id.
    `on_progress` gets the best so far at every improvement, and a few times a second in between.
    `quick` stops after a moment of search in plain Python, and so never starts Numba or OR-Tools.
    """
    start, fixed = monotonic(), fixed or {}
    check(buffers, alignment, seconds, fixed)
    record = BestSoFar(buffers, unshared(buffers, alignment, fixed), capacity or 0, on_progress)
    deadline, failure = start + seconds, ""
    try:
        place_greedily(record, alignment, fixed, deadline)
        if not fixed and record.keep_going(deadline):
            Search(record, alignment).run(PYTHON, min(deadline, monotonic() + PYTHON_SECONDS))
        if not quick and record.keep_going(deadline):
            failure = search_at_length(record, alignment, fixed, deadline)
    except KeyboardInterrupt:
        return replace(record.best, note=INTERRUPTED)
    if record.done:
        return record.best
    hint = "" if find_spec("numba") and find_spec("ortools") else NO_SOLVER
    if failure:
        hint = f"Numba and OR-Tools could not help ({failure}), so plain Python went on."
    return replace(record.best, note=f"{OUT_OF_TIME} {hint}".rstrip())


def check(buffers: list[Buffer], alignment: int, seconds: float, fixed: Mapping[int, int]) -> None:
    ids = {buffer.id for buffer in buffers}
    if alignment < 1:
        raise UsageError(f"The alignment is {alignment}. Give 1 or more.")
    if not seconds >= 0:
        raise UsageError(f"The time limit is {seconds} seconds. Give 0 or more.")
    if len(ids) < len(buffers):
        raise UsageError("Two buffers have the same id. Give each its own.")
    for buffer in buffers:
        if buffer.size < 0 or buffer.last < buffer.first:
            raise UsageError(f"{buffer} is not a buffer. It needs size >= 0 and first <= last.")
    for key, offset in fixed.items():
        if key not in ids or offset < 0:
            raise UsageError(f"Cannot fix buffer {key} at offset {offset}. Give a buffer's id and an offset >= 0.")
    for a, b in each_collision([buffer for buffer in buffers if buffer.id in fixed], fixed):
        raise UsageError(f"The fixed offsets of buffers {a.id} and {b.id} overlap while both live. Move or free one.")
    if sum(round_up(b.size, alignment) for b in buffers) + max(fixed.values(), default=0) > MOST_BYTES:
        raise UsageError(f"The buffers add up to more than {MOST_BYTES:,} bytes. Give their sizes in a larger unit.")


def unshared(buffers: list[Buffer], alignment: int, fixed: Mapping[int, int]) -> Packing:
    """A plan to fall back on from the first moment, with the lower bound that needs no search."""
    fixed_top = height([b for b in buffers if b.id in fixed], fixed)
    stack = no_reuse([b for b in buffers if b.id not in fixed], alignment)
    offsets = {**fixed, **{key: round_up(fixed_top, alignment) + offset for key, offset in stack.items()}}
    offsets.update({b.id: 0 for b in buffers if not b.size and b.id not in fixed})
    all_aligned = all(offset % alignment == 0 for offset in fixed.values())
    lower_bound = max(fixed_top, aligned_floor(buffers, alignment if all_aligned else 1))
    return Packing(bottom_up(offsets), height(buffers, offsets), lower_bound)


def place_greedily(record: BestSoFar, alignment: int, fixed: Mapping[int, int], deadline: float) -> None:
    """The gallery's four greedy planners. Micro's comes first, and runs even if there is no time or need."""
    until = max(deadline, monotonic() + GREEDY_SECONDS)
    order = by_size(record.buffers, alignment)
    record.offer(place_quickly(order, lowest_gap, alignment, fixed, lambda: monotonic() < until))
    keep_going = partial(record.keep_going, deadline)
    for ordered, rule in ((by_breadth, tightest_gap), (by_litert_rank, tightest_gap), (by_birth, lowest_gap)):
        if keep_going():
            record.offer(place_quickly(ordered(record.buffers), rule, alignment, fixed, keep_going))


def search_at_length(record: BestSoFar, alignment: int, fixed: Mapping[int, int], deadline: float) -> str:
    """Plain Python searches whenever the solvers do not: while they load, or throughout. Returns why they failed."""
    with closing(Worker(record, alignment, fixed, deadline)) as worker:
        if find_spec("numba") or find_spec("ortools"):
            worker.start()
            if not fixed:
                Search(record, alignment).run(PYTHON, deadline, gives_way=worker.listen)
            while not worker.has_ended and record.keep_going(deadline):
                worker.listen(min(REPORT_SECONDS, deadline - monotonic()))
    if not fixed and record.keep_going(deadline):
        Search(record, alignment).run(PYTHON, deadline)
    return worker.failure
