"""Micro's reference kernels, a row for each operator: the memory that it takes, and the nodes that it runs.

`row.py` explains the fields. The sizes are those of the 64-bit `tflite-micro` package, and `tests/refusal_sweep.py`
tries every limit on that package. Micro does not look at an operator's version.
"""

from typing import Any

from arenalab.graph.compression import DECODE
from arenalab.micro.operators import needs, rules, signal_needs
from arenalab.micro.operators.needs import OUT, at
from arenalab.micro.operators.row import Row, by_operator
from arenalab.runtime import acceptance
from arenalab.runtime.acceptance import ANY, Accepts, Alike

FLOAT = "float32"
TO_INT8 = "float32 int8"
TO_INT16 = "float32 int8 int16"
TO_INT32 = "float32 int8 int16 int32"
TO_INT64 = "float32 int8 int16 int32 int64"
QUANTIZED = "int8 int16"

# By the data's type. Micro has no hybrid kernels, so float data needs float weights.
SAME = {"float32": "float32", "int8": "int8", "int16": "int16"}
WEIGHTS = {"float32": "float32", "int8": "int8", "int16": "int8"}
WEIGHTS_OR_INT4 = WEIGHTS | {"int8": "int8 int4"}

BROADCASTS = Accepts(most_dimensions=7)  # beyond that, the kernel overruns its own array of strides

LAYERS = {
    "CONV_2D": Row(
        options=(28, 4),
        kernel_data=80,
        needs=needs.convolution,
        looks=at(OUT, 0, 1, 0, 1, 2, OUT),
        looks_last=True,
        accepts=Accepts(TO_INT16, WEIGHTS_OR_INT4, biases={"int16": "int64 int32"}, outputs=SAME, scaled=QUANTIZED),
        unchecked=Accepts(biases={"int8": "int32"}, symmetric=True),
    ),
    "DEPTHWISE_CONV_2D": Row(
        options=(28, 4),
        kernel_data=80,
        needs=needs.convolution,
        looks=at(OUT, 0, 1, 0, 1, 2, OUT),
        looks_last=True,
        accepts=Accepts(TO_INT16, WEIGHTS_OR_INT4, scaled=QUANTIZED, rules=(acceptance.no_gap_for_the_bias,)),
        unchecked=Accepts(
            biases={"int8": "int32", "int16": "int64"}, outputs=SAME, symmetric=True, rules=(rules.stated_multiplier,)
        ),
    ),
    "TRANSPOSE_CONV": Row(
        options=(20, 4),
        kernel_data=88,
        needs=needs.transpose_conv,
        looks=needs.transpose_conv_looks,
        looks_last=True,
        accepts=Accepts(TO_INT16, WEIGHTS, outputs=SAME, scaled=QUANTIZED),
        unchecked=Accepts(biases={"int8": "int32", "int16": "int64 int16"}, symmetric=True),
    ),
    "FULLY_CONNECTED": Row(
        options=(32, 8),
        kernel_data=72,
        needs=needs.fully_connected,
        accepts=Accepts(
            TO_INT16, WEIGHTS_OR_INT4, outputs=SAME, scaled=QUANTIZED, rules=(acceptance.bias_at_the_scale_of_the_sums,)
        ),
        unchecked=Accepts(biases={"int8": "int32", "int16": "int64 int32"}, most_dimensions=7),
    ),
    "BATCH_MATMUL": Row(
        options=(3, 1),
        kernel_data=32,
        needs=needs.batch_matmul,
        accepts=Accepts(TO_INT16, weights=SAME, outputs=SAME, most_dimensions=5, symmetric=True),
        checks_output="shape",
    ),
    "AVERAGE_POOL_2D MAX_POOL_2D": Row(
        options=(40, 4), kernel_data=32, accepts=Accepts(TO_INT16, alike=Alike(QUANTIZED, tolerance=1e-6))
    ),
    "L2_POOL_2D": Row(options=(40, 4), needs=needs.shape_copy, accepts=Accepts(FLOAT)),
    "L2_NORMALIZATION": Row(
        options=(4, 4),
        kernel_data=4,
        accepts=Accepts(TO_INT8, most_dimensions=4, options={"fused_activation_function": ("NONE",)}),
    ),
    "SOFTMAX": Row(
        options=(4, 4),
        kernel_data=80,
        needs=needs.softmax,
        accepts=Accepts(
            TO_INT16, outputs=SAME | {"int8": "int8 int16"}, symmetric=True, rules=(rules.lowest_zero_point,)
        ),
        checks_as_litert=True,
    ),
    "LOG_SOFTMAX": Row(needs=needs.log_softmax, accepts=Accepts(TO_INT8), checks_output="shape", checks_as_litert=True),
    "RESIZE_BILINEAR": Row(
        options=(2, 1),
        accepts=Accepts(TO_INT8, indices="int32", constants=(1,)),
        checks_as_litert=True,
        obstacles=(rules.reads_past_the_edge,),
    ),
    "RESIZE_NEAREST_NEIGHBOR": Row(options=(2, 1), accepts=Accepts(TO_INT16, indices="int32", constants=(1,))),
    "SVDF": Row(
        options=(12, 4),
        kernel_data=36,
        needs=needs.svdf,
        accepts=Accepts(TO_INT8, WEIGHTS, rules=(rules.float_throughout, rules.bias_at_the_scale_of_the_memory)),
        checks_output="shape",
    ),
    "UNIDIRECTIONAL_SEQUENCE_LSTM": Row(
        options=(16, 4),
        kernel_data=688,
        needs=needs.lstm,
        accepts=Accepts(TO_INT16, weights={"int8": "int8", "int16": "int8"}, rules=(rules.plain_lstm,)),
        unchecked=Accepts(weights={"float32": "float32"}, options={"fused_activation_function": ("TANH",)}),
        checks_output="shape",
    ),
}

