"""What the real LiteRT 2.4.1 refuses although arenalab can plan it. `tests/refusal_sweep.py` checks every table."""

from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any

from arenalab.common.errors import KernelError
from arenalab.common.obstacle import Obstacle
from arenalab.graph.elements import DTYPES
from arenalab.kernels.stablehlo.elementwise import combiner
from arenalab.lite.support.blocks import lacks_for_blocks
from arenalab.lite.support.wrong import wrong_result
from arenalab.runtime import cures
from arenalab.runtime.acceptance import (
    ANY,
    Accepts,
    Alike,
    bias_at_the_scale_of_the_sums,
    lack,
    neighbouring_axes,
    no_gap_for_the_bias,
)
from arenalab.runtime.op import Op
from arenalab.runtime.registry import builtin_kernel, find_kernel

# LiteRT takes the data in the types that the kernels here compute, with these differences.
ODD_TYPES = "float16 bfloat16 float64 uint16 uint32 uint64 complex64 bool"
MORE_TYPES = {
    "ATAN2 FLOOR GREATER LESS LOGISTIC MAXIMUM MINIMUM NEG ROUND TANH": "bfloat16",
    "BATCH_TO_SPACE_ND MIRROR_PAD SELECT SELECT_V2 SPACE_TO_BATCH_ND": ODD_TYPES,
    "RESIZE_NEAREST_NEIGHBOR": "float16 bfloat16 uint16 uint32 bool",
    "CONCATENATION": "int4",
    "QUANTIZE": "float16",
    "SUM": "bool",
    "REDUCE_PROD": "bool uint8",
    "FAKE_QUANT LSTM MATRIX_DIAG MATRIX_SET_DIAG UNIDIRECTIONAL_SEQUENCE_LSTM": " ".join(DTYPES),  # it never looks
}
FEWER_TYPES = {
    "ADD_N ZEROS_LIKE": "int8",
    "ONE_HOT SQUARED_DIFFERENCE": "int16",
    "LSTM": "int16",
    "UNIDIRECTIONAL_SEQUENCE_LSTM": "uint8 int16",
    "FILL STRIDED_SLICE TILE": "int4 complex128",
    "SLICE": "complex128",
    "TRANSPOSE": "string complex128",
    "BITCAST BROADCAST_TO DYNAMIC_UPDATE_SLICE EMBEDDING_LOOKUP": "string",
}
UNTRIED_TYPES = {"int2", "uint4", "float8_e4m3fn", "float8_e5m2"}  # nothing is said of a node that has one

