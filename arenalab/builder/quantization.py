"""Rebuilding a float graph in int8, given the range that each tensor's values take."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from arenalab.builder.core import Handle
from arenalab.builder.graph import Graph
from arenalab.builder.specs import constant_spec, quantized
from arenalab.common.errors import UsageError
from arenalab.graph.elements import decode
from arenalab.graph.model import OPTIONAL, Model, Node, Quantization, SubgraphSpec, TensorSpec
from arenalab.graph.order import OF_THE_ORDER, without
from arenalab.graph.pieces import PIECES

Range = tuple[float, float]

# The positions of the data, weights and bias, and the weights' axis of output channels (None: one scale for all).
WEIGHTED = {
    "CONV_2D": (0, 1, 2, 0),
    "DEPTHWISE_CONV_2D": (0, 1, 2, 3),
    "TRANSPOSE_CONV": (2, 1, 3, 0),
    "FULLY_CONNECTED": (0, 1, 2, None),
}
# Their outputs have a known range, for which the kernels demand this scale and zero point.
FIXED = {
    "SOFTMAX": quantized(1 / 256, -128),
    "LOGISTIC": quantized(1 / 256, -128),
    "TANH": quantized(1 / 128),
    "L2_NORMALIZATION": quantized(1 / 128),
    "LOG_SOFTMAX": quantized(16 / 256, 127),
}
# These move or pick values without rescaling them, so their inputs and outputs must be quantized alike.
_MOVING = (
    "AVERAGE_POOL_2D BATCH_TO_SPACE_ND BROADCAST_TO CONCATENATION DEPTH_TO_SPACE EXPAND_DIMS GATHER GATHER_ND MAXIMUM "
    "MAX_POOL_2D MINIMUM MIRROR_PAD PACK PAD PADV2 REDUCE_MAX REDUCE_MIN RESHAPE RESIZE_BILINEAR "
    "RESIZE_NEAREST_NEIGHBOR REVERSE_V2 SLICE SPACE_TO_BATCH_ND SPACE_TO_DEPTH SPLIT SPLIT_V SQUEEZE STRIDED_SLICE "
    "TILE TRANSPOSE UNPACK"
)
_RESCALING = (
    "ABS ADD ARG_MAX ARG_MIN BATCH_MATMUL ELU GELU HARD_SWISH LEAKY_RELU MEAN MUL PRELU RELU RELU6 RELU_N1_TO_1 SHAPE "
    "SQUARED_DIFFERENCE SUB SUM"
)
MOVING = set(_MOVING.split())
QUANTIZABLE = {*WEIGHTED, *FIXED, *MOVING, *_RESCALING.split()}


def require_quantizable(model: Model) -> None:
    if len(model.subgraphs) > 1:
        raise UsageError("A model with subgraphs cannot be quantized here. Give its tensors scales by hand.")
    for number, node in enumerate(model.main.nodes):
        if _floats(model.main, node.inputs + node.outputs) and node.op not in QUANTIZABLE:
            raise UsageError(f"Node {number} ({node.op}) cannot be quantized to int8. Replace it, or stay in float32.")
        if node.op in WEIGHTED and _floats(model.main, node.outputs):
            stored = [model.main.tensors[i] for i in _weights_and_bias(node) if i != OPTIONAL]
            if any(spec.data is None or spec.type != "float32" for spec in stored):
                raise UsageError(f"Node {number} ({node.op}) cannot be quantized: give it constant float32 weights.")


def in_int8(model: Model, ranges: Mapping[int, Range]) -> Graph:
    source, graph = model.main, Graph(model.name)
    graph.description, graph.metadata = model.description, without(model.metadata, *OF_THE_ORDER, PIECES)
    graph.signature_key = next((signature.key for signature in model.signatures), None)
    chosen = _choose(source, ranges)
    handles: dict[int, Handle] = {}

    def handle(index: int) -> Handle:
        if index not in handles:
            handles[index] = graph.tensor(_converted(source.tensors[index], chosen.get(index)))
        return handles[index]

    graph.inputs += [handle(index).index for index in source.inputs]
    for node in source.nodes:
        ready = _weights(graph, source, node, chosen) if node.op in WEIGHTED and node.outputs[0] in chosen else {}
        inputs = [None if i == OPTIONAL else ready[i] if i in ready else handle(i) for i in node.inputs]
        if node.op in MOVING and node.outputs[0] in chosen:
            inputs = [_requantized(graph, each, chosen[node.outputs[0]]) for each in inputs]
        outputs = [_converted(source.tensors[index], chosen.get(index)) for index in node.outputs]
        graph._add(node, inputs, outputs)
        handles |= {old: Handle(graph, new) for old, new in zip(node.outputs, graph.nodes[-1].outputs, strict=True)}
    graph.output(*map(handle, source.outputs))
    return graph


def _choose(source: SubgraphSpec, ranges: Mapping[int, Range]) -> dict[int, Quantization | None]:
    """A scale and zero point for each float tensor. Those that must be alike form a group, with one range."""
    fixed: dict[int, Quantization | None] = {}
    groups = {index: {index} for index in ranges}
    for node in source.nodes:
        inputs, outputs = _floats(source, node.inputs), _floats(source, node.outputs)
        if node.op in FIXED:
            fixed |= dict.fromkeys(outputs, FIXED[node.op])
        elif node.op in MOVING and len(inputs) == 1 and inputs[0] in fixed:
            fixed |= dict.fromkeys(outputs, fixed[inputs[0]])
        elif node.op in MOVING:
            group = set[int]().union(*(groups[index] for index in inputs + outputs if index not in fixed))
            groups |= dict.fromkeys(group, group)
    return {index: _spanning([ranges[member] for member in group]) for index, group in groups.items()} | fixed


def _spanning(ranges: list[Range]) -> Quantization | None:
    """Zero must be one of the 256 values, for padding is made of it."""
    low, high = min(0.0, *(low for low, _ in ranges)), max(0.0, *(high for _, high in ranges))
    scale = (high - low) / 255 or 1.0
    return quantized(scale, round(-128 - low / scale))


def _converted(spec: TensorSpec, quantization: Quantization | None) -> TensorSpec:
    if quantization is None:
        return spec
    if spec.data is None:
        return replace(spec, type="int8", quantization=quantization)
    steps = np.round(_values(spec) / quantization.scales[0]) + quantization.zero_points[0]
    return constant_spec(spec.name, np.clip(steps, -128, 127), "int8", quantization)


def _weights(
    graph: Graph, source: SubgraphSpec, node: Node, chosen: Mapping[int, Quantization | None]
) -> dict[int, Handle]:
    """Weights are symmetric around zero. The bias is in int32, at the scale of the products that it is added to."""
    data, _, _, axis = WEIGHTED[node.op]
    weights, bias = _weights_and_bias(node)
    values, data_quantization = _values(source.tensors[weights]), chosen[node.inputs[data]]
    assert data_quantization
    largest = np.abs(values).max(tuple(each for each in range(values.ndim) if each != axis), keepdims=True)
    scales = np.where(largest > 0, largest / 127, 1).astype(np.float32)
    name, steps = source.tensors[weights].name, np.round(values / scales)
    handles = {weights: graph.constant(steps, "int8", name, scale=scales.ravel(), axis=axis or 0)}
    if bias != OPTIONAL:
        products = scales.ravel().astype(np.float64) * data_quantization.scales[0]
        steps = np.clip(np.round(_values(source.tensors[bias]) / products), -(2**30), 2**30)
        handles[bias] = graph.constant(steps, "int32", source.tensors[bias].name, scale=products)
    return handles


def _requantized(graph: Graph, handle: Handle | None, wanted: Quantization | None) -> Handle | None:
    if handle is None or handle.spec.quantization in (None, wanted):
        return handle
    output = replace(handle.spec, name=f"{handle.spec.name}/requantized", quantization=wanted)
    return graph.op("QUANTIZE", handle, outputs=[output])


def _weights_and_bias(node: Node) -> tuple[int, int]:
    _, weights, bias, _ = WEIGHTED[node.op]
    return node.inputs[weights], node.inputs[bias] if bias < len(node.inputs) else OPTIONAL


def _floats(source: SubgraphSpec, indices: tuple[int, ...]) -> list[int]:
    return [index for index in indices if index != OPTIONAL and source.tensors[index].type == "float32"]


def _values(spec: TensorSpec) -> np.ndarray:
    return decode(spec.data or b"", spec.type, spec.shape)
