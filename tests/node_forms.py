"""One node of each operator in many forms: element types, ranks, broadcasts, options, operands and quantization.

The forms are those that the schema gives a meaning, whether or not a runtime takes them.
"""

from contextlib import suppress
from dataclasses import replace
from math import prod
from typing import NamedTuple
from unittest.mock import patch

import numpy as np

import micro_operators
from arenalab.builder import core
from arenalab.common.errors import KernelError
from arenalab.graph.elements import DTYPES, decode, encode
from arenalab.graph.flatbuffer.schema import default_options
from arenalab.graph.model import Quantization, TensorSpec
from arenalab.micro.operators.row import by_operator
from micro_operators import SCALES, Lone

COMMON_TYPES = ["float32", "int8", "uint8", "int16", "int32", "int64", "bool"]
TYPES = [*COMMON_TYPES, "float16", "bfloat16", "float64", "int4", "uint16", "uint32", "uint64", "string"]
TYPES += ["complex64", "complex128"]
RANKS = range(10)


class Form(NamedTuple):
    op: str
    type: str
    rank: int = 2
    variation: str = ""


class Shaped(Lone):
    """Its operands have a given rank, and its node further options."""

    def __init__(self, op, type, rank=2, options=()):
        super().__init__(op, type)
        self.rank, self.options = rank, dict(options)
        self.shape = ((2,) * rank + (3,))[1:]
        self.last = rank - 1

    def x(self, shape=None, type=None):
        return super().x(self.shape if shape is None else shape, type)

    def weights(self, shape, axis=None, type="int8", scale=1 / 512):
        """The older uint8 scheme has uint8 weights, with one scale."""
        return super().weights(shape, *((None, "uint8") if self.type == "uint8" else (axis, type)), scale)

    def bias(self, length, per_channel=True):
        return super().bias(length, per_channel and self.type != "uint8")

    def each(self, number):
        """One for each axis."""
        return np.full((self.rank, *np.shape(number)), number, np.int32)

    def scalar(self, value):
        return self.g.constant(np.array(str(value) if self.type == "string" else value), self.type)

    def node(self, *operands, **options):
        with patch.object(core, "inferred", lenient(core.inferred)):
            return super().node(*operands, **options | self.options)


def lenient(inferred):
    """A node that our own Prepare refuses is built all the same, for the real one to have its say."""

    def shapes(node, number, tensors, *rest):
        with suppress(KernelError):
            return inferred(node, number, tensors, *rest)
        return {}

    return shapes


def spread(n):
    """Two shapes that each broadcast along every other axis."""
    return [tuple(1 if axis % 2 == side else size for axis, size in enumerate(n.shape)) for side in (0, 1)]


def blocks(n):
    return n.node(n.x((2**n.rank, *[2] * n.last)), [2] * (n.rank - 2), [[0, 0]] * (n.rank - 2))


def recurrent(n):
    steps = (3,) * (n.op != "RNN")
    state = n.g.variable("state", (2, 4), n.type)
    weights = n.weights((4, 3)), n.weights((4, 4)), n.bias(4, per_channel=False)
    return n.node(n.x((2, *steps, 3)), *weights, state, activation="tanh")


def conv(n, depth=4, filter_depth=4):
    return n.node(n.x((1, 5, 5, depth)), n.weights((2, 2, 2, filter_depth), 0), n.bias(2))


def lstm(n, feature=""):
    def gates(make, present=True):
        return [make() if present and (gate or feature != "coupled") else None for gate in range(4)]

    steps, of_hidden = (2,) * (n.op != "LSTM"), n.scaled(1 / 128, 0)
    peepholes = gates(lambda: n.weights((4,), type="int16"), feature == "peephole")
    operands = [
        n.x((2, *steps, 3)),
        *gates(lambda: n.weights((4, 3))),
        *gates(lambda: n.weights((4, 4))),
        *peepholes[:2],
        peepholes[3],
        *gates(lambda: n.bias(4, per_channel=False)),
        n.weights((4, 4)) if feature == "projection" else None,
        None,
        hidden := n.g.variable("hidden", (2, 4), n.type, **of_hidden),
        n.g.variable("cell", (2, 4), **{"type": "int16", "scale": 2**-12} if n.quantized else {"type": n.type}),
        *gates(lambda: n.weights((4,), type="int16"), feature == "normalized"),
    ]
    inner = [n.g.tensor(TensorSpec("inner", (0,), n.type, hidden.spec.quantization)) for _ in range(5 * n.quantized)]
    n.options.pop("shape", None)
    operands = operands[:20] if feature == "twenty inputs" else operands
    return n.node(*operands, shape=(2, *steps, 4), activation="tanh", intermediates=inner, **of_hidden)


