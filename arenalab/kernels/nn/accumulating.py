"""Running sums, and reductions over segments of rows."""

import numpy as np

from arenalab.graph.model import Kind
from arenalab.kernels.axes import axis_in, checked, integers, require_rank
from arenalab.kernels.nn.reductions import type_range
from arenalab.kernels.quantized.fixed_point import quantize_multiplier, rescale
from arenalab.runtime.op import Invoke, Op, require
from arenalab.runtime.registry import kernel

FRACTION_BITS = 19  # of the accumulator in Micro's int8 CUMSUM


@kernel("CUMSUM", types=("float32", "int32", "int64"), runtime="lite")
@kernel("CUMSUM", types=("float32", "int8"), runtime="micro")
def cumulative_sum(op: Op) -> Invoke:
    """y[i] = x[0] + ... + x[i] along an axis. `exclusive` leaves out x[i], and `reverse` starts from the end."""
    x, y = op.input(0), op.output
    y.resize(x.shape)
    direction = -1 if op.options["reverse"] else 1

    def running_sums(rows: np.ndarray) -> np.ndarray:
        sums = np.cumsum(rows, axis=0, dtype=rows.dtype)
        return np.concatenate([np.zeros_like(sums[:1]), sums[:-1]]) if op.options["exclusive"] else sums

    def quantized_sums(rows: np.ndarray) -> np.ndarray:
        steps = running_sums(rows.astype(np.int64) - x.zero_point) - x.zero_point  # Micro starts at -zero point, not 0
        accumulator = (steps << FRACTION_BITS).astype(np.int32)
        scaled = rescale(accumulator, *quantize_multiplier(x.scale / y.scale / 2**FRACTION_BITS))
        return np.clip(scaled + y.zero_point, -128, 127)

    def invoke() -> None:
        axis = axis_in(x.rank, op.input(1))
        rows = x.array.swapaxes(0, axis)[::direction]
        sums = quantized_sums(rows) if x.type == "int8" else running_sums(rows)
        y.write(sums[::direction].swapaxes(0, axis))

    return invoke


@kernel("SEGMENT_SUM", types=("float32", "int32"))
def segment_sum(op: Op) -> Invoke:
    """y[s] = Σ x[i] over the rows whose segment[i] is s. Segments count up from 0 with none left out."""
    x, segments = op.input(0), op.input(1)
    require_rank(segments, 1)
    require(x.shape[:1] == segments.shape, f"there are {segments.size} segment numbers for the shape {list(x.shape)}")

    def resize() -> None:
        numbers = integers(segments)
        in_order = numbers[:1] in ([], [0]) and np.isin(np.diff(numbers), (0, 1)).all()
        require(in_order, "the segment numbers must start at 0 and rise by 0 or 1")
        op.output.resize((max(numbers, default=-1) + 1, *x.shape[1:]))

    def invoke() -> None:
        op.output.write(0)
        np.add.at(op.output.array, segments.array, x.array)

    return op.sized_by([x, segments], resize, invoke)


@kernel("UNSORTED_SEGMENT_SUM", "UNSORTED_SEGMENT_PROD", types=("float32", "int32"))
@kernel("UNSORTED_SEGMENT_MAX", "UNSORTED_SEGMENT_MIN", types=("float32", "int32"))
def unsorted_segments(op: Op) -> Invoke:
    """y[s] = the sum, product, max or min of the x[i] whose segment[i] is s. A negative segment drops its x[i]."""
    x, segments, count = op.input(0), op.input(1), op.input(2)
    require(x.shape[: segments.rank] == segments.shape, f"{list(x.shape)} does not start with {list(segments.shape)}")
    lowest, highest = type_range(x.dtype)
    ways = {"SUM": (np.add, 0), "PROD": (np.multiply, 1), "MAX": (np.fmax, lowest), "MIN": (np.fmin, highest)}
    combine, initial = ways[op.name.removeprefix("UNSORTED_SEGMENT_")]

    def resize() -> None:
        op.output.resize((*integers(count, 1), *x.shape[segments.rank :]))

    def invoke() -> None:
        is_kept = segments.array >= 0
        op.output.write(initial)
        combine.at(op.output.array, checked(segments.array[is_kept], op.output.shape[0]), x.array[is_kept])

    return op.sized_by([x] if x.kind is Kind.DYNAMIC else [segments, count], resize, invoke)
