"""Lesson 8: Micro's lifetimes, the size of its arena, and a budget."""

from operator import index

from arenalab.analysis.plans.micro_plan import MicroPlan
from arenalab.analysis.record.recording import record
from arenalab.builder.graph import Graph
from arenalab.common.wording import listing, size
from arenalab.course.examples import counter
from arenalab.course.exercise import Exercise, GraphPuzzle
from arenalab.course.feedback import Feedback, right, wrong
from arenalab.course.graphs import CAMERA_FILTERS, camera
from arenalab.course.lessons.lives import same_lives
from arenalab.graph.elements import Shape
from arenalab.graph.model import Model, SubgraphSpec

BUDGET, TIGHT_BUDGET = 28 * 1024, 16 * 1024


def micro_lifetimes(graph: SubgraphSpec) -> dict[int, tuple[int, int | None]]:
    first, last = dict.fromkeys(graph.inputs, 0), {}
    for number, node in enumerate(graph.nodes):
        for tensor in node.outputs:
            first[tensor] = number
        for tensor in node.inputs:
            last[tensor] = number
    return {t: (first[t], None if t in graph.outputs else last[t]) for t in first}


def _on_micro(graph: Graph | Model) -> MicroPlan:
    return MicroPlan(record(graph, runtime="micro"))


def judge_smallest_arena(bytes: int) -> Feedback:
    trace = record(counter(), runtime="micro", arena_size=index(bytes))
    if trace.stopped:
        return wrong(f"Micro cannot start in {size(bytes)}. Here is the request that fails.", trace, len(trace) - 1)
    plan = MicroPlan(trace)
    if bytes > plan.smallest_arena_bytes:
        return wrong(f"It runs in {size(bytes)}, but it runs in less too.", trace)
    text = f"Head and tail come to {size(plan.head_bytes + plan.tail_bytes)}, but the {plan.decided_by} need more"
    return right(f"{text} while the plan is being made. One byte less, and it fails.", trace)


def judge_layer_to_halve(name: str) -> Feedback:
    if name not in CAMERA_FILTERS:
        return wrong(f"Name one of the convolutions: {listing(f'`{each!r}`' for each in CAMERA_FILTERS)}.")
    before, after = _on_micro(camera()), _on_micro(camera(halve=name))
    text = f"It needed {size(before.smallest_arena_bytes)}, and now needs {size(after.smallest_arena_bytes)}."
    if after.smallest_arena_bytes > BUDGET:
        return wrong(f"{text} That is still over {size(BUDGET)}. What is alive at the peak?", after.trace)
    return right(f"{text} That fits in {size(BUDGET)}.", after.trace)


def judge_camera_puzzle(model: Model) -> Feedback:
    def kept(model: Model) -> list[Shape]:
        main = model.main
        weights = [node.inputs[1] for node in main.nodes if node.op in ("CONV_2D", "FULLY_CONNECTED")]
        return [main.tensors[index].shape for index in (*main.inputs, *weights, *main.outputs)]

    plan = _on_micro(model)
    if kept(model) != kept(camera().build()):
        return wrong("Keep the input, the output, and every layer's filters and window as they were.", plan.trace)
    text = f"It needs {size(plan.smallest_arena_bytes)}"
    if plan.smallest_arena_bytes > TIGHT_BUDGET:
        return wrong(f"{text}, which is over {size(TIGHT_BUDGET)}. What is alive at the peak now?", plan.trace)
    return right(f"{text}, with every filter still there. Smaller images save work too.", plan.trace)


EXERCISES = [
    Exercise(
        "micro_lifetimes",
        same_lives(micro_lifetimes, runtime="micro"),
        micro_lifetimes,
        (
            "Walk the nodes once. Each read overwrites the tensor's `last`, so the final read is what remains.",
            "Graph inputs get no special care, except that they are born at 0. Graph outputs still never die.",
        ),
        form="Return a dictionary of pairs of node numbers, such as `{0: (0, 1), 3: (1, None)}`.",
    ),
    Exercise(
        "smallest_arena",
        judge_smallest_arena,
        1952,
        (
            "Head plus tail is not enough here. Try that sum, and see which request fails.",
            '`arenalab.plan(arenalab.example("counter"), runtime="micro")` reports the figure.',
        ),
        form="Give a whole number of bytes, such as `2048`.",
    ),
    Exercise(
        "layer_to_halve",
        judge_layer_to_halve,
        "expand",
        (
            "Weights are not in the arena. Only what is alive at the peak counts.",
            "The report above lists the tensors at the peak. Which layer makes the largest of them?",
        ),
        form="Give a layer's name in quotes.",
    ),
    GraphPuzzle(
        "camera_puzzle",
        judge_camera_puzzle,
        ['"set", "stem", stride=4'],
        (
            "A tensor's size is its height times its width times its channels. You may not change the channels.",
            "`stem` and `expand` are both at the peak. Double the stride of the first, and both shrink to a quarter.",
        ),
    ),
]
