"""From a KernelRunner's arguments to a model of one node, whose tensors are in the caller's memory."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Annotated, Any, NamedTuple

import numpy as np
from flatbuffers import flexbuffers
from numpy.typing import ArrayLike

from arenalab import limits
from arenalab.builder.conventions import output_types
from arenalab.builder.specs import BUILTINS, ElementType, Scale, ZeroPoint, constant_spec, options_for, quantized
from arenalab.common.arguments import FLAG, Dimensions, Rule, checked, instance, whole
from arenalab.common.errors import KernelError, UsageError
from arenalab.graph.elements import DTYPES, byte_size, decode
from arenalab.graph.feeding import unconverted
from arenalab.graph.model import OPTIONAL, Kind, Model, Node, SubgraphSpec, TensorId, TensorSpec
from arenalab.runtime import calls
from arenalab.runtime.op import Kernel, Op
from arenalab.runtime.tensor import Tensor
from arenalab.settings import Settings

MOST_OUTPUTS = 1024


class Operand(NamedTuple):
    """An input that is more than an array: quantized, or state that the kernel updates."""

    values: ArrayLike
    scale: Scale = None
    zero_point: ZeroPoint = 0
    axis: int = 0
    is_variable: bool = False


class Output(NamedTuple):
    """What is left out is as for the kernel's main operand, or as its Prepare works it out."""

    type: str | None = None
    shape: Sequence[int] | None = None
    scale: Scale = None
    zero_point: ZeroPoint = 0


def _packed(data: Any) -> bytes:
    with suppress(Exception):  # the encoder has no error of its own
        return bytes(flexbuffers.Dumps(dict(data)) if isinstance(data, Mapping) else memoryview(data))
    raise ValueError


InitData = Annotated[Any, Rule("bytes, or a dictionary of plain numbers and text", _packed)]
Outputs = Annotated[int, whole(0, MOST_OUTPUTS)] | Sequence[Annotated[Output, instance(Output, "an Output")]]


class Owned(Tensor):
    """A tensor in the caller's memory. Plain integers are often shapes or axes, so Prepare may read them."""

    def __init__(self, id: TensorId, spec: TensorSpec) -> None:
        super().__init__(id, spec)
        self.kind = Kind.CONSTANT if spec.data is not None and self.type in ("int32", "int64") else Kind.CUSTOM
        self.data = self._zeros() if spec.data is None else decode(spec.data, self.type, self.shape).copy()

    def resize(self, shape: Iterable[int]) -> None:
        shape = tuple(map(int, shape))
        if shape != self.shape:
            self.shape, self.bytes = shape, byte_size(self.type, shape)
            self.data = self._zeros()

    def make_dynamic(self) -> None:
        """It is outside the arena already."""

    make_folded = make_dynamic

    def _zeros(self) -> np.ndarray:
        limits.enforce("committed_bytes", self.size * self.dtype.itemsize, f"Bytes for {self.label}")
        return np.zeros(self.shape, self.dtype)


@checked
def lone_node(
    kernel: Kernel,
    inputs: Sequence[Any],
    *,
    outputs: Outputs | None = None,
    custom_options: InitData = b"",
    **given: Any,
) -> Model:
    alike = Output(**{name: given.pop(name) for name in Output._fields if name in given})
    operands = {number: _operand(number, each) for number, each in enumerate(inputs) if each is not None}
    like, options = operands.get(kernel.operand, TensorSpec("", ())), options_for(kernel.op, given, len(inputs))
    usual = output_types(kernel.op, options, like.type)
    if not isinstance(outputs, Sequence):
        outputs = [alike] * (len(usual) if outputs is None else outputs)
    elif any(field is not default for field, default in zip(alike, Output(), strict=True)):
        raise UsageError("With a list of outputs, give each its own type, shape, scale and zero point, in its Output.")
    usual += [like.type] * len(outputs)
    specs = [*operands.values(), *(_result(n, like, usual[n], *output) for n, output in enumerate(outputs))]

    indices = {number: index for index, number in enumerate(operands)}
    reads = tuple(indices.get(number, OPTIONAL) for number in range(len(inputs)))
    writes, is_custom = tuple(range(len(operands), len(specs))), kernel.op not in BUILTINS
    node = Node(kernel.op, reads, writes, options, is_custom=is_custom, custom_options=custom_options)
    if kernel.is_builtin:
        unstated = [index for index, output in zip(node.outputs, outputs, strict=True) if output.shape is None]
        specs = _with_shapes(kernel, node, specs, unstated) if unstated else specs
    return Model(kernel.op, (SubgraphSpec("main", tuple(specs), (node,), tuple(indices.values()), node.outputs),))


def _operand(number: int, given: Any) -> TensorSpec:
    values, scale, zero_point, axis, is_variable = given if isinstance(given, Operand) else Operand(given)
    spec = constant_spec(f"input{number}", values, None, quantized(scale, zero_point, axis))
    if spec.quantization and any(spec.quantization.scales) and DTYPES[spec.type].kind == "f":
        meant = "uint8" if max(spec.quantization.zero_points) > 127 else "int8"
        unconverted(values, replace(spec, type=meant), f"input {number}, which has a scale")  # refuses, with the cure
    return replace(spec, is_variable=FLAG.read("is_variable", is_variable))


@checked
def _result(
    number: int,
    like: TensorSpec,
    usual: str,
    type: ElementType | None = None,
    shape: Dimensions | None = None,
    scale: Scale = None,
    zero_point: ZeroPoint = 0,
) -> TensorSpec:
    type = type or usual
    quantization = quantized(scale, zero_point) or (like.quantization if type == like.type else None)
    return TensorSpec(f"output{number}", like.shape if shape is None else tuple(shape), type, quantization)


def _with_shapes(kernel: Kernel, node: Node, specs: list[TensorSpec], unstated: list[int]) -> list[TensorSpec]:
    """Some of Micro's kernels trust the shape that a converter stored, so work it out as a converter would."""
    unfixed = [replace(spec, shape=()) if index in unstated else spec for index, spec in enumerate(specs)]
    tensors: list[Tensor] = [Owned(TensorId(0, index), spec) for index, spec in enumerate(unfixed)]
    op = Op(0, 0, node, tensors, Settings(kernels="reference"), kernel)
    with suppress(KernelError), np.errstate(all="ignore"):  # init_and_prepare will report it
        calls.prepare(op)
        if not op.assumed:
            return [replace(spec, shape=tensors[i].shape) if i in unstated else spec for i, spec in enumerate(specs)]
    return specs
