"""Long short-term memory: one step, or a sequence of them. `lstm_cell` has the step."""

from collections.abc import Callable
from math import ceil

import numpy as np

from arenalab.common.errors import UnsupportedError
from arenalab.graph.elements import Shape
from arenalab.kernels.quantized.hybrid import is_hybrid
from arenalab.kernels.recurrent.common import FORWARD, by_time, once_if_constant, rows_of
from arenalab.kernels.recurrent.lstm_basic import basic_lstm
from arenalab.kernels.recurrent.lstm_cell import Cell, FloatCell
from arenalab.kernels.recurrent.lstm_integer import ComposedCell, IntegerCell
from arenalab.kernels.recurrent.lstm_operands import Operands
from arenalab.runtime.op import Invoke, Op, require
from arenalab.runtime.registry import kernel

INTERMEDIATES_OF_8_BIT_GATES = 12


@kernel("LSTM", types=("float32", "int8", "uint8"), runtime="lite")
@kernel("UNIDIRECTIONAL_SEQUENCE_LSTM", types=("float32", "int8"), runtime="lite")
@kernel("UNIDIRECTIONAL_SEQUENCE_LSTM", types=("float32", "int8", "int16"), runtime="micro")
def lstm(op: Op) -> Invoke:
    """Step the hidden and cell states through time. The output is the hidden state after each step."""
    if op.options.get("kernel_type") == "BASIC":
        return basic_lstm(op)
    if op.input(0).type == "uint8" or len(op.intermediates) == INTERMEDIATES_OF_8_BIT_GATES:
        raise UnsupportedError("its kernel takes no 8-bit gates, and uint8 only in the BASIC form")
    require(len(op.node.inputs) in (20, 24), f"it has {len(op.node.inputs)} inputs where 20 or 24 are needed")
    operands = Operands(op)
    op.output.resize((*operands.x.shape[:-1], operands.outputs))
    _ask_for_temporaries(op, operands)
    run = runner(op, operands)
    return lambda: run(by_time(op, op.output), FORWARD)


def runner(op: Op, operands: Operands) -> Callable[[np.ndarray, slice], None]:
    """A function that fills [time, batch, outputs], taking the steps in the given order."""
    integer_cell = ComposedCell if op.platform.arithmetic.composes_lstm else IntegerCell
    kind: Callable[[Op, Operands], Cell] = FloatCell if operands.x.type == "float32" else integer_cell
    get_unit = once_if_constant(operands.weights, lambda: kind(op, operands))

    def run(outputs: np.ndarray, order: slice) -> None:
        unit, batch = get_unit(), operands.batch
        sums = unit.from_input(rows_of(op, operands.x))  # every step's at once
        by_step = sums.reshape(len(sums), len(outputs), batch, operands.cells).swapaxes(0, 1)
        hidden = operands.hidden.array.reshape(batch, operands.outputs)
        cell = operands.cell.array.reshape(batch, operands.cells)
        for from_input, output in zip(by_step[order], outputs[order], strict=True):
            hidden, cell = unit.step(from_input, hidden, cell)
            output[...] = hidden
        operands.hidden.write(hidden.reshape(operands.hidden.shape))
        operands.cell.write(cell.reshape(operands.cell.shape))

    return run


def row_sums_shape(operands: Operands) -> Shape:
    """A hybrid kernel keeps the sum of each row of each matrix, to correct for its input's zero point."""
    matrices = 2 * len(operands.gates) + len(operands.second_weights)
    return matrices + (ceil(operands.outputs / operands.cells) if operands.projection else 0), operands.cells


def _ask_for_temporaries(op: Op, operands: Operands) -> None:
    batch, cells, weights = operands.batch, operands.cells, operands.gates[0].weights
    if operands.x.type != "float32":
        for name in ("input_gate", "forget_gate", "cell_gate", "output_gate"):
            op.temporary(name, (batch, cells), "int16")
        op.temporary("before_projection", (batch, cells), "int8")
        op.temporary("sums", (batch, cells), "int32")
        return
    padding = 0 if op.name == "LSTM" else 16
    op.temporary("gates", (batch, (len(operands.gates) + 1) * cells + padding), "float32")
    if not is_hybrid(operands.x, weights):
        return
    for name, tensor in (("input", operands.x), ("hidden", operands.hidden), ("cell", operands.cell)):
        op.temporary(f"quantized_{name}", tensor.shape, weights.type)
    for name in ("input", "hidden", "product"):
        op.temporary(f"{name}_scales", (batch,), "float32")
    op.temporary("float_peephole", (cells,), "float32")
    op.temporary("sums", (cells, batch), "int32")
    for name in ("input", "hidden"):
        op.temporary(f"{name}_zero_points", (batch,), "float32")
    op.temporary("row_sums", row_sums_shape(operands), "int32", persistent=True)
