"""Which supported nodes can become one? Upstream: PartitionGraphIntoIndependentNodeSubsets.

Not all of them together: if a refused node stands between two supported ones, the merged node would have to run both
before and after it. So the nodes fall into subsets that run in turn, the delegate's and LiteRT's by turns.
"""

from typing import NamedTuple

from arenalab.lite.delegates.dependencies import dependencies
from arenalab.runtime.op import Op
from arenalab.runtime.subgraph import Subgraph
from arenalab.runtime.tensor import Tensor
from arenalab.trace.delegate_events import NodeGrouped


class Subset(NamedTuple):
    """A delegated one is a partition."""

    is_delegated: bool
    ops: list[Op]
    inputs: list[Tensor]  # read here, and made elsewhere
    outputs: list[Tensor]  # made here, and wanted elsewhere
    inside: list[Tensor]  # made here, and wanted nowhere else


def partition_graph_into_independent_node_subsets(graph: Subgraph, supported: set[int]) -> list[list[int]]:
    """Each node joins the earliest subset of its own side that does not run before a node that it waits for.

    Upstream sweeps the graph once for each subset, taking every node that is ready, which comes to the same.
    """
    subsets: list[list[int]] = [[]]
    epochs: dict[int, int] = {}  # for each node, the number of its subset
    for node, earlier in enumerate(dependencies(graph)):
        waits_for = max(earlier, key=epochs.__getitem__, default=None)
        epoch = 0 if waits_for is None else epochs[waits_for]
        if graph.settings.preserve_all_tensors:  # a tensor inside a partition could not be looked at
            epoch = node
        elif subsets[epoch] and (subsets[epoch][0] in supported) != (node in supported):
            epoch += 1
        if epoch == len(subsets):
            subsets.append([])
        epochs[node] = epoch
        subsets[epoch].append(node)
        graph.record(NodeGrouped(node, epoch, node in supported, len(subsets[epoch]) == 1, waits_for))
    return subsets


def with_edges(graph: Subgraph, subsets: list[list[int]], supported: set[int]) -> list[Subset]:
    """Find the tensors that cross from one subset to another. Only those need a place in LiteRT's arena."""
    groups = [[graph.execution_plan[node] for node in nodes] for nodes in subsets]
    made = [{tensor for op in ops for tensor in op.outputs} for ops in groups]
    needed = [{tensor for op in ops for tensor in op.inputs} - own for ops, own in zip(groups, made, strict=True)]
    wanted = {*graph.outputs, *graph.kept}.union(*needed)
    return [
        Subset(ops[0].index in supported, ops, by_index(inputs), by_index(own & wanted), by_index(own - wanted))
        for ops, inputs, own in zip(groups, needed, made, strict=True)
    ]


def by_index(tensors: set[Tensor]) -> list[Tensor]:
    return sorted(tensors, key=lambda tensor: tensor.id)
