"""Why a plan's figure may be less than what the model really takes. Any of these makes it a lower bound."""

from collections.abc import Iterator
from itertools import chain

from arenalab.analysis.plans.usage import sized_by
from arenalab.common.obstacle import Obstacle, Weight
from arenalab.common.wording import count, listing, shape
from arenalab.graph.lookup import find_tensor
from arenalab.graph.model import SubgraphSpec, TensorId
from arenalab.trace.events import Prepared, PreparePaused, Resized, Started
from arenalab.trace.trace import Trace

USUAL_LENGTH = 224  # of a free dimension, in the example of what to type
KNOWN_FROM_SHAPES = ("SHAPE", "RANK")
RANDOM = ("RANDOM_", "MULTINOMIAL")
RUN_IT = "Measure one run with run=True (--run)."


def _uncounted(text: str, cure: str) -> Obstacle:
    return Obstacle(text, cure, Weight.UNCOUNTED)


def of_litert(trace: Trace) -> Iterator[Obstacle]:
    planned = dict.fromkeys(step.subgraph for step in trace.steps if isinstance(step.event, Started) and not step.depth)
    inputs = [TensorId(number, index) for number in planned for index in trace.model.subgraphs[number].inputs]
    resized = {event.tensor for _, event in trace.events(Resized)}
    resized |= {find_tensor(trace.model, wanted) for wanted in trace.settings.resize or ()}
    if free := _of_any_size(trace, [id for id in inputs if id not in resized]):
        yield _uncounted(_any_size_text(trace, free), f"Give the real size, as in {_resize_flags(trace, free)}.")
    if texts := [id for id in inputs if trace.model.tensor(id).type == "string"]:
        yield _uncounted(f"The text in {_names(trace, texts)} can be of any length.", "Leave room for it on the heap.")
    yield from chain(_unknown_kernels(trace), _awaiting_a_run(trace), _sized_by_values(trace))


def of_micro(trace: Trace) -> Iterator[Obstacle]:
    if free := _of_any_size(trace, [TensorId(0, index) for index in trace.model.main.inputs]):
        cure = "Micro cannot resize, so convert the model with the input shape that you will use."
        yield _uncounted(_any_size_text(trace, free), cure)


def _of_any_size(trace: Trace, inputs: list[TensorId]) -> list[TensorId]:
    """An unknown batch size alone is ordinary: nearly every converted model has one, and is run at 1."""
    return [id for id in inputs if -1 in (trace.model.tensor(id).shape_signature or ())[1:]]


def _any_size_text(trace: Trace, inputs: list[TensorId]) -> str:
    stored = listing(shape(trace.model.tensor(id).shape) for id in inputs)
    return f"The model takes {_names(trace, inputs)} in any size, and this figure is for the file's {stored}."


def _resize_flags(trace: Trace, inputs: list[TensorId]) -> str:
    flags = []
    for id in inputs:
        spec = trace.model.tensor(id)
        lengths = [spec.shape[0], *(USUAL_LENGTH if n == -1 else n for n in (spec.shape_signature or ())[1:])]
        is_the_only_input = id.subgraph == 0 and len(trace.model.main.inputs) == 1
        which = "" if is_the_only_input else f"{id.subgraph}:{id.index}=" if id.subgraph else f"{id.index}="
        flags.append(f"--resize {which}{'x'.join(map(str, lengths))}")
    return f"{' '.join(flags)} (in Python, resize=)"


def _unknown_kernels(trace: Trace) -> Iterator[Obstacle]:
    assumed = {
        trace.node_label(step.subgraph, step.event.node): step.event.assumed
        for step in trace.steps
        if isinstance(step.event, Prepared) and step.event.assumed
    }
    if assumed:
        why = next(iter(assumed.values()))
        text = f"The sizes at {listing(assumed)} are assumed from the file, with no temporaries or sharing: {why}."
        yield _uncounted(text, "Describe the kernel with @arenalab.kernel.")


def _awaiting_a_run(trace: Trace) -> Iterator[Obstacle]:
    latest = {sized.tensor: sized for step in trace.steps for sized in sized_by(step.event)}
    prepared = {(step.subgraph, step.event.node) for step in trace.steps if isinstance(step.event, Prepared)}
    graphs, begun = trace.model.subgraphs, {subgraph for subgraph, _ in prepared}
    unprepared = sum(len(graphs[subgraph].nodes) for subgraph in begun) - len(prepared)
    unsized = [id for id, sized in latest.items() if not sized.is_sized]
    unsized += [event.tensor for _, event in trace.events(PreparePaused) if unprepared and not unsized][-1:]
    if unsized:
        later = f", and {count(unprepared, 'node')} can be planned only then" if unprepared else ""
        text = f"The size of {_names(trace, unsized)} is known only at run time{later}."
        yield _uncounted(text, "The run did not get there. Give inputs that do." if trace.has_run else RUN_IT)


def _sized_by_values(trace: Trace) -> Iterator[Obstacle]:
    """One run settles a size that follows from constants and shapes, but not one that follows from the data."""
    pauses = {event.tensor: event.shaped_by for _, event in trace.events(PreparePaused)} if trace.has_run else {}
    fixed = {number: _same_in_every_run(trace.model.subgraphs[number]) for number in {id.subgraph for id in pauses}}
    if varying := [id for id, deciders in pauses.items() if any(d.index not in fixed[d.subgraph] for d in deciders)]:
        text = f"The size of {_names(trace, varying)} depends on the values in the run, so other inputs may need more."
        yield _uncounted(text, "Run it on your most demanding input (in Python, inputs=).")


def _same_in_every_run(graph: SubgraphSpec) -> set[int]:
    fixed = {index for index, tensor in enumerate(graph.tensors) if tensor.data is not None}
    for node in graph.nodes:
        is_pure = node.inputs and not (node.is_custom or node.callees or node.op.startswith(RANDOM))
        if node.op in KNOWN_FROM_SHAPES or (is_pure and fixed.issuperset(i for i in node.inputs if i >= 0)):
            fixed.update(node.outputs)
    return fixed


def _names(trace: Trace, ids: list[TensorId]) -> str:
    return listing((trace.labels[id] for id in ids), most=3)
