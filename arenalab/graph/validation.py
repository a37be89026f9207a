"""What must hold of a model before it is planned. The runtimes trust much of this and crash when it is false."""

from graphlib import CycleError, TopologicalSorter
from math import prod

from arenalab import limits
from arenalab.errors import ModelError
from arenalab.graph.elements import UNSIZED, decode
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
        for index, tensor in enumerate(graph.tensors):
            if fault := _tensor_fault(tensor):
                raise ModelError(f"tensor {index} ({tensor.name!r}){where} {fault}. {_AGAIN}")
        _check_indices(graph, where)
        _check_order(graph, where)
    _check_calls(model)
    _check_signatures(model)


def _tensor_fault(tensor: TensorSpec) -> str | None:
    if any(dimension < 0 for dimension in tensor.shape):
        return f"has a negative dimension in its shape {list(tensor.shape)}"
    if len(tensor.shape) > _MOST_DIMENSIONS:
        return f"has {len(tensor.shape)} dimensions, and at most {_MOST_DIMENSIONS} are possible"
    if prod(filter(None, tensor.shape)) > _MOST_ELEMENTS:
        return f"has the shape {list(tensor.shape)}, whose size overflows"
    if tensor.data is None or tensor.is_sparse:
        return None
    if tensor.type in UNSIZED:
        try:
            decode(tensor.data, tensor.type, tensor.shape)
        except ValueError:
            return f"has a buffer that does not hold {prod(tensor.shape)} {tensor.type} elements"
    elif len(tensor.data) < tensor.bytes:
        return f"needs {tensor.bytes:,} bytes, but its buffer has {len(tensor.data):,}"
    return None


def _check_indices(graph: SubgraphSpec, where: str) -> None:
    users = [("the list of inputs", graph.inputs, 0), ("the list of outputs", graph.outputs, 0)]
    for number, node in enumerate(graph.nodes):
        users += [(f"node {number}", node.inputs, OPTIONAL), (f"node {number}", node.outputs + node.intermediates, 0)]
    for user, indices, lowest in users:
        for index in indices:
            if not lowest <= index < len(graph.tensors):
                raise ModelError(
                    f"{user}{where} uses tensor {index}, out of range for {len(graph.tensors)} tensors. {_AGAIN}"
                )


def _check_order(graph: SubgraphSpec, where: str) -> None:
    writers: dict[int, int] = {}
    for number, node in enumerate(graph.nodes):
        for index in node.outputs:
            if graph.tensors[index].data is not None:
                raise ModelError(f"node {number}{where} writes tensor {index}, which is a constant. {_AGAIN}")
            writers.setdefault(index, number)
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
    for number in TopologicalSorter(calls).static_order():
        depths[number] = 1 + max((depths[callee] for callee in calls[number]), default=0)
    limits.enforce("subgraph_depth", max(depths.values()), "Depth of subgraphs")


def _check_signatures(model: Model) -> None:
    for signature in model.signatures:
        indices = [*signature.inputs.values(), *signature.outputs.values()]
        if signature.subgraph >= len(model.subgraphs) or any(
            index >= len(model.subgraphs[signature.subgraph].tensors) for index in indices
        ):
            raise ModelError(f"signature {signature.key!r} uses a subgraph or tensor that is out of range. {_AGAIN}")
