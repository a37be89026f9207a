"""What the recurrent kernels share. Each keeps its state in a variable tensor, which outlives the invocation."""

from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import TypeVar

import numpy as np

from arenalab.graph.elements import Shape
from arenalab.kernels.nn.linear import FLOAT32_WHOLE_NUMBERS
from arenalab.kernels.quantized.fused import RANGES
from arenalab.kernels.quantized.hybrid import quantize_rows, signed_weights
from arenalab.runtime.op import Op, require, require_type
from arenalab.runtime.tensor import Tensor

T = TypeVar("T")
ArrayFunction = Callable[[np.ndarray], np.ndarray]
HYBRID_WEIGHTS = ("int8", "uint8")
ONE = np.array(1, np.float32)
FORWARD, BACKWARD = np.s_[:], np.s_[::-1]  # through time


def sigmoid(x: np.ndarray) -> np.ndarray:
    return np.reciprocal(ONE + np.exp(-x))


def clipping(low: float, high: float, dtype: type) -> ArrayFunction:
    """The bounds are made arrays once. On a step's few numbers, converting them takes as long as comparing."""
    lowest, highest = (np.asarray(dtype(bound)) for bound in (low, high))
    return lambda x: np.minimum(np.maximum(x, lowest), highest)


def activation(op: Op) -> ArrayFunction:
    """Unlike other operators, these may fuse an activation that is more than a range."""
    name = op.options["fused_activation_function"]
    if name in RANGES:
        return lambda x: x.clip(*RANGES[name])
    functions: dict[str, ArrayFunction] = {"TANH": np.tanh, "SIGN_BIT": lambda x: np.signbit(x).astype(np.float32)}
    return functions.get(name, np.asarray)


def once_if_constant(operands: Iterable[Tensor], arrange: Callable[[], T]) -> Callable[[], T]:
    return cache(arrange) if all(operand.is_constant for operand in operands) else arrange


def require_shape(tensor: Tensor | None, shape: Shape) -> None:
    if tensor:
        require(tensor.shape == shape, f"{tensor.label} has the shape {list(tensor.shape)}, not {list(shape)}")


def require_state(state: Tensor, batch: int, width: int) -> None:
    require(state.spec.is_variable, f"its state, {state.label}, is not a variable tensor")
    require(state.size == batch * width, f"{state.label} has {state.size} elements, not {batch} × {width}")


def by_time(op: Op, tensor: Tensor) -> np.ndarray:
    """An input or output, seen as [time, batch, features]. The operators without a sequence take one step."""
    if "time_major" not in op.options:
        return tensor.array[np.newaxis]
    return tensor.array if op.options["time_major"] else tensor.array.swapaxes(0, 1)


def rows_of(op: Op, tensor: Tensor) -> np.ndarray:
    """An input as [time × batch, features]."""
    return by_time(op, tensor).reshape(-1, tensor.shape[-1])


def batch_size(op: Op) -> int:
    """Of input 0, whose rank it checks."""
    x, rank = op.input(0), 3 if "time_major" in op.options else 2
    require(x.rank == rank, f"{x.label} has {x.rank} dimensions where {rank} are needed")
    return x.shape[1 if op.options.get("time_major") else 0]


def real_values(tensor: Tensor) -> np.ndarray:
    """Weights that a hybrid kernel uses as floats."""
    return tensor.array if tensor.type == "float32" else signed_weights(tensor) * np.float32(tensor.scale)


def float_products(op: Op, matrices: Sequence[Tensor]) -> ArrayFunction:
    """rows → [rows × matrixᵀ for each matrix]. For int8 matrices the rows are quantized first."""
    for matrix in matrices:
        require_type(matrix, HYBRID_WEIGHTS if matrices[0].type in HYBRID_WEIGHTS else ("float32",))
    if matrices[0].type == "float32":
        stack = np.array([np.diag(matrix.array) if matrix.rank == 1 else matrix.array.T for matrix in matrices])
        return lambda rows: rows @ stack
    whole_numbers = _exact_floats(matrices, largest_input=255)
    scales = np.array([matrix.scale for matrix in matrices], np.float32).reshape(-1, 1, 1)

    def hybrid(rows: np.ndarray) -> np.ndarray:
        quantized = quantize_rows(rows, op.options["asymmetric_quantize_inputs"])
        sums = (quantized.values - quantized.zero_points) @ whole_numbers
        return sums.astype(np.float32) * (quantized.scales * scales)

    return hybrid


def integer_products(matrices: Sequence[Tensor], zero_point: int, type: str = "int8") -> ArrayFunction:
    """rows → [(rows − zero point) × matrixᵀ for each matrix], for rows of that type."""
    for matrix in matrices:
        require_type(matrix, ("int8",))
    stack = _exact_floats(matrices, largest_input=256 ** np.dtype(type).itemsize)
    zero = np.array(zero_point, stack.dtype)
    return lambda rows: ((rows.astype(stack.dtype) - zero) @ stack).astype(np.int64)


def _exact_floats(matrices: Sequence[Tensor], largest_input: int) -> np.ndarray:
    """The matrices transposed, in the narrowest float that sums their products exactly. Only floats reach BLAS."""
    stack = np.array([signed_weights(matrix).T for matrix in matrices], np.float32)
    largest_sum = largest_input * np.abs(stack).sum(axis=1).max(initial=0)
    return stack if largest_sum < FLOAT32_WHOLE_NUMBERS else stack.astype(np.float64)
