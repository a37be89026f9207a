"""One time step of an LSTM, and its arithmetic in floats.

    gate   = sigmoid(W x + R hidden + peephole ⊙ cell + bias)       for forget, input and output
    cell   = forget ⊙ cell + input ⊙ tanh(W x + R hidden + bias)
    hidden = projection × (output ⊙ tanh(cell))

Arrays of sums have the shape [gate, row, cell], so that one matrix product serves all the gates.
"""

from abc import ABC, abstractmethod

import numpy as np

from arenalab.kernels.nn.linear import Array
from arenalab.kernels.recurrent import common as recurrent
from arenalab.kernels.recurrent.common import ArrayFunction
from arenalab.kernels.recurrent.lstm_operands import Gate, Operands
from arenalab.runtime.op import Op
from arenalab.runtime.tensor import Tensor

VARIANCE_FLOOR = np.float32(1e-8)


class Cell(ABC):
    """The step. A subclass supplies the arithmetic."""

    one: int  # a gate that is wide open
    sigmoid: ArrayFunction
    activate_candidate: ArrayFunction
    activate_cell: ArrayFunction
    clip_cell: ArrayFunction

    def __init__(self, op: Op, operands: Operands) -> None:
        self.op, self.operands = op, operands
        self.gates = {gate.name: (n, gate) for n, gate in enumerate(operands.gates)}
        self.is_normalized = operands.gates[0].norm is not None
        self.biases = np.array([gate.bias.array for gate in operands.gates])[:, np.newaxis]

    def step(self, from_input: Array, hidden: Array, cell: Array) -> tuple[Array, Array]:
        """The next hidden and cell states."""
        sums = self.add_hidden(from_input, hidden)
        forget = self.sigmoid(self.gate("forget", sums, cell))
        admit = self.one - forget if self.operands.is_coupled else self.sigmoid(self.gate("input", sums, cell))
        candidate = self.activate_candidate(self.gate("cell", sums, cell))
        cell = self.next_cell(forget, cell, admit, candidate)
        reveal = self.sigmoid(self.gate("output", sums, cell))
        return self.next_hidden(reveal * self.activate_cell(cell)), cell

    def gate(self, name: str, sums: Array, cell: Array) -> Array:
        """What goes into that gate's activation."""
        n, gate = self.gates[name]
        total = self.add_peephole(gate, gate.peephole, sums[n], cell) if gate.peephole else sums[n]
        return self.normalize(gate, gate.norm, total) if gate.norm else total

    @abstractmethod
    def from_input(self, rows: Array) -> Array:
        """W x, with the bias unless that comes after normalization. It does not depend on the state."""

    @abstractmethod
    def add_hidden(self, sums: Array, hidden: Array) -> Array: ...

    @abstractmethod
    def add_peephole(self, gate: Gate, weights: Tensor, sums: Array, cell: Array) -> Array: ...

    @abstractmethod
    def normalize(self, gate: Gate, weights: Tensor, sums: Array) -> Array:
        """(sums − their mean) / their standard deviation × weights + bias, in each row."""

    @abstractmethod
    def next_cell(self, forget: Array, cell: Array, admit: Array, candidate: Array) -> Array: ...

    @abstractmethod
    def next_hidden(self, revealed: Array) -> Array: ...


class FloatCell(Cell):
    """Float activations, with float or int8 weights."""

    one = 1

    def __init__(self, op: Op, operands: Operands) -> None:
        super().__init__(op, operands)
        self.sigmoid = recurrent.sigmoid
        self.activate_candidate = recurrent.activation(op)
        self.activate_cell = np.tanh if op.platform.arithmetic.composes_lstm else self.activate_candidate
        limit = op.options["cell_clip"]
        self.clip_cell = recurrent.clipping(-limit, limit, np.float32) if limit > 0 else np.asarray
        self.input_products = recurrent.float_products(op, [gate.weights for gate in operands.gates])
        self.hidden_products = recurrent.float_products(op, [gate.recurrent_weights for gate in operands.gates])
        self.project = recurrent.float_products(op, [operands.projection]) if operands.projection else None
        if operands.second:
            self.second_products = recurrent.float_products(op, operands.second_weights)

    def from_input(self, rows: Array) -> Array:
        sums = self.input_products(rows) + (0 if self.is_normalized else self.biases)
        second = self.operands.second
        return sums + self.second_products(recurrent.rows_of(self.op, second)) if second else sums

    def add_hidden(self, sums: Array, hidden: Array) -> Array:
        return sums + self.hidden_products(hidden)

    def add_peephole(self, gate: Gate, weights: Tensor, sums: Array, cell: Array) -> Array:
        return sums + recurrent.real_values(weights) * cell

    def normalize(self, gate: Gate, weights: Tensor, sums: Array) -> Array:
        deviation = np.sqrt(sums.var(axis=-1, keepdims=True) + VARIANCE_FLOOR)
        return (sums - sums.mean(axis=-1, keepdims=True)) / deviation * weights.array + gate.bias.array

    def next_cell(self, forget: Array, cell: Array, admit: Array, candidate: Array) -> Array:
        return self.clip_cell(forget * cell + admit * candidate)

    def next_hidden(self, revealed: Array) -> Array:
        if not self.project:
            return revealed
        bias = self.operands.projection_bias
        return clipped(self.project(revealed)[0] + (bias.array if bias else 0), self.op.options["proj_clip"])


def clipped(x: Array, limit: float) -> Array:
    """Within ± limit, where a limit of 0 is none."""
    return np.minimum(np.maximum(x, -limit), limit) if limit > 0 else x
