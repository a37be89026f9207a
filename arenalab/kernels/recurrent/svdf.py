"""The singular value decomposition filter: a layer over the last few inputs, factored into features and time."""

import numpy as np

from arenalab.kernels.axes import require_rank
from arenalab.kernels.quantized.fixed_point import quantize_multiplier, rescale
from arenalab.kernels.quantized.hybrid import is_hybrid
from arenalab.kernels.recurrent import common as recurrent
from arenalab.kernels.recurrent.common import ArrayFunction
from arenalab.runtime.op import Invoke, Op, require, require_type
from arenalab.runtime.registry import kernel


@kernel("SVDF", types=("float32", "int8"))
def svdf(op: Op) -> Invoke:
    """Each filter remembers its last few values of features · x. A unit sums time weights · memory over its filters."""
    x, features, times, bias, state = op.input(0), op.input(1), op.input(2), op.optional(3), op.input(4)
    require_rank(times, 2)
    batch, (filters, memory), rank = recurrent.batch_size(op), times.shape, op.options["rank"]
    require(rank > 0 and filters % rank == 0, f"its {filters} filters do not divide into units of rank {rank}")
    units = filters // rank
    recurrent.require_shape(features, (filters, x.shape[1]))
    recurrent.require_shape(bias, (units,))
    recurrent.require_state(state, batch, filters * memory)
    op.output.resize((batch, units))
    _ask_for_temporaries(op, batch, filters, units)

    arithmetic = _integer if x.type == "int8" else _float
    stages = recurrent.once_if_constant([features, times], lambda: arithmetic(op))

    def invoke() -> None:
        newest, weigh, finish = stages()
        history = state.array.reshape(batch, filters, memory)
        history[..., :-1] = history[..., 1:]
        history[..., -1] = newest(x.array)[0]
        sums = weigh(history).sum(axis=-1).reshape(batch, units, rank).sum(axis=-1)
        op.output.write(finish(sums + bias.array if bias else sums))

    return invoke


def _float(op: Op) -> tuple[ArrayFunction, ArrayFunction, ArrayFunction]:
    """How to get the newest values, weigh the history and finish the output."""
    time_weights = recurrent.real_values(op.input(2))
    return recurrent.float_products(op, [op.input(1)]), lambda history: history * time_weights, recurrent.activation(op)


def _integer(op: Op) -> tuple[ArrayFunction, ArrayFunction, ArrayFunction]:
    """The same. Neither runtime applies the activation, except as the output's range does."""
    x, features, times, state, y = op.input(0), op.input(1), op.input(2), op.input(4), op.output
    require_type(state, ("int16", "int8"))
    require(state.scale > 0 and y.scale > 0, "its state and its output each need a scale")
    products, time_weights = recurrent.integer_products([features], x.zero_point), times.array.astype(np.int64)
    to_state = quantize_multiplier(x.scale * features.scale / state.scale)
    to_output = quantize_multiplier(state.scale * times.scale / y.scale)
    bounds, zero_point = np.iinfo(state.dtype), state.zero_point if op.platform.arithmetic.offsets_svdf_state else 0

    def newest(rows: np.ndarray) -> np.ndarray:
        return rescale(products(rows), *to_state).clip(bounds.min, bounds.max) + zero_point  # which may wrap around

    def weigh(history: np.ndarray) -> np.ndarray:
        return (history.astype(np.int64) - zero_point) * time_weights

    def finish(sums: np.ndarray) -> np.ndarray:
        return (rescale(sums.astype(np.int32), *to_output) + y.zero_point).clip(-128, 127)

    return newest, weigh, finish


def _ask_for_temporaries(op: Op, batch: int, filters: int, units: int) -> None:
    x, features, times = op.input(0), op.input(1), op.input(2)
    op.temporary("filter_sums", (batch, filters), "int32" if x.type == "int8" else "float32")
    if x.type == "int8":
        op.temporary("unit_sums", (units, batch), "int32")
    elif is_hybrid(x, features):
        op.temporary("quantized_input", x.shape, features.type)
        op.temporary("scales", (batch,), "float32")
        op.temporary("float_time_weights", times.shape, "float32", persistent=True)
        op.temporary("zero_points", (batch,), "float32")
        op.temporary("row_sums", (filters,), "float32", persistent=True)
