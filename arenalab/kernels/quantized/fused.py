"""Fused activations. Each is only a range that the output is clipped to."""

import numpy as np

from arenalab.kernels.quantized.fixed_point import round_away
from arenalab.runtime.op import Op
from arenalab.runtime.tensor import Tensor

QUANTIZED = ("int8", "uint8", "int16")
RANGES = {"RELU": (0.0, np.inf), "RELU6": (0.0, 6.0), "RELU_N1_TO_1": (-1.0, 1.0)}


def activation_range(op: Op) -> tuple[float, float]:
    """The lowest and highest value that the node may store in its output."""
    low, high = RANGES.get(op.options.get("fused_activation_function", "NONE"), (-np.inf, np.inf))
    return stored_range(op.output, low, high)


def stored_range(tensor: Tensor, low: float, high: float) -> tuple[float, float]:
    """A range of real values as the tensor stores them, within what its type holds."""
    if tensor.dtype.kind == "f":
        return low, high
    bounds = np.iinfo(tensor.dtype)

    def stored(real: float, unbounded: int) -> int:
        if np.isinf(real):
            return unbounded
        if tensor.type in QUANTIZED and tensor.scale:
            return tensor.zero_point + int(round_away(np.float32(real) / np.float32(tensor.scale)))
        return int(real)

    return max(bounds.min, stored(low, bounds.min)), min(bounds.max, stored(high, bounds.max))
