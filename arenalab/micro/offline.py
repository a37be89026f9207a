"""Offline plans: head offsets that were worked out beforehand and stored in the model.

The metadata entry holds little-endian int32: a version, the number of subgraphs, the number of tensors, then an offset
for each tensor of each subgraph in order. Micro checks only the count.
"""

from collections.abc import Iterator, Mapping
from contextlib import suppress

import numpy as np

from arenalab.common.errors import KernelError, UsageError
from arenalab.common.obstacle import Obstacle, Weight
from arenalab.common.wording import listing, short_name
from arenalab.graph.model import OFFLINE_PLAN, Model, Node, TensorId
from arenalab.micro.allocator import ALIGNMENT
from arenalab.micro.planners import HeadBuffer
from arenalab.micro.planning.overlap import Overlaps
from arenalab.micro.targets.target import Target
from arenalab.packing.problem import Buffer, collisions
from arenalab.runtime.walk import ids_in

METADATA_NAME = OFFLINE_PLAN
VERSION = 0
ONLINE = -1  # the offset of a tensor that is left to the planner
OVERLAP, STATE = "overlap", "state"
LEFT_TO_THE_SANITIZER = (OVERLAP, STATE)  # the topics of what may do harm. A plan asks the sanitizer whether it does
PLAN_AGAIN = f"Write the plan again, or remove the model's {METADATA_NAME} metadata."

Offsets = Mapping[TensorId, int]
Pair = tuple[TensorId, TensorId]