REDUCTIONS = {
    "MEAN SUM": Row(
        options=(1, 1),
        kernel_data=44,
        needs=needs.reduction,
        looks=needs.reduction_looks,
        accepts=Accepts(TO_INT16, indices="int32"),
    ),
    "REDUCE_MAX REDUCE_MIN": Row(
        options=(1, 1),
        kernel_data=44,
        needs=needs.reduction,
        looks=needs.reduction_looks,
        accepts=Accepts(TO_INT8, indices="int32", alike=Alike("int8")),
    ),
    "REDUCE_ALL": Row(
        options=(1, 1),
        kernel_data=44,
        needs=needs.reduction,
        looks=needs.reduction_looks,
        accepts=Accepts("bool", indices="int32"),
    ),
    "ARG_MAX ARG_MIN": Row(
        options=(4, 4), looks=at(), accepts=Accepts(TO_INT8, outputs={ANY: "int32"}, indices="int32")
    ),
    "CUMSUM": Row(
        options=(2, 1),
        needs=needs.cumsum,
        accepts=Accepts(TO_INT8, indices="int32", scaled="int8"),
        checks_output="shape",
    ),
}

ONE_OPERAND = {
    "ABS RSQRT": Row(kernel_data=28, accepts=Accepts(TO_INT16, scaled="int8", symmetric=True)),
    "CEIL EXP ROUND": Row(accepts=Accepts(FLOAT), checks_output="shape"),
    "COS LOG SIN SQRT SQUARE": Row(accepts=Accepts(FLOAT)),
    "FLOOR NEG": Row(looks=at(), accepts=Accepts(FLOAT)),
    "LOGICAL_NOT": Row(accepts=Accepts("bool")),
    "RELU": Row(kernel_data=28, accepts=Accepts(TO_INT16, symmetric=True)),
    "RELU6": Row(kernel_data=8, looks=at(0), accepts=Accepts(TO_INT16)),
    "LEAKY_RELU": Row(options=(4, 4), kernel_data=24, accepts=Accepts(TO_INT16)),
    "ELU": Row(kernel_data=256, accepts=Accepts(TO_INT8)),
    "HARD_SWISH": Row(kernel_data=20, accepts=Accepts(TO_INT8)),
    "LOGISTIC": Row(
        kernel_data=16, accepts=Accepts(TO_INT16, scaled=QUANTIZED, symmetric=True, rules=(rules.lowest_zero_point,))
    ),
    "TANH": Row(kernel_data=16, looks=at(0, 0, OUT), accepts=Accepts(TO_INT16, scaled="int16", symmetric=True)),
    "CAST": Row(options=(8, 4), accepts=Accepts(f"{TO_INT32} uint32 bool", outputs={ANY: f"{TO_INT32} uint32 bool"})),
    "QUANTIZE": Row(
        kernel_data=32,
        accepts=Accepts(
            "float32 int8 uint8 int16 int32",
            outputs={
                "float32": "int8 int16",
                "int8": "int8 uint8 int16 int32",
                "uint8": "int8",
                "int16": "int8 int16 int32",
                "int32": "int8 int16",
            },
        ),
        checks_as_litert=True,
    ),
    "DEQUANTIZE": Row(kernel_data=32, accepts=Accepts("int8 uint8 int16")),
    "ZEROS_LIKE": Row(accepts=Accepts("float32 int8 int32 int64")),
}

