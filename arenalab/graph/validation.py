"""What must hold of a model before it is planned. The runtimes trust much of this and crash when it is false."""

from graphlib import CycleError, TopologicalSorter
from math import prod

import numpy as np

from arenalab import limits
from arenalab.common.errors import ModelError
from arenalab.common.wording import count, quoted
from arenalab.graph.compression import encoded_tensors
from arenalab.graph.elements import UNSIZED
from arenalab.graph.flatbuffer.blocks import IN_BLOCKS
from arenalab.graph.flatbuffer.schema import unknown_choice
from arenalab.graph.model import OPTIONAL, Model, SubgraphSpec, TensorSpec

_AGAIN = "Export the model again"
_MOST_ELEMENTS = 2**48  # more than any machine addresses
_MOST_DIMENSIONS = 32  # NumPy's own limit


def validate(model: Model) -> None:
    if not model.subgraphs:
        raise ModelError(f"it has no subgraph. {_AGAIN}")
    limits.enforce("nodes", sum(len(graph.nodes) for graph in model.subgraphs), "Nodes")
    for number, graph in enumerate(model.subgraphs):
        where = f" of subgraph {number}" if number else ""
        encoded = encoded_tensors(graph)
        for index, tensor in enumerate(graph.tensors):
            fault = _shape_fault(tensor) or _buffer_fault(tensor)
            if fault := fault or (None if index in encoded else _quantization_fault(tensor)):
                raise ModelError(f"tensor {index} ({quoted(tensor.name)}){where} {fault}. {_AGAIN}")
        _check_indices(graph, where)
        _check_options(graph, where)
        _check_order(graph, where)
    _check_calls(model)
    _check_signatures(model)


def _shape_fault(tensor: TensorSpec) -> str | None:
    if len(tensor.shape) > _MOST_DIMENSIONS:
        return f"has {len(tensor.shape)} dimensions, and at most {_MOST_DIMENSIONS} are possible"
    if min(tensor.shape, default=0) < 0:
        return f"has a negative dimension in its shape {list(tensor.shape)}"
    if prod(filter(None, tensor.shape)) > _MOST_ELEMENTS:
        return f"has the shape {list(tensor.shape)}, whose size overflows"
    return None


def _buffer_fault(tensor: TensorSpec) -> str | None:
    if tensor.is_variable and (tensor.data or tensor.type in UNSIZED):
        return f"is a variable, which {'a constant' if tensor.data else 'a ' + tensor.type} cannot be"
    if tensor.data is None or tensor.unreadable not in ("", IN_BLOCKS):
        return None
    if tensor.type == "string":
        elements = prod(tensor.shape)
        return None if _holds_strings(tensor.data, elements) else "has a buffer that does not hold its strings"
    if tensor.type in UNSIZED:
        return f"is a constant, which a {tensor.type} cannot be"
    if len(tensor.data) < tensor.bytes:
        return f"needs {tensor.bytes:,} bytes, but its buffer has {len(tensor.data):,}"
    return None


def _holds_strings(data: bytes | memoryview, elements: int) -> bool:
    """Their number, then offsets that rise and stay inside the buffer."""
    if len(data) < 4 * (elements + 2):
        return False
    stated, *ends = np.frombuffer(data, "<i4", elements + 2).tolist()
    return stated == elements and ends == sorted(ends) and ends[0] >= 0 and ends[-1] <= len(data)


def _quantization_fault(tensor: TensorSpec) -> str | None:
    """Micro is laxer than LiteRT, and this follows Micro: one zero point may serve all scales, and a vector has one
    axis whatever the file says."""
    if tensor.quantization is None or tensor.unreadable:
        return None
    scales, zero_points = len(tensor.quantization.scales), len(tensor.quantization.zero_points)
    if zero_points not in (1, scales):
        return f"has {count(scales, 'scale')} but {count(zero_points, 'zero point')}"
    axis = tensor.quantization.axis if len(tensor.shape) > 1 else 0
    if scales > 1 and not 0 <= axis < len(tensor.shape):
        return f"is quantized along axis {axis}, which its shape {list(tensor.shape)} lacks"
    if scales > 1 and tensor.shape[axis] != scales:
        return f"has {scales:,} scales for axis {axis} of its shape {list(tensor.shape)}"
    return None


