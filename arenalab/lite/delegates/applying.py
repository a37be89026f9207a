"""From the option `delegate` to delegated subgraphs."""

from collections.abc import Callable, Sequence
from typing import Any

from arenalab.lite.delegates.own_delegate import OwnDelegate
from arenalab.lite.delegates.xnnpack.delegate import Xnnpack
from arenalab.lite.delegation import modify_graph_with_delegate
from arenalab.runtime.subgraph import Subgraph


def apply_delegate(graphs: Sequence[Subgraph], choice: str | Callable[[Any], Any]) -> None:
    """If a user's function fails, every subgraph is left as it was, so that allocating can be tried again."""
    delegate = OwnDelegate(choice) if callable(choice) else Xnnpack()
    specs, ops = [graph.spec for graph in graphs], [list(graph.execution_plan) for graph in graphs]
    kinds = {tensor: tensor.kind for graph in graphs for tensor in graph.tensors}
    try:
        for graph in graphs:
            modify_graph_with_delegate(graph, delegate)
    except BaseException:
        for graph, spec, plan in zip(graphs, specs, ops, strict=True):
            graph.spec, graph.execution_plan[:] = spec, plan
            for number, op in enumerate(plan):
                op.index, op.node = number, spec.nodes[number]
        for tensor, kind in kinds.items():
            tensor.kind = kind
        raise
