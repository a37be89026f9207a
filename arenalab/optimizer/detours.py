"""Other operators that compute the same bytes as a layer, for a build whose kernel gets that layer wrong.

No list says which detour avoids which fault. The layer is planned alone, both ways, and the build's own rules decide.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from math import prod
from typing import NamedTuple

import numpy as np

from arenalab.analysis.plans.micro_plan import MicroPlan
from arenalab.common.obstacle import Weight
from arenalab.graph.elements import Shape, decode
from arenalab.graph.flatbuffer.grafting import graft
from arenalab.graph.loading import load
from arenalab.graph.model import OFFLINE_PLAN, OPTIONAL, Model, Node, Quantization, SubgraphSpec, TensorSpec
from arenalab.graph.order import CONTROL_DEPENDENCIES, without
from arenalab.optimizer.baseline import micro_plan, scratch_by_node
from arenalab.optimizer.strips.draft import PAD_VERSIONS, SLICE_VERSIONS, Draft
from arenalab.optimizer.strips.reach import reach_of, same_paddings, shapes_agree
from arenalab.settings import Settings

Detour = Callable[[Draft, SubgraphSpec, Node], list[Node]]
UNSCALED = Quantization((1.0,), (0,))


class Detoured(NamedTuple):
    model: Model
    settings: Settings  # with the user's scratch at its nodes' new numbers
    sentences: tuple[str, ...]


def with_detours(plan: MicroPlan) -> Detoured:
    """The plan's own model, if it needs none or none helps. Only the main subgraph is rewritten."""
    model, settings = plan.trace.model, plan.trace.settings
    if not _troubles(plan) or CONTROL_DEPENDENCIES in model.metadata:
        return Detoured(model, settings, ())
    graph, draft, sentences, numbers = model.main, Draft(model.main.tensors, {}), [], []
    for number, node in enumerate(graph.nodes):
        write, words = _detour_for(graph, node, settings.but(scratch={}))
        nodes = write(draft, graph, node) if write else [node]
        if words:
            sentences.append(f"Node {number} ({node.op}) would go wrong on {plan.title}, so it runs as {words}.")
        numbers.append(len(draft.nodes) + (nodes[0].op != node.op))  # a PAD or a RESHAPE may come first
        draft.nodes += nodes
    if not sentences:
        return Detoured(model, settings, ())
    main = replace(graph, tensors=tuple(draft.tensors), nodes=tuple(draft.nodes))
    new = replace(model, subgraphs=(main, *model.subgraphs[1:]), metadata=without(model.metadata, OFFLINE_PLAN))
    given = scratch_by_node(settings)
    scratch = {(subgraph, node if subgraph else numbers[node]): bytes for (subgraph, node), bytes in given.items()}
    loaded = replace(load(bytes(graft(model, new))), name=model.name)
    return Detoured(loaded, settings.but(scratch=scratch), tuple(sentences))


def _detour_for(graph: SubgraphSpec, node: Node, settings: Settings) -> tuple[Detour | None, str]:
    is_whole = len(node.outputs) == 1 and OPTIONAL not in node.inputs[:2]
    if node.op in DETOURS and is_whole and graph.tensors[node.outputs[0]].type in ("int8", "int16"):
        old = micro_plan(_alone(graph.tensors, [node]), settings)
        for write, words in DETOURS[node.op].items() if _troubles(old) and not old.trace.has_failed else ():
            draft = Draft(graph.tensors, {})
            nodes = write(draft, graph, node)
            if nodes and _troubles(micro_plan(_alone(draft.tensors, nodes), settings)) < _troubles(old):
                return write, words
    return None, ""


def _troubles(plan: MicroPlan) -> int:
    return sum(obstacle.weight is not Weight.NOTE for obstacle in plan.runtimes_obstacles)


def _alone(tensors: Sequence[TensorSpec], nodes: Sequence[Node]) -> Model:
    used = sorted({index for node in nodes for index in node.inputs + node.outputs} - {OPTIONAL})

    def renumbered(indices: Sequence[int]) -> tuple[int, ...]:
        return tuple(index if index == OPTIONAL else used.index(index) for index in indices)

    made = {index for node in nodes for index in node.outputs}
    inputs = [index for index in used if index not in made and tensors[index].data is None]
    moved = tuple(replace(node, inputs=renumbered(node.inputs), outputs=renumbered(node.outputs)) for node in nodes)
    specs = tuple(tensors[index] for index in used)
    return Model("", (SubgraphSpec("", specs, moved, renumbered(inputs), moved[-1].outputs),))


# The detours. Each returns its nodes, or none if it does not suit this layer.


def padded_first(draft: Draft, graph: SubgraphSpec, node: Node, fully: bool = False) -> list[Node]:
    """With `fully`, the ends get as many rows as add no further window."""
    x, y = graph.tensors[node.inputs[0]], graph.tensors[node.outputs[0]]
    if len(x.shape) != 4 or len(y.shape) != 4 or not all(shapes_agree(graph, node, axis) for axis in (1, 2)):
        return []
    paddings = same_paddings(graph, node)
    for axis in (1, 2) if fully else ():
        reach = reach_of(graph, node, axis)
        paddings[axis, 1] = y.shape[axis] * reach.stride + reach.span - 1 - reach.before - reach.length
    pad = _pad(draft, node.inputs[0], paddings)
    return [pad, replace(node, inputs=pad.outputs + node.inputs[1:], options={**node.options, "padding": "VALID"})]


