"""Finding the tensor that a user means."""

from collections.abc import Mapping
from dataclasses import replace
from difflib import get_close_matches
from typing import Protocol

from arenalab.common.arguments import Rule, either, list_of, whole
from arenalab.common.errors import UsageError
from arenalab.common.wording import listing, quoted, short_name
from arenalab.graph.model import Model, SubgraphSpec, TensorId


class Indexed(Protocol):
    """A builder's handle on a tensor."""

    def __index__(self) -> int: ...


# An index in the subgraph that is invoked, a (subgraph, index) pair, a name, or a handle from the builder.
TensorLike = int | tuple[int, int] | str | Indexed

PLACE = either(Rule("", lambda index: (0, whole().convert(index))), list_of(whole(), length=2))  # (subgraph, index)


def find_tensor(model: Model, wanted: TensorLike, known: Mapping[TensorId, str] | None = None) -> TensorId:
    """With a trace's labels as `known`, it finds temporaries too."""
    if isinstance(wanted, str):
        labelled = _nearest(model, [id for id, label in (known or {}).items() if label == wanted])
        return labelled[0] if labelled else _by_name(model, wanted)
    place = either(Rule("", lambda index: (model.entry, whole().convert(index))), PLACE)
    subgraph, index = place.described("its name, its index or (subgraph, index)").read("A tensor", wanted)
    if known and (subgraph, index) in known:
        return TensorId(subgraph, index)
    if not 0 <= subgraph < len(model.subgraphs):
        raise UsageError(f"There is no subgraph {subgraph}: choose from 0 to {len(model.subgraphs) - 1}.")
    count = len(model.subgraphs[subgraph].tensors)
    if not 0 <= index < count:
        raise UsageError(f"There is no tensor {index}: choose from 0 to {count - 1}.")
    return TensorId(subgraph, index)


def labels(model: Model) -> dict[TensorId, str]:
    """A short name for every tensor, different from every other in its subgraph."""
    found = {}
    for number, graph in enumerate(model.subgraphs):
        holders: dict[str, list[int]] = {}
        for index, tensor in enumerate(graph.tensors):
            holders.setdefault(short_name(tensor.name), []).append(index)
        has_namesakes = "" in holders or len(holders) < len(graph.tensors)
        layers = layer_names(replace(graph, nodes=model.stored.subgraphs[number].nodes)) if has_namesakes else []
        for name, indices in holders.items():
            seen = [index for index in indices if graph.tensors[index].data is None] or indices  # weights give way
            for index in indices:
                label = name
                if not name or seen != [index]:
                    label = f"{name}/{layers[index]}".lstrip("/")
                    label += f".{index}" * (label in holders)
                found[TensorId(number, index)] = label
    return found


def layer_names(graph: SubgraphSpec) -> list[str]:
    """For each tensor, a name from what makes it: `conv_2d_3` is the output of node 3."""
    names = [f"{'tensor' if spec.data is None else 'constant'}_{index}" for index, spec in enumerate(graph.tensors)]
    for position, index in enumerate(graph.inputs):
        names[index] = f"input_{position}"
    for number, node in enumerate(graph.nodes):
        for position, index in enumerate(node.outputs):
            names[index] = f"{short_name(node.op).lower()}_{number}{f':{position}' * (len(node.outputs) > 1)}"
    return names


def _nearest(model: Model, ids: list[TensorId]) -> list[TensorId]:
    """Those in the subgraph that is invoked, or else in the first that has any."""
    subgraph = min((id.subgraph for id in ids), key=lambda number: (number != model.entry, number), default=0)
    return sorted({id for id in ids if id.subgraph == subgraph})


def _by_name(model: Model, name: str) -> TensorId:
    short = labels(model)
    full = {id: model.subgraphs[id.subgraph].tensors[id.index].name for id in short}
    in_signatures = [
        TensorId(signature.subgraph, index)
        for signature in model.signatures
        for alias, index in (*signature.inputs.items(), *signature.outputs.items())
        if alias == name
    ]
    matches = _nearest(model, [id for id in short if name in (full[id], short[id])] or in_signatures)
    if len(matches) > 1:
        indices = listing(str(id.index) for id in matches)
        raise UsageError(f"Tensors {indices} are all called {quoted(name)}. Give the index of the one that you mean.")
    if not matches:
        near = get_close_matches(name, set(short.values()), n=3, cutoff=0.4)
        cure = f"The closest names are {listing(map(repr, near))}." if near else "Give its index instead."
        raise UsageError(f"No tensor is called {quoted(name)}. {cure}")
    return matches[0]
