"""The plain recurrent network."""

import numpy as np

from arenalab.kernels.axes import require_rank
from arenalab.kernels.quantized.hybrid import is_hybrid
from arenalab.kernels.recurrent import common as recurrent
from arenalab.runtime.op import Invoke, Op
from arenalab.runtime.registry import kernel
from arenalab.runtime.tensor import Tensor


@kernel("RNN", "UNIDIRECTIONAL_SEQUENCE_RNN", types=("float32",))
def rnn(op: Op) -> Invoke:
    """h[t] = activation(bias + W x[t] + R h[t − 1]), and h is also the output."""
    x, weights = op.input(0), op.input(1)
    layer = RnnLayer(op, [(weights, x)], 2)
    op.output.resize((*x.shape[:-1], layer.units))
    if is_hybrid(x, weights):
        op.temporary("quantized_input", x.shape, weights.type)
        op.temporary("quantized_hidden", layer.hidden.shape, weights.type)
        op.temporary("scales", (layer.batch,), "float32")
        op.temporary("sums", (layer.units, layer.batch), "int32")
        op.temporary("zero_points", (layer.batch,), "int32")
        op.temporary("row_sums", (2, layer.units), "int32", persistent=True)
    return lambda: layer.run(recurrent.by_time(op, op.output), recurrent.FORWARD)


class RnnLayer:
    """`sources` pairs each W with its x. R, the bias and h are the node's inputs from `position` on."""

    def __init__(self, op: Op, sources: list[tuple[Tensor, Tensor]], position: int) -> None:
        self.op, self.inputs = op, [x for _, x in sources]
        recurrent_weights, self.bias, self.hidden = map(op.input, range(position, position + 3))
        require_rank(self.bias, 1)
        self.batch, self.units = recurrent.batch_size(op), self.bias.size
        for weights, x in sources:
            recurrent.require_shape(weights, (self.units, x.shape[-1]))
        recurrent.require_shape(recurrent_weights, (self.units, self.units))
        recurrent.require_state(self.hidden, self.batch, self.units)
        self.activate = recurrent.activation(op)
        each = [recurrent_weights, *(weights for weights, _ in sources)]
        self.products = recurrent.once_if_constant(each, lambda: [recurrent.float_products(op, [m]) for m in each])

    def run(self, outputs: np.ndarray, order: slice) -> None:
        from_hidden, *from_inputs = self.products()
        sums = self.bias.array
        for products, x in zip(from_inputs, self.inputs, strict=True):  # every step's at once
            sums = sums + products(recurrent.rows_of(self.op, x)).reshape(outputs.shape)
        state = self.hidden.array.reshape(self.batch, self.units)
        for from_input, output in zip(sums[order], outputs[order], strict=True):
            state[...] = output[...] = self.activate(from_input + from_hidden(state)[0])
