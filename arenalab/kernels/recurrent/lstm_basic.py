"""LSTM's BASIC form, from the first converter: one matrix for all four gates, and its workings among its outputs."""

import numpy as np

from arenalab.kernels.axes import require_rank
from arenalab.kernels.nn.linear import Array
from arenalab.kernels.quantized.fixed_functions import INT16
from arenalab.kernels.quantized.fixed_point import quantize_multiplier, rescale_upward, rounding_shift_right
from arenalab.kernels.recurrent.common import require_shape, sigmoid
from arenalab.kernels.recurrent.lstm_integer import GATE_POWER, IntegerCell, saturated, saturated8
from arenalab.runtime.op import Invoke, Op, require, require_count, require_type
from arenalab.runtime.tensor import Tensor

INTEGER_TYPES = "uint8 uint8 uint8 int32 int16 uint8 int16 uint8 int16"  # of the five inputs, then the four outputs
CELL_POWER = -11
MIDDLE = 128  # of a uint8. The input and the hidden state have this zero point and the scale 1/128


def basic_lstm(op: Op) -> Invoke:
    """sums = W [x, hidden] + bias, in the order input, candidate, forget, output. It overwrites its two states."""
    require_count(op.inputs, 5, "input")
    require_count(op.outputs, 4, "output")
    (x, hidden, weights, bias, cell), (next_hidden, next_cell, joined, sums) = op.inputs, op.outputs
    for tensor in (x, hidden):
        require_rank(tensor, 2)
    (batch, features), cells = x.shape, hidden.shape[1]
    require_shape(weights, (4 * cells, features + cells))
    require_shape(bias, (4 * cells,))
    for state, result in ((hidden, next_hidden), (cell, next_cell)):
        require_shape(state, (batch, cells))
        require(not state.is_constant, f"its state, {state.label}, is a constant")
        op.keep_as_state(state)
        result.resize(state.shape)
    joined.resize((batch, features + cells))
    sums.resize((batch, 4 * cells))
    types = ["float32"] * 9 if x.type == "float32" else INTEGER_TYPES.split()
    for tensor, type in zip(op.inputs + op.outputs, types, strict=True):
        require_type(tensor, (type,))
    step = _float_step if x.type == "float32" else _integer_step
    require(step is _float_step or next_cell.scale == 2**CELL_POWER, f"its cell state's scale must be 2^{CELL_POWER}")

    def invoke() -> None:
        joined.write(np.hstack([x.array, hidden.array]))
        results = step(joined.array, weights, bias, cell.array)
        for output, values in zip((sums, next_hidden, next_cell), results, strict=True):
            output.write(values)
        hidden.write(next_hidden.array)
        cell.write(next_cell.array)

    return invoke


def _float_step(joined: Array, weights: Tensor, bias: Tensor, cell: Array) -> tuple[Array, Array, Array]:
    """The sums, and the next hidden and cell states."""
    sums = joined @ weights.array.T + bias.array
    admit, candidate, forget, reveal = np.hsplit(sums, 4)
    cell = sigmoid(admit) * np.tanh(candidate) + sigmoid(forget) * cell
    return sums, sigmoid(reveal) * np.tanh(cell), cell


def _integer_step(joined: Array, weights: Tensor, bias: Tensor, cell: Array) -> tuple[Array, Array, Array]:
    """The same. The sums are in Q3, the gates in Q0 and the cell state in Q4."""
    sigmoid, tanh, times = IntegerCell.curve("sigmoid", GATE_POWER), IntegerCell.curve("tanh", GATE_POWER), INT16.times
    products = (joined - np.float64(MIDDLE)) @ (weights.array - np.float64(weights.zero_point)).T
    sums = saturated(rescale_upward(products + bias.array, *quantize_multiplier(bias.scale * 2**-GATE_POWER)))
    admit, candidate, forget, reveal = np.hsplit(sums, 4)
    cell = saturated(rounding_shift_right(times(sigmoid(admit), tanh(candidate)), 4) + times(sigmoid(forget), cell))
    revealed = times(sigmoid(reveal), tanh(saturated(2 * cell)))
    return sums, saturated8(rounding_shift_right(revealed, 8)) + MIDDLE, cell
