"""Two recurrent layers in one node: one reads the sequence from its start, the other from its end.

A second input comes from the backward half of the layer below. With weights of its own, both directions read it beside
the first input. Without, it is what the backward direction reads.
"""

from collections.abc import Callable, Sequence

import numpy as np

from arenalab.kernels.quantized.hybrid import is_hybrid
from arenalab.kernels.recurrent import common as recurrent
from arenalab.kernels.recurrent import lstm, rnn
from arenalab.kernels.recurrent.lstm_operands import Operands
from arenalab.runtime.op import Invoke, Op, require, require_count
from arenalab.runtime.registry import kernel
from arenalab.runtime.tensor import Tensor

DIRECTIONS = ("forward", "backward")


@kernel("BIDIRECTIONAL_SEQUENCE_RNN", types=("float32",), runtime="lite")
def bidirectional_rnn(op: Op) -> Invoke:
    """Inputs 1 to 4 are one RNN's and 5 to 8 the other's. Input 9 is the second input, and 10 and 11 weigh it."""
    x, second = op.input(0), _second_input(op, 9, count=12)
    is_weighed = op.optional(10) is not None
    backward_input = second if op.options["time_major"] and not is_weighed else x  # batch-major, LiteRT overlooks it
    sources = [[(op.input(1), x)], [(op.input(5), backward_input)]]
    if is_weighed:
        sources = [[*pairs, (op.input(10 + d), op.input(9))] for d, pairs in enumerate(sources)]
    layers = [rnn.RnnLayer(op, sources[0], 2), rnn.RnnLayer(op, sources[1], 6)]
    hybrid = is_hybrid(x, op.input(1))
    if hybrid:
        _ask_for_rnn_temporaries(op, layers, second if is_weighed else None)
    both_ways = _both_ways(op, [layer.units for layer in layers], [layer.run for layer in layers])

    def invoke() -> None:
        for _ in range(len(x.array) if hybrid and op.options["time_major"] else 1):  # LiteRT has one loop too many
            both_ways()

    return invoke


@kernel("BIDIRECTIONAL_SEQUENCE_LSTM", types=("float32",), runtime="lite")
def bidirectional_lstm(op: Op) -> Invoke:
    """17 weights for each LSTM from input 1, their states from 35, the second input at 39, and its weights from 40."""
    x, second = op.input(0), _second_input(op, 39, count=48)
    is_weighed = op.optional(41) is not None
    layers = []
    for d in range(2):
        source = 39 if d and second is not x and not is_weighed else 0
        positions = [source, *range(1 + 17 * d, 18 + 17 * d), 35 + 2 * d, 36 + 2 * d]
        layers.append(Operands(op, positions, (39, 40 + 4 * d) if is_weighed else None))
    for name, layer, padding in zip(DIRECTIONS, layers, (16, 0), strict=True):
        op.temporary(f"{name}_gates", (layer.batch, (len(layer.gates) + 1) * layer.cells + padding), "float32")
    if is_hybrid(x, layers[0].gates[0].weights):
        _ask_for_lstm_temporaries(op, layers, second if is_weighed else None)
    return _both_ways(op, [layer.outputs for layer in layers], [lstm.runner(op, layer) for layer in layers])


def _second_input(op: Op, position: int, count: int) -> Tensor:
    """The first one, if there is no other."""
    require(len(op.node.inputs) == count, f"it has {len(op.node.inputs)} inputs where {count} are needed")
    x, second = op.input(0), op.optional(position) or op.input(0)
    recurrent.require_shape(second, (*x.shape[:-1], *second.shape[-1:]))
    return second


def _both_ways(op: Op, widths: list[int], runs: Sequence[Callable[[np.ndarray, slice], None]]) -> Invoke:
    """Size the outputs: one for each direction, or both side by side."""
    sizes = [sum(widths)] if op.options["merge_outputs"] else widths
    require_count(op.outputs, len(sizes), "output")
    for output, size in zip(op.outputs, sizes, strict=True):
        output.resize((*op.input(0).shape[:-1], size))

    def invoke() -> None:
        runs[0](recurrent.by_time(op, op.outputs[0])[..., : widths[0]], recurrent.FORWARD)
        runs[1](recurrent.by_time(op, op.outputs[-1])[..., sizes[-1] - widths[1] :], recurrent.BACKWARD)

    return invoke


def _ask_for_rnn_temporaries(op: Op, layers: list[rnn.RnnLayer], second: Tensor | None) -> None:
    type, batch = op.input(1).type, layers[0].batch
    op.temporary("quantized_input", op.input(0).shape, type)
    for name, layer in zip(DIRECTIONS, layers, strict=True):
        op.temporary(f"quantized_{name}_hidden", layer.hidden.shape, type)
    op.temporary("scales", (batch,), "float32")
    op.temporary("sums", (max(layer.units for layer in layers), batch), "int32")
    op.temporary("zero_points", (batch,), "int32")
    for name, layer in zip(DIRECTIONS, layers, strict=True):
        op.temporary(f"{name}_row_sums", (3 if second else 2, layer.units), "int32", persistent=True)
    if second:
        op.temporary("quantized_second_input", second.shape, type)


def _ask_for_lstm_temporaries(op: Op, layers: list[Operands], second: Tensor | None) -> None:
    type, batch = layers[0].gates[0].weights.type, layers[0].batch
    op.temporary("quantized_input", op.input(0).shape, type)
    for state in ("hidden", "cell"):
        for name, layer in zip(DIRECTIONS, layers, strict=True):
            op.temporary(f"quantized_{name}_{state}", getattr(layer, state).shape, type)
    for name in ("input", "second_input", "hidden", "product"):
        op.temporary(f"{name}_scales", (batch,), "float32")
    op.temporary("float_peephole", (layers[0].cells,), "float32")
    op.temporary("sums", (max(layer.cells for layer in layers), batch), "int32")
    for name in ("input", "second_input", "hidden"):
        op.temporary(f"{name}_zero_points", (batch,), "float32")
    for name, layer in zip(DIRECTIONS, layers, strict=True):
        op.temporary(f"{name}_row_sums", lstm.row_sums_shape(layer), "int32", persistent=True)
    if second:
        op.temporary("quantized_second_input", second.shape, type)
