"""An LSTM's arithmetic in integers: int8 weights, and 16 bits for the gates and the cell state.

A gate's sum has the scale 2^−12 and its activation 2^−15. The cell state's scale is some other power of two.
"""

from functools import cache
from math import log2

import numpy as np

from arenalab.kernels.nn.linear import Array
from arenalab.kernels.quantized.fixed_functions import INT16, inverse_sqrt, sigmoid16, sigmoid32, tanh16, tanh32
from arenalab.kernels.quantized.fixed_point import (
    quantize_multiplier,
    rescale,
    rescale_upward,
    rounding_shift_right,
    shifting_right,
)
from arenalab.kernels.quantized.requantizing import round_twice, round_wide
from arenalab.kernels.recurrent.common import ArrayFunction, clipping, integer_products
from arenalab.kernels.recurrent.lstm_cell import Cell, clipped
from arenalab.kernels.recurrent.lstm_operands import GATES, Gate, Operands
from arenalab.runtime.op import Op, require, require_type
from arenalab.runtime.tensor import Tensor

GATE_POWER = -12
VECTOR_LANES = 16
HIDDEN_INTERMEDIATE = 4  # the first four give the scales of the gates' sums before layer normalization
saturated, saturated8 = clipping(-(2**15), 2**15 - 1, np.int64), clipping(-128, 127, np.int64)


