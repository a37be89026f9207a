"""The instructions that a node takes on a Cortex-M4 with CMSIS-NN.

Each routine is a few nested loops, so its count is close to a weighted sum of how often each loop's body runs.
`instructions.csv` has the weights, and docs/budgets.md says how they were measured.
"""

import csv
from collections.abc import Sequence
from functools import cache
from math import prod
from pathlib import Path

from arenalab.graph.arithmetic import multiply_accumulates
from arenalab.graph.model import OPTIONAL, Node, SubgraphSpec, TensorSpec

DISPATCH = 40  # the interpreter's loop, for each node
POOLS = ("AVERAGE_POOL_2D", "MAX_POOL_2D", "L2_POOL_2D")
DATA_AT = {"TRANSPOSE_CONV": 2, "SPLIT": 1, "SELECT_V2": 1, "FILL": 1, "EMBEDDING_LOOKUP": 1, "ASSIGN_VARIABLE": 1}
_BINARY = """ADD SUB MUL DIV FLOOR_DIV FLOOR_MOD MAXIMUM MINIMUM SQUARED_DIFFERENCE LOGICAL_AND LOGICAL_OR EQUAL
    NOT_EQUAL LESS LESS_EQUAL GREATER GREATER_EQUAL"""
BINARY = _BINARY.split()
JOINS = ("CONCATENATION", "PACK", "ADD_N")
NOTHING = TensorSpec("", ())


def instructions(graph: SubgraphSpec, node: Node) -> int | None:
    """For one run, without the subgraphs that it calls. None for an operator that was not measured."""
    names = routines(graph, node)
    rates = next((_rates()[name] for name in names if name in _rates()), None)
    if rates is None:
        return None
    counts = loop_counts(graph, node)
    return DISPATCH + round(sum(rate * counts.get(loop, 0) for loop, rate in rates.items()))


def of_one_invoke(graphs: Sequence[SubgraphSpec]) -> int:
    """With the longer branch of an IF and one turn of a loop. CALL_ONCE's subgraph runs only in the first Invoke."""

    @cache
    def total(number: int) -> int:
        graph, count = graphs[number], 0
        for node in graph.nodes:
            called = [total(callee) for callee in node.callees if node.op != "CALL_ONCE"]
            count += (instructions(graph, node) or 0) + (sum(called) if node.op == "WHILE" else max(called, default=0))
        return count

    return total(0)


def routines(graph: SubgraphSpec, node: Node) -> list[str]:
    """The name of the routine that runs it, then those of its nearest kin."""
    x, y = _data(graph, node), _output(graph, node)
    type = y.type if node.op == "READ_VARIABLE" else x.type
    kin = (type, "int8" if x.quantization else "float32", "float32", "int8", "int32", "bool")
    return [f"{node.op} {type} {_variant(graph, node, x, y)}".rstrip(), *(f"{node.op} {each}" for each in kin), node.op]


def _variant(graph: SubgraphSpec, node: Node, x: TensorSpec, y: TensorSpec) -> str:
    other = _operand(graph, node, 1)
    if node.op == "CONV_2D" and x.type == "int8":
        return "1x1" * (other.shape[1:3] == (1, 1))
    if node.op == "DEPTHWISE_CONV_2D" and x.type != "float32":
        multiplier = y.shape[3] // max(x.shape[3], 1)
        is_dilated = (node.options["dilation_h_factor"], node.options["dilation_w_factor"]) != (1, 1)
        if multiplier == x.shape[0] == 1 and not is_dilated:
            return "3x3" if other.shape[1:3] == (3, 3) and x.type == "int8" else "one to one"
        return "in fours" * (x.type == "int8" and multiplier % 4 == 0 and x.shape[0] == 1 and not is_dilated)
    if node.op == "FULLY_CONNECTED" and x.type == "int8":
        return "1x1" * (len(y.shape) > 2 and other.shape[-1] % 4 == 0)
    if node.op == "TRANSPOSE_CONV" and x.type == "int8":
        return "reversed" * (x.shape[3] > 16 and max(node.options["stride_h"], node.options["stride_w"]) <= 2)
    if node.op == "QUANTIZE":
        return "flipped" * ({x.type, y.type} == {"int8", "uint8"})
    return "broadcast" * (node.op in BINARY and x.shape != other.shape)