def padded_before_blocks(draft: Draft, graph: SubgraphSpec, node: Node) -> list[Node]:
    x, block, amounts = node.inputs[0], node.inputs[1], graph.tensors[node.inputs[2]]
    if amounts.data is None:
        return []
    paddings = decode(amounts.data, amounts.type, amounts.shape)
    pad = _pad(draft, x, np.pad(paddings, ((1, 1), (0, 0))))
    return [pad, replace(node, inputs=(*pad.outputs, block, draft.constant((0 * paddings).tolist())))]


def cropped_afterwards(draft: Draft, graph: SubgraphSpec, node: Node) -> list[Node]:
    """SAME drops the rows round a transposed convolution's full result."""
    weights, x, y = (graph.tensors[index] for index in (*node.inputs[1:3], node.outputs[0]))
    if node.options["padding"] != "SAME" or graph.tensors[node.inputs[0]].data is None:
        return []
    strides = {1: node.options["stride_h"], 2: node.options["stride_w"]}
    sides = [(x.shape[axis] - 1) * stride + max(weights.shape[axis], stride) for axis, stride in strides.items()]
    shape = (y.shape[0], *sides, y.shape[3])
    full = _like(draft, node.outputs[0], shape)
    begin, size = (
        draft.constant([(a - b) // 2 for a, b in zip(shape, y.shape, strict=True)]),
        draft.constant([*y.shape]),
    )
    options = {**node.options, "padding": "VALID"}
    return [
        replace(node, inputs=(draft.constant([*shape]), *node.inputs[1:]), outputs=(full,), options=options),
        Node("SLICE", (full, begin, size), node.outputs, version=SLICE_VERSIONS[y.type]),
    ]


def in_two_dimensions(draft: Draft, graph: SubgraphSpec, node: Node) -> list[Node]:
    *batch, length = graph.tensors[node.outputs[0]].shape or (1,)
    rows, elements = prod(batch), prod(graph.tensors[node.inputs[0]].shape)
    return _between_reshapes(draft, node, (rows, elements // rows), (rows, length)) if rows else []


def as_convolution(draft: Draft, graph: SubgraphSpec, node: Node) -> list[Node]:
    """A 1 x 1 convolution has always taken a scale for each channel. With one scale, the two round it otherwise."""
    weights, y = graph.tensors[node.inputs[1]], graph.tensors[node.outputs[0]]
    if weights.data is None or weights.type != "int8" or len(weights.shape) != 2 or weights.unreadable:
        return []
    if len((weights.quantization or UNSCALED).scales) == 1:
        return []
    (outputs, inputs), rows = weights.shape, prod(y.shape[:-1])
    filters = draft.add(replace(weights, shape=(outputs, 1, 1, inputs), shape_signature=None))
    bias = node.inputs[2] if len(node.inputs) > 2 else OPTIONAL
    if bias == OPTIONAL:  # which convolutions insist on
        x_scale = (graph.tensors[node.inputs[0]].quantization or UNSCALED).scales[0]
        scales = tuple(x_scale * scale for scale in (weights.quantization or UNSCALED).scales)
        zeros = np.zeros(outputs, "int32" if y.type == "int8" else "int64")
        products = Quantization(scales, (0,) * len(scales))
        bias = draft.add(TensorSpec("zeros", (outputs,), zeros.dtype.name, products, zeros.tobytes()))
    ones = dict.fromkeys(("stride_h", "stride_w", "dilation_h_factor", "dilation_w_factor"), 1)
    options = {**ones, "padding": "VALID", "fused_activation_function": node.options["fused_activation_function"]}
    version = 3 if y.type == "int8" else 4
    convolution = Node("CONV_2D", (node.inputs[0], filters, bias), node.outputs, options, version=version)
    return _between_reshapes(draft, convolution, (rows, 1, 1, inputs), (rows, 1, 1, outputs))


_FLAT = "one of two dimensions between two RESHAPEs"
_PADDED = "a PAD and a VALID convolution"
DETOURS: dict[str, dict[Detour, str]] = {
    "CONV_2D": {padded_first: _PADDED},
    "DEPTHWISE_CONV_2D": {padded_first: _PADDED, partial(padded_first, fully=True): _PADDED},
    "SPACE_TO_BATCH_ND": {padded_before_blocks: "a PAD and one that does not pad"},
    "TRANSPOSE_CONV": {cropped_afterwards: "a VALID one and a SLICE"},
    "SOFTMAX": {in_two_dimensions: _FLAT},
    "FULLY_CONNECTED": {as_convolution: "a 1 x 1 CONV_2D between two RESHAPEs", in_two_dimensions: _FLAT},
}


def _like(draft: Draft, index: int, shape: Shape) -> int:
    spec = draft.tensors[index]
    return draft.add(TensorSpec(f"{spec.name}/detour", shape, spec.type, spec.quantization))


def _pad(draft: Draft, x: int, paddings: np.ndarray) -> Node:
    spec = draft.tensors[x]
    wide = _like(draft, x, tuple((paddings.sum(1) + spec.shape).tolist()))
    return Node("PAD", (x, draft.constant(paddings.tolist())), (wide,), version=PAD_VERSIONS[spec.type])


def _between_reshapes(draft: Draft, node: Node, before: Shape, after: Shape) -> list[Node]:
    """The first dimension is left to each RESHAPE to work out, so that an open batch stays open."""

    def reshape(source: int, result: int) -> Node:
        return Node("RESHAPE", (source, draft.constant([-1, *draft.tensors[result].shape[1:]])), (result,))

    x, y = _like(draft, node.inputs[0], before), _like(draft, node.outputs[0], after)
    inner = replace(node, inputs=(x, *node.inputs[1:]), outputs=(y,))
    return [reshape(node.inputs[0], x), inner, reshape(y, node.outputs[0])]
