"""The lowest plan that can be found in the time given: heuristics, then a complete search, then CP-SAT."""

from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import replace
from importlib import import_module
from importlib.util import find_spec
from time import monotonic

from arenalab.errors import UsageError
from arenalab.packing.planners import best_fit, first_fit, greedy, greedy_by_breadth, lowest_gap, no_reuse, place
from arenalab.packing.problem import Buffer, aligned_floor, collisions, height, round_up
from arenalab.packing.record import REPORT_SECONDS, Packing, Record, bottom_up
from arenalab.packing.search import PYTHON, Search, compiled_engine

PYTHON_SECONDS = 0.2  # most models yield to the search in less time than it takes to load Numba
SEARCH_SHARE = 0.8  # of the time; CP-SAT has the rest
MOST_BYTES = 2**53  # CP-SAT reports its bound as a float, which is exact up to here

INTERRUPTED = "Interrupted: this is the best plan found so far."
OUT_OF_TIME = "Time ran out: more seconds may give a lower plan, or prove this one best."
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
    `quick` stops after a moment of search in plain Python, and so never waits for Numba or OR-Tools to load.
    """
    start, fixed = monotonic(), fixed or {}
    check(buffers, alignment, seconds, fixed)
    record = Record(buffers, unshared(buffers, alignment, fixed), capacity or 0, on_progress)
    try:
        for offsets in heuristic_plans(buffers, alignment, fixed):
            record.offer(offsets)
            if not record.keep_going(start + seconds):
                break
        if not fixed and record.keep_going(start + seconds):
            share = SEARCH_SHARE if find_spec("ortools") and not quick else 1
            search(record, alignment, start + seconds * share, quick)
        if not quick and record.keep_going(start + seconds):
            ask_cp_sat(record, alignment, fixed, start + seconds)
    except KeyboardInterrupt:
        return replace(record.best, note=INTERRUPTED)
    if record.done:
        return record.best
    return replace(record.best, note=OUT_OF_TIME if find_spec("numba") and find_spec("ortools") else NO_SOLVER)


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
    for a, b in collisions([buffer for buffer in buffers if buffer.id in fixed], fixed):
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


def heuristic_plans(buffers: list[Buffer], alignment: int, fixed: Mapping[int, int]) -> Iterator[dict[int, int]]:
    """Micro's own planner comes first, so that even with no time at all the result is no higher than Micro's."""
    for planner in (greedy, greedy_by_breadth, best_fit, first_fit):
        offsets = planner(buffers, alignment)
        if fixed:  # the gallery knows no fixed offsets, so only its order is borrowed
            by_id = {buffer.id: buffer for buffer in buffers}
            offsets = place([by_id[key] for key in offsets], lowest_gap, alignment, fixed)
        yield offsets


def search(record: Record, alignment: int, deadline: float, quick: bool = False) -> None:
    """Search in plain Python for a moment, then compiled; or in plain Python throughout if there is no Numba."""
    attempts = Search(record, alignment)
    attempts.run(PYTHON, min(deadline, monotonic() + PYTHON_SECONDS))
    while not quick and record.keep_going(deadline):
        compiling = compiled_engine()
        if wait([compiling], min(REPORT_SECONDS, deadline - monotonic())).done:
            attempts.run(PYTHON if isinstance(compiling.exception(), ImportError) else compiling.result(), deadline)
            return


def ask_cp_sat(record: Record, alignment: int, fixed: Mapping[int, int], deadline: float) -> None:
    """OR-Tools loads in a thread of its own, because that can take longer than the time that is left."""
    loading = ThreadPoolExecutor(1).submit(import_module, "arenalab.packing.cp_sat")
    while record.keep_going(deadline):
        if wait([loading], min(REPORT_SECONDS, deadline - monotonic())).done:
            if not isinstance(loading.exception(), ImportError):
                loading.result().improve(record, alignment, fixed, deadline)
            return
