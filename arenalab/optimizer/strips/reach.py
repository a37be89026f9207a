"""Which rows of its input a node needs for some rows of its output.

A map is a tensor of batch × height × width × channels. "Rows" are its slices along one axis, 1 or 2.
"""

from typing import NamedTuple

import numpy as np

from arenalab.graph.elements import decode
from arenalab.graph.model import OPTIONAL, Node, SubgraphSpec, TensorSpec

TYPES = ("float32", "int8", "int16")  # those that Micro can both slice and join
CONVOLUTIONS = ("CONV_2D", "DEPTHWISE_CONV_2D")
POOLS = ("AVERAGE_POOL_2D", "MAX_POOL_2D", "L2_POOL_2D")
PADS = ("PAD", "PADV2", "MIRROR_PAD")
# An output pixel depends on that pixel of the inputs alone. DIV and RSQRT are missing because a spoiled row could
# make them fail.
_BY_PIXEL = """ABS ADD ADD_N CAST CEIL CONCATENATION COS DEQUANTIZE ELU EXP FLOOR HARD_SWISH L2_NORMALIZATION LEAKY_RELU
    LOGISTIC MAXIMUM MINIMUM MUL NEG PRELU QUANTIZE RELU RELU6 RELU_N1_TO_1 ROUND SIN SOFTMAX SQUARE SQUARED_DIFFERENCE
    SUB TANH"""
BY_PIXEL = tuple(_BY_PIXEL.split())


