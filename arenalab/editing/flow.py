"""From a draft to a model. Shapes flow downstream through the kernels' own Prepare, as they do in the builder."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from itertools import chain

from arenalab.builder.conventions import ELEMENTWISE, NEED_A_RUNTIME
from arenalab.builder.shapes import inferred
from arenalab.common import wording
from arenalab.common.errors import ArenalabError, KernelError, LimitError
from arenalab.editing.draft import DraftNode, GraphDraft, operands_of
from arenalab.editing.fitting import USUAL, Fitting
from arenalab.graph.edited import SIZING, SizingMark, sizing_mark, with_tensors
from arenalab.graph.flatbuffer.writer import write
from arenalab.graph.model import OFFLINE_PLAN, OPTIONAL, Model, Node, Signature, SubgraphSpec, TensorId, TensorSpec
from arenalab.graph.order import OF_THE_ORDER, without
from arenalab.graph.pieces import PIECES
from arenalab.graph.validation import validate
from arenalab.micro.offline import encode_offline_plan, read_offline_plan
from arenalab.runtime.op import require
from arenalab.runtime.registry import find_kernel
from arenalab.runtime.tensor import Tensor

OF_THE_ENDS = "TFLITE_METADATA"  # it describes the inputs and outputs by their positions


def results_of(draft: GraphDraft) -> list[int]:
    """The marked outputs, and the results of any node that an edit has left without a reader."""
    main, used = draft.source.main, draft.read.union(draft.outputs)
    unread = {index for node in main.nodes for index in node.outputs} - _used(main)
    nodes = (each.node for each in draft.nodes if not each.is_input and used.isdisjoint(each.node.outputs))
    return [*draft.outputs, *(index for node in nodes for index in node.outputs if index not in unread)]


class Flow:
    """A node that cannot take what it reads is `broken`. It is left out of `model`, with all that waits for it."""

    def __init__(self, draft: GraphDraft) -> None:
        self.draft = draft
        self.tensors = list(draft.tensors)  # by the draft's numbers, with any new constants after them
        self.nodes: dict[int, Node] = {}  # by place in the draft, as fitted. The inputs are among them
        self.broken: dict[int, str] = {}  # with the reason
        self.random = set(sizing_mark(draft.source).random)  # constants, by name
        self._live = [Tensor(TensorId(0, index), spec) for index, spec in enumerate(self.tensors)]
        self._made = 0
        self._guessed: set[Tensor] = set()
        self._refolded: set[int] = set()  # computed in Prepare, so their values may have changed with a shape
        missing: set[int] = set()
        for place, each in enumerate(draft.nodes):
            try:
                if missing.isdisjoint(each.node.inputs):
                    self.nodes[place] = self._input(each) if each.is_input else self._fitted(each)
            except LimitError:
                raise
            except ArenalabError as error:
                cause = error.__cause__ if isinstance(error.__cause__, KernelError) else error
                self.broken[place] = f"{wording.capitalized(str(cause)).rstrip('.')}."
            if place not in self.nodes:
                missing.update(each.node.outputs)

    def _input(self, each: DraftNode) -> Node:
        [index] = each.node.outputs
        old = self.tensors[index]
        spec = _with_shape(old, each.settings.get("shape", old.shape))
        if (type := each.settings.get("type", old.type)) != old.type:
            spec = replace(spec, type=type, quantization=USUAL.get(type))
        self._put(index, spec)
        return each.node

    def _fitted(self, each: DraftNode) -> Node:
        node = each.node
        pairs = [(a, b) for a, b in zip(each.was, operands_of(node, self.tensors), strict=True) if a is not b]
        is_reshaped = any(not (a and b) or (a.shape, a.type) != (b.shape, b.type) for a, b in pairs)
        is_rescaled = any(a and b and a.quantization != b.quantization for a, b in pairs)
        kernel = None if node.op in NEED_A_RUNTIME else find_kernel(node.op, "lite")
        if kernel is None:
            cause = "its subgraphs or variables have fixed shapes" if node.op in NEED_A_RUNTIME else "it has no kernel"
            require(not (is_reshaped or each.settings), f"{cause}, so its inputs cannot change")
            return node
        if not (each.is_new or each.settings or is_reshaped or is_rescaled or self._refolded.intersection(node.inputs)):
            if any(self.tensors[index].type in ("int32", "int64") for index in node.outputs):  # it may be a shape
                with suppress(ArenalabError):
                    inferred(node, 0, self._live, True, self._guessed)
            return node
        computed = (n for n, index in enumerate(node.inputs) if index in self.draft.writers)
        fitting = Fitting(
            each, self.tensors, next(computed, 0) if node.op in ELEMENTWISE else kernel.operand, self._made
        )
        require(fitting.x.type in (kernel.types or [fitting.x.type]), f"its kernel does not take {fitting.x.type}")
        node = fitting.node()
        self._made = fitting.made
        self.random.update(spec.name for spec in fitting.random)
        return self._prepared(replace(node, inputs=tuple(map(self._operand, node.inputs, fitting.operands))), fitting)

    def _prepared(self, node: Node, fitting: Fitting) -> Node:
        for index, spec in zip(node.outputs, fitting.results, strict=True):
            trusts_its_shape = node.op == "SLICE"
            self._put(index, replace(spec, shape_signature=(-1,) * len(spec.shape)) if trusts_its_shape else spec)
        stored = dict(zip(node.outputs, fitting.results, strict=True))
        for index, spec in inferred(node, len(self.nodes), self._live, False, self._guessed).items():
            self.tensors[index] = spec if self._live[index] in self._guessed else _with_shape(stored[index], spec.shape)
            is_emptied = 0 in spec.shape and 0 not in stored[index].shape
            require(not is_emptied, f"its result would be empty, at {wording.shape(spec.shape)}")
            self._refolded.update([index] if self._live[index].is_constant else [])
        return node

    def _operand(self, index: int, spec: TensorSpec | None) -> int:
        """A new constant gets a new number, since another node may still read the old one."""
        if spec is None or spec == self.tensors[index]:
            return index
        self._put(len(self.tensors), spec)
        return len(self.tensors) - 1

    def _put(self, index: int, spec: TensorSpec) -> None:
        self.tensors[index : index + 1], self._live[index : index + 1] = [spec], [Tensor(TensorId(0, index), spec)]

    @cached_property
    def _graph(self) -> SubgraphSpec:
        """Still with the draft's numbers."""
        draft, fitted = self.draft, self.nodes
        inputs = [node.outputs[0] for place, node in fitted.items() if draft.nodes[place].is_input]
        awaited = [i for place, each in enumerate(draft.nodes) if place not in fitted for i in each.node.inputs]
        outputs = [
            index for index in [*results_of(draft), *dict.fromkeys(awaited)] if draft.writers.get(index) in fitted
        ]
        outputs += [index for index in draft.outputs if index not in draft.writers]
        nodes = [node for place, node in fitted.items() if not draft.nodes[place].is_input]
        replaced = draft.read - {index for node in nodes for index in node.inputs} - set(outputs)
        nodes = [node for node in nodes if not (node.outputs and replaced.issuperset(node.outputs))]  # fed old weights
        return SubgraphSpec(draft.source.main.name, tuple(self.tensors), tuple(nodes), (*inputs,), (*outputs,))

    @cached_property
    def numbers(self) -> Mapping[int, int]:
        """Each tensor's number in `model`, by the draft's. One that the source never used stays."""
        main = self.draft.source.main
        graph, stored = self._graph, range(len(main.tensors))
        kept = _touched(graph).intersection(stored) | (set(stored) - _touched(main))
        in_turn = chain(graph.inputs, *(node.inputs + node.outputs for node in graph.nodes))
        added = dict.fromkeys(index for index in in_turn if index >= len(stored))  # as the builder would number them
        return {old: new for new, old in enumerate([*sorted(kept), *added])}

    @cached_property
    def model(self) -> Model:
        source, main = self.draft.source, with_tensors(self._graph, list(self.numbers))
        left_out = [each.key for place, each in enumerate(self.draft.nodes) if place not in self.nodes]
        if main == source.main and not left_out:
            return source
        mark = SizingMark([spec.name for spec in main.tensors if spec.data and spec.name in self.random], left_out)
        stale = [] if _unnamed(main) == _unnamed(source.main) else [*OF_THE_ORDER, PIECES]
        if (self._graph.inputs, self._graph.outputs) != (source.main.inputs, source.main.outputs):
            stale.append(OF_THE_ENDS)
        model = Model(
            source.name,
            (main, *source.subgraphs[1:]),
            tuple(each if each.subgraph else self._signature(each) for each in source.signatures),
            without(source.metadata, SIZING, *stale) | mark.encoded(),
            source.description,
            origin=source.origin,
        )
        if self.draft.keeps_offsets:
            offsets = {
                id if id.subgraph else TensorId(0, self.numbers[id.index]): offset
                for id, offset in read_offline_plan(source).items()
                if id.subgraph or id.index in self.numbers
            }
            model = replace(model, metadata={**model.metadata, OFFLINE_PLAN: encode_offline_plan(model, offsets)})
        validate(model)
        return replace(model, content=write(model))

    def _signature(self, old: Signature) -> Signature:
        def named(indices: tuple[int, ...], aliases: Mapping[str, int]) -> Iterator[tuple[str, int]]:
            known = {index: alias for alias, index in aliases.items()}
            for index in indices:
                name = self.draft.label(index)
                yield known.get(index, f"{name}#{index}" if name in aliases else name), self.numbers[index]

        graph = self._graph
        return replace(
            old, inputs=dict(named(graph.inputs, old.inputs)), outputs=dict(named(graph.outputs, old.outputs))
        )


def _with_shape(spec: TensorSpec, shape: tuple[int, ...]) -> TensorSpec:
    """What could be resized still can."""
    old = spec.shape_signature
    signature = (
        tuple(min(a, 0) or b for a, b in zip(old, shape, strict=True)) if old and len(old) == len(shape) else None
    )
    return spec if shape == spec.shape else replace(spec, shape=shape, shape_signature=signature)


def _used(graph: SubgraphSpec) -> set[int]:
    return {index for node in graph.nodes for index in node.inputs}.union(graph.outputs) - {OPTIONAL}


def _touched(graph: SubgraphSpec) -> set[int]:
    return _used(graph).union(graph.inputs, *(node.outputs + node.intermediates for node in graph.nodes))


def _unnamed(graph: SubgraphSpec) -> object:
    return graph.nodes, graph.inputs, graph.outputs, [(spec.shape, spec.type) for spec in graph.tensors]
