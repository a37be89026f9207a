"""Lesson 7: variable tensors, resource variables and loops."""

import numpy as np

from arenalab.analysis.record.recording import record
from arenalab.builder.core import Handle
from arenalab.builder.graph import Graph
from arenalab.course.exercise import Exercise
from arenalab.course.feedback import Feedback, right, wrong
from arenalab.course.graphs import recurrent
from arenalab.course.guard import Guarded
from arenalab.course.trials import built_by, harm, mismatch, results, verdict_on
from arenalab.lite.compat.interpreter import Interpreter
from arenalab.trace.events import Calling, InvokeFinished, InvokeStarted, VariableAssigned
from arenalab.trace.trace import Trace


def classify(interpreter: Interpreter, frames: list[np.ndarray]) -> np.ndarray:
    interpreter.reset_all_variables()
    for frame in frames:
        interpreter.set_tensor("x", frame)
        interpreter.invoke()
    return interpreter.get_tensor("y")


def peak_meter(g: Graph, x: Handle) -> Handle:
    peak = g.resource("peak", np.zeros(x.shape, np.float32))
    highest = g.maximum(g.read(peak), x, name="highest")
    g.assign(peak, highest)
    return highest


def halve(g: Graph, x: Handle) -> Handle:
    return g.while_(lambda g, x: g.greater(x, 1.0), lambda g, x: g.mul(x, 0.5), x)


def judge_classify(yours: Guarded) -> Feedback:
    interpreter = Interpreter(model_content=recurrent(), record=True)
    interpreter.allocate_tensors()

    def trial(clip: int) -> Feedback | None:
        frames = list(np.random.default_rng(clip).standard_normal((3, 1, 16), np.float32))
        began = len(interpreter.trace)
        if how := mismatch(yours(interpreter, list(frames)), results(record(recurrent(), frames))[-1]):
            trace = interpreter.trace
            starts = [step for step, _ in trace.events(InvokeStarted) if step >= began] or [len(trace) - 1]
            text = f"For clip {clip}, your result {how}. Click `hidden` to see what it holds as the clip starts."
            return wrong(text, trace, starts[0])
        return None

    return verdict_on(trial, [1, 2], lambda: right("The state carries from frame to frame, but not from clip to clip."))


def judge_peak_meter(yours: Guarded) -> Feedback:
    runs = [np.array([x], np.float32) for x in (-2, 1, 5, 2, 3, 7)]

    def trial(count: int) -> Feedback | None:
        trace = record(built_by(yours, (1,)), runs[:count])
        if (failure := harm(trace)) is not None:
            return failure
        if how := mismatch(results(trace)[-1], np.max(runs[:count], axis=0, initial=0)):
            return wrong(
                f"After the inputs {np.ravel(runs[:count]).tolist()}, your result {how}.", trace, len(trace) - 1
            )
        return None

    def praise() -> Feedback:
        trace = record(built_by(yours, (1,)), runs)
        text = f"For {np.ravel(runs).tolist()} it gives {np.ravel(results(trace)).tolist()}."
        return right(text, trace, max((step for step, _ in trace.events(VariableAssigned)), default=None))

    return verdict_on(trial, range(1, len(runs) + 1), praise)


def judge_halve(yours: Guarded) -> Feedback:
    def run(x: float) -> Trace:
        """Guarded as a whole, because the loop that may never end is in the graph."""
        return yours.inside(record)(built_by(yours, (1,)), np.array([x], np.float32))

    def trial(case: tuple[float, float]) -> Feedback | None:
        trace = run(case[0])
        if (failure := harm(trace)) is not None:
            return failure
        if trace.stopped:
            return wrong(f"For x = {case[0]:g}, your loop never ends. Does its body change what its condition tests?")
        if how := mismatch(results(trace)[0], np.array([case[1]])):
            end = max(step for step, _ in trace.events(InvokeFinished))
            return wrong(f"For x = {case[0]:g}, your result {how}.", trace, end)
        return None

    def praise() -> Feedback:
        trace = run(6)
        turns = [step for step, event in trace.events(Calling) if step > trace.allocated and event.purpose == "body"]
        return right("Here it is on x = 6, entering the body for the first time.", trace, min(turns, default=None))

    return verdict_on(trial, [(1.5, 0.75), (6, 0.75), (0.25, 0.25), (4, 1), (1000, 1000 / 1024)], praise)


EXERCISES = [
    Exercise(
        "classify",
        judge_classify,
        classify,
        (
            "Set x and invoke once for each frame. Read y after the last one.",
            "Call `interpreter.reset_all_variables()` once, before the first frame and not before each.",
        ),
        form='The interpreter is allocated already. Set `"x"` to one frame at a time, and return an array.',
    ),
    Exercise(
        "peak_meter",
        judge_peak_meter,
        peak_meter,
        (
            "Follow the running total above: declare, read, compute, assign. `g.maximum(a, b)` takes the larger.",
            "Assign the new peak, not x, and return that same tensor.",
        ),
        form="Declare the resource with zeros of `x.shape`. Only `g.read` and `g.assign` take it: give `g.maximum` "
        "what `g.read` returns, and return the new peak.",
    ),
    Exercise(
        "halve",
        judge_halve,
        halve,
        (
            "No counter is needed: x is the only thing that the loop carries. `g.while_(condition, body, x)`.",
            "Both functions take `(g, x)`. The condition is `g.greater(x, 1.0)`.",
        ),
        form="`x` has no value yet, so Python's `while` cannot test it. Give `g.while_` two functions of `(g, x)`, and "
        "then `x`.",
    ),
]
