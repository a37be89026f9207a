"""The graph builder. It infers each output's shape by running the node's own Prepare.

g = Graph()
x = g.input("x", (1, 64))
a = g.relu(x, name="a")
g.output(g.add(a, g.tanh(a)))
"""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from arenalab.builder.conventions import OLDEST_VERSIONS, OPTION_DEFAULTS, SHORTHANDS, output_types
from arenalab.errors import UsageError
from arenalab.files import write_atomically
from arenalab.graph.elements import DTYPES, Shape, encode
from arenalab.graph.model import OPTIONAL, Model, Node, Quantization, SubgraphSpec, TensorId, TensorSpec
from arenalab.graph.schema import OPERATORS, default_options
from arenalab.graph.writer import write
from arenalab.kernels import calls
from arenalab.kernels.op import Op
from arenalab.kernels.registry import find_kernel
from arenalab.kernels.tensor import Tensor
from arenalab.settings import Settings

_BUILTINS = set(OPERATORS.values())
Scale = float | Sequence[float] | None


@dataclass(frozen=True)
class Handle:
    """A tensor in a graph under construction. It also stands for its index."""

    graph: "Graph"
    index: int

    def __index__(self) -> int:
        return self.index

    @property
    def spec(self) -> TensorSpec:
        return self.graph.specs[self.index]

    @property
    def shape(self) -> Shape:
        return self.spec.shape


