"""What the judges have in common. A trial tries one case, and returns a verdict only if it fails."""

import io
import reprlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from arenalab.analysis.plans.planning import plan_of
from arenalab.analysis.sanitizer.check import find_faults
from arenalab.api.planning import plan
from arenalab.builder.core import Handle
from arenalab.builder.graph import Graph
from arenalab.common.wording import count, size
from arenalab.course.feedback import Feedback, malformed, right, wrong
from arenalab.course.guard import Guarded, Mishap
from arenalab.course.sketches import Sketch
from arenalab.graph.model import TensorId
from arenalab.packing.problem import Buffer, collisions
from arenalab.platforms import LITE
from arenalab.runtime.registry import Prepare, kernel, unregister
from arenalab.trace.events import InvokeFinished, Placed
from arenalab.trace.trace import Trace

PRINTED_LINES = 20
Trial = Callable[[Any], Feedback | None]


def first_failure(trial: Trial, cases: Iterable[Any]) -> Feedback | None:
    """A sketch is given to the trial as a graph, and one that fails is cut down for as long as it still fails."""
    for case in cases:
        if (verdict := _tried(trial, case)) is not None:
            return _shrunk(trial, case, verdict) if isinstance(case, Sketch) and verdict.trace else verdict
    return None


def verdict_on(trial: Trial, cases: Iterable[Any], praise: Callable[[], Feedback]) -> Feedback:
    failure = first_failure(trial, cases)
    with redirect_stdout(io.StringIO()):
        return praise() if failure is None else failure


def _tried(trial: Trial, case: Any) -> Feedback | None:
    with redirect_stdout(io.StringIO()) as printed:
        try:
            verdict = trial(case.graph() if isinstance(case, Sketch) else case)
        except Mishap as mishap:
            verdict = mishap.verdict
    lines = printed.getvalue().splitlines()
    shown = lines[:PRINTED_LINES] + (["…"] if len(lines) > PRINTED_LINES else [])
    return None if verdict is None else replace(verdict, printed="\n".join(shown), again=partial(_tried, trial, case))


def _shrunk(trial: Trial, sketch: Sketch, verdict: Feedback) -> Feedback:
    for smaller in sketch.smaller():
        failure = _tried(trial, smaller)
        if failure is not None and failure.trace:
            return _shrunk(trial, smaller, failure)
    found = f"The smallest failing graph found has {count(len(sketch.layers), 'node')}."
    return replace(verdict, text=f"{verdict.text} {found}")


def harm(trace: Trace) -> Feedback | None:
    """The run's failure, or its first read of spoiled bytes, opened where the harm is done."""
    if trace.stopped and trace.stopped.failed:
        return malformed(trace.stopped.reason, trace, len(trace) - 1)
    for fault in find_faults(trace):
        return wrong(fault.text, trace, fault.write_step or fault.step)
    return None


def misaligned(trace: Trace) -> Feedback | None:
    for block in plan_of(trace).layout.blocks:
        if block.offset % LITE.alignment:
            return wrong(
                f"`{block.label}` is at offset {block.offset:,}, which is no multiple of {LITE.alignment}.", trace
            )
    return None


def overlap(trace: Trace) -> Feedback | None:
    """Stricter than `harm`: one run does not show that an input was overwritten."""
    offsets = {block.tensor.index: block.offset for block in plan_of(trace).layout.blocks}
    for pair in collisions(buffers_of(trace), offsets):
        a, b = (trace.labels[TensorId(0, buffer.id)] for buffer in pair)
        return wrong(f"`{a}` and `{b}` hold the same bytes at node {pair[1].first}.", trace)
    return None


def unsound(trace: Trace) -> Feedback | None:
    """The first thing that is wrong with a plan, other than its height."""
    return next((found for look in (harm, overlap, misaligned) if (found := look(trace)) is not None), None)


def buffers_of(trace: Trace) -> list[Buffer]:
    """The main arena's rectangles. A life that never ends is cut off at the last node."""
    return [Buffer(b.tensor.index, b.bytes, b.first, b.last) for b in plan_of(trace).layout.blocks]


def placing(trace: Trace, index: int) -> int:
    """The step at which a tensor gets its offset."""
    return next(step for step, event in trace.events(Placed) if event.tensor == TensorId(0, index))


def results(trace: Trace) -> list[np.ndarray]:
    """The first output of each invocation."""
    ends = [event for step, event in trace.events(InvokeFinished) if trace.steps[step].subgraph == 0]
    return [np.asarray(end.values[end.outputs[0]].array) for end in ends]


def mismatch(yours: Any, expected: np.ndarray, tolerance: float = 1e-4) -> str | None:
    """Where two arrays part, as the end of a sentence about the first."""
    array = np.asarray(yours)
    if array.shape != expected.shape:
        return f"has the shape {array.shape}, where {expected.shape} is right"
    for where in np.argwhere(~np.isclose(array.astype(float), expected, rtol=1e-4, atol=tolerance)):
        index = tuple(where.tolist())
        return f"is {array[index]:.5g}{f' at {list(index)}' if index else ''}, where {expected[index]:.5g} is right"
    return None


def shown(value: Any) -> str:
    return reprlib.repr(value.item() if isinstance(value, np.generic) else value)


def built_by(function: Guarded, shape: tuple[int, ...]) -> Graph:
    """A graph whose nodes the learner's function adds, given the graph and its input."""
    g = Graph(function.__name__)
    result = function(g, g.input("x", shape))
    if not isinstance(result, Handle):
        kind = type(result).__name__
        raise Mishap(malformed(f"`{function.__name__}` must return one tensor of the graph, and not `{kind}`."))
    g.output(result)
    return g


@contextmanager
def registered(op: str, prepare: Prepare) -> Iterator[None]:
    kernel(op)(prepare)
    try:
        yield
    finally:
        unregister(op)


def on_the_floor(build: Callable[[], Graph]) -> Callable[[Trace], Feedback]:
    """The judge of a puzzle in which the tensors of one graph are dragged."""

    def judge(trace: Trace) -> Feedback:
        graph = build()
        floor, height = plan(graph).floor_bytes, plan_of(trace).arena_bytes
        same_boxes = set(buffers_of(trace)) == set(buffers_of(plan(graph).trace))  # a what-if may have changed them
        if trace.model.name != graph.name or trace.settings.planner not in (None, "no_reuse") or not same_boxes:
            return wrong(f"That stepper does not show the graph `{graph.name}` as it was. Run its cell again.")
        if not trace.settings.offsets:
            return Feedback("unsolved", "Drag the tensors in the stepper above, and run this cell again.")
        if (failure := unsound(trace)) is not None:
            return failure
        if height > floor:
            return wrong(f"The plan is sound and takes {size(height)}. The floor is {size(height - floor)} lower.")
        return right(f"Your plan is sound, and it is on the floor of {size(floor)}. No planner can do better.")

    return judge
