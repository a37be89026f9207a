"""A delegate, or a partitioner, that is a function of the user's. None of this is in the real runtime."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from operator import index
from typing import Any

import numpy as np

from arenalab.common.arguments import shown
from arenalab.common.errors import UsageError
from arenalab.common.wording import listing, printable
from arenalab.graph.model import TensorSpec
from arenalab.lite.delegates.delegate_kernel import Partition, Reply
from arenalab.lite.delegates.dependencies import dependencies
from arenalab.lite.delegates.xnnpack.graph import plain_graph
from arenalab.lite.delegates.xnnpack.workspace import Workspace
from arenalab.lite.partitioning import partition_graph_into_independent_node_subsets
from arenalab.runtime.op import Kernel, Op
from arenalab.runtime.subgraph import Subgraph
from arenalab.trace.delegate_events import NodeGrouped
from arenalab.trace.marks import line_of


@dataclass(frozen=True)
class Offer:
    """A node as a predicate sees it. An input that is left out is not listed."""

    op: str
    index: int
    subgraph: int
    options: Mapping[str, Any]
    inputs: tuple[TensorSpec, ...]
    outputs: tuple[TensorSpec, ...]


class OwnDelegate:
    """Nothing is known of its memory, so the tensors inside a partition are packed with no fusion and no sharing."""

    name = "DELEGATE"

    def __init__(self, predicate: Callable[[Offer], Any]) -> None:
        self.predicate = predicate
        self.workspace = Workspace()

    def answers(self, graph: Subgraph) -> Iterator[Reply]:
        for op in graph.execution_plan:
            if op.node.callees:
                yield Reply(False, "it runs other subgraphs, whose nodes are offered by themselves")
            elif self._takes(op):
                yield Reply(True)
            else:
                yield Reply(False, "your predicate says no", where=line_of(self.predicate))

    def _takes(self, op: Op) -> bool:
        inputs, outputs = (tuple(replace(t.spec, shape=t.shape) for t in side) for side in (op.inputs, op.outputs))
        answer = self.predicate(Offer(op.name, op.index, op.subgraph, op.options, inputs, outputs))
        if not isinstance(answer, bool | np.bool_):
            node = f"node {op.index} ({printable(op.name)})"
            raise UsageError(f"A delegate's predicate returns True or False, but for {node} it gave {shown(answer)}.")
        return bool(answer)

    def kernel_for(self, op: Op) -> Kernel | None:
        return op.kernel

    def failure(self, op: Op) -> None:
        return None

    def plan_memory(self, partition: Partition) -> None:
        self.workspace.plan_memory(plain_graph(partition))


def partitioner_for(graph: Subgraph) -> Callable[[Subgraph, set[int]], list[list[int]]]:
    return _partition_as_told if graph.settings.partitioner else partition_graph_into_independent_node_subsets


def _partition_as_told(graph: Subgraph, supported: set[int]) -> list[list[int]]:
    partitioner = graph.settings.partitioner
    assert partitioner
    subsets = _lists_of_nodes(partitioner(graph.spec, set(supported)), len(graph.execution_plan))
    earlier, done = dependencies(graph), set[int]()
    for number, nodes in enumerate(subsets):
        for node in nodes:
            if (node in supported) != (nodes[0] in supported):
                mixed = f"Your partitioner puts nodes {nodes[0]} and {node} in one subset"
                raise UsageError(f"{mixed}, but the delegate supports only one of them. Keep the two sides apart.")
            if late := [other for other in earlier[node] if other not in done]:
                raise UsageError(f"Your partitioner runs node {node} before node {late[0]}, which it must wait for.")
            done.add(node)
            graph.record(NodeGrouped(node, number, node in supported, node == nodes[0], None), line_of(partitioner))
    return subsets


def _lists_of_nodes(answer: Any, count: int) -> list[list[int]]:
    try:
        subsets = [[index(node) for node in nodes] for nodes in answer]
    except TypeError:
        raise UsageError(f"A partitioner returns lists of nodes, such as [[0, 1], [2]], not {shown(answer)}.") from None
    listed = sorted(node for nodes in subsets for node in nodes)
    if listed != list(range(count)):
        missing = listing(map(str, sorted(set(range(count)).difference(listed))))
        fault = f"leaves out {missing}" if missing else f"lists {len(listed)}"
        raise UsageError(f"A partitioner lists each node from 0 to {count - 1} once, but yours {fault}.")
    return [nodes for nodes in subsets if nodes]