LSTMS = ["LSTM", "UNIDIRECTIONAL_SEQUENCE_LSTM"]
BINARY = (
    "ADD SUB MUL DIV FLOOR_DIV FLOOR_MOD POW ATAN2 MAXIMUM MINIMUM SQUARED_DIFFERENCE BITWISE_XOR RIGHT_SHIFT "
    "LOGICAL_AND LOGICAL_OR EQUAL NOT_EQUAL LESS LESS_EQUAL GREATER GREATER_EQUAL"
)
REDUCTIONS = "MEAN SUM REDUCE_MAX REDUCE_MIN REDUCE_PROD REDUCE_ALL REDUCE_ANY"
SEGMENTS = "UNSORTED_SEGMENT_SUM UNSORTED_SEGMENT_PROD UNSORTED_SEGMENT_MAX UNSORTED_SEGMENT_MIN"
# Those of one rank only.
FIXED = {
    "CONV_2D": conv,
    "DEPTHWISE_CONV_2D": lambda n: n.node(n.x((1, 5, 5, 3)), n.weights((1, 2, 2, 3), 3), n.bias(3)),
    "TRANSPOSE_CONV": lambda n: n.node(
        [1, 2, 2, 2], n.weights((2, 1, 1, 2), 0), n.x((1, 2, 2, 2)), n.bias(2), shape=(1, 2, 2, 2)
    ),
    "CONV_3D": lambda n: n.node(n.x((1, 3, 3, 3, 2)), n.weights((2, 2, 2, 2, 2)), n.bias(2, False)),
    "CONV_3D_TRANSPOSE": lambda n: n.node([1, 2, 2, 2, 2], n.weights((1, 1, 1, 2, 2)), n.x((1, 2, 2, 2, 2))),
    "RNN UNIDIRECTIONAL_SEQUENCE_RNN": recurrent,
    " ".join(LSTMS): lstm,
    "LOCAL_RESPONSE_NORMALIZATION": lambda n: n.node(n.x((1, 2, 2, 4)), radius=1, bias=1.0),
    "RANGE": lambda n: n.node(n.scalar(0), n.scalar(3), n.scalar(1), shape=(3,)),
    "UNIQUE": lambda n: n.node(n.x((3,))),
    "MULTINOMIAL": lambda n: n.node(n.x(), 2, shape=(2, 2)),
    "RANDOM_UNIFORM RANDOM_STANDARD_NORMAL": lambda n: n.node(n.x((2,))),
}
FIXED = by_operator(FIXED)
FIXED |= {
    op: micro_operators.RECIPES[op]
    for op in micro_operators.RECIPES
    if op.endswith(("_POOL_2D", "SVDF", "BROADCAST_ARGS", "_TO_SPACE", "_TO_DEPTH")) or op.startswith("RESIZE")
}
# The others, by the least rank that has a meaning.
RANKED = {
    "ABS CEIL COS ELU EXP FLOOR GELU HARD_SWISH LEAKY_RELU LOG LOGICAL_NOT NEG RELU RELU6 RELU_0_TO_1 RELU_N1_TO_1 "
    "ROUND RSQRT SIGN SIN SQRT SQUARE ZEROS_LIKE DEQUANTIZE REAL IMAG COMPLEX_ABS BITCAST": (
        0,
        lambda n: n.node(n.x()),
    ),
    f"{BINARY} ADD_N": (0, lambda n: n.node(n.x(), n.x())),
    "PRELU": (0, lambda n: n.node(n.x(), n.weights(n.shape))),
    "LOGISTIC": (0, lambda n: n.node(n.x(), **n.scaled(1 / 256, -128 * (n.type == "int8")))),
    "SOFTMAX": (1, lambda n: n.node(n.x(), **n.scaled(1 / 256, -128 * (n.type == "int8")))),
    "TANH": (0, lambda n: n.node(n.x(), **n.scaled(1 / 128, 128 * (n.type == "uint8")))),
    "L2_NORMALIZATION": (1, lambda n: n.node(n.x(), **n.scaled(1 / 128, 128 * (n.type == "uint8")))),
    "LOG_SOFTMAX": (1, lambda n: n.node(n.x(), **n.scaled(1 / 16, 127 + 128 * (n.type == "uint8")))),
    "FAKE_QUANT": (0, lambda n: n.node(n.x(), min=-1.0, max=1.0, num_bits=8)),
    "BUCKETIZE": (0, lambda n: n.node(n.x(), boundaries=[0.0, 1.0])),
    "CAST": (0, lambda n: n.node(n.x(), type="float32")),
    "QUANTIZE": (0, lambda n: n.node(n.g.input("x", n.shape, n.type, scale=0.07), type="int8", scale=0.1)),
    "SHAPE": (0, lambda n: n.node(n.x(), shape=(n.rank,))),
    "RANK": (0, lambda n: n.node(n.x(), shape=())),
    "SELECT SELECT_V2": (0, lambda n: n.node(n.x(type="bool"), x := n.x(), n.x(), outputs=[x.spec])),
    f"ARG_MAX ARG_MIN {REDUCTIONS}": (1, lambda n: n.node(n.x(), [n.last], shape=n.shape[:-1])),
    "TOPK_V2": (1, lambda n: n.node(n.x(), 2, shape=(*n.shape[:-1], 2))),
    "CUMSUM": (1, lambda n: n.node(n.x(), n.last)),
    "FULLY_CONNECTED": (1, lambda n: n.node(n.x(), n.weights((3, 3)), n.bias(3, False))),
    "BATCH_MATMUL": (2, lambda n: n.node(n.x((*n.shape[:-2], 3, 3)), n.x((*n.shape[:-2], 3, 3)))),
    "RESHAPE": (0, lambda n: n.node(n.x(), np.int32(n.shape[::-1]), shape=n.shape[::-1])),
    "BROADCAST_TO": (1, lambda n: n.node(n.x(spread(n)[0]), n.shape, shape=n.shape)),
    "SQUEEZE": (1, lambda n: n.node(n.x((1, *n.shape[1:])), shape=n.shape[1:])),
    "EXPAND_DIMS": (1, lambda n: n.node(n.x(n.shape[1:]), 0, shape=(1, *n.shape[1:]))),
    "REVERSE_V2": (1, lambda n: n.node(n.x(), [n.last])),
    "REVERSE_SEQUENCE": (2, lambda n: n.node(n.x(), [1, 2], seq_dim=1)),
    "TRANSPOSE": (0, lambda n: n.node(n.x(), np.arange(n.rank, dtype=np.int32)[::-1], shape=n.shape[::-1])),
    "TILE": (0, lambda n: n.node(n.x(), n.each(1))),
    "CONCATENATION": (1, lambda n: n.node(n.x(), n.x(), axis=n.last, shape=(*n.shape[:-1], 6))),
    "PACK": (1, lambda n: n.node(n.x(n.shape[1:]), n.x(n.shape[1:]), shape=(2, *n.shape[1:]))),
    "UNPACK": (1, lambda n: n.node(n.x(), num=3, axis=n.last, shape=n.shape[:-1])),
    "SPLIT": (1, lambda n: n.node(n.last, n.x(), num_splits=3, shape=(*n.shape[:-1], 1))),
    "SPLIT_V": (1, lambda n: n.node(n.x(), [1, 1, 1], n.last, num_splits=3, shape=(*n.shape[:-1], 1))),
    "SLICE": (1, lambda n: n.node(n.x(), n.each(1), n.each(1), shape=n.each(1))),
    "STRIDED_SLICE": (1, lambda n: n.node(n.x(), n.each(1), n.each(2), n.each(1), shape=n.each(1))),
    "DYNAMIC_UPDATE_SLICE": (1, lambda n: n.node(n.x(), n.x((1,) * n.rank), n.each(1))),
    "PAD MIRROR_PAD": (1, lambda n: n.node(n.x(), [*n.each([0, 0])[1:], [1, 1]], shape=(*n.shape[:-1], 5))),
    "PADV2": (1, lambda n: n.node(n.x(), [*n.each([0, 0])[1:], [1, 1]], n.x((1,)), shape=(*n.shape[:-1], 5))),
    "FILL": (1, lambda n: n.node(n.shape, n.x(()), shape=n.shape)),
    "GATHER": (1, lambda n: n.node(n.x(), [1, 0, 1], axis=n.last)),
    "GATHER_ND": (1, lambda n: n.node(n.x(), [n.each(1)], shape=(1,))),
    "EMBEDDING_LOOKUP": (2, lambda n: n.node([1, 0], n.x())),
    "SCATTER_ND": (1, lambda n: n.node([n.each(1)], n.x((1,)), n.shape, shape=n.shape)),
    "SPARSE_TO_DENSE": (1, lambda n: n.node([n.each(1)], n.shape, n.x((1,)), n.x(()), shape=n.shape)),
    "ONE_HOT": (1, lambda n: n.node(np.ones(n.shape[:-1], np.int32), 3, n.x(()), n.x(()), axis=-1, shape=n.shape)),
    "WHERE": (1, lambda n: n.node(n.x(), shape=(1, n.rank))),
    "MATRIX_DIAG": (1, lambda n: n.node(n.x(), shape=(*n.shape, 3))),
    "MATRIX_SET_DIAG": (2, lambda n: n.node(n.x(), n.x(n.shape[:-1]))),
    "SEGMENT_SUM": (2, lambda n: n.node(n.x(), [0, 1])),
    SEGMENTS: (2, lambda n: n.node(n.x(), [0, 1], 2)),
    "RFFT2D": (2, lambda n: n.node(n.x(), [2, 4])),
    "SPACE_TO_BATCH_ND BATCH_TO_SPACE_ND": (3, blocks),
}
RANKED = by_operator(RANKED)
OPERATORS = sorted(FIXED.keys() | RANKED.keys())

