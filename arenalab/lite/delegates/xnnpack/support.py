"""Which nodes XNNPACK takes: one visit for each operator. Upstream: VisitNode."""

from collections.abc import Callable
from traceback import walk_tb

from arenalab.common.errors import KernelError, UnsupportedError
from arenalab.common.wording import printable
from arenalab.lite.delegates.delegate_kernel import Reply
from arenalab.lite.delegates.xnnpack import attention
from arenalab.lite.delegates.xnnpack.checks import (
    ANY,
    FLOAT,
    MOST_DIMENSIONS,
    NOT_HALF,
    QUANTIZED,
    Declined,
    Known,
    check_activation,
    check_bias,
    check_blocks,
    check_count,
    check_data,
    check_rank,
    check_ratio,
    check_same_scale,
    check_same_type,
    check_shape,
    check_static,
    check_type,
    check_weights,
    constant,
    is_by_channel,
    named,
    require,
)
from arenalab.runtime.op import Op
from arenalab.runtime.tensor import Tensor
from arenalab.trace.marks import Line

Visit = Callable[[Op, Known], None]
VISITS: dict[str, Visit] = {}
INSTEAD = {  # for operators that it lacks
    **dict.fromkeys(["SQUEEZE", "EXPAND_DIMS"], "a RESHAPE to a constant shape"),
    "PACK": "RESHAPE and CONCATENATION",
    "UNPACK": "SPLIT or SLICE, and RESHAPE",
    "SPLIT_V": "a SLICE for each output",
    "ADD_N": "a chain of ADD",
    "PADV2": "PAD, if zeros will do",
    "MIRROR_PAD": "PAD, if zeros will do",
    "RESIZE_NEAREST_NEIGHBOR": "RESIZE_BILINEAR, if the model bears it",
    "POW": "MUL or SQRT, for a square or a root",
    "LOG_SOFTMAX": "SOFTMAX and LOG",
    "SHAPE": "fixed input shapes, so that the converter can compute it",
}
LOW_BIT = ("int8", "int4", "int2")


def visit_node(op: Op, known: Known) -> Reply:
    try:
        visit = VISITS.get(attention.NAME if attention.is_attention(op) else op.name, visit_unknown)
        visit(op, known)
    except Declined as declined:
        visits = [(f.f_code, line) for f, line in walk_tb(declined.__traceback__) if f.f_code.co_filename == __file__]
        return Reply(False, declined.args[0], declined.args[1], Line(__file__, visits[-1][1]))
    except (KernelError, UnsupportedError, LookupError, ValueError, ZeroDivisionError):  # Prepare will say more
        return Reply(False, "its operands or options are not those of its operator")
    return Reply(True)


def visits(*ops: str) -> Callable[[Visit], Visit]:
    def register(visit: Visit) -> Visit:
        VISITS.update(dict.fromkeys(ops, visit))
        return visit

    return register


def visit_unknown(op: Op, known: Known) -> None:
    require(not op.node.callees, "control flow stays with LiteRT, though the subgraphs' own nodes are offered too")
    raise Declined(f"XNNPACK has no {printable(op.name)}", f"Use {INSTEAD[op.name]}." if op.name in INSTEAD else "")


# Element by element


@visits("ABS", "CEIL", "COS", "EXP", "FLOOR", "GELU", "HARD_SWISH", "LOG", "NEG", "RELU", "RELU6", "RELU_N1_TO_1")
@visits("ROUND", "RSQRT", "SIN", "SQRT", "SQUARE")
def visit_float_unary(op: Op, known: Known) -> None:
    check_shape(op.input(0))
    check_data([op.input(0), op.output], FLOAT)


@visits("LOGISTIC", "TANH", "ELU")
def visit_curve(op: Op, known: Known) -> None:
    check_shape(op.input(0))
    check_data([op.input(0), op.output], (*FLOAT, "int8") if op.name == "ELU" else ANY)


@visits("LEAKY_RELU")
def visit_leaky_relu(op: Op, known: Known) -> None:
    visit_curve(op, known)
    require(op.options["alpha"], "its slope is 0", "Use RELU.")
    if op.output.type in QUANTIZED:
        for slope in (1, abs(op.options["alpha"])):
            check_ratio(slope * op.input(0).scale / op.output.scale, 2**-8, 128.00001)


