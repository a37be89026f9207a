"""The layers that can be added, and what can be set on a node."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

from flatbuffers import flexbuffers

from arenalab.builder.core import Handle
from arenalab.builder.graph import Graph
from arenalab.builder.quantization import WEIGHTED
from arenalab.common.arguments import Rule, byte_count, dimensions, either, one_of, whole
from arenalab.editing.draft import INPUT
from arenalab.graph.model import Node, TensorSpec
from arenalab.kernels import memory_only

# The builder makes each for a small float image. It is then fitted to what it really reads, like any other node.
PALETTE: dict[str, Callable[[Graph, Handle], Handle]] = {
    "input": lambda g, x: x,
    "conv": lambda g, x: g.conv(x, 8, activation="relu"),
    "depthwise": lambda g, x: g.depthwise(x, activation="relu"),
    "dense": lambda g, x: g.dense(x, 8),
    "max_pool": lambda g, x: g.max_pool(x),
    "average_pool": lambda g, x: g.average_pool(x),
    "upsample": lambda g, x: g.upsample(x),
    "flatten": lambda g, x: g.flatten(x),
    "relu": lambda g, x: g.relu(x),
    "softmax": lambda g, x: g.softmax(x),
    "add": lambda g, x: g.add(x, x),
    "concatenation": lambda g, x: g.concatenation(x, x, axis=-1),
    "memory": lambda g, x: g.memory(x, bytes=1024),
}
ANY_NUMBER_OF_INPUTS = ("CONCATENATION", "MEMORY")
CHOICES = {
    "padding": ("same", "valid"),
    "activation": ("none", "relu", "relu6"),
    "type": ("float32", "int8", "int16"),
}


def _window(value: Any) -> tuple[int, ...]:
    sizes = either(dimensions(1), Rule("", lambda one: (whole(1, 2**31 - 1).convert(one),))).convert(value)
    height, width = sizes * 2 if len(sizes) == 1 else sizes
    return height, width


_WINDOW = Rule("a whole number, or a height and a width such as 3×5", _window)
RULES = {name: one_of(*choices) for name, choices in CHOICES.items()} | {
    "filters": whole(1, 2**24),
    "multiplier": whole(1, 2**24),
    "size": _WINDOW,
    "stride": _WINDOW,
    "shape": dimensions(lowest=1),
    "bytes": byte_count(1),
    "temporary": byte_count(0),
}


@cache
def template(layer: str) -> tuple[Node, Sequence[TensorSpec]]:
    """A node and its tensors. The first of those stands for whatever it reads."""
    g = Graph()
    PALETTE[layer](g, g.input("x", (1, 32, 32, 3)))
    return g.nodes[0] if g.nodes else Node(INPUT, (), (0,)), g.specs


def settings_of(node: Node, tensors: Sequence[TensorSpec]) -> dict[str, Any]:
    """All that can be set on a node, each with the value that it has."""
    options, found = node.options, dict[str, Any]()
    result = tensors[node.outputs[0]] if node.outputs else TensorSpec("", ())
    if node.op == INPUT:
        found = {"shape": result.shape, "type": result.type}
    elif node.op == "RESHAPE":
        found = {"shape": result.shape}
    elif node.op in memory_only.OPERATORS.values():
        temporaries = flexbuffers.Loads(node.custom_options)["temporaries"]
        found = {"bytes": result.bytes, "temporary": sum(temporaries)}
    elif node.op in WEIGHTED and (weights := tensors[node.inputs[1]].shape):
        is_depthwise = node.op == "DEPTHWISE_CONV_2D"
        found = {"multiplier": options["depth_multiplier"]} if is_depthwise else {"filters": weights[0]}
        found |= {"size": weights[1:3]} if len(weights) == 4 else {}
    if "filter_height" in options:
        found["size"] = options["filter_height"], options["filter_width"]
    if "stride_h" in options:
        found |= {"stride": (options["stride_h"], options["stride_w"]), "padding": options["padding"].lower()}
    if "fused_activation_function" in options and node.op != "CONCATENATION":  # whose kernel takes none
        found["activation"] = options["fused_activation_function"].lower()
    return found
