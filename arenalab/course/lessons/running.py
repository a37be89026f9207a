"""Lesson 6: resizing, dynamic tensors and planning in stages."""

from itertools import product
from typing import Any

import numpy as np

from arenalab.analysis.record.recording import record
from arenalab.builder.core import Handle
from arenalab.builder.graph import Graph
from arenalab.course.examples import chain
from arenalab.course.exercise import Exercise
from arenalab.course.feedback import Feedback, right, wrong
from arenalab.course.guard import Guarded
from arenalab.course.trials import built_by, harm, mismatch, results, shown, verdict_on
from arenalab.lite.compat.interpreter import Interpreter
from arenalab.trace.events import Prepared, PreparePaused, PrepareResumed, Resized
from arenalab.trace.trace import Trace


def run_batch(interpreter: Interpreter, batch: np.ndarray) -> np.ndarray:
    interpreter.resize_tensor_input("x", batch.shape)
    interpreter.allocate_tensors()
    interpreter.set_tensor("x", batch)
    interpreter.invoke()
    return interpreter.get_tensor("y")


def stages(is_dynamic: list[bool]) -> list[tuple[int, int]]:
    ranges, first = [], 0
    for node, dynamic in enumerate(is_dynamic):
        if dynamic or node == len(is_dynamic) - 1:
            ranges.append((first, node))
            first = node + 1
    return ranges


def sum_of_positives(g: Graph, x: Handle) -> Handle:
    return g.sum(g.relu(x, name="kept"), [0], name="y")


def judge_run_batch(yours: Guarded) -> Feedback:
    interpreter = Interpreter(model_content=chain(), record=True)
    interpreter.allocate_tensors()

    def trial(rows: int) -> Feedback | None:
        batch = np.random.default_rng(rows).standard_normal((rows, 64), np.float32)
        answer = yours(interpreter, batch)
        if how := mismatch(answer, results(record(chain(), batch))[0]):
            return wrong(f"For a batch of {rows}, your result {how}.", interpreter.trace, len(interpreter.trace) - 1)
        return None

    def praise() -> Feedback:
        text = "It ran batches of 1, 3 and 2 on one interpreter. Here is the first resize: step on to see the new plan."
        return right(text, interpreter.trace, next(interpreter.trace.events(Resized))[0])

    return verdict_on(trial, [1, 3, 2], praise)


def _staged(is_dynamic: list[bool]) -> Trace:
    """A chain in which each dynamic node tiles its input, a number of times that comes with the inputs."""
    g = Graph("test")
    x = g.input("x", (16,))
    times = g.input("times", (1,), "int32")
    for name, dynamic in zip("abcde", is_dynamic, strict=False):
        x = g.tile(x, times, name=name) if dynamic else g.neg(x, name=name)
    g.output(x)
    return record(g, {"times": np.array([2], np.int32)})


def judge_stages(yours: Guarded) -> Feedback:
    def trial(is_dynamic: list[bool]) -> Feedback | None:
        trace = _staged(is_dynamic)
        firsts = [0, *(event.node for _, event in trace.events(PrepareResumed))]
        truth = [(first, after - 1) for first, after in zip(firsts, [*firsts[1:], len(is_dynamic)], strict=True)]
        answer: Any = yours(list(is_dynamic))
        if list(map(tuple, answer)) != truth:
            step = next(trace.events(PreparePaused), next(trace.events(Prepared)))[0]
            return wrong(f"For `{is_dynamic}` you say `{shown(answer)}`, but the runtime plans `{truth}`.", trace, step)
        return None

    def praise() -> Feedback:
        trace = _staged([False, True, False, True, False])
        text = "Those are the runtime's stages. Here is a graph with three of them, at its first pause."
        return right(text, trace, next(trace.events(PreparePaused))[0])

    cases = [list(case) for nodes in range(1, 5) for case in product([False, True], repeat=nodes)]
    return verdict_on(trial, cases, praise)


def judge_sum_of_positives(yours: Guarded) -> Feedback:
    def trial(x: np.ndarray) -> Feedback | None:
        trace = record(built_by(yours, x.shape), x)
        for step, event in trace.events(PreparePaused):
            return wrong(f"`{trace.labels[event.tensor]}` is dynamic, so planning still pauses.", trace, step)
        if (failure := harm(trace)) is not None:
            return failure
        if how := mismatch(np.squeeze(results(trace)[0]), np.asarray(x[x > 0].sum())):
            return wrong(f"For x = {x.tolist()}, your result {how}.", trace, len(trace) - 1)
        return None

    def praise() -> Feedback:
        text = "The same sum, and the whole plan is known before the first node runs."
        return right(text, record(built_by(yours, (128,))))

    return verdict_on(trial, [np.array(x, np.float32) for x in ([1, -2, 3, -4], [-1, -2], [0.5, 8, 0])], praise)


EXERCISES = [
    Exercise(
        "run_batch",
        judge_run_batch,
        run_batch,
        (
            "Five calls, in the only order that works. What has to be known before what?",
            "Resize, allocate, set, invoke, get. Until `allocate_tensors` has run, x has no bytes to be set.",
        ),
        form='Resize, then allocate, and only then set `"x"`. Return the array that `get_tensor` gives.',
    ),
    Exercise(
        "stages",
        judge_stages,
        stages,
        (
            "A dynamic node is the last of its stage. The next stage starts at the node after it.",
            "The graph's last node ends a stage too. If it is also dynamic, it must not end two.",
        ),
        form="Return a list of pairs, such as `[(0, 1), (2, 4)]`.",
    ),
    Exercise(
        "sum_of_positives",
        judge_sum_of_positives,
        sum_of_positives,
        (
            "Do not remove the values that you do not want. Turn them into something that adds nothing to a sum.",
            "`g.relu(x)` keeps the shape of x, and makes every negative value 0.",
        ),
        form="`x` has no values yet, so NumPy cannot work on it. Add nodes with `g`, and return the last one's result.",
    ),
]