# Other operands, tried at every rank.
SHAPES = {
    "broadcast": dict.fromkeys(BINARY.split(), lambda n: n.node(*map(n.x, spread(n)), shape=n.shape))
    | {
        "PRELU": lambda n: n.node(n.x(), n.weights((3,))),
        "SELECT_V2": lambda n: n.node(n.x(spread(n)[0], "bool"), x := n.x(), n.x(spread(n)[1]), outputs=[x.spec]),
        "SELECT": lambda n: n.node(n.x(n.shape[:1], "bool"), x := n.x(), n.x(), outputs=[x.spec]),
        "BATCH_MATMUL": lambda n: n.node(n.x(), n.x((3, 3))),
    },
    "with a scalar": dict.fromkeys(BINARY.split(), lambda n: n.node(n.x(), n.x(()))),
    "all axes": dict.fromkeys(REDUCTIONS.split(), lambda n: n.node(n.x(), list(range(n.rank)), shape=()))
    | {"REVERSE_V2": lambda n: n.node(n.x(), list(range(n.rank)))},
    "outer axes": dict.fromkeys([*REDUCTIONS.split(), "REVERSE_V2"], lambda n: n.node(n.x(), [0, -1])),
    "first axis": {"GATHER_ND": lambda n: n.node(n.x(), [[1]], shape=(1, *n.shape[1:]))},
    "eleven": dict.fromkeys(["CONCATENATION", "PACK", "ADD_N"], lambda n: n.node(*(n.x() for _ in range(11)))),
    "empty": dict.fromkeys(["ABS", "RELU", "SHAPE"], lambda n: n.node(n.x((0, *n.shape[1:]))))
    | dict.fromkeys(["ADD", "CONCATENATION"], lambda n: n.node(n.x((0, *n.shape[1:])), n.x((1, *n.shape[1:])))),
    "batched": {"GATHER": lambda n: n.node(n.x((2, *n.shape)), [[1], [0]], axis=1, batch_dims=1)},
    **{
        feature: dict.fromkeys(LSTMS, lambda n, feature=feature: lstm(n, feature))
        for feature in ("coupled", "peephole", "projection", "normalized", "twenty inputs")
    },
    "groups": {"CONV_2D": lambda n: conv(n, 4, 2)},
}
# Options, besides each flag turned over and each activation.
OPTIONS = {
    "CONV_2D DEPTHWISE_CONV_2D": [{"dilation": 2}, {"stride": 2}, {"padding": "valid"}],
    "DEPTHWISE_CONV_2D": [{"depth_multiplier": 0}, {"depth_multiplier": 2}],
    "AVERAGE_POOL_2D MAX_POOL_2D L2_POOL_2D": [{"stride": 2}, {"padding": "valid"}],
    "CONCATENATION PACK UNPACK GATHER": [{"axis": -1, "shape": None}],
    "MIRROR_PAD": [{"mode": "symmetric"}],
    "SOFTMAX": [{"beta": 0.5}],
    "LEAKY_RELU": [{"alpha": 0.2}, {"alpha": 2.0}, {"alpha": -0.5}],
    "RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR": [{"align_corners": True, "half_pixel_centers": True}],
    "STRIDED_SLICE": [
        {f"{mask}_mask": 1, "shape": None} for mask in ("begin", "end", "ellipsis", "new_axis", "shrink_axis")
    ],
}
ACTIVATIONS = ("NONE", "RELU", "RELU6", "RELU_N1_TO_1", "TANH")
WEIGHTS = dict.fromkeys(["CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED", "TRANSPOSE_CONV", "BATCH_MATMUL"], (1,))
WEIGHTS |= {"PRELU": (1,), "SVDF": (1, 2), "RNN": (1, 2), "UNIDIRECTIONAL_SEQUENCE_RNN": (1, 2)}
WEIGHTS |= dict.fromkeys(LSTMS, range(1, 9))
BIASES = {"CONV_2D": 2, "DEPTHWISE_CONV_2D": 2, "FULLY_CONNECTED": 2, "TRANSPOSE_CONV": 3, "CONV_3D": 2}
OUTPUT_TYPES = by_operator(
    {
        "CAST QUANTIZE": TYPES,
        "SOFTMAX ARG_MAX ARG_MIN SHAPE MUL EMBEDDING_LOOKUP CONV_2D DEPTHWISE_CONV_2D FULLY_CONNECTED "
        "BATCH_MATMUL": COMMON_TYPES[1:6],
    }
)


