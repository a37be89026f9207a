"""Lesson 5: a kernel of the learner's own, a convolution's loops, im2col and integer arithmetic."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from arenalab.analysis.record.recording import record
from arenalab.api.quantize import quantize
from arenalab.builder.graph import Graph
from arenalab.course.exercise import Exercise
from arenalab.course.feedback import Feedback, malformed, right, wrong
from arenalab.course.guard import Guarded, Mishap
from arenalab.course.trials import harm, mismatch, registered, results, verdict_on
from arenalab.graph.model import Model
from arenalab.micro.kernel_runner import KernelRunner
from arenalab.runtime.op import Invoke, Op
from arenalab.trace.events import Invoked, Prepared
from arenalab.trace.trace import Trace

YOURS = "YOUR_KERNEL"  # the operator that a learner's kernel is registered for, while it is checked


def convolve(image: np.ndarray, weights: np.ndarray) -> np.ndarray:
    height, width = weights.shape
    y = np.zeros((image.shape[0] - height + 1, image.shape[1] - width + 1))
    for row, column in np.ndindex(y.shape):
        total = 0
        for i, j in np.ndindex(height, width):
            total += image[row + i, column + j] * weights[i, j]
        y[row, column] = total
    return y


def im2col(image: np.ndarray, k: int) -> np.ndarray:
    height, width, _ = image.shape
    rows = []
    for i in range(height - k + 1):
        for j in range(width - k + 1):
            rows.append(image[i : i + k, j : j + k].ravel())
    return np.array(rows)


def requantize(sums: np.ndarray, multiplier: float, zero_point: int) -> np.ndarray:
    steps = np.round(sums * multiplier) + zero_point
    return np.clip(steps, -128, 127).astype(np.int8)


def difference(op: Op) -> Invoke:
    x, y = op.input(0), op.output
    y.resize((x.shape[0] - 1,))

    def invoke() -> None:
        y.write(x.array[1:] - x.array[:-1])

    return invoke


def _on_your_kernel(graph: Graph, prepare: Callable[[Op], Invoke], **options: Any) -> Trace:
    """Run a graph with its first node handed to `prepare`."""
    model: Model = graph.build()
    first, *rest = model.main.nodes
    main = replace(model.main, nodes=(replace(first, op=YOURS, is_custom=True), *rest))
    with registered(YOURS, prepare):
        return record(replace(model, subgraphs=(main,)), **options)


def _invoking(trace: Trace, invocation: int = 0) -> int:
    return [step for step, event in trace.events(Invoked) if event.node == 0][invocation]


def judge_convolve(yours: Guarded) -> Feedback:
    def trial(case: tuple[int, int, int, int]) -> Feedback | None:
        image, weights = (np.arange(1, h * w + 1, dtype=np.float32).reshape(h, w) for h, w in (case[:2], case[2:]))
        g = Graph("test")
        x, bias = g.input("x", (1, *image.shape, 1)), np.zeros(1, np.float32)
        g.output(g.conv_2d(x, weights[None, ..., None], bias, padding="valid"))
        [y] = results(record(g, image[None, ..., None]))
        if how := mismatch(yours(image.copy(), weights.copy()), y[0, ..., 0]):
            given = f"an image of shape {image.shape} and weights of shape {weights.shape}, both counting up from 1"
            return wrong(f"For {given}, your result {how}.")
        return None

    cases = [(2, 2, 2, 2), (3, 3, 2, 2), (3, 5, 2, 2), (5, 4, 3, 2)]
    return verdict_on(trial, cases, lambda: right("Those are CONV_2D's values. Now watch your loops run, below."))


def judge_im2col(yours: Guarded) -> Feedback:
    complaints: list[str] = []

    def convolution(op: Op) -> Invoke:
        x, filters, bias = op.inputs
        channels, k = filters.shape[:2]
        patches = op.temporary("im2col", (op.output.size // channels, filters.size // channels), "float32")

        def invoke() -> None:
            rows = yours(x.array[0].copy(), k)
            if how := mismatch(rows, im2col(x.array[0], k)):
                complaints.append(f"For an image of shape {x.shape[1:]} and k = {k}, your matrix {how}.")
            patches.write(rows if np.shape(rows) == patches.shape else 0)
            y = patches.array @ filters.array.reshape(channels, -1).T + bias.array
            op.output.write(y.reshape(op.output.shape))

        return invoke

    def run(height: int, width: int, depth: int, k: int) -> Trace:
        g = Graph("test")
        g.output(g.conv(g.input("x", (1, height, width, depth)), 2, size=k, padding="valid", name="y"))
        image = np.arange(height * width * depth, dtype=np.float32).reshape(1, height, width, depth)
        return _on_your_kernel(g, convolution, inputs=image)

    def trial(case: tuple[int, int, int, int]) -> Feedback | None:
        trace = run(*case)
        if complaints:
            return wrong(f"{complaints[0]} The image counts up from 0.", trace, len(trace) - 2)
        return harm(trace)

    def praise() -> Feedback:
        trace = run(8, 8, 3, 3)
        return right("Here is a convolution running on your matrix, which is the hatched box.", trace, _invoking(trace))

    return verdict_on(trial, [(3, 3, 1, 2), (3, 4, 1, 2), (3, 3, 2, 2), (5, 4, 3, 3), (2, 2, 2, 1)], praise)


def judge_requantize(yours: Guarded) -> Feedback:
    def trial(case: tuple[list[int], float, int]) -> Feedback | None:
        sums, multiplier, zero_point = np.array(case[0], np.int32), *case[1:]
        answer, expected = np.asarray(yours(sums.copy(), multiplier, zero_point)), requantize(sums, *case[1:])
        if answer.shape != sums.shape:
            return malformed(f"For {len(sums)} sums, your result has the shape {answer.shape}.")
        for i in np.flatnonzero(answer != expected):
            given = f"a sum of {sums[i]}, a multiplier of {multiplier} and a zero point of {zero_point}"
            return wrong(f"For {given} you give {answer[i]:g}, not {expected[i]}.")
        if answer.dtype != np.int8:
            return wrong(f"The values are right, but they are {answer.dtype}. End with `.astype(np.int8)`.")
        return None

    def dense(op: Op) -> Invoke:
        x, weights, bias = op.inputs
        multiplier = x.scale * weights.scale / op.output.scale

        def invoke() -> None:
            sums = (x.array[0].astype(np.int32) - x.zero_point) @ weights.array.T.astype(np.int32) + bias.array
            op.output.write(yours(sums, multiplier, op.output.zero_point))

        return invoke

    def praise() -> Feedback:
        g = Graph("test")
        g.output(g.dense(g.input("x", (1, 32)), 64, name="y"))
        layer = quantize(g)
        trace = _on_your_kernel(layer, dense)
        same = np.sum(results(trace)[0] == results(record(layer))[0])
        text = f"In an int8 FULLY_CONNECTED, {same} of your 64 outputs are exactly those of LiteRT's reference kernel."
        return right(text, trace, _invoking(trace))

    # No product ends in a half, since either way of rounding one is right.
    in_range = [([0, 300, 1240, 1260], 0.01, 0), ([-1240, -1260, 30, 70], 0.01, -20), ([90_000, -7_001], 0.001, 5)]
    clipped = [([12_700, 12_800, 13_000, -12_800, -12_900], 0.01, 0), ([2_000, -2_000, 10**6, -(10**6)], 0.1, -100)]
    return verdict_on(trial, [*in_range, *clipped, ([-2_000, 400, -2_400], 0.1, 100)], praise)


def judge_difference(yours: Guarded) -> Feedback:
    def guarded_twice(op: Op) -> Invoke:
        invoke = yours(op)
        if not callable(invoke):
            raise Mishap(wrong("A kernel returns its invoke function, without calling it: `return invoke`."))
        return Guarded(invoke, returns=False)

    prepare = yours.inside(guarded_twice)

    def alone(x: np.ndarray) -> Trace:
        runner = KernelRunner(prepare, [x])
        runner.run()
        return runner.trace

    def in_a_graph(*runs: np.ndarray) -> Trace:
        g = Graph("test")
        g.output(g.neg(g.input("x", runs[0].shape), name="y"))
        return _on_your_kernel(g, prepare, inputs=list(runs))

    squares = np.arange(32, dtype=np.float32) ** 2

    def trial(runs: list[np.ndarray]) -> Feedback | None:
        trace = alone(runs[0]) if len(runs) == 1 else in_a_graph(*runs)
        for number, (x, y) in enumerate(zip(runs, results(trace), strict=False)):
            if how := mismatch(y, np.diff(x)):
                where = "Under KernelRunner" if len(runs) == 1 else f"In a graph, on invocation {number + 1}"
                step = _invoking(trace, number) if y.shape == np.diff(x).shape else next(trace.events(Prepared))[0]
                return wrong(f"{where}, with x starting {x[:4].tolist()}, y {how}.", trace, step)
        return harm(trace)

    def praise() -> Feedback:
        trace = in_a_graph(squares)
        text = "It works under KernelRunner, and in a graph that is run again and resized. Here is its Prepare at work."
        return right(text, trace, next(trace.events(Prepared))[0])

    return verdict_on(trial, [[squares[:4]], [squares[:8], -squares[:8], squares]], praise)


EXERCISES = [
    Exercise(
        "convolve",
        judge_convolve,
        convolve,
        (
            "The result has `image.shape[0] - weights.shape[0] + 1` rows, and likewise for columns. Start with zeros.",
            "Two loops go over the result, and two inside them over the weights.",
            "`y[row, column]` is the sum of `image[row + i, column + j] * weights[i, j]` over every `i` and `j`.",
        ),
        form="Both arguments are arrays with two axes. Return one such array.",
    ),
    Exercise(
        "im2col",
        judge_im2col,
        im2col,
        (
            "The window's top left corner `(i, j)` has `height - k + 1` rows and `width - k + 1` columns to visit.",
            "One row of the matrix is `image[i : i + k, j : j + k].ravel()`. Let `j` change fastest.",
        ),
        form="Return a matrix with a row for each window, and `k * k * channels` columns.",
    ),
    Exercise(
        "requantize",
        judge_requantize,
        requantize,
        (
            "Four steps: multiply, round to the nearest whole number, add the zero point, clip.",
            "Clip to -128 and 127 before you convert to int8, or else 130 wraps around to -126.",
        ),
        form="`sums` is an array, and the other two are single numbers. Return an int8 array as long as `sums`.",
    ),
    Exercise(
        "difference",
        judge_difference,
        difference,
        (
            "Follow `square` above. Only the output's shape and the formula change.",
            "Prepare may look at `x.shape`, but not at `x.array`: in a graph, x has no bytes yet.",
        ),
        form="Resize `op.output`, and return a function that reads `x.array` and writes the output.",
    ),
]
