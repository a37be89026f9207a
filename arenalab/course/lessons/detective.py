"""Lesson 9: from a wrong answer in LiteRT to a corrected rule."""

import numpy as np

from arenalab.analysis.plans.planning import plan_of
from arenalab.analysis.record.recording import record
from arenalab.analysis.sanitizer.check import find_faults
from arenalab.api.planning import plan
from arenalab.builder.core import Handle
from arenalab.builder.graph import Graph
from arenalab.common.wording import size
from arenalab.course.digits.images import digit
from arenalab.course.digits.networks import gated_digits
from arenalab.course.exercise import Exercise
from arenalab.course.feedback import Feedback, right, wrong
from arenalab.course.guard import Guarded
from arenalab.course.lessons.sharing import WITH_VIEWS, sound_rule
from arenalab.course.sketches import Sketch, SketchedNode
from arenalab.course.trials import built_by, harm, results
from arenalab.lite import sharing
from arenalab.lite.sharing import Candidate
from arenalab.trace.events import Invoked

FEWEST_NODES = 5
_TWO_VIEWS = (SketchedNode("neg", (0,)), SketchedNode("reshape", (1,)), SketchedNode("reshape", (2,)))
HOLES = [
    Sketch(16, (*_TWO_VIEWS, SketchedNode("double", (3,)), SketchedNode("add", (4, 2)))),
    Sketch(16, (*_TWO_VIEWS, SketchedNode("reshape", (2,)), SketchedNode("double", (3,)), SketchedNode("add", (5, 4)))),
]


def reproduce(g: Graph, x: Handle) -> Handle:
    a = g.neg(x, name="a")
    b = g.reshape(a, [64], name="b")
    c = g.reshape(b, [1, 64], name="c")
    d = g.mul(c, 10.0, name="d")
    return g.add(d, b, name="y")


def safe_rule(share: Candidate) -> bool:
    if share.writes and share.read_later:
        return False
    return sharing.litert(share) is None


def judge_culprit(node: int) -> Feedback:
    trace = record(gated_digits(), digit(7))
    running = {event.node: step for step, event in trace.events(Invoked)}
    if node not in running:
        return wrong(f"Give the number of a node, from 0 to {len(running) - 1}.")
    [fault] = find_faults(trace)
    if running[node] == fault.write_step:
        return right("That node computes the right values, and writes them over bytes that `grid` still needs.")
    if node == fault.reader:
        return wrong(
            "That node is the victim: `grid` is spoiled before it runs. Step back from here.", trace, fault.step
        )
    return wrong(f"Node {node} leaves the bytes of `grid` as they should be. Watch it run.", trace, running[node])


def judge_reproduce(yours: Guarded) -> Feedback:
    graph = built_by(yours, (1, 64))
    x = np.ones((1, 64), np.float32)
    trace, truth = record(graph, x), record(graph, x, sharing="none")
    if (failure := harm(truth)) is not None:
        return failure
    if np.array_equal(results(trace)[0], results(truth)[0], equal_nan=True):
        return wrong("LiteRT gets this graph right, for x = 1. Step through Sharing to see what it refuses.", trace)
    if len(graph.nodes) > FEWEST_NODES:
        return wrong(f"That shows the bug, in {len(graph.nodes)} nodes. It can be done in {FEWEST_NODES}.", trace)
    got, expected = (results(run)[0].flat[0] for run in (trace, truth))
    text = (
        f"For x = 1, LiteRT gives {got:g} where {expected:g} is right. That is a bug report anyone can check by hand."
    )
    return right(text, trace, find_faults(trace)[0].write_step)


def judge_extra_output(name: str) -> Feedback:
    trace = record(gated_digits(), digit(7), keep=[name])
    if (failure := harm(trace)) is not None:
        return wrong(f"The result is still wrong. {failure.text}", trace, failure.step)
    answer = results(trace)[0].argmax()
    before, after = plan(gated_digits()).arena_bytes, plan_of(trace).arena_bytes
    return right(f"Now the unmended runtime reads a {answer}, in {size(after)} where it took {size(before)}.", trace)


EXERCISES = [
    Exercise(
        "culprit",
        judge_culprit,
        3,
        (
            "Find the offset of `grid`. Which nodes write at that offset after it is made, and before node 6 reads it?",
            "RESHAPE changes no bytes, so it cannot be a RESHAPE.",
        ),
        form="Give a node's number, as the Graph pane shows it.",
    ),
    Exercise(
        "reproduce",
        judge_reproduce,
        reproduce,
        (
            "You need a root, a middle alias and a last alias. The root cannot be x, so make one with `g.neg(x)`.",
            "Reshape twice. Multiply the last alias by 10, and then add the middle alias to the product.",
        ),
        form="Pass each node's result to the next, and return the last. A reshape must keep all 64 elements.",
    ),
    Exercise(
        "safe_rule",
        sound_rule(safe_rule, [*HOLES, *WITH_VIEWS], gated_digits, model=sharing.safe),
        safe_rule,
        (
            "Keep every refusal of LiteRT's, and add one.",
            "`read_later` matters only if the node writes. A RESHAPE may still share bytes that are read later.",
        ),
        form="Look at `share.writes`, `share.read_later` and `sharing.litert(share)`, and return True or False.",
    ),
    Exercise(
        "extra_output",
        judge_extra_output,
        "features",
        (
            "An output is pinned, so it has one more reference. Whose references does the rule look at?",
            "One that works is the root. `arenalab.check(model)` names it in its advice.",
        ),
        form="Give a tensor's name in quotes, as the Graph pane shows it.",
    ),
]
