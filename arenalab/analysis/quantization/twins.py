"""Which tensor of a float graph each tensor of its quantized twin stands for.

Converters rename tensors and add QUANTIZE and DEQUANTIZE nodes, so the two graphs are followed from their inputs. Where
they differ, as when only one has fused an activation, equal names pick the thread up again.
"""

from collections import defaultdict
from difflib import SequenceMatcher

from arenalab.common.errors import UsageError
from arenalab.common.wording import listing, shape
from arenalab.graph.model import SubgraphSpec

CONVERSIONS = ("QUANTIZE", "DEQUANTIZE")


def originals(original: SubgraphSpec, twin: SubgraphSpec) -> dict[int, int]:
    """The original's index by the twin's, for those tensors that depend on an input and have a counterpart."""
    found = _inputs(original, twin)
    varying, varying_here = varying_in(original), varying_in(twin)
    by_flow, by_name = defaultdict(list), defaultdict(list)
    for node in original.nodes:
        for place, index in enumerate(node.outputs):
            by_flow[node.op, place, tuple(i for i in node.inputs if i in varying)].append(index)
            by_name[original.tensors[index].name].append(index)
    outputs, taken = dict(zip(twin.outputs, original.outputs, strict=False)), set[int]()
    for node in twin.nodes:
        operands = tuple(found.get(i, -1) for i in node.inputs if i in varying_here)
        for place, index in enumerate(node.outputs if operands else ()):
            if node.op in CONVERSIONS and operands[0] >= 0:
                found[index] = operands[0]
                continue
            spec, last = twin.tensors[index], [outputs[index]] if index in outputs else []
            candidates = by_flow[node.op, place, operands] or (spec.name and by_name[spec.name]) or last
            if alike := [i for i in candidates if original.tensors[i].shape == spec.shape and i not in taken]:
                found[index] = max(alike, key=lambda i: _likeness(original.tensors[i].name, spec.name, len(alike)))
                taken.add(found[index])
    return found


def varying_in(graph: SubgraphSpec) -> set[int]:
    """All tensors but the weights, however they are unpacked, and the state that a kernel keeps."""
    varying = set(graph.inputs)
    for node in graph.nodes:
        if not varying.isdisjoint(node.inputs):
            varying.update(node.outputs)
    return varying


def _likeness(a: str, b: str, rivals: int) -> float:
    return SequenceMatcher(None, a[:200], b[:200]).ratio() if rivals > 1 else 1


def _inputs(original: SubgraphSpec, twin: SubgraphSpec) -> dict[int, int]:
    """By name if the names agree, since two conversions may order the inputs differently."""
    ours, theirs = ([graph.tensors[index].name for index in graph.inputs] for graph in (original, twin))
    order = map(ours.index, theirs) if sorted(set(ours)) == sorted(theirs) else range(len(ours))
    pairs = dict(zip(twin.inputs, (original.inputs[place] for place in order), strict=False))
    if len(ours) != len(theirs) or any(twin.tensors[a].shape != original.tensors[b].shape for a, b in pairs.items()):
        a, b = (listing(shape(graph.tensors[i].shape) for i in graph.inputs) or "nothing" for graph in (original, twin))
        raise UsageError(f"The float model takes {a}, but the other takes {b}. Give two conversions of one network.")
    return pairs