class Graph:
    def __init__(self, name: str = "graph") -> None:
        self.name = name
        self.specs: list[TensorSpec] = []
        self.nodes: list[Node] = []
        self.inputs: list[int] = []
        self.outputs: list[int] = []
        self.metadata: dict[str, bytes] = {}
        self._tensors: list[Tensor] = []  # as Prepare left them, so that a folded shape can size a later output

    def input(self, name: str, shape: Sequence[int], type: str = "float32", **quantization: Any) -> Handle:
        """A graph input. A dimension of -1 is 1 until resized. Quantize with `scale` and `zero_point`."""
        signature = tuple(shape) if -1 in shape else None
        spec = TensorSpec(name, tuple(1 if d == -1 else int(d) for d in shape), type, quantized(**quantization))
        handle = self.tensor(replace(spec, shape_signature=signature))
        self.inputs.append(handle.index)
        return handle

    def constant(self, values: ArrayLike, type: str | None = None, name: str = "", **quantization: Any) -> Handle:
        """Python numbers become float32 or int32; an array keeps its type. Add `axis` for one scale per channel."""
        array = np.asarray(values)
        if type is None:
            plain = not isinstance(values, np.ndarray | np.generic) or array.dtype == np.float64
            narrowed = {"f": "float32", "i": "int32"} if plain else {}
            type = "string" if array.dtype.kind in "OSU" else narrowed.get(array.dtype.kind, array.dtype.name)
        name = name or f"constant{len(self.specs)}"
        return self.tensor(TensorSpec(name, array.shape, type, quantized(**quantization), encode(array, type)))

    def variable(self, name: str, shape: Sequence[int], type: str = "float32", **quantization: Any) -> Handle:
        """State that a kernel such as an LSTM keeps from one invocation to the next."""
        return self.tensor(TensorSpec(name, tuple(shape), type, quantized(**quantization), is_variable=True))

    def tensor(self, spec: TensorSpec) -> Handle:
        if spec.type not in DTYPES:
            raise UsageError(f"There is no element type {spec.type!r}. Choose one of {', '.join(DTYPES)}.")
        self._tensors.append(Tensor(TensorId(0, len(self.specs)), spec))
        self.specs.append(spec)
        return Handle(self, len(self.specs) - 1)

    def output(self, *handles: Handle) -> None:
        self.outputs += [handle.index for handle in handles]

    def op(
        self,
        op: str,
        /,
        *operands: Handle | ArrayLike | None,
        name: str = "",
        type: str | None = None,
        shape: Sequence[int] | None = None,
        scale: Scale = None,
        zero_point: int | None = None,
        outputs: Sequence[TensorSpec] | None = None,
        intermediates: Sequence[Handle] = (),
        custom_options: bytes = b"",
        **options: Any,
    ) -> Any:
        """Add a node, and return its output, or a tuple if it has several. `g.add(a, b)` is `g.op("ADD", a, b)`.

        An operand that is not a handle becomes a constant, and None leaves one out. The output has its operand's type
        and quantization unless told otherwise; `outputs` states them all in full. Options have the schema's names.
        """
        inputs = [None if x is None else x if isinstance(x, Handle) else self.constant(x) for x in operands]
        options = _options(op, options, len(inputs))
        kernel = find_kernel(op, "lite")
        if outputs is None:
            position = kernel.operand if kernel else 0
            operand = inputs[position] if position < len(inputs) else None
            like = operand.spec if operand else TensorSpec("", ())
            types = output_types(op, options, like.type)
            types[:1] = [type] if type else types[:1]
            name = name or f"{op.lower()}{len(self.nodes)}"
            outputs = [
                TensorSpec(
                    name if len(types) == 1 else f"{name}:{i}",
                    like.shape if shape is None else tuple(shape),
                    each,
                    quantized(scale, zero_point or 0) if scale else like.quantization if each == like.type else None,
                )
                for i, each in enumerate(types)
            ]
            if op == "SLICE" and shape is None:  # or else its kernel would trust the stored shape
                outputs = [replace(outputs[0], shape_signature=(-1,) * len(like.shape))]
        results = [self.tensor(spec) for spec in outputs]
        node = Node(
            op=op,
            inputs=tuple(OPTIONAL if handle is None else handle.index for handle in inputs),
            outputs=tuple(handle.index for handle in results),
            options=options,
            intermediates=tuple(handle.index for handle in intermediates),
            is_custom=op not in _BUILTINS,
            custom_options=custom_options,
            version=OLDEST_VERSIONS.get(op, 1),
        )
        self._infer_shapes(node)
        self.nodes.append(node)
        return results[0] if len(results) == 1 else tuple(results)

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name.upper() not in _BUILTINS:
            raise AttributeError(f"There is no operator {name.upper()}. Add a custom one with op({name!r}, ...).")
        return partial(self.op, name.upper())

    def build(self) -> Model:
        main = SubgraphSpec("main", tuple(self.specs), tuple(self.nodes), tuple(self.inputs), tuple(self.outputs))
        return Model(self.name, (main,), metadata=dict(self.metadata))

    def to_bytes(self) -> bytes:
        return write(self.build())

    def save(self, path: str | os.PathLike[str]) -> Path:
        return write_atomically(path, self.to_bytes())

    def _infer_shapes(self, node: Node) -> None:
        op = Op(0, len(self.nodes), node, self._tensors, Settings(kernels="reference"))
        try:
            with np.errstate(all="ignore"):
                calls.prepare(op, find_kernel(node.op, "lite"))
        finally:
            del self._tensors[len(self.specs) :]  # the kernel's temporaries
        for index in node.outputs:
            self.specs[index] = replace(self.specs[index], shape=self._tensors[index].shape)


def quantized(scale: Scale = None, zero_point: int | Sequence[int] = 0, axis: int = 0) -> Quantization | None:
    if scale is None:
        return None
    scales = np.atleast_1d(np.asarray(scale, np.float32))  # as the file will hold them
    return Quantization(tuple(scales.tolist()), tuple(np.broadcast_to(zero_point, scales.shape).tolist()), axis)


def _options(op: str, given: dict[str, Any], operands: int) -> dict[str, Any]:
    stored = default_options(op) if op in _BUILTINS else {}
    defaults = OPTION_DEFAULTS | {"values_count": operands}
    options = {name: defaults.get(name, value) for name, value in stored.items()}
    for key, value in given.items():
        names = SHORTHANDS.get(key, (key,))
        values = value if len(names) > 1 and isinstance(value, tuple) else (value,) * len(names)
        for name, each in zip(names, values, strict=True):
            if name not in options:
                raise UsageError(f"{op} has no option {key!r}. It has {', '.join(options) or 'none'}.")
            upper = name in ("padding", "fused_activation_function", "mode")
            options[name] = each.upper() if upper else tuple(each) if isinstance(each, list) else each
    return options