SEVERAL_OPERANDS = {
    "ADD": Row(
        options=(8, 4),
        kernel_data=60,
        accepts=Accepts(TO_INT32, scaled=QUANTIZED),
        unchecked=BROADCASTS,
        checks_output="size",
    ),
    "SUB": Row(
        options=(8, 4),
        kernel_data=52,
        accepts=Accepts(TO_INT32, scaled=QUANTIZED),
        unchecked=BROADCASTS,
        checks_output="size",
    ),
    "MUL": Row(options=(4, 4), kernel_data=36, accepts=Accepts(TO_INT32, symmetric=True), unchecked=BROADCASTS),
    "DIV": Row(
        options=(4, 4),
        kernel_data=28,
        accepts=Accepts("float32 int8 int32"),
        unchecked=BROADCASTS,
        checks_output="size",
    ),
    "FLOOR_DIV FLOOR_MOD": Row(accepts=Accepts(FLOAT), unchecked=BROADCASTS),
    "MAXIMUM MINIMUM": Row(looks=at(), accepts=Accepts(TO_INT64), unchecked=BROADCASTS, checks_output="size"),
    "SQUARED_DIFFERENCE": Row(
        kernel_data=112, accepts=Accepts(TO_INT32, scaled=QUANTIZED, symmetric=True), unchecked=BROADCASTS
    ),
    "PRELU": Row(
        kernel_data=28,
        accepts=Accepts(TO_INT16, weights={"int16": "int8"}, rules=(rules.few_float_dimensions,)),
        unchecked=BROADCASTS,
    ),
    "ADD_N": Row(
        needs=needs.add_n,
        accepts=Accepts(TO_INT8, scaled="int8", alike=Alike("int8", inputs=slice(None), output_too=False)),
    ),
    "EQUAL NOT_EQUAL": Row(
        kernel_data=32,
        looks=at(0, 1),
        accepts=Accepts("float32 int8 int32 int64 bool", scaled="int8"),
        unchecked=BROADCASTS,
    ),
    "GREATER": Row(
        kernel_data=32,
        looks=at(0, 1),
        accepts=Accepts(TO_INT64, scaled="int8"),
        unchecked=BROADCASTS._replace(types="float32 int8 int32 int64"),  # it never works out the scaling of int16
    ),
    "GREATER_EQUAL LESS LESS_EQUAL": Row(
        kernel_data=32, looks=at(0, 1), accepts=Accepts("float32 int8 int32 int64", scaled="int8"), unchecked=BROADCASTS
    ),
    "LOGICAL_AND LOGICAL_OR": Row(looks=at(), unchecked=BROADCASTS._replace(types="bool")),
    "SELECT_V2": Row(kernel_data=1, accepts=Accepts(TO_INT16), unchecked=BROADCASTS),
}

