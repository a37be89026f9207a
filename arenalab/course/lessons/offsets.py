"""Lesson 3: alignment, best fit, the order of placing, and the planner that they add up to."""

from collections.abc import Callable
from math import inf
from numbers import Integral
from typing import Any

from arenalab.analysis.plans.planning import plan_of
from arenalab.analysis.record.recording import record
from arenalab.api.planning import plan
from arenalab.builder.graph import Graph
from arenalab.common import wording
from arenalab.common.wording import count, size
from arenalab.course import sketches
from arenalab.course.examples import fragmented, tour
from arenalab.course.exercise import Exercise, GraphPuzzle, Puzzle
from arenalab.course.feedback import Feedback, malformed, right, wrong
from arenalab.course.guard import Guarded
from arenalab.course.networks import resnet
from arenalab.course.trials import misaligned, on_the_floor, overlap, shown, verdict_on
from arenalab.graph.model import Model
from arenalab.packing.planners import place
from arenalab.packing.problem import NEVER, Buffer, Planner
from arenalab.trace.events import Placed
from arenalab.trace.trace import Trace


def align(offset: int, alignment: int) -> int:
    return (offset + alignment - 1) // alignment * alignment


def best_fit(size: int, taken: list[tuple[int, int]], alignment: int) -> int:
    best, best_room = None, inf
    cursor = 0  # everything below it is taken, or already tried
    for start, end in taken:
        room = start - cursor
        if size <= room < best_room:
            best, best_room = cursor, room
        cursor = max(cursor, align(end, alignment))
    return cursor if best is None else best


def turn(buffer: Buffer) -> tuple[int, ...]:
    if buffer.first == 0 and buffer.last == NEVER:
        return (0, buffer.id)
    return (1, -buffer.size, buffer.first, -buffer.id)


def planner(buffers: list[Buffer], alignment: int) -> dict[int, int]:
    offsets: dict[int, int] = {}
    for buffer in sorted(buffers, key=turn):
        in_the_way = [b for b in buffers if b.id in offsets and b.meets(buffer)]
        taken = sorted((offsets[b.id], offsets[b.id] + b.size) for b in in_the_way)
        offsets[buffer.id] = best_fit(buffer.size, taken, alignment)
    return offsets


def judge_align(yours: Guarded) -> Feedback:
    def trial(case: tuple[int, int]) -> Feedback | None:
        offset, alignment = case
        if (answer := yours(*case)) == align(*case):
            is_whole = isinstance(answer, Integral)
            return None if is_whole else malformed(f"`align{case}` gives {shown(answer)}, which cannot index bytes.")
        g = Graph("test")
        g.output(g.memory(g.input("x", bytes=offset), bytes=64, name="y"))
        text = f"`align{case}` gives {shown(answer)}. After {size(offset)} of x, y can start at {align(*case)}."
        return wrong(text, record(g, alignment=alignment))

    cases = [(100, 64), (70, 64), (128, 64), (1, 64), (65, 64), (100, 16), (48, 16), (7, 1), (0, 64), (4097, 128)]
    return verdict_on(trial, cases, lambda: right("The bytes that it skips are lost to alignment."))


def _offsets(trace: Trace) -> dict[Any, int]:
    return {event.tensor: event.offset for _, event in trace.events(Placed)}


def _taken(trace: Trace, event: Placed) -> list[tuple[int, int]]:
    tensors, offsets = plan_of(trace).state.tensors, _offsets(trace)
    return sorted((offsets[id], offsets[id] + tensors[id].bytes) for id in event.in_the_way)


def _same_offsets(yours: Planner, explain: Callable[[Trace, Placed, int], str]) -> Feedback:
    def trial(graph: Graph) -> Feedback | None:
        trace, truth = record(graph, planner=yours), _offsets(plan(graph, planner=planner).trace)
        if _offsets(trace) in (truth, _offsets(plan(graph).trace)):  # they differ only if padding breaks a tie
            return None
        step, event = next((n, event) for n, event in trace.events(Placed) if event.offset != truth[event.tensor])
        text = explain(trace, event, truth[event.tensor])
        if misaligned(trace) is not None:
            text += " Offsets are multiples of the alignment."
        elif overlap(trace) is not None:
            text += " Two live tensors end up on the same bytes."
        return wrong(text, trace, step)

    def praise() -> Feedback:
        trace = record(resnet(), planner=yours)
        offsets, total = count(len(_offsets(trace)), "offset"), size(plan_of(trace).arena_bytes)
        return right(f"Here is your code planning a ResNet: all {offsets} are LiteRT's, in {total}.", trace)

    return verdict_on(trial, [*sketches.sized(80), *sketches.sized(15, unit=40), resnet()], praise)


