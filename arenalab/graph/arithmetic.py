"""How much arithmetic a model takes, in multiply-accumulates, from the shapes in its file.

Only the operators that multiply and sum are counted, as they take nearly all the time. A window that hangs over the
edge counts in full, as is the custom.
"""

from math import prod

from arenalab.graph.elements import Shape
from arenalab.graph.model import OPTIONAL, Node, SubgraphSpec

# The positions of the weight matrices that each step of a sequence is multiplied by.
RECURRENT = {
    "SVDF": (1, 2),
    "RNN": (1, 2),
    "UNIDIRECTIONAL_SEQUENCE_RNN": (1, 2),
    "BIDIRECTIONAL_SEQUENCE_RNN": (1, 2, 5, 6, 10, 11),
    "LSTM": (*range(1, 9), 16),
    "UNIDIRECTIONAL_SEQUENCE_LSTM": (*range(1, 9), 16),
    "BIDIRECTIONAL_SEQUENCE_LSTM": (*range(1, 9), 16, *range(18, 26), 33, *range(40, 48)),
}


def multiply_accumulates(graph: SubgraphSpec, node: Node) -> int:
    """For one run of a node, without the subgraphs that it calls."""
    inputs: dict[int, Shape] = {at: graph.tensors[i].shape for at, i in enumerate(node.inputs) if i != OPTIONAL}
    results = prod(graph.tensors[node.outputs[0]].shape) if node.outputs else 0
    x, weights = inputs.get(0, ()), inputs.get(1, ())
    if node.op in ("CONV_2D", "FULLY_CONNECTED"):  # the weights have a row for each output channel
        return results * prod(weights[1:])
    if node.op in ("DEPTHWISE_CONV_2D", "CONV_3D"):  # and here a column
        return results * prod(weights[:-1])
    if node.op in ("TRANSPOSE_CONV", "CONV_3D_TRANSPOSE"):  # each input is spread over a window of every channel
        return prod(inputs.get(2, ())) * prod(weights[:-1])
    if node.op == "BATCH_MATMUL":
        return results * prod(x[-2:-1] if node.options.get("adj_x") else x[-1:])
    return prod(x[:-1]) * sum(prod(inputs[at]) for at in RECURRENT.get(node.op, ()) if at in inputs)