class Reach(NamedTuple):
    """Output row r is made of `span` rows of the padded input, from row r × `stride` on."""

    length: int  # of the input
    span: int = 1
    stride: int = 1
    before: int = 0  # rows of padding
    after: int = 0
    is_same: bool = False  # the node pads whatever it is given, so it spoils the rows at a strip's edges
    fewest: int = 1  # rows that it can run on

    def needs(self, output: range) -> range:
        """The input rows to run it on, for these output rows to come out right."""
        start = output.start * self.stride - self.before
        stop = (output.stop - 1) * self.stride - self.before + self.span
        start, stop = max(0, min(start, self.length - self.fewest)), min(self.length, max(stop, self.fewest))
        if self.is_same:
            start, stop = start - start % self.stride, stop + (self.length - stop) % self.stride
        return range(start, stop)

    def is_in_step(self, rows: range) -> bool:
        """Whether the windows fall on these rows as they do on the whole map. SAME's padding depends on the length."""
        return rows.start % self.stride == 0 and not (self.is_same and (self.length - rows.stop) % self.stride)

    def padding(self, rows: range) -> tuple[int, int]:
        """What is added before and after these rows. A PAD adds rows only at the true edges of the map."""
        return (
            self.before if self.is_same or rows.start == 0 else 0,
            self.after if self.is_same or rows.stop == self.length else 0,
        )

    def gives(self, rows: range) -> range:
        """The output rows that it writes when run on these, spoiled ones included."""
        before, after = self.padding(rows)
        start = (rows.start + self.before - before) // self.stride
        return range(start, start + (before + len(rows) + after - self.span) // self.stride + 1)


def reach_of(graph: SubgraphSpec, node: Node, axis: int) -> Reach:
    if node.op in BY_PIXEL:
        return Reach(graph.tensors[node.outputs[0]].shape[axis])
    length = graph.tensors[node.inputs[0]].shape[axis]
    if node.op in PADS:
        before, after = paddings_of(graph, node)[axis].tolist()
        fewest = min(max(before, after) + 1, length) if node.op == "MIRROR_PAD" else 1  # it copies rows of its input
        return Reach(length, before=before, after=after, fewest=fewest)
    side, options = " hw"[axis], node.options
    if node.op in POOLS:
        span = options["filter_height" if axis == 1 else "filter_width"]
    else:
        span = (graph.tensors[node.inputs[1]].shape[axis] - 1) * options[f"dilation_{side}_factor"] + 1
    stride = options[f"stride_{side}"]
    if options["padding"] == "VALID":
        return Reach(length, span, stride)
    padding = max((length - 1) // stride * stride + span - length, 0)
    return Reach(length, span, stride, padding // 2, padding - padding // 2, is_same=True)


def paddings_of(graph: SubgraphSpec, pad: Node) -> np.ndarray:
    """Before and after, for each axis."""
    amounts = graph.tensors[pad.inputs[1]]
    return decode(amounts.data or b"", amounts.type, amounts.shape)


def same_paddings(graph: SubgraphSpec, node: Node) -> np.ndarray:
    """Those of the PAD that a SAME convolution implies."""
    sides = [reach_of(graph, node, axis) for axis in (1, 2)]
    return np.array([(0, 0), *((side.before, side.after) for side in sides), (0, 0)])


def maps_of(graph: SubgraphSpec, node: Node, axis: int) -> tuple[int, ...]:
    """The inputs that are cut into strips. The others, such as weights or a scale for each channel, are used whole."""
    if node.op not in BY_PIXEL:
        return node.inputs[:1]
    return tuple(index for index in node.inputs if _length(graph.tensors[index], axis) > 1)


def obstacle(graph: SubgraphSpec, node: Node, axis: int) -> str:
    """Why a node cannot run in strips. Empty if it can."""
    if node.is_custom or node.op not in (*CONVOLUTIONS, *POOLS, *PADS, *BY_PIXEL):
        return "it is no convolution, pool, padding or element-wise operator"
    operands = [graph.tensors[index] for index in node.inputs if index != OPTIONAL]
    least = 2 if node.op in (*CONVOLUTIONS, *PADS) else 1
    if len(node.outputs) != 1 or len(node.inputs) < least or OPTIONAL in node.inputs[:least]:
        return "it lacks an operand or has several outputs"
    output = graph.tensors[node.outputs[0]]
    maps = [output, *(graph.tensors[index] for index in maps_of(graph, node, axis))]
    if any(len(each.shape) != 4 or 0 in each.shape for each in maps):
        return "it does not work on maps of batch × height × width × channels"
    if output.shape[axis] < 2 or len(maps) < 2:
        return "its output is a single row"
    if types := [each.type for each in maps if each.type not in TYPES]:
        return f"Micro cannot slice {types[0]}"
    if any(each.shape_signature and -1 in each.shape_signature[1:3] for each in maps):
        return "its height or width is left open, and strips would fix them"
    if any(each.is_variable for each in operands) or any(each.data is not None for each in maps):
        return "it reads a variable, or a constant as large as the map"
    if any(each.quantization and len(each.quantization.scales) > 1 for each in maps):
        return "its maps have a scale for each channel"
    if node.op in CONVOLUTIONS and operands[0].type == "float32" != operands[1].type:
        return "it quantizes its input by the range of the whole map"
    if node.op == "CONCATENATION" and node.options["axis"] not in (3, -1):
        return "it joins maps along another axis than the channels"
    if node.op not in BY_PIXEL and any(each.data is None for each in operands[1:]):
        return "its weights or amounts are computed"
    if not shapes_agree(graph, node, axis):
        return "its stored shapes are not those that its options give"
    return ""


def can_be_padded(graph: SubgraphSpec, node: Node, axis: int) -> bool:
    """Not a pool, which leaves its padding out and does not take it for zeros."""
    if node.op not in CONVOLUTIONS or not shapes_agree(graph, node, 3 - axis):
        return False
    reach = reach_of(graph, node, axis)
    return reach.is_same and reach.span > 1


def shapes_agree(graph: SubgraphSpec, node: Node, axis: int) -> bool:
    if node.op in CONVOLUTIONS and len(graph.tensors[node.inputs[1]].shape) != 4:
        return False
    if node.op in PADS and graph.tensors[node.inputs[1]].shape != (4, 2):
        return False
    if any(value < 1 for name, value in node.options.items() if name.startswith(("stride", "dilation", "filter"))):
        return False
    reach, output = reach_of(graph, node, axis), graph.tensors[node.outputs[0]]
    lengths = {graph.tensors[index].shape[axis] for index in maps_of(graph, node, axis)}
    is_whole = reach.gives(range(reach.length)) == range(output.shape[axis])
    return is_whole and lengths == {reach.length} and min(reach.before, reach.after) >= 0


def _length(tensor: TensorSpec, axis: int) -> int:
    """Along an axis of the map that it is broadcast to."""
    return (1, 1, 1, 1, *tensor.shape)[axis - 4]
