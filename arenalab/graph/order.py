"""Running a graph's nodes in another order."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from arenalab.common.errors import ModelError, UsageError
from arenalab.graph.model import OFFLINE_PLAN, Model
from arenalab.graph.validation import validate

# Entries of a model's metadata that hold for one order of its nodes only
CONTROL_DEPENDENCIES = "model_control_dependencies"  # which nodes a delegate must keep in sequence
PLANNED_FOR = "arenalab_overlap"  # the one build of Micro for which the stored plan is right
OF_THE_ORDER = (OFFLINE_PLAN, PLANNED_FOR, CONTROL_DEPENDENCIES)


def without(metadata: Mapping[str, bytes], *names: str) -> dict[str, bytes]:
    return {name: data for name, data in metadata.items() if name not in names}


def reordered(model: Model, order: Sequence[int]) -> Model:
    """The model with its main subgraph's nodes run in `order`, a list of their present numbers.

    A stored plan holds for the lives that the old order gave, so it is dropped.
    """
    nodes = model.main.nodes
    if sorted(order) != list(range(len(nodes))):
        raise UsageError(f"An order lists each node from 0 to {len(nodes) - 1} once, but this is {list(order)}.")
    unwritten = {tensor: number for number, node in enumerate(nodes) for tensor in node.outputs}
    for number in order:
        for tensor in nodes[number].outputs:
            unwritten.pop(tensor, None)
        for tensor in filter(unwritten.__contains__, nodes[number].inputs):
            reads = f"node {number} reads {model.main.tensors[tensor].name!r}, which node {unwritten[tensor]} writes"
            raise UsageError(f"The model cannot run in that order: {reads}. List node {unwritten[tensor]} first.")
    main = replace(model.main, nodes=tuple(nodes[number] for number in order))
    metadata = model.metadata if list(order) == sorted(order) else without(model.metadata, *OF_THE_ORDER)
    result = replace(model, subgraphs=(main, *model.subgraphs[1:]), metadata=metadata, content=None)
    try:
        validate(result)
    except ModelError as error:
        raise UsageError(f"The model cannot run in that order: {error}.") from None
    return result
