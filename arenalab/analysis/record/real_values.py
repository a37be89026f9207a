"""Between real values and what a quantized tensor stores."""

import numpy as np

from arenalab.graph.elements import DTYPES
from arenalab.graph.feeding import is_quantized
from arenalab.graph.model import SubgraphSpec, TensorSpec
from arenalab.kernels.quantized.fixed_point import round_away

RealRange = tuple[float, float]


def to_real(stored: np.ndarray, spec: TensorSpec) -> np.ndarray:
    scale, zero_point = _step_and_zero(spec)
    return (stored.astype(np.float64) - zero_point) * scale


def to_stored(real: np.ndarray, spec: TensorSpec) -> np.ndarray:
    """Rounded and clipped, if the tensor holds integers."""
    dtype, (scale, zero_point) = DTYPES[spec.type], _step_and_zero(spec)
    if dtype.kind in "iu" and real.dtype.kind == "f":
        real = round_away(real.clip(*real_range(spec)) / scale) + zero_point
    with np.errstate(invalid="ignore"):
        return real.astype(dtype)


def real_range(spec: TensorSpec) -> RealRange:
    """The least and the most that a tensor of integers can stand for."""
    bounds = np.iinfo(DTYPES[spec.type])
    low, high = to_real(np.array([bounds.min, bounds.max]), spec).tolist()
    return low, high


def calibrated_range(graph: SubgraphSpec, index: int) -> RealRange | None:
    """The range that an input was quantized for, if it was: by itself, or by a node that reads it."""
    copies = (node.outputs[0] for node in graph.nodes if node.op == "QUANTIZE" and index in node.inputs)
    return next((real_range(graph.tensors[i]) for i in (index, *copies) if is_quantized(graph.tensors[i])), None)


def _step_and_zero(spec: TensorSpec) -> tuple[float, int]:
    if spec.quantization and is_quantized(spec):
        return spec.quantization.scales[0], sum(spec.quantization.zero_points[:1])
    return 1.0, 0