# These three are by the data's type.
SAME = {type: type for type in ("float32", "int8", "uint8", "int16")}
HYBRID = "float32 int8 uint8"
WEIGHTS = {
    "CONV_2D": {"int8": "int8 int4", "uint8": "uint8 int8 int4 int16", "int16": "int8 int4"},
    "DEPTHWISE_CONV_2D": {"float32": "float32 int8", "int8": "int8 int4", "uint8": "uint8 int4", "int16": "int8 int4"},
    "TRANSPOSE_CONV": {"float32": "float32 int8", "int8": "int8", "uint8": "uint8", "int16": "int8"},
    "FULLY_CONNECTED": {
        "float32": f"{HYBRID} int4",
        "int8": "int8 uint8 int4",
        "uint8": "uint8 int8",
        "int16": "int8 uint8 int4 int16",
    },
    "BATCH_MATMUL": {"float32": "float32 int8", "int8": "int8", "int16": "int16 int8"},
    "LSTM RNN SVDF UNIDIRECTIONAL_SEQUENCE_LSTM UNIDIRECTIONAL_SEQUENCE_RNN": {ANY: HYBRID},
}
BIASES = {
    "FULLY_CONNECTED": {"int8": "int32 int64", "uint8": "int32 int64", "int16": "int64 int32"},
    "CONV_2D TRANSPOSE_CONV": {"int8": "int32", "uint8": "int32", "int16": "int64 int32"},
    "DEPTHWISE_CONV_2D": {"int8": "int32", "uint8": "int32", "int16": "int64"},
}
OUTPUTS = {
    "CONV_2D DEPTHWISE_CONV_2D": SAME,
    "FULLY_CONNECTED": dict.fromkeys(SAME, "int8 uint8 int16") | {"float32": "float32"},
    "COMPLEX_ABS IMAG REAL": {"complex64": "float32", "complex128": "float64"},
    "QUANTIZE": {
        "float32": "int8 uint8 int16 int4",
        "int8": "int8 uint8 int16",
        "uint8": "int8 uint8 int16",
        "int16": "int8 int16 int32",
        "int32": "int8 int16",
    },
}
INDICES = {
    "BATCH_TO_SPACE_ND CUMSUM EMBEDDING_LOOKUP MULTINOMIAL RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR REVERSE_V2 RFFT2D "
    "SCATTER_ND SEGMENT_SUM SPACE_TO_BATCH_ND STRIDED_SLICE TRANSPOSE "
    "UNSORTED_SEGMENT_MAX UNSORTED_SEGMENT_MIN UNSORTED_SEGMENT_PROD UNSORTED_SEGMENT_SUM": "int32",
    "ARG_MAX ARG_MIN BROADCAST_TO DYNAMIC_UPDATE_SLICE EXPAND_DIMS FILL MIRROR_PAD ONE_HOT REVERSE_SEQUENCE SLICE "
    "SPARSE_TO_DENSE SPLIT_V TILE": "int32 int64",
    "TOPK_V2": "int32 int16",
}
MOST_DIMENSIONS = {
    "SPARSE_TO_DENSE": 4,
    "PAD PADV2": 5,
    "DILATE REDUCE_WINDOW STABLEHLO_PAD STABLEHLO_REDUCE_WINDOW": 6,
    "DYNAMIC_UPDATE_SLICE REVERSE_V2 SQUEEZE TRANSPOSE": 8,
}
COMPARISONS = "EQUAL NOT_EQUAL LESS LESS_EQUAL GREATER GREATER_EQUAL"
MOST_BROADCAST = {
    f"ADD SUB MUL DIV FLOOR_DIV FLOOR_MOD POW MAXIMUM MINIMUM SQUARED_DIFFERENCE BITWISE_XOR RIGHT_SHIFT {COMPARISONS} "
    "LOGICAL_AND LOGICAL_OR PRELU SELECT_V2": 8
}

# The types that must be quantized, the operators whose int16 has no zero point, and what must be quantized alike.
SCALED = {COMPARISONS: "int8 uint8", "LOG LOGISTIC RSQRT SQRT SUB TANH": "int16", "SVDF": "int8"}
SYMMETRIC = {
    "ABS ADD BATCH_MATMUL BATCH_TO_SPACE_ND CONCATENATION CONV_2D DEPTHWISE_CONV_2D DEQUANTIZE EXP EXPAND_DIMS FILL "
    "FULLY_CONNECTED LEAKY_RELU LOG LOGISTIC MEAN MIRROR_PAD MUL REDUCE_MAX REDUCE_MIN REDUCE_PROD RELU RELU6 RSQRT "
    "SOFTMAX SPACE_TO_BATCH_ND SQRT SUB SUM TANH TRANSPOSE_CONV": True
}
ALIKE = {
    "BATCH_TO_SPACE_ND EXPAND_DIMS MIRROR_PAD SPACE_TO_BATCH_ND": Alike("int8 uint8 int16"),
    "FILL": Alike("int8 uint8 int16", inputs=slice(1, 2)),
    "PADV2": Alike("int8 uint8 int16", inputs=slice(2, 3)),
}


def a_bias(op: Op) -> Iterator[Obstacle]:
    if not op.optional(2):
        yield Obstacle(f"no {op.name} without a bias", cures.ZERO_BIAS)


def unshifted_bias(op: Op) -> Iterator[Obstacle]:
    if (bias := op.optional(2)) and bias.zero_point and bias.quantization and len(bias.quantization.scales) == 1:
        yield Obstacle(f"no {op.name} whose bias has a zero point", cures.QUANTIZE_AGAIN)


def one_scale_for_uint8(op: Op) -> Iterator[Obstacle]:
    weights = op.optional(1)
    if op.input(0).type == "uint8" and weights and weights.quantization and len(weights.quantization.scales) > 1:
        yield Obstacle(f"no uint8 {op.name} with a scale for each channel", cures.NO_UINT8)


