"""Lesson 1: sizes, the plan with no reuse, and the floor."""

from math import prod

import numpy as np

from arenalab.analysis.plans.planning import plan_of
from arenalab.analysis.record.recording import record
from arenalab.builder.graph import Graph
from arenalab.common.wording import size
from arenalab.course import sketches
from arenalab.course.examples import chain
from arenalab.course.exercise import Exercise, Puzzle
from arenalab.course.feedback import Feedback, right, wrong
from arenalab.course.guard import Guarded
from arenalab.course.networks import keyword_spotter
from arenalab.course.trials import buffers_of, harm, on_the_floor, shown, verdict_on
from arenalab.packing.problem import Buffer
from arenalab.trace.events import Invoked, Placed, Prepared
from arenalab.trace.trace import Trace


def tensor_bytes(shape: tuple[int, ...], dtype: str) -> int:
    return prod(shape) * np.dtype(dtype).itemsize


def back_to_back(buffers: list[Buffer], alignment: int) -> dict[int, int]:
    offsets, top = {}, 0
    for buffer in buffers:
        offsets[buffer.id] = top
        top += buffer.size
    return offsets


def floor(buffers: list[Buffer]) -> int:
    nodes = range(max(b.last for b in buffers) + 1)
    return max(sum(b.size for b in buffers if b.first <= node <= b.last) for node in nodes)


def judge_tensor_bytes(yours: Guarded) -> Feedback:
    def trial(case: tuple[tuple[int, ...], str]) -> Feedback | None:
        g = Graph("test")
        g.output(g.cast(g.input("x", case[0]), type=case[1], name="y"))
        trace = record(g)
        step, event = next(trace.events(Prepared))
        if (answer := yours(*case)) != event.outputs[0].bytes:
            return wrong(
                f"For `{case}` you say {shown(answer)}, but y takes {size(event.outputs[0].bytes)}.", trace, step
            )
        return None

    cases = [((64,), "float32"), ((2, 48), "float32"), ((1, 8, 8, 3), "int8"), ((5, 7), "int64"), ((), "int16")]
    return verdict_on(trial, cases, lambda: right("Those are the sizes that the runtime works out."))


def judge_back_to_back(yours: Guarded) -> Feedback:
    def trial(graph: Graph) -> Feedback | None:
        trace = record(graph, planner=yours)
        if (failure := harm(trace)) is not None:
            return failure
        top, below = 0, "the start of the arena"
        for step, event in sorted(trace.events(Placed), key=lambda placed: placed[1].offset):
            name = trace.labels[event.tensor]
            if event.offset != top:
                return wrong(f"`{name}` is at offset {event.offset:,}, but {below} is at {top:,}.", trace, step)
            top, below = top + event.bytes, f"the end of `{name}`"
        return None

    def praise() -> Feedback:
        trace = record(chain(), planner=yours)
        return right(f"The runtime ran the chain on your plan, in {size(plan_of(trace).arena_bytes)}.", trace)

    return verdict_on(trial, sketches.sized(10), praise)


def judge_floor(yours: Guarded) -> Feedback:
    def trial(graph: Graph) -> Feedback | None:
        trace = record(graph, planner="no_reuse")
        layout = plan_of(trace).layout
        if (answer := yours(buffers_of(trace))) != layout.floor:
            alive = " + ".join(f"{block.bytes:,} ({block.label})" for block in layout.alive_at(layout.peak))
            text = f"You say {shown(answer)}, but the fullest node is node {layout.peak}: {alive} = {layout.floor:,}."
            return wrong(text, trace, _peak_step(trace))
        return None

    def praise() -> Feedback:
        trace = record(keyword_spotter(), planner="no_reuse")
        lowest, total = size(int(yours(buffers_of(trace)))), size(plan_of(trace).arena_bytes)
        text = f"By your function, a keyword spotter that takes {total} back to back has a floor of {lowest}."
        return right(text, trace, _peak_step(trace))

    early = Graph("test")  # fullest at its first node, which takes a temporary
    first = early.memory(early.input("x", bytes=128), bytes=64, temporaries=512, name="t1")
    early.output(early.memory(first, bytes=64, name="y"))
    return verdict_on(trial, [*sketches.sized(30), early], praise)


def _peak_step(trace: Trace) -> int:
    peak = plan_of(trace).layout.peak
    return next(step for step, event in trace.events(Invoked) if event.node == peak)


EXERCISES = [
    Exercise(
        "tensor_bytes",
        judge_tensor_bytes,
        tensor_bytes,
        (
            "It is the number of elements, times the bytes that one element takes.",
            "After `from math import prod`, `prod(shape)` counts the elements. It is 1 for a scalar.",
        ),
        form="`shape` is a tuple of lengths, and `dtype` is a name. Return one number.",
    ),
    Exercise(
        "back_to_back",
        judge_back_to_back,
        back_to_back,
        (
            "Keep a running total of the bytes handed out so far. It starts at 0.",
            "Each buffer's offset is that total before its own size is added: `offsets[buffer.id] = top`.",
        ),
        form="Return a dictionary from each `buffer.id` to an `int`, such as `{0: 0, 1: 256}`.",
    ),
    Exercise(
        "floor",
        judge_floor,
        floor,
        (
            "For each node, add up the sizes of the buffers that are alive at it. Then take the largest sum.",
            "A buffer is alive at a node if `b.first <= node <= b.last`. Both ends count.",
            "The nodes run from 0 up to the largest `last`, and that one counts too.",
        ),
        form="Each buffer has `size`, `first` and `last`. Return one number.",
    ),
    Puzzle(
        "chain_puzzle",
        on_the_floor(chain),
        {"c": 256, "d": 1024, "y": 256},
        (
            "x, a and b are alive together at node 1, and they fill the floor exactly. Leave them where they are.",
            "a is dead by the time that c is born, so c can have its bytes. Whose can d have?",
        ),
    ),
]