SHAPES = {
    "RESHAPE": Row(options=(36, 4), looks=at(0, OUT), accepts=Accepts(rules=(rules.as_many_elements,))),
    "SQUEEZE": Row(options=(36, 4), accepts=Accepts(most_dimensions=8), checks_output="shape"),
    "EXPAND_DIMS": Row(
        accepts=Accepts(TO_INT16, indices="int32", constants=(1,), most_dimensions=8), checks_output="shape"
    ),
    "SHAPE": Row(options=(4, 4), looks=at(), accepts=Accepts(outputs={ANY: "int32"})),
    "BROADCAST_ARGS": Row(accepts=Accepts("int32 int64")),
    "BROADCAST_TO": Row(
        accepts=Accepts(indices="int32 int64", constants=(1,), most_dimensions=5), checks_output="shape"
    ),
    "FILL": Row(accepts=Accepts("float32 int8 int32", constants=(0,)), checks_output="shape"),
    "TRANSPOSE": Row(
        accepts=Accepts(TO_INT16, constants=(1,), most_dimensions=5, rules=(rules.no_scalar,)),
        unchecked=Accepts(indices="int32"),
    ),
    "REVERSE_V2": Row(
        accepts=Accepts(
            "float32 int8 uint8 int16 int32 int64 bool",
            indices="int32",
            most_dimensions=6,
            rules=(acceptance.neighbouring_axes,),
        )
    ),
    "CONCATENATION": Row(
        options=(8, 4),
        kernel_data=80,
        looks=needs.concatenation_looks,
        accepts=Accepts(
            f"{TO_INT64} bool",
            most_dimensions=6,
            options={"fused_activation_function": ("NONE",)},
            symmetric=True,
            alike=Alike("int8", inputs=slice(None)),
            rules=(rules.few_tensors,),
        ),
    ),
    "PACK": Row(options=(8, 4), looks=at(), accepts=Accepts(TO_INT64)),
    "UNPACK": Row(options=(8, 4), looks=at(), accepts=Accepts(TO_INT32)),
    "SPLIT": Row(options=(4, 4), looks=at(0), accepts=Accepts(TO_INT32, constants=(0,))),
    "SPLIT_V": Row(
        options=(4, 4), looks=at(2), accepts=Accepts(TO_INT32, constants=(2,)), unchecked=Accepts(indices="int32")
    ),
    "SLICE": Row(accepts=Accepts(f"{TO_INT32} bool", indices="int32 int64", most_dimensions=5)),
    "STRIDED_SLICE": Row(
        options=(24, 4),
        kernel_data=84,
        accepts=Accepts(
            f"{TO_INT32} bool",
            indices="int32",
            constants=(1, 2, 3),
            most_dimensions=4,
            options={"ellipsis_mask": (0,), "new_axis_mask": (0,), "offset": (False,)},
        ),
        checks_output="shape",
    ),
    "DYNAMIC_UPDATE_SLICE": Row(accepts=Accepts(TO_INT32, indices="int32 int64", most_dimensions=6)),
    "PAD": Row(
        kernel_data=56,
        accepts=Accepts(TO_INT32, indices="int32", constants=(1,), most_dimensions=5),
        unchecked=Accepts(symmetric=True),
        checks_output="shape",
    ),
    "PADV2": Row(
        kernel_data=56,
        accepts=Accepts(
            TO_INT32, indices="int32", constants=(1,), most_dimensions=5, alike=Alike("int8", inputs=slice(2, 3))
        ),
        checks_output="shape",
    ),
    "MIRROR_PAD": Row(
        options=(4, 4),
        kernel_data=20,
        needs=needs.mirror_pad,
        accepts=Accepts(TO_INT8),
        unchecked=Accepts(indices="int32"),
    ),
    "GATHER": Row(options=(8, 4), needs=needs.shape_copy, accepts=Accepts(TO_INT8, indices="int32")),
    "GATHER_ND": Row(needs=needs.shape_copy, accepts=Accepts(TO_INT8, indices="int32", rules=(rules.few_coordinates,))),
    "EMBEDDING_LOOKUP": Row(
        needs=needs.embedding_lookup,
        accepts=Accepts(TO_INT8, outputs={"float32": FLOAT, "int8": TO_INT8}, indices="int32"),
    ),
    "DEPTH_TO_SPACE SPACE_TO_DEPTH": Row(options=(4, 4), needs=needs.shape_copy, accepts=Accepts(TO_INT8)),
    "BATCH_TO_SPACE_ND": Row(looks=at(0, OUT), accepts=Accepts(TO_INT8, most_dimensions=4)),
    "SPACE_TO_BATCH_ND": Row(
        kernel_data=4, looks=at(0, OUT), accepts=Accepts(TO_INT8, most_dimensions=4), obstacles=(rules.unset_padding,)
    ),
}

