"""Lesson 2: reference counts, lifetimes, and the order of the nodes."""

from collections import Counter
from collections.abc import Callable
from itertools import product
from typing import Any

from arenalab.analysis.plans.planning import plan_of
from arenalab.analysis.record.recording import record
from arenalab.api.planning import plan
from arenalab.builder.graph import Graph
from arenalab.common.wording import count, size
from arenalab.course import sketches
from arenalab.course.examples import residual
from arenalab.course.exercise import Exercise
from arenalab.course.feedback import Feedback, malformed, right, wrong
from arenalab.course.graphs import branches
from arenalab.course.guard import Guarded
from arenalab.course.networks import unet
from arenalab.course.trials import buffers_of, harm, placing, shown, verdict_on
from arenalab.graph.model import SubgraphSpec, TensorId
from arenalab.packing.problem import Buffer
from arenalab.trace.events import Counted, LifeChosen

BEST_ORDER = [1, 3, 0, 2, 4]


def count_references(graph: SubgraphSpec) -> dict[int, int]:
    refs = Counter(graph.inputs + graph.outputs)  # the pins
    for node in graph.nodes:
        refs.update(node.inputs)
    return refs


def lifetimes(graph: SubgraphSpec) -> dict[int, tuple[int, int | None]]:
    refs = Counter(graph.inputs + graph.outputs)
    for node in graph.nodes:
        refs.update(node.inputs)
    born, died = dict.fromkeys(graph.inputs, 0), {}
    for number, node in enumerate(graph.nodes):
        for tensor in node.outputs:
            born[tensor] = number
        for tensor in node.inputs:
            refs[tensor] -= 1
            if refs[tensor] == 0:
                died[tensor] = number
    return {tensor: (born[tensor], died.get(tensor)) for tensor in born}


def meets(a: Buffer, b: Buffer) -> bool:
    return a.first <= b.last and b.first <= a.last


def judge_count_references(yours: Guarded) -> Feedback:
    def trial(graph: Graph) -> Feedback | None:
        trace = record(graph, sharing="none")
        counted = max(step for step, _ in trace.events(Counted))
        answer, main = yours(trace.model.main), trace.model.main
        for id, tensor in trace.state(counted).tensors.items():
            if (refs := answer.get(id.index, 0)) != tensor.refs:
                reads = count(sum(node.inputs.count(id.index) for node in main.nodes), "read")
                pin = " and a pin" if id.index in main.inputs + main.outputs else " and no pin"
                text = f"You count {shown(refs)} for `{tensor.name}` (tensor {id.index}), which has {reads}{pin}."
                return wrong(text, trace, counted)
        return None

    return verdict_on(trial, [*sketches.sized(30), residual()], lambda: right("Those are LiteRT's counts."))


def same_lives(solution: Callable[[SubgraphSpec], Any], **options: Any) -> Callable[[Guarded], Feedback]:
    """A judge that runs graphs with the learner's lifetimes, and holds them against the runtime's own."""

    def judge(yours: Guarded) -> Feedback:
        def trial(graph: Graph) -> Feedback | None:
            truth = plan(graph, **options)
            main = truth.trace.model.main
            answer, expected = yours(main), solution(main)
            for index in sorted(expected.keys() - answer.keys()):
                name = truth.trace.labels[TensorId(0, index)]
                return wrong(f"You give `{name}` (tensor {index}) no life, but it needs one.", truth.trace)
            for index in answer.keys() - expected.keys():
                if index not in range(len(main.tensors)):
                    return malformed(f"You give a life to `{shown(index)}`, which is no tensor's number.")
                name = main.tensors[index].name
                text = f"You give `{name}` (tensor {index}) a life, but no node writes it: it stays in the model file."
                return wrong(text, truth.trace)
            trace = record(graph, lifetimes=yours, **options)
            for step, event in trace.events(LifeChosen):
                own, index = truth.state.tensors[event.tensor], event.tensor.index
                if (event.first, event.last) != (own.first, own.last):
                    text = f"You give `{own.name}` the life {shown(answer[index])}, where {expected[index]} is right."
                    if (failure := harm(trace)) is not None:
                        return wrong(f"{text} {failure.text}", trace, failure.step)
                    return wrong(text, trace, step)
            return None

        def praise() -> Feedback:
            trace = record(unet(), lifetimes=yours, kernels="reference", **options)
            return right("Every life is the runtime's own. Here are yours, planning a U-Net.", trace)

        return verdict_on(trial, [*sketches.sized(30), residual(), unet()], praise)

    return judge


def judge_meets(yours: Guarded) -> Feedback:
    def trial(graph: Graph) -> Feedback | None:
        trace = record(graph, planner="no_reuse")
        for a, b in product(buffers_of(trace), repeat=2):
            if a != b and bool(yours(a, b)) != a.meets(b):
                one, other = (f"`{trace.labels[TensorId(0, c.id)]}` (nodes {c.first} to {c.last})" for c in (a, b))
                truth = f"are both alive at node {max(a.first, b.first)}" if a.meets(b) else "are never alive together"
                text = f"You say {not a.meets(b)} for {one} and {other}, but they {truth}."
                return wrong(text, trace, max(placing(trace, a.id), placing(trace, b.id)))
        return None

    return verdict_on(trial, sketches.sized(15), lambda: right("That test is all that a planner knows about time."))


def judge_best_order(order: list[int]) -> Feedback:
    trace = record(branches(), order=list(order))
    floor, lowest = plan_of(trace).floor_bytes, plan(branches(), order=BEST_ORDER).floor_bytes
    if floor > lowest:
        return wrong(
            f"That order works, with a floor of {size(floor)}. Another is {size(floor - lowest)} lower.", trace
        )
    return right(
        f"The same nodes, with a floor of {size(floor)} instead of {size(plan(branches()).floor_bytes)}.", trace
    )


EXERCISES = [
    Exercise(
        "count_references",
        judge_count_references,
        count_references,
        (
            "Start with the pins: one for each index in `graph.inputs`, and one for each in `graph.outputs`.",
            "Then add one for each index in each `node.inputs`. A node that reads a tensor twice counts twice.",
        ),
        form="`inputs` are tuples of tensor numbers. Return a dictionary, such as `{0: 2, 1: 1}`.",
    ),
    Exercise(
        "lifetimes",
        same_lives(lifetimes, sharing="none"),
        lifetimes,
        (
            "Count the references first. Then walk `enumerate(graph.nodes)`, noting births and deaths.",
            "Graph inputs are born at 0, and a node's outputs at that node. Each of its inputs loses one reference.",
            "A tensor dies at the node that takes its count to 0. A pin keeps the count above 0, so `last` stays None.",
        ),
        form="Return a dictionary of pairs of node numbers, such as `{0: (0, None), 3: (0, 2)}`.",
    ),
    Exercise(
        "meets",
        judge_meets,
        meets,
        (
            "It is easier to say when they do not meet: one of them dies before the other is born.",
            "Dying at the node where the other is born is not before. That node reads one while it writes the other.",
        ),
        form="`a` and `b` each have `first` and `last`. Return True or False.",
    ),
    Exercise(
        "best_order",
        judge_best_order,
        BEST_ORDER,
        (
            "a and b are the large ones. Finish one branch before you start the other, and they never meet.",
            "The first branch's result has to wait while the second one runs. Which result is cheaper to keep?",
        ),
        form="Give a list of the five node numbers, each after the nodes whose results it reads.",
    ),
]