@visits("DEQUANTIZE")
def visit_dequantize(op: Op, known: Known) -> None:
    check_shape(op.input(0))
    check_data([op.input(0)], QUANTIZED)
    check_data([op.output], FLOAT)


@visits("QUANTIZE")
def visit_quantize(op: Op, known: Known) -> None:
    visit_curve(op, known)
    if op.input(0).type in QUANTIZED:
        check_same_type(op.input(0), op.output)
        check_ratio(op.input(0).scale / op.output.scale, 2**-8, 128.00001)


@visits("ADD", "SUB", "MUL", "DIV", "MAXIMUM", "MINIMUM", "PRELU", "SQUARED_DIFFERENCE")
def visit_binary(op: Op, known: Known) -> None:
    a, b, output = op.input(0), op.input(1), op.output
    check_shape(a)
    check_shape(b)
    check_data([a, b, output], ANY if op.name in ("ADD", "SUB", "MUL") else FLOAT)
    check_activation(op)
    if op.name == "PRELU":
        check_static(b, "slope", known)
    if op.name in ("ADD", "SUB", "MUL"):
        check_same_type(a, b, output)
    if output.type in QUANTIZED and op.name == "MUL":
        check_ratio(a.scale * b.scale / output.scale, 2**-16, 256)
    elif output.type in QUANTIZED:
        check_ratio(a.scale / output.scale, 2**-10, 256)
        check_ratio(b.scale / output.scale, 2**-10, 256)


@visits("SOFTMAX")
def visit_softmax(op: Op, known: Known) -> None:
    require(op.options["beta"] == 1, "its beta is not 1", "Multiply by beta in a node of its own.")
    check_data([op.input(0), op.output], FLOAT)


# With weights


@visits("CONV_2D", "DEPTHWISE_CONV_2D")
def visit_convolution(op: Op, known: Known) -> None:
    require(op.optional(2), "it has no bias", "Give it a bias of zeros.")
    input, filter, bias, is_depthwise = op.input(0), op.input(1), op.input(2), op.name != "CONV_2D"
    check_data([input, op.output])
    check_weights(filter, axis=3 if is_depthwise else 0)
    check_bias(bias)
    for tensor in (input, filter, op.output):
        check_shape(tensor, 4, 4)
    check_shape(bias, 1, 1)
    check_static(filter, "filter", known)
    check_static(bias, "bias", known)
    check_float_bias(filter, bias, known)
    check_same_type(input, op.output)
    if is_depthwise or (input.type, filter.type) != ("float32", "int8"):  # then the input is quantized on the fly
        check_same_type(input, filter)
    if is_depthwise:
        multiplier = op.options["depth_multiplier"]
        require(multiplier > 0 and filter.shape[3] % multiplier == 0, f"its depth multiplier is {multiplier}")
    check_activation(op)


@visits("FULLY_CONNECTED")
def visit_fully_connected(op: Op, known: Known) -> None:
    input, filter, bias = op.input(0), op.input(1), op.optional(2)
    require(op.node.version != 8, "its weights are sparse", "Convert the model without sparsity.")
    require(op.options["weights_format"] == "DEFAULT", "its weights are shuffled")
    check_data([input, op.output])
    check_shape(filter, 2, 2)
    if filter.spec.blocks:
        check_blocks(filter, filter.spec.blocks)
        check_type(input, FLOAT)
    else:
        check_weights(filter, axis=0, types=(*ANY, "int4", "int2"))
    check_static(filter, "filter", known, cure="Use BATCH_MATMUL, which takes two computed operands.")
    if bias:
        check_bias(bias)
        check_static(bias, "bias", known, cure="Add it in a node of its own.")
        check_float_bias(filter, bias, known)
    check_same_type(input, op.output)
    if filter.type not in LOW_BIT or input.type == "uint8":
        check_same_type(input, filter)
    if input.type == filter.type == "int8" and filter.quantization and len(filter.quantization.scales) == 1:
        require(filter.zero_point == 0, "its weights have a zero point", "Quantize the weights symmetrically.")
    per_byte = {"int4": 2, "int2": 4}.get(filter.type, 1)
    require(filter.shape[1] % per_byte == 0, f"a row of its {filter.type} weights does not end on a byte")
    check_activation(op)