def loop_counts(graph: SubgraphSpec, node: Node) -> dict[str, float]:
    x, y, weights = _data(graph, node), _output(graph, node), _operand(graph, node, 1)
    outputs = sum(prod(graph.tensors[index].shape) for index in node.outputs)
    inputs = prod(x.shape) * (len(node.inputs) if node.op == "ADD_N" else 1)
    rows, products = prod(y.shape[:-1]), multiply_accumulates(graph, node)
    counts: dict[str, float] = {"call": 1, "outputs": outputs, "inputs": inputs, "rows": rows, "products": products}
    counts["indices"] = max(inputs, outputs) * max(len(x.shape), len(y.shape))  # where each is worked out afresh
    if node.op in (*JOINS, "SPLIT", "SPLIT_V", "UNPACK"):
        pieces = len(node.inputs) if node.op in JOINS else len(node.outputs)
        counts["rows"] = pieces * prod((y if node.op in JOINS else x).shape[: node.options.get("axis", -1)])
    if products and outputs:  # matrix routines take two rows at a time, and a last odd one slowly
        is_by_line = node.op == "CONV_2D" and weights.shape[1:3] == (1, 1) and x.shape[1:3] != y.shape[1:3]
        run = y.shape[2] if is_by_line else rows  # the rows of one call
        counts |= {"odd_row": products * (run % 2) / run, "weights": prod(weights.shape) * rows / run}
    if node.op == "UNIDIRECTIONAL_SEQUENCE_LSTM":  # an integer one's first step has no state to multiply
        counts["inside"] = products - 4 * prod(_operand(graph, node, 5).shape)
    if node.op in (*POOLS, "CONV_2D", "DEPTHWISE_CONV_2D", "TRANSPOSE_CONV") and len(x.shape) == len(y.shape) == 4:
        options = node.options
        size = (options["filter_height"], options["filter_width"]) if node.op in POOLS else weights.shape[1:3]
        taps, inside = prod(size), prod(_share_inside(node, x, y, axis, size[axis - 1]) for axis in (1, 2))
        counts |= {"taps": outputs * taps, "row_taps": rows * taps, "gathered": rows * taps * x.shape[3]}
        counts |= {"odd_channels": rows * (y.shape[3] % 4), "odd_taps": rows * taps * (y.shape[3] % 4)}
        counts["inside"] = inside * (products or outputs * taps)
        if node.op == "TRANSPOSE_CONV":
            counts |= {"inside": rows * prod(weights.shape), "taps": products / max(x.shape[3], 1)}
    return counts


def _share_inside(node: Node, x: TensorSpec, y: TensorSpec, axis: int, taps: int) -> float:
    """Of a window's taps along one axis, those that are not on the padding. Some routines skip the others."""
    side, length, windows = " hw"[axis], x.shape[axis], y.shape[axis]
    stride, dilation = node.options[f"stride_{side}"], node.options.get(f"dilation_{side}_factor", 1)
    before = max((windows - 1) * stride + (taps - 1) * dilation + 1 - length, 0) // 2
    starts = range(-before, taps * dilation - before, dilation) if min(stride, dilation) > 0 else ()
    inside = (
        len(range(start % stride if start < 0 else start, min(start + windows * stride, length), stride))
        for start in starts
    )
    return sum(inside) / max(windows * taps, 1)


def _operand(graph: SubgraphSpec, node: Node, position: int) -> TensorSpec:
    is_given = position < len(node.inputs) and node.inputs[position] != OPTIONAL
    return graph.tensors[node.inputs[position]] if is_given else NOTHING


def _data(graph: SubgraphSpec, node: Node) -> TensorSpec:
    return _operand(graph, node, DATA_AT.get(node.op, 0))


def _output(graph: SubgraphSpec, node: Node) -> TensorSpec:
    return graph.tensors[node.outputs[0]] if node.outputs else NOTHING


@cache
def _rates() -> dict[str, dict[str, float]]:
    with Path(__file__).with_suffix(".csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    return {row.pop("routine"): {loop: float(rate) for loop, rate in row.items() if rate} for row in rows}
