"""Lesson 13: which nodes a delegate takes, how they are grouped, and which tensors then leave the arena."""

from arenalab.analysis.record.recording import record
from arenalab.api.quantize import quantize
from arenalab.builder.graph import Graph
from arenalab.common.errors import UsageError
from arenalab.common.wording import count
from arenalab.course import sketches
from arenalab.course.exercise import Exercise
from arenalab.course.feedback import Feedback, malformed, right, wrong
from arenalab.course.graphs import detour
from arenalab.course.guard import Guarded
from arenalab.course.networks import keyword_spotter
from arenalab.course.trials import shown, verdict_on
from arenalab.graph.model import SubgraphSpec
from arenalab.lite.delegates.own_delegate import Offer
from arenalab.trace.delegate_events import NodeGrouped, SubsetReplaced
from arenalab.trace.trace import Trace


def npu_takes(node: Offer) -> bool:
    if node.outputs[0].type != "int8":
        return False
    if node.op in ("CONV_2D", "DEPTHWISE_CONV_2D"):
        return max(node.options["stride_h"], node.options["stride_w"]) <= 2
    return node.op == "ADD"


def inside(graph: SubgraphSpec, partition: list[int]) -> set[int]:
    made = {tensor for number in partition for tensor in graph.nodes[number].outputs}
    others = [node for number, node in enumerate(graph.nodes) if number not in partition]
    return made - {tensor for node in others for tensor in node.inputs} - set(graph.outputs)


def partitioner(graph: SubgraphSpec, supported: set[int]) -> list[list[int]]:
    waiting, subsets = list(range(len(graph.nodes))), []
    while waiting:
        side, subset = waiting[0] in supported, []
        for node in waiting.copy():
            unwritten = {tensor for other in waiting for tensor in graph.nodes[other].outputs}
            if (node in supported) == side and unwritten.isdisjoint(graph.nodes[node].inputs):
                subset.append(node)
                waiting.remove(node)
        subsets.append(subset)
    return subsets


def _fussy(node: Offer) -> bool:
    """For the sketches: it goes by a node's own size, so a node keeps its side when others are dropped."""
    return node.outputs[0].bytes > 192


def no_tanh(node: Offer) -> bool:
    return node.op != "TANH"


def _partitions(trace: Trace) -> list[list[int]]:
    return [list(event.nodes) for _, event in trace.events(SubsetReplaced)]


def _grouped(trace: Trace) -> int:
    return max((step for step, _ in trace.events(NodeGrouped)), default=0)


def judge_npu_takes(yours: Guarded) -> Feedback:
    g = Graph("test")
    x = g.input("x", (1, 6, 6, 2))
    for stride in (1, 2, 3, (1, 3), (3, 1)):
        g.output(g.conv(x, 2, stride=stride), g.depthwise(x, stride=stride))
    g.output(g.add(x, x), g.max_pool(x), g.dense(g.flatten(x), 2))
    offers: list[Offer] = []

    def listen(node: Offer) -> bool:
        offers.append(node)
        return False

    for model in (quantize(g), g):
        record(model, delegate=listen)

    def trial(node: Offer) -> Feedback | None:
        if bool(yours(node)) == npu_takes(node):
            return None
        strides = " with strides of {stride_h} and {stride_w}".format(**node.options) if "CONV" in node.op else ""
        return wrong(f"You say {not npu_takes(node)} for {node.op} in {node.outputs[0].type}{strides}.")

    def praise() -> Feedback:
        trace = record(keyword_spotter(), delegate=yours.inside(lambda node: bool(yours.function(node))))
        return right("Here is your delegate on a keyword spotter. It takes all but the last four nodes.", trace)

    return verdict_on(trial, offers, praise)


def judge_inside(yours: Guarded) -> Feedback:
    def trial(graph: Graph) -> Feedback | None:
        trace = record(graph, delegate=_fussy)
        main = trace.model.stored.main
        for step, event in trace.events(SubsetReplaced):
            answer, expected = set(yours(main, list(event.nodes))), {id.index for id in event.inside}
            if not answer <= set(range(len(main.tensors))):
                return malformed(f"You give `{shown(answer)}`, which are not all tensors' numbers.")
            for tensor in sorted(answer ^ expected):
                if tensor in expected:
                    slip = "leave out `{}`, which nothing outside wants"
                elif any(tensor in main.nodes[node].outputs for node in event.nodes):
                    slip = "list `{}`, which is wanted outside"
                else:
                    slip = "list `{}`, which it does not make"
                text = f"For the partition {list(event.nodes)} you {slip.format(main.tensors[tensor].name)}."
                return wrong(text, trace, step)
        return None

    def praise() -> Feedback:
        return right("Those tensors are the delegate's to place.", record(detour(), delegate=no_tanh))

    return verdict_on(trial, sketches.sized(30), praise)


def judge_partitioner(yours: Guarded) -> Feedback:
    def trial(graph: Graph) -> Feedback | None:
        truth = record(graph, delegate=_fussy)
        supported = sorted(node for nodes in _partitions(truth) for node in nodes)
        given = f"The delegate supports the nodes {supported}."
        try:
            trace = record(graph, delegate=_fussy, partitioner=yours)
        except UsageError as error:
            return wrong(f"{given} {error} Below is how LiteRT groups them.", truth, _grouped(truth))
        if len(found := _partitions(trace)) > len(best := _partitions(truth)):
            text = f"It runs, but in {count(len(found), 'partition')}, {found}, where LiteRT makes do with {best}."
            return wrong(f"{given} {text}", trace, _grouped(trace))
        return None

    def praise() -> Feedback:
        trace = record(detour(), delegate=no_tanh, partitioner=yours)
        text = f"Never more partitions than LiteRT's. Here are your {len(_partitions(trace))}, for the graph above."
        return right(text, trace, _grouped(trace))

    return verdict_on(trial, sketches.sized(40), praise)


EXERCISES = [
    Exercise(
        "npu_takes",
        judge_npu_takes,
        npu_takes,
        (
            'Refuse first whatever is not `"int8"`. Then go by `node.op`.',
            "ADD has no strides in its `options`. A convolution has two, and both must be at most 2.",
        ),
        form="Look at `node.op`, `node.options` and `node.outputs[0].type`, and return True or False.",
    ),
    Exercise(
        "inside",
        judge_inside,
        inside,
        (
            "Make two sets: what the partition's nodes write, and what is wanted outside it. Subtract.",
            "A tensor is wanted outside if another node reads it, or if it is one of `graph.outputs`.",
        ),
        form="`partition` holds node numbers, so a node is `graph.nodes[number]`. Return a set of tensor numbers.",
    ),
    Exercise(
        "partitioner",
        judge_partitioner,
        partitioner,
        (
            "Keep a list of the nodes that are waiting. Each sweep makes one list, until none is waiting.",
            "A node is ready if no waiting node writes one of its inputs. Weights are written by no node at all.",
            "Take a node off the list as soon as it joins, so that its readers can join in the same sweep.",
        ),
        form="Return a list of node numbers for each sweep, such as `[[0, 1], [2], [3]]`.",
    ),
]
