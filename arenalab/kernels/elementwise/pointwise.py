"""What the kernels that work element by element share: sizing the output, and the steps of quantized arithmetic."""

from collections.abc import Callable
from typing import Any

import numpy as np

from arenalab.common.errors import KernelError
from arenalab.graph.elements import Shape
from arenalab.kernels.quantized.fixed_point import Integers, quantize_multiplier, rescale
from arenalab.kernels.quantized.fused import QUANTIZED
from arenalab.runtime.op import Invoke, Op, require, require_count
from arenalab.runtime.tensor import Tensor

FLOATS = ("float32", "float16")


def size_output(op: Op, shape: Shape, type: str) -> None:
    """LiteRT's kernels overrule the type that the file gives their output, and some old files rely on it."""
    if not op.platform.trusts_stored_types:
        op.output.type = type
    op.output.resize(shape)


def one_operand(op: Op, inputs: int = 1) -> Tensor:
    """The first input, once the output has its shape and type."""
    x = op.input(0)
    require_count(op.inputs, inputs, "input")
    require(x.type == op.output.type, f"its input is {x.type} but its output is {op.output.type}")
    op.output.resize(x.shape)
    return x


def two_operands(op: Op, output_type: str | None = None) -> tuple[Tensor, Tensor]:
    """The inputs, once the output has the shape that they broadcast to."""
    a, b = op.input(0), op.input(1)
    require_count(op.inputs, 2, "input")
    require_same_type(a, b)
    size_output(op, broadcast_shape(a, b), output_type or a.type)
    return a, b


def broadcast_shape(*tensors: Tensor) -> Shape:
    shapes = [tensor.shape for tensor in tensors]
    if len(set(shapes)) == 1:
        return shapes[0]
    try:
        return np.broadcast_shapes(*shapes)
    except ValueError:
        listed = " and ".join(str(list(shape)) for shape in shapes)
        raise KernelError(f"the shapes {listed} do not broadcast. Each dimension must match, or be 1") from None


def require_same_type(a: Tensor, b: Tensor) -> None:
    require(a.type == b.type, f"it needs operands of one type, not {a.type} and {b.type}")


def is_quantized(op: Op) -> bool:
    """Whether the node computes with scales. An int16 that has none is a plain integer."""
    x = op.input(0)
    if x.type not in QUANTIZED or (x.type == "int16" and x.quantization is None):
        return False
    require_scales(*op.inputs, op.output)
    return True


def require_scales(*tensors: Tensor) -> None:
    """The 16x8 converter gives a constant that is all zeros the scale 0, and the real MUL takes that."""
    for tensor in tensors:
        is_all_zeros = tensor.is_constant and tensor.quantization is not None and tensor.scale == 0
        require(tensor.scale > 0 or is_all_zeros, f"{tensor.label} is {tensor.type}, so it needs a scale above 0")


def require_output_quantization(op: Op, scale: float, zero_point: int | None = None) -> None:
    """For a function with a fixed range, whose kernel takes the output's quantization for granted."""
    y = op.output
    require(abs(y.scale / scale - 1) < 1e-3, f"its output needs the scale 1/{round(1 / scale)}, not {y.scale:g}")
    require(zero_point in (None, y.zero_point), f"its output needs the zero point {zero_point}, not {y.zero_point}")


def apply(op: Op, function: Callable[..., np.ndarray]) -> Invoke:
    """The Invoke that stores `function` of the inputs' arrays."""
    inputs, y = op.inputs, op.output
    return lambda: y.write(function(*[x.array for x in inputs]))


def apply_ufunc(op: Op, ufunc: Callable[..., Any]) -> Invoke:
    """The same for a function that takes `out`, and so writes straight into the output's bytes."""
    inputs, y = op.inputs, op.output
    return lambda: ufunc(*[x.array for x in inputs], out=y.array)


def guarded(invoke: Invoke, x: Tensor, is_wrong: Callable[[np.ndarray], np.ndarray], complaint: str) -> Invoke:
    """An Invoke that first refuses values for which the operator has no answer."""

    def check_and_invoke() -> None:
        require(not is_wrong(x.array).any(), complaint)
        invoke()

    return check_and_invoke


def scaled(steps: Integers, factor: float) -> np.ndarray:
    """steps × factor, in fixed point."""
    return rescale(steps, *quantize_multiplier(factor))


def scale32(tensor: Tensor) -> np.float32:
    """The scale, for the places where upstream computes with it in single precision."""
    return np.float32(tensor.scale)


def saturate(values: np.ndarray, dtype: np.dtype | str) -> np.ndarray:
    bounds = np.iinfo(dtype)
    return np.clip(values, bounds.min, bounds.max)
