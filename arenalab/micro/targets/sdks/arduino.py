"""Arduino's library, Arduino_TensorFlowLite: Micro and CMSIS-NN as they were in February 2023."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from arenalab.common.obstacle import Obstacle, Weight
from arenalab.micro.allocator import Request
from arenalab.micro.operators import needs
from arenalab.micro.operators.needs import Needs, Scratch, per_channel
from arenalab.micro.operators.row import changed, stricter, with_faults
from arenalab.micro.operators.table import SIGNAL
from arenalab.micro.support.node_obstacles import BY_GROUP, wrong
from arenalab.micro.support.refusals import node_name
from arenalab.micro.targets import cmsis_nn, geometry
from arenalab.micro.targets.records import Records
from arenalab.micro.targets.reference import CORTEX_M
from arenalab.micro.targets.sdks import older
from arenalab.micro.targets.target import Sdk, Target
from arenalab.runtime.op import Op
from arenalab.runtime.tensor import Tensor

LONGEST_INT16_WINDOW = 511  # a longer one goes to a routine that copies nothing


def conv_2d(op: Op, records: Records, dsp: bool) -> Needs:
    type = op.input(0).type
    if type in ("int8", "int16"):
        conv = geometry.convolution(op)
        yield from needs.convolution(op, records)
        is_product = conv.taps == conv.y.stride == conv.x.stride == 1 and not conv.is_dilated
        is_fast = dsp and conv.window <= LONGEST_INT16_WINDOW and not conv.is_dilated
        if not is_product if type == "int8" else is_fast:
            yield Scratch("im2col", 2 * conv.window, "int16", cmsis_nn.columns(2, conv, "as int16"))


def depthwise_conv_2d(op: Op, records: Records, dsp: bool) -> Needs:
    if op.input(0).type in ("int8", "int16"):
        conv = geometry.convolution(op)
        yield from needs.convolution(op, records)
        is_plain = conv.channels == conv.filters and conv.batches == 1 and not conv.is_dilated
        if dsp and is_plain and op.input(0).type == "int8":
            yield Scratch("im2col", conv.window, "int16", f"one window of {conv.window:,} values, widened to int16")


def fully_connected(op: Op, records: Records) -> Needs:
    if op.input(0).type == "int8" and cmsis_nn.runs_as_convolution(op):
        yield from per_channel(op.output.shape[-1])
    yield from needs.unpacked(op.input(1))


def concatenation(op: Op, records: Records) -> Needs:
    if op.output.type == "int8":
        yield from [Request("inputs' scales", 4 * len(op.inputs))] * 2


def concatenation_looks(op: Op) -> list[Tensor]:
    return needs.concatenation_looks(op) + op.outputs + op.inputs * any(y.type == "int8" for y in op.outputs)


def not_of_scalars(op: Op) -> Iterator[Obstacle]:
    """Its Prepare returns early, and leaves descriptions that are never freed."""
    if all(tensor.size == 1 for tensor in op.inputs):
        yield Obstacle(f"no {op.name} of single values", "Broadcast one operand to two values, and slice the result")


def no_groups(op: Op) -> Iterator[Obstacle]:
    if geometry.is_whole(op) and op.output.type != "float32" and geometry.convolution(op).is_grouped:
        yield wrong(op, "this CMSIS-NN knows nothing of groups, and reads the wrong weights", BY_GROUP)


def wraps(op: Op) -> Iterator[Obstacle]:
    if op.output.type != "float32":
        fault = "a sum beyond the output's range wraps round, where a newer Micro saturates"
        yield wrong(op, fault, "Use a MEAN, and multiply its result")._replace(weight=Weight.UNSURE)


def rounds_otherwise(op: Op) -> Iterator[Obstacle]:
    if op.output.type != "float32":
        text = f"Arduino's library rounds otherwise at {node_name(op)}, so a value can differ by one step."
        yield Obstacle(text, weight=Weight.NOTE)


def few_casts(op: Op) -> Iterator[Obstacle]:
    if op.input(0).type == "bool" or op.output.type == "uint32":
        fault = f"Micro has no cast from {op.input(0).type} to {op.output.type}, but reports success"
        yield wrong(op, fault, "Choose between two constants with SELECT_V2, or cast to int32")


def adapt(target: Target) -> Target:
    dsp, rows = target.name == "cortex-m4", older.of_december_2024(target)
    rows |= {op: CORTEX_M.operators[op] for op in ("TRANSPOSE_CONV", "SVDF", "UNIDIRECTIONAL_SEQUENCE_LSTM")}
    rows = changed(
        rows,
        {
            "CONV_2D": {"options": (24, 4), "needs": partial(conv_2d, dsp=dsp), "obstacles": (no_groups,)},
            "DEPTHWISE_CONV_2D": {"needs": partial(depthwise_conv_2d, dsp=dsp)},
            "FULLY_CONNECTED": {
                "options": (4, 1),
                "kernel_data": 60,
                "needs": fully_connected,
                "fills_its_blocks": False,
                "obstacles": (older.one_scale,),
                "accepts": CORTEX_M.operators["FULLY_CONNECTED"].accepts._replace(
                    symmetric=True, biases={"int16": "int64"}
                ),
            },
            "CONCATENATION": {"needs": concatenation, "looks": concatenation_looks, "looks_last": True},
            "ABS RSQRT": {"kernel_data": 20},
            "IF": {"looks_in_invoke": needs.at(0)},
            "SELECT_V2": {"looks_in_invoke": needs.at_all},
            "STRIDED_SLICE": {"options": (20, 4)},
            "RELU6 SELECT_V2": {"kernel_data": 2},
        },
    )
    rows = stricter(
        rows,
        {
            "CONV_2D": {"biases": {"int16": "int64"}},
            "TRANSPOSE_CONV": {"rules": (cmsis_nn.no_fused_activation,)},
            "SELECT_V2": {"rules": (not_of_scalars,)},
        },
    )
    rows = with_faults(rows, {"SUM": [wraps], "MEAN": [rounds_otherwise], "CAST": [few_casts]})
    rows = changed(rows, cmsis_nn.TRIED) if dsp else rows
    no_int16 = "EXPAND_DIMS MAXIMUM MINIMUM RELU6 RSQRT SQUARED_DIFFERENCE"
    rows = older.without_types(rows, {no_int16: "int16", "ADD DIV": "int32", "SLICE": "bool"})
    rows = older.without(rows, " ".join(["BATCH_MATMUL EMBEDDING_LOOKUP", *SIGNAL]))
    records = target.records.without_static_memory()
    return replace(target, records=records, operators=rows, versions="tflite-micro-arduino-examples 7948b85")


ARDUINO = Sdk(
    "arduino",
    "Arduino's library",
    ("cortex-m4", "cortex-m0"),
    "needs a larger arena, lacks operators and gets some layers wrong",
    adapt,
    has_static_memory=False,
    cpp_standard=14,
    registration="TfLiteRegistration",
    reads_plan_by_subgraph=False,
)
