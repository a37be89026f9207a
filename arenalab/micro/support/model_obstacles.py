"""What the real Micro refuses or gets wrong in a model as a whole."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from arenalab.common.obstacle import Obstacle, Weight
from arenalab.common.wording import listing, quoted, shape, size
from arenalab.graph.compression import COMPRESSED
from arenalab.graph.flatbuffer.reader import IN_ANOTHER_FILE
from arenalab.graph.model import Model, Node, SubgraphSpec, TensorSpec
from arenalab.micro.offline import misread
from arenalab.micro.operators.resource_variables import key_of
from arenalab.micro.planning.overlap import planned_for_another
from arenalab.micro.support.refusals import node_name, scratch_of
from arenalab.micro.targets.target import Target
from arenalab.runtime import cures
from arenalab.runtime.subgraph import Subgraph
from arenalab.trace.trace import Column

NO_SUCH_TYPES = ("string", "variant", "int2", "uint4", "float8_e4m3fn", "float8_e5m2")


def about(model: Model, target: Target) -> Iterator[Obstacle]:
    for rule in (_types, _weights, _boundaries, _variables, _recurrent_loops, *target.rules):
        yield from rule(model)
    yield from planned_for_another(model, target)
    if not target.sdk.reads_plan_by_subgraph:
        yield from misread(model)


def unreached_scratch(subgraphs: Sequence[Subgraph], timeline: Sequence[Column]) -> Iterator[Obstacle]:
    """A scratch buffer learns where its address belongs only when the walk over lifetimes comes to its node."""
    reached = {subgraph for subgraph, _ in timeline}
    ops = (op for graph in subgraphs if graph.index not in reached for op in graph.execution_plan)
    if op := next((op for op in ops if scratch_of(op)), None):
        yield Obstacle(
            f"Micro crashes while it allocates: {node_name(op)} asks for scratch, but the main subgraph never calls "
            "that one, so the scratch's address is written through a pointer that was never set.",
            "Micro runs only the first signature. Convert each signature as a model of its own.",
        )


def _types(model: Model) -> Iterator[Obstacle]:
    """It works out the size of every tensor, even of one that no node uses."""
    examples = {t.type: t for graph in model.subgraphs for t in graph.tensors if t.type in NO_SUCH_TYPES}
    for type, tensor in examples.items():
        cure = "Keep that part of the work outside the model" if type in ("string", "variant") else cures.INT8
        yield Obstacle(f"Micro has no {type} tensors, such as {quoted(tensor.name)}.", f"{cure}.")


def _weights(model: Model) -> Iterator[Obstacle]:
    unreadable = {tensor.unreadable for graph in model.subgraphs for tensor in graph.tensors}
    if COMPRESSED in unreadable:
        yield Obstacle(
            "Its weights are compressed in the older form of Micro's tool. Only a Micro that is built with "
            "USE_TFLM_COMPRESSION reads them, into scratch that is not counted here.",
            "Compress it with today's tool, which adds DECODE nodes, or use the model as it was before.",
            Weight.UNSURE,
        )
    if model.header.has_weights_outside or IN_ANOTHER_FILE in unreadable:
        yield Obstacle(
            "Micro does not find weights that are stored outside the flatbuffer, and runs on without them.",
            "Convert the model with its weights inside: set the converter's _experimental_use_buffer_offset to False.",
            Weight.WRONG,
        )


def _boundaries(model: Model) -> Iterator[Obstacle]:
    """Values are copied into a subgraph and out again, and no tensor is resized to take them."""
    for number, graph in enumerate(model.subgraphs):
        for index, node in enumerate(graph.nodes):
            unequal = (pair for pair in _copied(model, graph, node) if len({(t.type, t.bytes) for t in pair}) > 1)
            if pair := next(unequal, None):
                where = f"node {index} ({node.op}){f' of subgraph {number}' if number else ''}"
                ends = " to ".join(f"{quoted(t.name)} ({shape(t.shape)} {t.type})" for t in pair)
                yield Obstacle(f"Micro stops at {where} when it comes to copy {ends}.", f"{cures.FIXED_SHAPES}.")


def _recurrent_loops(model: Model) -> Iterator[Obstacle]:
    """A loop whose body multiplies by weights and then gates is a recurrent layer that the converter did not fuse."""
    for index, node in enumerate(model.main.nodes):
        body = model.subgraphs[node.options["body_subgraph_index"]].nodes if node.op == "WHILE" else ()
        ops = {each.op for each in body}
        if ops & {"FULLY_CONNECTED", "BATCH_MATMUL"} and "LOGISTIC" in ops:
            yield Obstacle(
                f"Node {index} (WHILE) looks like an LSTM or a GRU that the converter left as a loop.",
                "To have an LSTM fused into one operator, export it from Keras 2 (tf_keras) with a fixed batch size. "
                "Or give the layer unroll=True, which also suits a GRU.",
                Weight.NOTE,
                topic="recurrent loop",
            )


def _copied(model: Model, graph: SubgraphSpec, node: Node) -> Iterator[tuple[TensorSpec, TensorSpec]]:
    def specs(owner: SubgraphSpec, indices: tuple[int, ...]) -> list[TensorSpec]:
        return [owner.tensors[index] for index in indices if index >= 0]

    if node.op not in ("IF", "WHILE"):
        return
    arguments, results = specs(graph, node.inputs[node.op == "IF" :]), specs(graph, node.outputs)
    if node.op == "WHILE":
        yield from zip(arguments, results, strict=False)
    for option, index in node.options.items():
        callee = model.subgraphs[index]
        yield from zip(arguments, specs(callee, callee.inputs), strict=False)
        if option != "cond_subgraph_index":
            yield from zip(specs(callee, callee.outputs), results, strict=False)


def _variables(model: Model) -> Iterator[Obstacle]:
    """A variable gets its bytes from the first ASSIGN_VARIABLE that is prepared beside its VAR_HANDLE."""
    sizes: dict[tuple[str | None, str], set[int]] = defaultdict(set)
    assigned = set()
    for graph in model.subgraphs:
        names = {id: key_of(node) for node in graph.nodes if node.op == "VAR_HANDLE" for id in node.outputs}
        for node in graph.nodes:
            if node.op in ("READ_VARIABLE", "ASSIGN_VARIABLE") and node.inputs and node.inputs[0] in names:
                key = names[node.inputs[0]]
                sizes[key].update(graph.tensors[id].bytes for id in node.inputs[1:] + node.outputs)
                assigned |= {key} if node.op == "ASSIGN_VARIABLE" else set()
    for key, found in sizes.items():
        name = quoted(key[1])
        if key not in assigned:
            yield Obstacle(f"Micro reads the variable {name}, which nothing gives any bytes.", "Give it a first value.")
        elif len(found) > 1:
            fault = (
                f"Micro keeps the variable {name} at one size, but it is used at {listing(map(size, sorted(found)))}."
            )
            yield Obstacle(fault, f"{cures.FIXED_SHAPES}.")