def read_offline_plan(model: Model, by_subgraph: bool = True) -> dict[TensorId, int]:
    """The offsets that the model fixes. Empty if it has no offline plan.

    An older Micro does not read `by_subgraph`: it begins again at the first offset in each.
    """
    if METADATA_NAME not in model.metadata:
        return {}
    stored, tensors = model.metadata[METADATA_NAME], _all_tensors(model)
    words = np.frombuffer(stored, "<i4", count=len(stored) // 4).tolist()
    offsets = words[3 : 3 + len(tensors)]
    if words[2:3] != [len(tensors)] or len(offsets) < len(tensors):
        fault = f"The offline plan does not have one offset for each of the {len(tensors)} tensors."
        raise KernelError(f"{fault} {PLAN_AGAIN}")
    if min(offsets, default=0) < ONLINE:
        raise KernelError(f"The offline plan has the offset {min(offsets)}, which is outside the arena. {PLAN_AGAIN}")
    offsets = offsets if by_subgraph else [offsets[tensor.index] for tensor in tensors]
    return {tensor: offset for tensor, offset in zip(tensors, offsets, strict=True) if offset != ONLINE}


def encode_offline_plan(model: Model, offsets: Offsets) -> bytes:
    """The metadata entry that fixes these tensors, and leaves the others to Micro's planner."""
    if not all(0 <= offset < 2**31 for offset in offsets.values()):
        raise UsageError("An offline plan holds offsets from 0 to 2 GiB. Make the model smaller.")
    stored = [offsets.get(tensor, ONLINE) for tensor in _all_tensors(model)]
    return np.array([VERSION, len(model.subgraphs), len(stored), *stored], "<i4").tobytes()


def offline_obstacles(model: Model, buffers: list[HeadBuffer], offsets: Offsets, target: Target) -> Iterator[Obstacle]:
    """What is wrong with an offline plan that Micro accepts without a word."""
    if not offsets:
        return
    specs = {id: model.subgraphs[id.subgraph].tensors[id.index] for id in offsets}
    names = {id: short_name(spec.name) or f"tensor {id.index}" for id, spec in specs.items()}
    fixed = [buffer for buffer in buffers if buffer.tensor in offsets and buffer.last >= 0]
    boxes = [Buffer(i, specs[b.tensor].bytes or b.size, b.first, b.last) for i, b in enumerate(fixed)]
    overlaps = collisions(boxes, {i: offsets[buffer.tensor] for i, buffer in enumerate(fixed)})
    pairs = [(fixed[old.id].tensor, fixed[new.id].tensor) for old, new in overlaps]
    if harmful := list(_harmful(model, target, pairs, offsets)):
        who = listing(f"{names[old]} with {names[new]}" for old, new in harmful)
        text = f"The offline plan overlaps tensors that are alive together: {who}."
        harm = "Micro does not check this, and the order in which the kernels read does not allow it."
        yield Obstacle(f"{text} {harm}", "`arenalab check --runtime micro` shows the harm.", Weight.UNSURE, OVERLAP)
    if unaligned := [buffer.tensor for buffer in fixed if offsets[buffer.tensor] % ALIGNMENT]:
        who = listing(f"{names[id]} at {offsets[id]:,}" for id in unaligned)
        text = f"The offline plan has offsets that are not multiples of {ALIGNMENT}: {who}."
        yield Obstacle(f"{text} Micro does not check this, and a processor may fault.", PLAN_AGAIN, Weight.UNSURE)
    if variables := [buffer.tensor for buffer in fixed if specs[buffer.tensor].is_variable]:
        text = f"The offline plan moves variables into the head: {listing(names[id] for id in variables)}."
        harm = "Micro frees them after their last use, so state can be lost."
        yield Obstacle(f"{text} {harm}", PLAN_AGAIN, Weight.UNSURE, STATE)
    for id in _all_tensors(model):  # for a variable in any subgraph, Micro looks up the offset of the main one's tensor
        is_variable = model.subgraphs[id.subgraph].tensors[id.index].is_variable
        if is_variable and id not in offsets and TensorId(0, id.index) in offsets:
            yield Obstacle(
                f"Micro gives variable {id.index} of subgraph {id.subgraph} no memory, because the offline plan fixes "
                f"tensor {id.index} of the main subgraph.",
                "Leave that tensor to the planner.",
            )


def misread(model: Model) -> Iterator[Obstacle]:
    """For a Micro that does not read `by_subgraph`. The sanitizer judges the plan as it is then read."""
    with suppress(KernelError):  # allocation reports a plan that cannot be read
        stored, read = read_offline_plan(model), read_offline_plan(model, by_subgraph=False)
        if any(stored.get(id) != read.get(id) for id in _all_tensors(model) if model.tensor(id).data is None):
            text = "This SDK reads the offline plan from its start in every subgraph, so it places tensors otherwise."
            yield Obstacle(text, "Run `arenalab optimize` on the original model, with this target.", Weight.NOTE)


def _harmful(model: Model, target: Target, pairs: list[Pair], offsets: Offsets) -> Iterator[Pair]:
    """Of two that share bytes, the newer's node must change none of them, or be finished with the older."""
    writers: dict[TensorId, Node] = {}
    last_readers: dict[TensorId, Node] = {}
    for number, graph in enumerate(model.subgraphs if pairs else ()):
        writers |= {TensorId(number, index): node for node in graph.nodes for index in node.outputs}
        last_readers |= {TensorId(number, index): node for node in graph.nodes for index in node.inputs}
        for index in graph.outputs:
            last_readers.pop(TensorId(number, index), None)

    def is_harmless(old: TensorId, new: TensorId) -> bool:
        if not (node := writers.get(new)) or old.subgraph != new.subgraph:
            return False
        overlaps, inputs = Overlaps(model.subgraphs[new.subgraph].tensors, target), ids_in(new.subgraph, node.inputs)
        if any(overlaps.only_renames(node, id.index, offsets[id] - offsets[new]) for id in inputs if id in offsets):
            return True
        way = overlaps.bears if last_readers.get(old) is node else overlaps.is_nested
        return way(node, old.index, offsets[old] - offsets[new])

    return (pair for pair in pairs if not is_harmless(*pair))


def _all_tensors(model: Model) -> list[TensorId]:
    return [TensorId(n, index) for n, graph in enumerate(model.subgraphs) for index in range(len(graph.tensors))]
