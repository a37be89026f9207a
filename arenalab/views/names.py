"""Names for where there is little room. Each still tells its tensor from every other."""

import re
from collections import Counter

from arenalab.graph.lookup import layer_names
from arenalab.graph.model import Kind, TensorId
from arenalab.trace.state import State
from arenalab.trace.trace import Trace

SHORT = 8  # letters
VAGUE = re.compile(r"(Relu|BiasAdd|MatMul|Conv2D|AddV2|FusedBatchNormV3|int8|model)\d*$")


def shortest_names(trace: Trace, initial: State) -> dict[TensorId, str]:
    """For a long label, its shortest part that no other label in the subgraph has: `conv2/Relu` gives `conv2`.

    One with no such part goes by its layer, as in `add_3`.
    """
    drawn = {id: label for id, label in trace.labels.items() if initial.tensors[id].kind is not Kind.CONSTANT}
    parts = {id: _parts(label) for id, label in drawn.items() if len(label) > SHORT}
    users = Counter((id.subgraph, part) for id, label in drawn.items() for part in parts.get(id, [label]))
    layers = list(map(layer_names, trace.model.stored.subgraphs))
    names = {}
    for id, found in parts.items():
        own = [part for part in found if users[id.subgraph, part] == 1 and part != trace.labels[id]]
        names[id] = min(own or [trace.labels[id], *layers[id.subgraph][id.index : id.index + 1]], key=len)
    return {id: name for id, name in names.items() if name != trace.labels[id]}


def _parts(label: str) -> list[str]:
    """A part is a word, perhaps with its number. A word that only names a kind of operation will not do."""
    label = label.removeprefix("serving_default_")  # which the converter puts before every input
    pieces = [label, *re.split(r"[/;…]", label), *re.findall(r"[^\W_]{3,}(?:[_@:]\d+)?", label)]
    return [
        piece for piece in dict.fromkeys(pieces) if len(piece) > 2 and piece[0].isalpha() and not VAGUE.match(piece)
    ]
