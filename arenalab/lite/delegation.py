"""ModifyGraphWithDelegate: handing nodes to another engine. Ask, partition, replace.

It happens once, before anything is prepared. Afterwards the execution plan is shorter, and the other chapters work on
it as on any other. They never see a tensor that is made and used up inside a partition, so it leaves the arena.
"""

from dataclasses import replace

from arenalab.graph.model import Kind, Node
from arenalab.lite.delegates.delegate_kernel import Delegate, delegate_op
from arenalab.lite.delegates.own_delegate import partitioner_for
from arenalab.lite.partitioning import Subset, with_edges
from arenalab.runtime.op import Op
from arenalab.runtime.subgraph import Subgraph, ids
from arenalab.trace.delegate_events import DelegationFinished, DelegationStarted, NodeRefused, NodeTaken, SubsetReplaced


def modify_graph_with_delegate(graph: Subgraph, delegate: Delegate) -> None:
    graph.record(DelegationStarted(delegate.name, len(graph.execution_plan)))
    if supported := get_supported_nodes(graph, delegate):
        partition = partitioner_for(graph)  # the one in partitioning.py
        subsets = with_edges(graph, partition(graph, supported), supported)
        replace_node_subsets_with_delegate_kernels(graph, subsets, delegate)
    graph.record(DelegationFinished(graph.spec.execution_plan))


def get_supported_nodes(graph: Subgraph, delegate: Delegate) -> set[int]:
    """The delegate judges each node by its operator, its types and its constants. Nothing has been prepared yet."""
    supported = set()
    for op, answer in zip(graph.execution_plan, delegate.answers(graph), strict=True):
        if answer.yes:
            supported.add(op.index)
            graph.record(NodeTaken(op.index, answer.reason))
        else:
            graph.record(NodeRefused(op.index, answer.reason, answer.cure), answer.where)
    return supported


def replace_node_subsets_with_delegate_kernels(graph: Subgraph, subsets: list[Subset], delegate: Delegate) -> None:
    """A partition becomes one node. The other nodes stay, in the order of their subsets."""
    plan: list[Op] = []
    for subset in subsets:
        if subset.is_delegated:
            plan.append(add_delegate_node(graph, subset, delegate, len(plan)))
        else:
            plan += [renumbered(op, place) for place, op in enumerate(subset.ops, len(plan))]
    graph.execution_plan[:] = plan
    graph.spec = replace(graph.spec, nodes=tuple(op.node for op in plan))


def add_delegate_node(graph: Subgraph, subset: Subset, delegate: Delegate, place: int) -> Op:
    """It reads all of the partition's inputs and writes all of its outputs, so those are all alive at once."""
    inputs, outputs = (tuple(tensor.id.index for tensor in side) for side in (subset.inputs, subset.outputs))
    replaced = tuple(op.index for op in subset.ops)
    node = Node(delegate.name, inputs, outputs, is_custom=True, stored=replaced)
    op = delegate_op(graph, place, node, subset, delegate)
    computed = [tensor for tensor in subset.inputs if tensor.kind is not Kind.CONSTANT]
    for tensor in subset.inside:
        tensor.kind = Kind.WORKSPACE
    graph.record(SubsetReplaced(place, replaced, ids(computed), ids(subset.outputs), ids(subset.inside)))
    return op


def renumbered(op: Op, place: int) -> Op:
    """From here on a node's number is its place in the execution plan, which is what the planner counts."""
    op.node, op.index = replace(op.node, stored=op.index), place
    return op
