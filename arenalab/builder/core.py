"""Tensors and nodes under construction. Each output's shape comes from running the node's own Prepare."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import partial
from typing import Annotated, Any

import numpy as np
from numpy.typing import ArrayLike

from arenalab.builder.conventions import ELEMENTWISE, NEED_A_RUNTIME, OLDEST_VERSIONS, output_types
from arenalab.builder.shapes import inferred
from arenalab.builder.specs import BUILTINS, ElementType, Scale, ZeroPoint, constant_spec, options_for, quantized
from arenalab.common import wording
from arenalab.common.arguments import Bytes, Count, Dimensions, checked, dimensions, instance, shown
from arenalab.common.errors import UsageError
from arenalab.graph.elements import DTYPES, Shape
from arenalab.graph.model import OPTIONAL, Node, TensorId, TensorSpec
from arenalab.runtime.registry import find_kernel
from arenalab.runtime.tensor import Tensor


@dataclass(frozen=True, repr=False)
class Handle:
    """A tensor in a graph under construction. It also stands for its index."""

    graph: "Core"
    index: int

    def __index__(self) -> int:
        return self.index

    def __bool__(self) -> bool:
        raise UsageError(f"{self!r} has no value until the graph runs. To branch on it, use if_() or while_().")

    def __repr__(self) -> str:
        return f"<{self.spec.name!r}: {self.spec.type} {list(self.shape)}>"

    @property
    def spec(self) -> TensorSpec:
        return self.graph.specs[self.index]

    @property
    def shape(self) -> Shape:
        return self.spec.shape


HandleLike = Handle | ArrayLike | None
Built = Annotated[Handle, instance(Handle, "a tensor of the graph, such as input() returns")]
Spec = Annotated[TensorSpec, instance(TensorSpec, "a TensorSpec")]


@checked
class Core:
    def __init__(self, name: str = "graph", seed: Count = 0) -> None:
        self.name = name
        self.seed = seed  # of the layers' random weights
        self.specs: list[TensorSpec] = []
        self.nodes: list[Node] = []
        self.inputs: list[int] = []
        self.outputs: list[int] = []
        self.subgraphs: list[Any] = [self]  # of the whole model, which all share this one list
        self.signature_key: str | None = None
        self.description = ""
        self.metadata: dict[str, bytes] = {}
        self._guessed: set[Tensor] = set()  # those whose true shapes only a run will tell
        self._tensors: list[Tensor] = []  # as Prepare left them, so that a folded shape can size a later output

    def input(
        self,
        name: str,
        shape: Annotated[Sequence[int], dimensions(lowest=-1)] | None = None,
        type: ElementType = "float32",
        *,
        bytes: Bytes | None = None,
        scale: Scale = None,
        zero_point: ZeroPoint = 0,
        axis: int = 0,
    ) -> Handle:
        """A graph input. A dimension of -1 is 1 until resized. For memory-only nodes, give `bytes` and no shape."""
        if bytes is not None:
            if shape is not None:
                raise UsageError(f"Give the input {name!r} a shape or a number of bytes, not both.")
            shape, type = (bytes,), "uint8"
        given = dimensions(lowest=-1).read("The shape", shape)
        spec = TensorSpec(name, tuple(map(abs, given)), type, quantized(scale, zero_point, axis))
        handle = self.tensor(replace(spec, shape_signature=given if -1 in given else None))
        self.inputs.append(handle.index)
        return handle

    def constant(
        self, values: ArrayLike, type: ElementType | None = None, name: str = "", **quantization: Any
    ) -> Handle:
        """Python numbers become float32 or int32; an array keeps its type. Add `axis` for one scale per channel."""
        return self.tensor(constant_spec(name or f"constant{len(self.specs)}", values, type, quantized(**quantization)))

    def variable(self, name: str, shape: Dimensions, type: ElementType = "float32", **quantization: Any) -> Handle:
        """State that a kernel such as an LSTM keeps from one invocation to the next."""
        return self.tensor(TensorSpec(name, tuple(shape), type, quantized(**quantization), is_variable=True))

    def tensor(self, spec: Spec) -> Handle:
        if not (isinstance(spec.name, str) and isinstance(spec.type, str) and spec.type in DTYPES):
            raise UsageError(f"A tensor has text for a name, and one of the types {', '.join(DTYPES)}, unlike {spec}.")
        self._tensors.append(Tensor(TensorId(0, len(self.specs)), spec))
        self.specs.append(spec)
        return Handle(self, len(self.specs) - 1)

    def output(self, *handles: Handle) -> None:
        for handle in handles:
            if not isinstance(handle, Handle):
                raise UsageError(
                    f"An output is a tensor of the graph, not {shown(handle)}. Give several as output(a, b)."
                )
        with self._all_or_nothing():
            self.outputs += [self._own(handle).index for handle in handles]

    def op(
        self,
        op: str,
        /,
        *operands: HandleLike,
        name: str = "",
        type: ElementType | None = None,
        shape: Dimensions | None = None,
        scale: Scale = None,
        zero_point: ZeroPoint = 0,
        outputs: Sequence[Spec] | None = None,
        intermediates: Sequence[Built] = (),
        custom_options: bytes = b"",
        **options: Any,
    ) -> Any:
        """Add a node, and return its output, or a tuple if it has several. `g.add(a, b)` is `g.op("ADD", a, b)`.

        An operand that is not a handle becomes a constant, and None leaves one out. The output has its operand's type
        and quantization unless told otherwise; `outputs` states them all in full. Options have the schema's names.
        """
        with self._all_or_nothing():
            inputs = self._operands(op, operands)
            options = options_for(op, options, len(inputs))
            stated = outputs is not None or shape is not None
            if outputs is None:
                like = _main_operand(op, inputs)
                types = output_types(op, options, like.type)
                types[:1] = [type] if type else types[:1]
                name = name or f"{op.lower()}{len(self.nodes)}"
                given = quantized(scale, zero_point) if scale else None
                outputs = [
                    TensorSpec(
                        name if len(types) == 1 else f"{name}:{i}",
                        like.shape if shape is None else tuple(shape),
                        each,
                        given or (like.quantization if each == like.type else None),
                    )
                    for i, each in enumerate(types)
                ]
                if op == "SLICE" and shape is None:  # or else its kernel would trust the stored shape
                    outputs = [replace(outputs[0], shape_signature=(-1,) * len(like.shape))]
            indices = tuple(self._own(handle).index for handle in intermediates)
            node = Node(op, (), (), options, indices, op not in BUILTINS, custom_options, OLDEST_VERSIONS.get(op, 1))
            return self._add(node, inputs, outputs, stated)

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name.upper() in BUILTINS:
            return partial(self.op, name.upper())
        near = get_close_matches(name, [*(op.lower() for op in BUILTINS), *dir(type(self))], n=3)
        hint = f"The closest are {wording.listing(near)}. " if near else ""
        raise AttributeError(f"There is no operator {name.upper()}. {hint}Add a custom one with op({name!r}, ...).")

    def _add(
        self, node: Node, inputs: Sequence[Handle | None], outputs: Sequence[TensorSpec], shapes_stated: bool = True
    ) -> Any:
        """Connect `node` to its inputs and to new outputs, and append it."""
        results = [self.tensor(spec) for spec in outputs]
        operands = tuple(OPTIONAL if handle is None else handle.index for handle in inputs)
        node = replace(node, inputs=operands, outputs=tuple(handle.index for handle in results))
        if node.op not in NEED_A_RUNTIME:
            for index, spec in inferred(node, len(self.nodes), self._tensors, shapes_stated, self._guessed).items():
                self.specs[index] = spec
        self.nodes.append(node)
        return results[0] if len(results) == 1 else tuple(results)

    def _operands(self, op: str, operands: Sequence[HandleLike]) -> list[Handle | None]:
        """In `add(x, 1)` the number takes the type of x."""
        plain_types = [x.spec.type for x in operands if isinstance(x, Handle) and not x.spec.quantization]
        partner = plain_types[0] if plain_types and op in ELEMENTWISE else None
        return [None if x is None else self._own(x, partner if _fits(x, partner) else None) for x in operands]

    def _own(self, operand: HandleLike, type: str | None = None) -> Handle:
        """The operand as a tensor of this graph."""
        if not isinstance(operand, Handle):
            return self.constant(operand, type)  # type: ignore[arg-type]
        if operand.graph is self:
            return operand
        if operand.spec.data is not None:
            return self.tensor(operand.spec)
        raise UsageError(
            f"{operand!r} belongs to the graph {operand.graph.name!r}, not to {self.name!r}. A subgraph sees only its "
            "own tensors: pass this one as an operand, and add nodes to the graph that your function is given."
        )

    @contextmanager
    def _all_or_nothing(self) -> Iterator[None]:
        """Building only appends, so a failed call is undone by cutting every list back."""
        lists = [self.subgraphs]
        for graph in self.subgraphs:
            lists += [graph.specs, graph._tensors, graph.nodes, graph.inputs, graph.outputs]
        lengths, description = [len(items) for items in lists], self.subgraphs[0].description
        try:
            yield
        except BaseException:
            for items, length in zip(lists, lengths, strict=True):
                del items[length:]
            self.subgraphs[0].description = description
            raise


def _main_operand(op: str, inputs: Sequence[Handle | None]) -> TensorSpec:
    kernel = find_kernel(op, "lite")
    position = kernel.operand if kernel else 0
    operand = inputs[position] if position < len(inputs) else None
    return TensorSpec("", ()) if operand is None else operand.spec


def _fits(number: HandleLike, type: str | None) -> bool:
    """Whether a Python number can become `type` and keep its meaning."""
    if type is None or isinstance(number, bool | np.generic) or not isinstance(number, int | float):
        return False
    dtype = DTYPES[type]
    if dtype.kind in "iu" and isinstance(number, int):
        return bool(np.iinfo(dtype).min <= number <= np.iinfo(dtype).max)
    return dtype.kind == "f"