class IntegerCell(Cell):
    """As LiteRT computes it."""

    one = INT16.one
    precision: type[np.floating] = np.float32  # in which scales are multiplied

    def __init__(self, op: Op, operands: Operands) -> None:
        super().__init__(op, operands)
        require_type(operands.cell, ("int16",))
        require(operands.cell.scale > 0 and operands.hidden.scale > 0, "its two states each need a scale")
        self.unprojected = self.before_projection()
        self.cell_power = round(log2(operands.cell.scale))
        require(-15 <= self.cell_power <= -9, f"the cell state's scale is 2^{self.cell_power}, not 2^-15 to 2^-9")
        limit = min(int(op.options["cell_clip"] / operands.cell.scale), 32767)
        self.clip_cell = clipping(-limit, limit, np.int64) if limit > 0 else saturated
        self.rescale_kept: ArrayFunction = shifting_right(15)
        self.rescale_added: ArrayFunction = shifting_right(30 + self.cell_power)

        self.sigmoid = self.curve("sigmoid", GATE_POWER)
        self.activate_candidate = self.curve("tanh", GATE_POWER)
        self.activate_cell = self.curve("tanh", self.cell_power)
        weights = [gate.weights for gate in operands.gates]
        recurrent_weights = [gate.recurrent_weights for gate in operands.gates]
        self.input_products = integer_products(weights, operands.x.zero_point, operands.x.type)
        self.hidden_products = integer_products(recurrent_weights, operands.hidden.zero_point, operands.hidden.type)
        step = operands.batch, operands.cells  # multipliers of this very shape spare each step the broadcasting
        self.rescale_input = self._to_gate_scales(operands.x, weights, (1, 1))
        self.rescale_hidden = self._to_gate_scales(operands.hidden, recurrent_weights, step)
        is_walkable = operands.outputs <= operands.cells or not operands.gates[-1].peephole
        require(is_walkable, f"its peepholes have {operands.cells} weights, and LiteRT would read {operands.outputs}")
        require(self.unprojected.scale > 0, f"{self.unprojected.label} needs a scale")
        real = 2**-30 / self.unprojected.scale
        self.rescale_revealed = round_twice(np.full(step, real, self.precision))
        self.zero_point = np.array(self.unprojected.zero_point)
        self.clip_hidden = saturated if operands.hidden.type == "int16" else saturated8
        if operands.projection:  # its input is stored with the zero point negated
            self.project = integer_products([operands.projection], -self.unprojected.zero_point)

    def before_projection(self) -> Tensor:
        """The tensor that says how the hidden state is quantized until it is projected."""
        require(len(self.op.intermediates) == 5, f"it has {len(self.op.intermediates)} intermediates, not 5")
        return self.op.intermediates[HIDDEN_INTERMEDIATE]

    @staticmethod
    @cache
    def curve(name: str, power: int) -> ArrayFunction:
        """The activation of an int16 with the scale 2^power. There are few enough of those to work them all out."""
        return (sigmoid32 if name == "sigmoid" else tanh32)(_every_int16(), 15 + power, INT16).take

    def from_input(self, rows: Array) -> Array:
        return saturated(self.rescale_input(self.input_products(rows) + (0 if self.is_normalized else self.biases)))

    def add_hidden(self, sums: Array, hidden: Array) -> Array:
        return saturated(sums + self.rescale_hidden(self.hidden_products(hidden)))

    def add_peephole(self, gate: Gate, weights: Tensor, sums: Array, cell: Array) -> Array:
        real = self._multiplier(2.0**self.cell_power, weights.scale, self._gate_scale(gate))
        multiplier, shift = quantize_multiplier(real)
        # LiteRT takes the rows to be as long as the output, so with a projection the last cells get no peephole.
        width = self.operands.outputs
        groups = 1 if self.op.options.get("time_major", True) else len(cell)  # batch-major rows run one at a time
        walked = len(cell) // groups * width
        products = cell.reshape(groups, -1)[:, :walked].reshape(-1, width).astype(np.int64) * weights.array[:width]
        terms = rescale(products, multiplier, shift)
        in_vectors = np.s_[:, : width - width % VECTOR_LANES]  # a plain loop does what is left
        terms[in_vectors] = rescale_upward(products[in_vectors], multiplier, shift)
        total = sums.reshape(groups, -1).copy()
        total[:, :walked] += terms.reshape(groups, walked)
        return saturated(total.reshape(sums.shape))

    def normalize(self, gate: Gate, weights: Tensor, sums: Array) -> Array:
        count = self.operands.cells
        mean = _toward_zero(1024 * sums.sum(axis=-1, keepdims=True), count)  # with 10 more bits
        variance = _toward_zero((sums**2).sum(axis=-1, keepdims=True) * (2**20 // count) - mean**2, 2**20)
        variance[variance < 1] = max(1, int(10000 * weights.scale))
        weighted = rescale(1024 * sums - mean, *inverse_sqrt(variance)) * weights.array + gate.bias.array
        to_gate_scale = quantize_multiplier(weights.scale * 2**-GATE_POWER)
        return saturated(rescale(rounding_shift_right(weighted, 10), *to_gate_scale))

    def next_cell(self, forget: Array, cell: Array, admit: Array, candidate: Array) -> Array:
        return self.clip_cell(self.rescale_kept(forget * cell) + self.rescale_added(admit * candidate))

    def next_hidden(self, revealed: Array) -> Array:
        steps, hidden = self.rescale_revealed(revealed), self.operands.hidden
        projection, bias = self.operands.projection, self.operands.projection_bias
        if not projection:
            return self.clip_hidden(steps + self.zero_point)
        sums = self.project(saturated8(steps - self.zero_point))[0] + (bias.array if bias else 0)
        steps = rescale(
            sums, *quantize_multiplier(self._multiplier(projection.scale, self.unprojected.scale, hidden.scale))
        )
        limit = min(int(np.float32(self.op.options["proj_clip"]) / np.float32(self.op.output.scale)), 127)
        return clipped(saturated8(steps + hidden.zero_point), limit)

    def _multiplier(self, scale: float, other_scale: float, result_scale: float) -> float:
        """What brings a product to the result's scale."""
        real = self.precision
        return float(real(scale) * real(other_scale) / real(result_scale))

    def _gate_scale(self, gate: Gate) -> float:
        return self.op.intermediates[GATES.index(gate.name)].scale if self.is_normalized else 2.0**GATE_POWER

    def _to_gate_scales(self, x: Tensor, matrices: list[Tensor], shape: tuple[int, int]) -> ArrayFunction:
        pairs = zip(matrices, self.operands.gates, strict=True)
        reals = np.array([self._multiplier(matrix.scale, x.scale, self._gate_scale(gate)) for matrix, gate in pairs])
        return (round_wide if x.type == "int16" else round_twice)(np.multiply.outer(reals, np.ones(shape)))


class ComposedCell(IntegerCell):
    """Micro builds the step from its FULLY_CONNECTED and MUL, so it saturates more often and rounds twice."""

    precision = np.float64

    def __init__(self, op: Op, operands: Operands) -> None:
        super().__init__(op, operands)
        self.rescale_kept = round_twice(np.array([2**-15]))
        self.rescale_added = round_twice(np.array([2**-30 / operands.cell.scale]))

    def before_projection(self) -> Tensor:
        return self.operands.hidden  # it has no projection, and ignores the intermediates

    @staticmethod
    @cache
    def curve(name: str, power: int) -> ArrayFunction:
        x, shift = _every_int16(), power - GATE_POWER
        thirds = 3 * x << shift if shift >= 0 else (3 * x + (1 << (-shift - 1))) >> -shift
        return (sigmoid16 if name == "sigmoid" else tanh16)(thirds).take

    def add_hidden(self, sums: Array, hidden: Array) -> Array:
        return saturated(sums + saturated(self.rescale_hidden(self.hidden_products(hidden))))

    def next_cell(self, forget: Array, cell: Array, admit: Array, candidate: Array) -> Array:
        kept, added = self.rescale_kept(forget * cell), self.rescale_added(admit * candidate)
        return self.clip_cell(saturated(kept) + saturated(added))


def _toward_zero(x: Array, divisor: int) -> Array:
    return np.sign(x) * (abs(x) // divisor)


def _every_int16() -> Array:
    """The negative ones last, where a negative index looks."""
    return np.arange(2**16).astype(np.int16).astype(np.int64)