def built(op, type, rank=2, recipe=None, options=()):
    recipe = recipe or FIXED.get(op) or RANKED[op][1]
    return recipe(Shaped(op, type, rank, options)).build()


def edited(model, indices, change):
    tensors = tuple(change(spec) if index in indices else spec for index, spec in enumerate(model.main.tensors))
    return replace(model, subgraphs=(replace(model.main, tensors=tensors),))


def with_node(model, **changes):
    return replace(model, subgraphs=(replace(model.main, nodes=(replace(model.main.nodes[0], **changes),)),))


def retyped(type, keeps_scale=True):
    def change(spec):
        data = spec.data and encode(abs(decode(spec.data, spec.type, spec.shape)), type)
        scales = spec.quantization.scales if spec.quantization else (1 / 16,)
        is_scaled = type.startswith(("int", "uint")) and keeps_scale
        axis = spec.quantization.axis if spec.quantization else 0
        quantization = Quantization(scales, (0,) * len(scales), axis) if is_scaled else None
        return replace(spec, type=type, data=data, quantization=quantization)

    return change


def requantized(factor=1, shift=0):
    def change(spec):
        scales, zero_points = spec.quantization.scales, spec.quantization.zero_points
        return replace(
            spec,
            quantization=replace(
                spec.quantization,
                scales=tuple(scale * factor for scale in scales),
                zero_points=tuple(zero + (shift if zero < 100 else -shift) for zero in zero_points),
            ),
        )

    return change