def judge_best_fit(yours: Guarded) -> Feedback:
    def explain(trace: Trace, event: Placed, expected: int) -> str:
        call = f"best_fit({event.bytes}, {_taken(trace, event)}, 64)"
        return f"To place `{trace.labels[event.tensor]}`, `{call}` gives {event.offset}, where {expected} is right."

    whole = yours.inside(lambda buffers, alignment: place(sorted(buffers, key=turn), yours, alignment))
    return _same_offsets(whole, explain)


def judge_turn(yours: Guarded) -> Feedback:
    whole = yours.inside(lambda buffers, alignment: place(sorted(buffers, key=yours), best_fit, alignment))

    def trial(graph: Graph) -> Feedback | None:
        trace = record(graph, planner=whole)
        for (step, event), expected in zip(trace.events(Placed), _offsets(plan(graph).trace), strict=True):
            if event.tensor != expected:
                early, due = trace.labels[event.tensor], trace.labels[expected]
                return wrong(f"You place `{early}` at this turn, but LiteRT places `{due}` before it.", trace, step)
        return None

    def praise() -> Feedback:
        trace = record(tour(), planner=whole)
        return right("That is LiteRT's order. Step on from here to watch it.", trace, next(trace.events(Placed))[0] - 1)

    return verdict_on(trial, [*sketches.sized(40), _twins(), resnet()], praise)


def _twins() -> Graph:
    """Ties that random graphs lack: two inputs, and two results of one size from one node."""
    g = Graph("twins")
    pair = g.memory(g.input("small", bytes=64), g.input("large", bytes=256), bytes=[128, 128], name="twin")
    g.output(g.memory(*pair, bytes=64, name="y"))
    return g


def judge_planner(yours: Guarded) -> Feedback:
    def explain(trace: Trace, event: Placed, expected: int) -> str:
        return f"You put `{trace.labels[event.tensor]}` at offset {event.offset:,}, but LiteRT puts it at {expected:,}."

    return _same_offsets(yours, explain)


def judge_waste_puzzle(model: Model) -> Feedback:
    found = plan_of(record(model))
    for block in found.layout.blocks:
        if block.bytes % 64:
            return wrong(f"`{block.label}` has a size that is no multiple of 64.", found.trace)
    text = f"LiteRT's plan takes {wording.size(found.arena_bytes)}, and the floor is {wording.size(found.floor_bytes)}."
    if found.arena_bytes < 1.25 * found.floor_bytes:
        return wrong(f"{text} Make the plan at least a quarter higher than its floor.", found.trace)
    return right(f"{text} You have found a graph on which largest first is a poor guess.", found.trace)


EXERCISES = [
    Exercise(
        "align",
        judge_align,
        align,
        (
            "`offset // alignment * alignment` rounds down. You need to round up.",
            "Add something before you divide: as much as you can without moving an offset that is aligned already.",
        ),
        form="Return an `int`. `//` divides without making a float.",
    ),
    Exercise(
        "best_fit",
        judge_best_fit,
        best_fit,
        (
            "Walk up `taken` with a cursor that starts at 0. The gap below a range runs from the cursor to its start.",
            "Remember the gap with the least room that still holds `size`. If there is none, the cursor is the answer.",
            "Ranges can overlap, as their owners may live at different times. So never let the cursor go down: "
            "`cursor = max(cursor, align(end, alignment))`.",
        ),
        form="`taken` is a list of `(start, end)`, which may be empty. Return one offset, as an `int`.",
    ),
    Exercise(
        "turn",
        judge_turn,
        turn,
        (
            "Tuples sort by their first item, then by their second. Start with 0 for one group and 1 for the other.",
            "To sort from the largest down, negate: `-buffer.size`.",
        ),
        form="Return a tuple of numbers for every buffer, so that any two can be compared.",
    ),
    Exercise(
        "planner",
        judge_planner,
        planner,
        (
            "Loop over `sorted(buffers, key=turn)`. The buffers placed so far are those whose id is in `offsets`.",
            "`taken` holds `(offset, offset + size)` for each placed buffer that meets this one, sorted.",
        ),
        form="Return a dictionary from each `buffer.id` to the offset that `best_fit(size, taken, alignment)` chose.",
    ),
    Puzzle(
        "fragment_puzzle",
        on_the_floor(fragmented),
        {"c": 64, "d": 704, "y": 64},
        (
            "In a chain, each result meets only its two neighbours. So let them take turns: low, high, low, high.",
            "a and b are right as they are. Put c low, where a was, and d above it.",
        ),
    ),
    GraphPuzzle(
        "waste_puzzle",
        judge_waste_puzzle,
        ['"set", "b", bytes=320', '"set", "c", bytes=320'],
        (
            "The two largest tensors are placed first. If their lives do not meet, both go to the bottom.",
            "Leave a and d the largest. Then b must lie above a, and c above both b and d.",
        ),
    ),
]
