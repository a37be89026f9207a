"""From a partition's nodes to XNNPACK's operators. Most become one, and some bring a value of their own."""

from math import prod

from arenalab.graph.elements import Shape
from arenalab.lite.delegates.delegate_kernel import Partition
from arenalab.lite.delegates.xnnpack import attention
from arenalab.lite.delegates.xnnpack.checks import FLOAT, Known
from arenalab.lite.delegates.xnnpack.graph import Operator, XnnGraph, XnnValue
from arenalab.lite.delegates.xnnpack.workspace import rounded
from arenalab.runtime.op import Op
from arenalab.runtime.tensor import Tensor

BINARY = ("ADD", "SUB", "MUL", "DIV", "MAXIMUM", "MINIMUM", "PRELU", "SQUARED_DIFFERENCE")
CLAMPS = ("RELU", "RELU6", "RELU_N1_TO_1")
ONE_OPERAND = {  # any other input of these is built into the operator
    **dict.fromkeys(["MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN"], "reduce"),
    **dict.fromkeys(["SLICE", "STRIDED_SLICE", "DEPTH_TO_SPACE", "SPACE_TO_DEPTH"], "move"),
    **dict.fromkeys(["MAX_POOL_2D", "AVERAGE_POOL_2D"], "pool"),
    "MaxPoolingWithArgmax2D": "argmax pool",
    "PAD": "pad",
    "RESHAPE": "reshape",
    "RESIZE_BILINEAR": "resize",
    "SOFTMAX": "softmax",
    "TRANSPOSE": "transpose",
}
SPARE_SCALES = 15  # kernels read this many past the end


def define_subgraph(partition: Partition, known: Known) -> XnnGraph:
    graph = XnnGraph(partition)
    values = graph.define_tensors()
    for tensor, value in values.items():
        if tensor.id in known.quasi_static:
            value.is_static, value.is_input, value.is_output = True, False, False
        elif tensor.type == "resource":
            value.is_input = value.is_output = False  # until a node reads or assigns it
    for op, stored in zip(partition.ops, partition.stored, strict=True):
        if op.outputs and op.output.id in known.quasi_static:
            graph.unpacked += 0 if op.output.id in known.float16 else op.output.bytes
        elif op.name != "VAR_HANDLE":
            Lowering(graph, values, op, stored).define()
    return graph


class Lowering:
    """Of one node."""

    def __init__(self, graph: XnnGraph, values: dict[Tensor, XnnValue], op: Op, stored: int) -> None:
        self.graph, self.op, self.stored = graph, op, stored
        self.inputs = [values[tensor] for tensor in op.inputs]
        self.outputs = [values[tensor] for tensor in op.outputs]

    def define(self) -> None:
        op, inputs, options = self.op, self.inputs, self.op.options
        if op.name in BINARY:
            self.binary()
        elif op.name in ("CONV_2D", "FULLY_CONNECTED", "BATCH_MATMUL"):
            {"CONV_2D": self.convolution, "FULLY_CONNECTED": self.dense, "BATCH_MATMUL": self.matmul}[op.name]()
        elif op.name == "DEPTHWISE_CONV_2D":
            self.add("depthwise", inputs)
        elif op.name == "TRANSPOSE_CONV":
            self.add("deconvolution", [self.quantized(inputs[2], inputs[1]), inputs[1], *inputs[3:]])
        elif op.name == "Convolution2DTransposeBias":
            self.add("deconvolution", inputs)
        elif op.name in ("CONCATENATION", "MaxUnpooling2D", "SPLIT"):
            self.add("move", inputs[1:] if op.name == "SPLIT" else inputs)
        elif op.name in ("READ_VARIABLE", "ASSIGN_VARIABLE"):
            self.variable()
        elif attention.is_attention(op):
            self.attention()
        elif options.get("filter_height") == options.get("filter_width") == 1:  # a pool over one pixel
            self.add("unary", inputs, function="copy" if options["fused_activation_function"] == "NONE" else "clamp")
        elif op.name in ONE_OPERAND:
            self.add(ONE_OPERAND[op.name], inputs[:1], function=op.name)
        else:
            self.add("unary", inputs, function="clamp" if op.name in CLAMPS else op.name)

    def add(self, type: str, inputs: list[XnnValue], output: XnnValue | None = None, function: str = "") -> None:
        outputs = [output] if output else self.outputs
        self.graph.add(Operator(type, inputs, outputs, self.op, self.stored, function))

    def step(self, type: str, inputs: list[XnnValue], name: str, shape: Shape, element: str = "") -> XnnValue:
        """An operator that writes a new value."""
        value = XnnValue(f"{name}@{self.stored}", element or inputs[0].type, shape)
        self.graph.values.append(value)
        self.add(type, inputs, value, self.op.name if type == "binary" else "")
        return value

    def binary(self) -> None:
        if self.op.options.get("fused_activation_function", "NONE") == "NONE":
            self.add("binary", self.inputs, function=self.op.name)
        else:
            self.add("unary", [self.step("binary", self.inputs, "unclamped", self.outputs[0].shape)], function="clamp")

    def convolution(self) -> None:
        input, filter, bias = self.inputs
        out_channels, height, width, in_channels = filter.shape
        is_pointwise = height == width == self.op.options["stride_h"] == self.op.options["stride_w"] == 1
        if is_pointwise and in_channels == input.shape[3] and in_channels + out_channels > 2:
            self.add("dense", self.inputs)
        else:
            self.add("convolution", [self.quantized(input, filter), filter, bias])

    def dense(self) -> None:
        input, filter, *bias = self.inputs
        if not self.op.options["keep_num_dims"]:
            input = self.step("reshape", [input], "rows", (prod(input.shape) // filter.shape[1], filter.shape[1]))
        self.add("dense", [input, filter, *bias])

    def matmul(self) -> None:
        a, b = self.inputs
        if self.op.options["adj_x"]:
            a = self.step("transpose", [a], "transposed", (*a.shape[:-2], a.shape[-1], a.shape[-2]))
        self.add("matmul", [a, b])

    def quantized(self, input: XnnValue, filter: XnnValue) -> XnnValue:
        """A float image that meets int8 weights is quantized first, with a scale, a zero point and a sum for each."""
        if input.type not in FLOAT or filter.type != "int8":
            return input
        value = self.step("convert", [input], "quantized", input.shape, "int8")
        value.extra_bytes = sum(rounded((input.shape[0] + SPARE_SCALES) * bytes) for bytes in (8, 4))
        return value

    def variable(self) -> None:
        variable = self.inputs[0]
        if self.op.name == "READ_VARIABLE":
            variable.is_input = True
            self.add("copy", [variable])
        else:
            variable.is_output = True
            self.add("copy", self.inputs[1:], variable)

    def attention(self) -> None:
        """The heads go to the front, and the table of logits is there in full."""
        query, key, value, *mask = self.inputs
        (batch, length, heads, depth), (_, keys, groups, _) = query.shape, key.shape
        by_head, table = (batch, heads, length, depth), (batch, heads, length, keys)
        query = self.step("transpose", [self.step("unary", [query], "scaled", query.shape)], "queries", by_head)
        key = self.step("transpose", [key], "keys", (batch, groups, keys, depth))
        logits = self.step("matmul", [query, key], "logits", table)
        if mask:
            logits = self.step("binary", [*mask, logits], "masked", table)
        weights = self.step("softmax", [logits], "weights", table)
        value = self.step("transpose", [value], "values", (batch, groups, depth, keys))
        self.add("transpose", [self.step("matmul", [weights, value], "mixed", by_head)])