def per_channel(axis):
    def change(spec):
        count = spec.shape[axis]
        scales = tuple(spec.quantization.scales[0] * (1 + channel / 8) for channel in range(count))
        return replace(spec, quantization=Quantization(scales, (0,) * count, axis % len(spec.shape)))

    return change


def variations(op, type, rank):
    """Changes to one node, by name. Each is a function that gives the model."""
    plain = built(op, type, rank)
    [node], specs = plain.main.nodes, plain.main.tensors
    found = {}

    def edit(name, indices, change):
        found[name] = lambda: edited(plain, indices, change)

    flags = [{name: not value, "shape": None} for name, value in node.options.items() if isinstance(value, bool)]
    fused = [{"activation": name} for name in ACTIVATIONS if "fused_activation_function" in default_options(op)]
    for options in flags + fused + [each for ops, listed in OPTIONS.items() if op in ops.split() for each in listed]:
        name = " ".join(f"{key}={value}" for key, value in options.items() if key != "shape")
        found[name] = lambda options=options: built(op, type, rank, options=options)

    indexes = [i for i in node.inputs if i >= 0 and specs[i].data and specs[i].type == "int32"]
    indexes = [] if op == "RANGE" else [i for i in indexes if not specs[i].quantization]
    for index_type in ("int16", "int64") if indexes else ():
        edit(f"{index_type} indices", indexes, retyped(index_type, keeps_scale=False))
    for position, index in enumerate(node.inputs):
        if index >= 0 and specs[index].data:
            found[f"input {position} fed"] = lambda index=index: fed(plain, index)
    weights = [node.inputs[position] for position in WEIGHTS.get(op, ())]
    for other in ("float16", "int4", "int8", "uint8", "int16") if weights else ():
        edit(f"{other} weights", weights, retyped(other))
    if weights and type == "float32":
        edit("hybrid with a zero point", weights, lambda spec: requantized(shift=5)(retyped("int8")(spec)))
    if op == "SVDF" and type in SCALES:
        edit("a far coarser bias", node.inputs[3:4], requantized(factor=100))
        edit("int8 memory", node.inputs[2::2], retyped("int8"))
    if op in BIASES and type in SCALES:
        edit("a far coarser bias", node.inputs[BIASES[op] :], requantized(factor=1000))
    if op in BIASES:
        found["no bias"] = lambda: with_node(plain, inputs=node.inputs[: BIASES[op]])
        found["bias left out"] = lambda: with_node(plain, inputs=(*node.inputs[: BIASES[op]], -1))
        for other in ("int16", "int32", "int64") if type in SCALES else ():
            edit(f"{other} bias", node.inputs[BIASES[op] :], retyped(other))
    for other in OUTPUT_TYPES.get(op, ()):
        edit(f"{other} output", node.outputs, retyped(other, keeps_scale=op not in ("CAST", "ARG_MAX", "ARG_MIN")))

    scaled = [index for index in (*node.inputs, *node.outputs) if index >= 0 and specs[index].quantization]
    if scaled:
        edit("no scales", scaled, lambda spec: replace(spec, quantization=None))
        edit("all zero points moved", [i for i in scaled if not specs[i].data], requantized(shift=5))
    for place, index in [*enumerate(node.inputs[:4]), ("output", node.outputs[0])]:
        if index in scaled:
            edit(f"scale of {place}", [index], requantized(factor=1.3))
            edit(f"zero point of {place}", [index], requantized(shift=5))
    if node.outputs[0] in scaled:
        edit("a far finer output", node.outputs[:1], requantized(factor=2**-9))
    if op in ("FULLY_CONNECTED", "BATCH_MATMUL") and type in SCALES:
        edit("per channel", weights, per_channel(-1 if op == "BATCH_MATMUL" else 0))
    if type == "float32" and op in BIASES.keys() | {"BATCH_MATMUL"} and weights:
        axis = -1 if op in ("BATCH_MATMUL", "DEPTHWISE_CONV_2D") else 0
        edit("int8 weights per channel", weights, lambda spec: per_channel(axis)(retyped("int8")(spec)))

    if specs[node.outputs[0]].shape:
        edit("stored too large", node.outputs, lambda spec: replace(spec, shape=(*spec.shape[:-1], spec.shape[-1] + 1)))
        edit("stored flat", node.outputs, lambda spec: replace(spec, shape=(prod(spec.shape),)))
        edit("stored too small", node.outputs, lambda spec: replace(spec, shape=(1,) * len(spec.shape)))
    return found