def check_float_bias(filter: Tensor, bias: Tensor, known: Known) -> None:
    filter_type, bias_type = ("float16" if tensor.id in known.float16 else tensor.type for tensor in (filter, bias))
    if filter_type in FLOAT:
        require(bias_type in (filter_type, "float32"), f"its filter is stored as {filter_type}, its bias {bias_type}")


@visits("TRANSPOSE_CONV")
def visit_transpose_conv(op: Op, known: Known) -> None:
    filter, input, bias = op.input(1), op.input(2), op.optional(3)
    _, height, width, _ = constant(op.input(0), "output shape")
    check_data([input, op.output], NOT_HALF)
    check_weights(filter, axis=0)
    for tensor in (input, filter, op.output):
        check_shape(tensor, 4, 4)
    check_static(filter, "filter", known)
    if bias:
        check_bias(bias)
        check_static(bias, "bias", known)
    strides = op.options["stride_h"], op.options["stride_w"]
    for before, after, window, stride in zip(input.shape[1:], (height, width), filter.shape[1:], strides, strict=False):
        if op.options["padding"] == "SAME":
            require(before == -(-after // stride), "its output shape does not follow from the stored input shape")
            require(window >= stride, "its filter is smaller than its stride")
        else:
            require(window <= after, "its filter is larger than its output")
    check_activation(op)


@visits("BATCH_MATMUL")
def visit_batch_matmul(op: Op, known: Known) -> None:
    a, b = op.input(0), op.input(1)
    check_data([a, op.output])
    check_weights(b, axis=b.rank - (2 if op.options["adj_y"] else 1))
    require(min(a.rank, b.rank) >= 2, "an operand's stored rank is below 2")
    if (a.type, b.type) != ("float32", "int8"):
        check_same_type(a, b)
        require(not is_by_channel(b), f"{named(b)} has a scale per channel")
        require(b.type != "int8" or b.zero_point == 0, f"{named(b)}, its second operand, has a zero point")


# Windows and reductions


@visits("MAX_POOL_2D", "AVERAGE_POOL_2D")
def visit_pool(op: Op, known: Known) -> None:
    check_data([op.input(0), op.output], NOT_HALF if op.name == "MAX_POOL_2D" else FLOAT)
    for stride, window in (("stride_h", "filter_height"), ("stride_w", "filter_width")):
        require(0 < op.options[stride] <= op.options[window], "its stride is longer than its window")
    check_activation(op)


@visits("MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN")
def visit_reduce(op: Op, known: Known) -> None:
    check_data([op.input(0), op.output])
    axes = constant(op.input(1), "list of axes")
    require(op.input(1).rank <= 1 and 0 < len(axes) <= MOST_DIMENSIONS, f"it has {len(axes)} axes")
    require(op.input(0).rank or axes != [0], "its input is stored as a scalar")


@visits("RESIZE_BILINEAR")
def visit_resize_bilinear(op: Op, known: Known) -> None:
    check_data([op.input(0), op.output], NOT_HALF)
    check_shape(op.input(0), 4, 4)
    check_shape(op.output, 4, 4)
    constant(op.input(1), "new size")


# Moving data


@visits("RESHAPE")
def visit_reshape(op: Op, known: Known) -> None:
    check_data([op.input(0), op.output])
    check_shape(op.input(0))
    check_shape(op.output)
    if op.output.type in QUANTIZED:
        check_same_scale(op.input(0), op.output)
    shape = constant(op.input(1), "new shape") if len(op.inputs) > 1 else list(op.options.get("new_shape", ()))
    require(shape not in ([-1], [0]), "its new shape is [-1], which XNNPACK declines", "Spell out the length.")


@visits("CONCATENATION")
def visit_concatenation(op: Op, known: Known) -> None:
    check_count(op.inputs, 2, 5, "inputs", "Join them in stages, five at most in each." * (len(op.inputs) > 5))
    check_data([*op.inputs, op.output])
    require(all(op.options["axis"] < tensor.rank for tensor in op.inputs), "its axis is past an input's stored rank")
    if op.output.type == "uint8":
        check_same_scale(op.output, *op.inputs)


@visits("SPLIT")
def visit_split(op: Op, known: Known) -> None:
    check_count(op.outputs, 2, 4, "outputs", "Split it in stages, four at most in each." * (len(op.outputs) > 4))
    constant(op.input(0), "axis")
    check_data([op.input(1), *op.outputs])


@visits("PAD")
def visit_pad(op: Op, known: Known) -> None:
    check_data([op.input(0), op.output])
    check_shape(op.input(0), 1)
    check_shape(op.output, 1)
    require(min(constant(op.input(1), "padding")) >= 0, "its padding is negative")
    require(op.input(1).shape == (op.input(0).rank, 2), "its padding does not match the input's stored rank")


@visits("SLICE")
def visit_slice(op: Op, known: Known) -> None:
    check_data([op.input(0), op.output])
    check_rank(op.input(0))
    constant(op.input(1), "start", ("int32", "int64"))
    require(0 not in constant(op.input(2), "size", ("int32", "int64")), "its result is empty")


@visits("STRIDED_SLICE")
def visit_strided_slice(op: Op, known: Known) -> None:
    check_data([op.input(0), op.output])
    check_rank(op.input(0))
    masks = [op.options[mask] for mask in ("ellipsis_mask", "new_axis_mask", "shrink_axis_mask")]
    require(not any(masks), "it drops, adds or skips an axis", "Slice every axis by a range, as in x[:, 0:1].")
    require(set(constant(op.input(3), "strides")) <= {1}, "a stride is not 1")
    for position, what in enumerate(("start", "end"), 1):
        require(len(constant(op.input(position), what)) == op.input(0).rank, f"its {what} leaves out some axes")


@visits("TRANSPOSE")
def visit_transpose(op: Op, known: Known) -> None:
    check_data([op.input(0)])
    check_shape(op.input(0), 1)
    check_static(op.input(1), "permutation")


@visits("DEPTH_TO_SPACE", "SPACE_TO_DEPTH")
def visit_blocks(op: Op, known: Known) -> None:
    check_data([op.input(0), op.output], ANY if op.name == "DEPTH_TO_SPACE" else NOT_HALF)
    block = op.options["block_size"]
    require(block > 1, "its blocks are of one pixel")
    if op.name == "SPACE_TO_DEPTH":
        require(not any(n % block for n in op.input(0).shape[1:3]), "its blocks do not divide the stored input shape")


# Resource variables


@visits("VAR_HANDLE")
def visit_var_handle(op: Op, known: Known) -> None:
    known.variables[op.output.id] = None
    raise Declined("no node that XNNPACK takes uses the variable", "")


@visits("READ_VARIABLE", "ASSIGN_VARIABLE")
def visit_variable(op: Op, known: Known) -> None:
    handle, value = op.input(0), op.output if op.name == "READ_VARIABLE" else op.input(1)
    require(value.rank or op.name != "READ_VARIABLE", "the variable is a scalar, or of unknown shape")
    check_data([value])
    require(handle.id in known.variables, "the variable's handle comes from another subgraph")
    form = known.variables[handle.id] = known.variables[handle.id] or (value.type, value.shape)
    require(form == (value.type, value.shape), "the variable changes its type or shape")


# Custom operators


@visits("Convolution2DTransposeBias")
def visit_mediapipe_deconvolution(op: Op, known: Known) -> None:
    check_data([*op.inputs, op.output], ("float32",))
    for tensor in (op.input(0), op.input(1), op.output):
        check_shape(tensor, 4, 4)
    check_static(op.input(1), "filter", known)
    check_static(op.input(2), "bias", known)


@visits("MaxPoolingWithArgmax2D", "MaxUnpooling2D")
def visit_mediapipe_pool(op: Op, known: Known) -> None:
    check_data([op.input(0), op.output], ("float32",))
    for tensor in op.inputs + op.outputs:
        check_shape(tensor, 4, 4)
    options = op.node.custom_options  # a C struct of int32: the padding, two strides, then the window
    require(options[4:12] == options[12:20], "its stride differs from its window")


@visits(attention.NAME)
def visit_attention(op: Op, known: Known) -> None:
    for tensor in [*op.inputs, op.output]:
        check_type(tensor, ("float32",))
    query, key, value = op.inputs[:3]
    require(query.shape[-1] == key.shape[-1] == value.shape[-1], "its heads differ in size")
    if mask := op.optional(3):
        require(mask.shape[-1] == key.shape[1] == value.shape[1], "its mask is not as long as its keys")