def constant_integer_weights(op: Op) -> Iterator[Obstacle]:
    """Prepare works the input's zero point into the biases."""
    read_ahead = filter(None, map(op.optional, (*range(1, 5), *range(12, 16))))
    if op.input(0).type == "int8" and not all(tensor.is_constant for tensor in read_ahead):
        yield Obstacle(f"no int8 {op.name} whose weights or biases are computed", "Store them as constants")


def symmetric_hybrid_weights(op: Op) -> Iterator[Obstacle]:
    weights = op.input(1).quantization
    if op.input(0).type == "float32" != op.input(1).type and weights and any(weights.zero_points):
        yield Obstacle(f"no {op.name} for float32 data whose weights have a zero point", cures.QUANTIZE_AGAIN)


def uint8_in_the_basic_form(op: Op) -> Iterator[Obstacle]:
    if op.input(0).type == "uint8" and op.options["kernel_type"] != "BASIC":
        yield Obstacle(f"no uint8 {op.name} but in the BASIC form", cures.NO_UINT8)


def a_scale_for_each_hybrid_channel(op: Op) -> Iterator[Obstacle]:
    """It checks only the axis that the file names. wrong.py has what happens if that is the first."""
    weights, found = op.input(1), op.input(1).quantization
    is_hybrid = op.input(0).type == "float32" != weights.type
    if is_hybrid and found and 0 <= found.axis < weights.rank and len(found.scales) != weights.shape[found.axis]:
        yield Obstacle("no hybrid DEPTHWISE_CONV_2D with one scale for all channels", "Quantize the weights by channel")


def zero_points_to_merge(op: Op) -> Iterator[Obstacle]:
    """Without zero points it steps a null pointer from row to row, and crashes."""
    is_symmetric = op.input(1).type != "float32" and not op.options["asymmetric_quantize_inputs"]
    if is_symmetric and op.options["merge_outputs"] and op.options["time_major"] and op.input(0).shape[1] > 1:
        yield Obstacle(f"no hybrid {op.name} that merges a time-major batch", "Set asymmetric_quantize_inputs")


def one_row_to_merge(op: Op) -> Iterator[Obstacle]:
    """It finds a row's hidden state by the width of the merged output, and so writes outside the tensor."""
    if op.options["merge_outputs"] and not op.options["time_major"] and op.input(0).shape[0] > 1:
        yield Obstacle(f"no sound {op.name} that merges a batch-major batch", "Join its outputs with CONCATENATION")


def one_operator_to_combine(op: Op) -> Iterator[Obstacle]:
    try:
        combiner(op)
    except KernelError as error:
        yield Obstacle(f"no such {op.name}: {error}", cures.REWRITE)


def only_branches(op: Op) -> Iterator[Obstacle]:
    """Its Prepare takes every subgraph but the first for a branch."""
    graphs, counts = op.host.model.subgraphs[1:], (len(op.inputs) - 1, len(op.outputs))
    if any((len(graph.inputs), len(graph.outputs)) != counts for graph in graphs):
        yield Obstacle(f"no {op.name} beside a subgraph that is unlike its branches", "Use IF")
    if len({output.type for output in op.outputs}) > 1:
        yield Obstacle(f"no {op.name} with outputs of several types", "Use IF")


def one_rank(op: Op) -> Iterator[Obstacle]:
    if len({tensor.rank for tensor in op.inputs}) > 1:
        yield Obstacle(f"no {op.name} that broadcasts", "Give both inputs one shape, with BROADCAST_TO")


def strings_in_a_vector(op: Op) -> Iterator[Obstacle]:
    if op.input(0).type == "string" and op.input(0).rank != 1:
        yield Obstacle(f"no {op.name} of strings but from a vector", "Flatten them first")


def a_bias_if_optimized(op: Op) -> Iterator[Obstacle]:
    if op.optimized and op.input(0).type != "int16":
        yield from a_bias(op)


def no_bool_if_optimized(op: Op) -> Iterator[Obstacle]:
    if op.optimized and op.input(0).type == "bool":
        yield Obstacle(f"no optimized {op.name} for bool", "Use REDUCE_ANY or REDUCE_ALL")