def fed(model, index):
    """The constant becomes an input. Its values go with the model, for `inputs_of`."""
    main = edited(model, [index], lambda spec: replace(spec, data=None)).main
    values = {"fed": model.main.tensors[index].data}
    return replace(model, subgraphs=(replace(main, inputs=(*main.inputs, index)),), metadata=values)


def ranks_of(op):
    return [2] if op in FIXED else RANKS[RANKED[op][0] :]


def usual_rank(op):
    return max(2, ranks_of(op)[0])


def forms_of(op):
    yield from (Form(op, type, usual_rank(op)) for type in TYPES[len(COMMON_TYPES) :])
    for type in COMMON_TYPES:
        for rank in ranks_of(op):
            yield Form(op, type, rank)
            yield from (Form(op, type, rank, name) for name, ops in SHAPES.items() if op in ops and rank)
        yield from (Form(op, type, usual_rank(op), name) for name in variations(op, type, usual_rank(op)))


def model_of(form):
    if form.variation in SHAPES or not form.variation:
        return built(*form[:3], SHAPES.get(form.variation, {}).get(form.op))
    return variations(*form[:3])[form.variation]()


def inputs_of(model):
    """Small and above zero, so that no kernel objects to a value."""
    arrays = []
    for spec in (model.main.tensors[index] for index in model.main.inputs):
        steps = np.arange(prod(spec.shape)).reshape(spec.shape) % 3 + 1
        zero_point = spec.quantization.zero_points[0] if spec.quantization else 0
        arrays.append(np.asarray(steps + zero_point).astype("S1" if spec.type == "string" else DTYPES[spec.type]))
    if "fed" in model.metadata:
        arrays[-1] = decode(model.metadata["fed"], spec.type, spec.shape).copy()
    return arrays
