"""When a partition may write an output into the buffer of one of its inputs.

XNNPACK runs operators in their order, but it fuses some into a neighbour, which moves a read later or a write earlier.
So only those that stay where they are count as safe.
"""

from collections.abc import Sequence

from arenalab.graph.model import Node, SubgraphSpec

ELEMENTWISE = ("ADD", "LOGISTIC", "MUL", "SUB", "TANH")
READS_IN_ITS_TURN = (*ELEMENTWISE, "CONCATENATION", "CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED")


def bears_one_buffer(graph: SubgraphSpec, partition: Sequence[int], input: int, output: int) -> bool:
    """`partition` has the numbers of its nodes in `graph`, in their order. Chains on 8 bits are fused into tables."""
    nodes, x, y = [graph.nodes[number] for number in partition], graph.tensors[input], graph.tensors[output]
    writer = next((place for place, node in enumerate(nodes) if output in node.outputs), None)
    if writer is None or nodes[writer].op not in ELEMENTWISE or x.shape != y.shape or {x.type, y.type} != {"float32"}:
        return False
    readers = [place for place, node in enumerate(nodes) if input in node.inputs]
    return all(place <= writer and _stays(nodes[place]) for place in readers)


def _stays(reader: Node) -> bool:
    """x × x is a square, which a sum after it takes over."""
    return reader.op in READS_IN_ITS_TURN and len(set(reader.inputs)) == len(reader.inputs)