def integer_svdf(op: Op) -> Iterator[Obstacle]:
    if op.input(0).type == "int8" and op.options["fused_activation_function"] != "RELU":
        yield Obstacle(f"no int8 {op.name} with another activation than RELU", cures.REWRITE)
    if op.input(0).type == "int8" and (times := op.optional(2)) and times.type != "int16":
        yield Obstacle(
            f"no int8 {op.name} with {times.type} time weights, only int16", "Plan it for Micro, which has that"
        )


RULES = {
    "ATAN2": (one_rank,),
    "BATCH_MATMUL": (symmetric_hybrid_weights,),
    "BIDIRECTIONAL_SEQUENCE_LSTM": (one_row_to_merge,),
    "BIDIRECTIONAL_SEQUENCE_RNN": (zero_points_to_merge,),
    "STABLEHLO_CASE": (only_branches,),
    "STABLEHLO_REDUCE_WINDOW STABLEHLO_SCATTER": (one_operator_to_combine,),
    "CONV_2D": (a_bias, unshifted_bias, bias_at_the_scale_of_the_sums),
    "DEPTHWISE_CONV_2D": (
        no_gap_for_the_bias,
        a_scale_for_each_hybrid_channel,
        a_bias_if_optimized,
        unshifted_bias,
        bias_at_the_scale_of_the_sums,
    ),
    "FULLY_CONNECTED": (one_scale_for_uint8, symmetric_hybrid_weights, bias_at_the_scale_of_the_sums),
    "TRANSPOSE_CONV": (bias_at_the_scale_of_the_sums,),
    "LSTM": (constant_integer_weights, uint8_in_the_basic_form),
    "UNIDIRECTIONAL_SEQUENCE_LSTM": (constant_integer_weights,),
    "GATHER": (strings_in_a_vector,),
    "REDUCE_MAX REDUCE_MIN REDUCE_PROD SUM": (no_bool_if_optimized,),
    "REVERSE_V2": (neighbouring_axes,),
    "SVDF": (integer_svdf,),
}


def rows(**tables: Mapping[str, Any]) -> dict[str, Accepts]:
    """Each operator's entries, from a table for each field. A table's key may list several operators."""
    found: dict[str, dict[str, Any]] = {}
    for field, table in tables.items():
        for ops, value in table.items():
            for op in ops.split():
                found.setdefault(op, {})[field] = value
    return {op: Accepts(**fields) for op, fields in found.items()}


_MORE, _FEWER = rows(types=MORE_TYPES), rows(types=FEWER_TYPES)
_ROWS = rows(
    weights=WEIGHTS,
    biases=BIASES,
    outputs=OUTPUTS,
    indices=INDICES,
    most_dimensions=MOST_DIMENSIONS,
    most_broadcast=MOST_BROADCAST,
    scaled=SCALED,
    symmetric=SYMMETRIC,
    alike=ALIKE,
    rules=RULES,
)


@cache
def accepted(op: str) -> Accepts:
    kernel, (row, more, fewer) = builtin_kernel(op), (table.get(op, Accepts()) for table in (_ROWS, _MORE, _FEWER))
    if not (kernel and (kernel.types or fewer.types)):
        return row
    computed = dict.fromkeys([*(kernel.types or DTYPES), *more.types.split()])
    return row._replace(types=" ".join(type for type in computed if type not in fewer.types.split()))


def note_obstacle(op: Op) -> None:
    """Say why the real LiteRT does not get past this node, or gets it wrong. Only a trace tells of it."""
    is_delegated = isinstance(op.node.stored, tuple)  # its delegate answers for it
    if op.host.recorder.on and not (op.obstacle or op.has_users_kernel or is_delegated):
        missing = _lack(op)
        op.obstacle = missing._replace(text=f"the real LiteRT has {missing.text}") if missing else wrong_result(op)


def _lack(op: Op) -> Obstacle | None:
    for tensor in op.inputs:
        if tensor.spec.blocks:
            return next(lacks_for_blocks(op, tensor, tensor.spec.blocks), None)
    missing = lack(op, accepted(op.name))
    return None if missing and any(tensor.type in UNTRIED_TYPES for tensor in op.inputs + op.outputs) else missing


def is_users(op: str) -> bool:
    kernel = find_kernel(op, "lite")
    return kernel is not None and not kernel.is_builtin