def _check_indices(graph: SubgraphSpec, where: str) -> None:
    def check(indices: tuple[int, ...], lowest: int, user: str | int) -> None:
        for index in indices:
            if not lowest <= index < tensors:
                who = f"node {user}" if isinstance(user, int) else user
                raise ModelError(f"{who}{where} uses tensor {index}, out of range for {tensors} tensors. {_AGAIN}")

    tensors = len(graph.tensors)
    check(graph.inputs, 0, "the list of inputs")
    check(graph.outputs, 0, "the list of outputs")
    for number, node in enumerate(graph.nodes):
        check(node.inputs, OPTIONAL, number)
        check(node.outputs + node.intermediates, 0, number)


def _check_options(graph: SubgraphSpec, where: str) -> None:
    for number, node in enumerate(graph.nodes):
        if name := unknown_choice(node.options):
            fault = f"has the {name} {node.options[name]}, which the schema does not know"
            raise ModelError(f"node {number} ({node.op}){where} {fault}. {_AGAIN}")


def _writers(graph: SubgraphSpec, where: str) -> dict[int, int]:
    """The node that writes each tensor. With two, what a reader finds would depend on the order of the nodes."""
    writers: dict[int, int] = {}
    for number, node in enumerate(graph.nodes):
        for index in node.outputs:
            if graph.tensors[index].data is not None:
                raise ModelError(f"node {number}{where} writes tensor {index}, which is a constant. {_AGAIN}")
            if index in writers and not graph.tensors[index].is_variable:
                both = f"nodes {writers[index]} and {number}"
                raise ModelError(f"tensor {index}{where} has two writers, {both}. Give each an output of its own")
            writers[index] = number
    return writers


def _check_order(graph: SubgraphSpec, where: str) -> None:
    writers = _writers(graph, where)
    given = {*graph.inputs, *(index for index, tensor in enumerate(graph.tensors) if tensor.is_variable)}
    needs = {
        n: {writers[i] for i in node.inputs if i in writers and i not in given} for n, node in enumerate(graph.nodes)
    }
    for reader, needed in needs.items():
        if max(needed, default=-1) >= reader:
            if cycle := _cycle(needs):
                raise ModelError(f"nodes {cycle}{where} form a cycle, so no order can run them. Use a WHILE operator")
            raise ModelError(
                f"its nodes are out of order: node {reader}{where} reads what node {max(needed)} writes later. "
                "Put each node after those that it reads from"
            )


def _cycle(needs: dict[int, set[int]]) -> str | None:
    try:
        TopologicalSorter(needs).prepare()
    except CycleError as error:
        return " → ".join(map(str, error.args[1][:12]))
    return None


def _check_calls(model: Model) -> None:
    calls = {n: {c for node in graph.nodes for c in node.callees} for n, graph in enumerate(model.subgraphs)}
    for caller, callees in calls.items():
        if missing := callees - calls.keys():
            raise ModelError(f"subgraph {caller} calls subgraph {min(missing)}, but there are {len(calls)}. {_AGAIN}")
    if cycle := _cycle(calls):
        raise ModelError(f"a subgraph calls itself ({cycle}), which no runtime can plan. Use a WHILE operator")
    depths: dict[int, int] = {}
    unrolled: dict[int, int] = {}  # planning goes through a subgraph once for each call, which can multiply
    for number in TopologicalSorter(calls).static_order():
        depths[number] = 1 + max((depths[callee] for callee in calls[number]), default=0)
        limits.enforce("subgraph_depth", depths[number], "Depth of subgraphs")
        unrolled[number] = sum(1 + sum(unrolled[c] for c in node.callees) for node in model.subgraphs[number].nodes)
    limits.enforce("nodes", max(unrolled.values()), "Nodes, counting a subgraph's once for each call")


def _check_signatures(model: Model) -> None:
    for signature in model.signatures:
        indices = [*signature.inputs.values(), *signature.outputs.values()]
        if signature.subgraph >= len(model.subgraphs) or any(
            index >= len(model.subgraphs[signature.subgraph].tensors) for index in indices
        ):
            raise ModelError(f"signature {quoted(signature.key)} uses a subgraph or tensor out of range. {_AGAIN}")