CONTROL = {
    "IF": Row(options=(8, 4), kernel_data=8, looks=at(0), needs_a_model=True),
    "WHILE": Row(options=(8, 4), kernel_data=8, looks=at(), needs_a_model=True),
    "CALL_ONCE": Row(options=(4, 4), kernel_data=8, looks=at(), needs_a_model=True),
    "VAR_HANDLE": Row(options=(16, 8), kernel_data=4, looks=at(), needs_a_model=True),
    "READ_VARIABLE": Row(looks=at(0), needs_a_model=True),
    "ASSIGN_VARIABLE": Row(kernel_data=4, looks=at(1), needs_a_model=True),
}

CUSTOM = {
    DECODE: Row(needs=needs.decode),
    "CIRCULAR_BUFFER": Row(kernel_data=8, accepts=Accepts("int8")),
    "TFLite_Detection_PostProcess": Row(kernel_data=112, needs=needs.detection_postprocess, looks=at(0, 1, 2)),
}


def _signal(types: str, **memory: Any) -> Row:
    """Only Micro has these operators, so the checks in `kernels/signal/` are its own."""
    return Row(accepts=Accepts(types), checks_as_litert=True, **memory)


SIGNAL = {
    "SignalWindow SignalEnergy": _signal("int16", kernel_data=8),
    "SignalFftAutoScale": _signal("int16"),
    "SignalRfft": _signal("float32 int16 int32", init_needs=signal_needs.transform_data, needs=signal_needs.rfft),
    "SignalIrfft": _signal("float32 int16 int32", init_needs=signal_needs.transform_data),
    "SignalFilterBank": _signal("uint32", init_needs=signal_needs.filter_bank_data),
    "SignalFilterBankSquareRoot": _signal("uint64"),
    "SignalFilterBankSpectralSubtraction": _signal("uint32", init_needs=signal_needs.subtraction_data),
    "SignalPCAN": _signal("uint32", kernel_data=4),
    "SignalFilterBankLog": _signal("uint32", kernel_data=8),
    "SignalStacker": _signal("int16", init_needs=signal_needs.stacker_data),
    "SignalDelay": _signal("int16", init_needs=signal_needs.delay_data, needs=signal_needs.delay),
    "SignalFramer": _signal("int16", init_needs=signal_needs.framer_data, needs=signal_needs.framer),
    "SignalOverlapAdd": _signal("float32 int16", init_needs=signal_needs.overlap_data, needs=signal_needs.overlap_add),
}

OPERATORS = by_operator(LAYERS | REDUCTIONS | ONE_OPERAND | SEVERAL_OPERANDS | SHAPES | CONTROL | CUSTOM | SIGNAL)
