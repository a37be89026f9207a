"""Micro's own kernels: in the Python package, and in firmware for 32-bit processors.

Firmware has 4-byte pointers, the plain allocator and no weight compression, so its records and kernel data are smaller.
"""

from collections.abc import Iterator

from arenalab.common.obstacle import Obstacle, Weight
from arenalab.micro.allocator import Request
from arenalab.micro.operators import needs, rules
from arenalab.micro.operators.needs import Needs, Scratch, at
from arenalab.micro.operators.row import Row, changed
from arenalab.micro.operators.table import OPERATORS
from arenalab.micro.support.refusals import node_name
from arenalab.micro.targets.records import RECORDS, Records
from arenalab.micro.targets.target import ESP_IDF, Target
from arenalab.runtime.op import Op
from arenalab.trace.micro_events import Use

MICRO_VERSION = "tflite-micro 90b983c"
ESP_MICRO_VERSION = "esp-tflite-micro 1.4.0 (99f49e1)"
ETHOS_U = "ethos-u"
EMULATED = "measured under emulation, not on hardware"
STAND_IN = "measured under emulation on a stand-in (Espressif's C, compiled for Arm)"

PYTHON = Target("python", RECORDS, OPERATORS, evidence="measured on the tflite-micro Python package")


def embedding_lookup(op: Op, records: Records) -> Needs:
    """The Python package is older, and asks in the other order."""
    yield from needs.shape_copy(op, records)
    yield Request(Use.KERNEL_DATA, 2 * records.pointer)


def unset_padding(op: Op) -> Iterator[Obstacle]:
    """Firmware's arena starts as zeros, where the Python package's comes from the heap as it is."""
    for found in rules.unset_padding(op):
        yield found._replace(weight=Weight.NOTE) if found.weight is Weight.UNSURE else found


def rounds_its_slope(op: Op) -> Iterator[Obstacle]:
    if op.output.type == "int16":
        text = f"On a board, {node_name(op)} works out its multipliers in float32, so its values differ by up to 2."
        yield Obstacle(text, weight=Weight.NOTE)


def ethos_u(op: Op, records: Records) -> Needs:
    operands = len(op.node.inputs) + len(op.outputs)
    yield Scratch("addresses", operands, "uint64", "where the NPU finds each operand")
    yield Scratch("sizes", operands, "uint32", "the size of each operand")


def needs_its_npu(op: Op) -> Iterator[Obstacle]:
    yield Obstacle(
        "The file is compiled by Vela for an Ethos-U NPU. It needs that NPU, of the size that Vela was told, and its "
        "driver, whose memory is not counted.",
        "Without one, use the model as it was before Vela.",
        Weight.UNCOUNTED,
    )


# Espressif's compilers give an enum four bytes, as the Python package's does.
ESP32 = Target(
    name="esp32-reference",
    records=RECORDS._replace(
        pointer=4,
        allocator=116,
        linear_allocator=4180,
        variable_table=12,
        variable_slot=20,
        options_allocator=8,
        subgraph=8,
        tensor=12,
        node=32,
        full_tensor=40,
        quantization=12,
        scratch_request=12,
        lifetime=24,
    ),
    operators=changed(
        OPERATORS,
        {
            "CONV_2D DEPTHWISE_CONV_2D SOFTMAX": {"kernel_data": 56},
            "TRANSPOSE_CONV": {"kernel_data": 72},
            "FULLY_CONNECTED": {"options": (16, 4), "kernel_data": 48},
            "BATCH_MATMUL": {"kernel_data": 16},
            "CONCATENATION": {"kernel_data": 24},
            "EMBEDDING_LOOKUP": {"needs": embedding_lookup},
            "SPACE_TO_BATCH_ND": {"obstacles": (unset_padding,)},
            "LEAKY_RELU": {"obstacles": (rounds_its_slope,)},
            "VAR_HANDLE": {"options": (8, 4)},
            "ASSIGN_VARIABLE": {"kernel_data": 0},
        },
    ),
    versions=ESP_MICRO_VERSION,
    evidence=STAND_IN,
    boards="any ESP32, without ESP-NN",
    sdk=ESP_IDF,
)

# Arm's ABI gives an enum one byte, which shrinks whatever holds a type, a padding or an activation.
CORTEX_M = Target(
    name="cortex-m-reference",
    records=ESP32.records._replace(full_tensor=32),
    operators=changed(
        ESP32.operators,
        {
            "ARG_MAX ARG_MIN DIV L2_NORMALIZATION MIRROR_PAD MUL SHAPE": {"options": (1, 1)},
            "ADD CAST SUB": {"options": (2, 1)},
            "FULLY_CONNECTED": {"options": (5, 1)},
            "SVDF": {"options": (8, 4)},
            "TRANSPOSE_CONV": {"options": (16, 4)},
        },
    )
    | {ETHOS_U: Row(kernel_data=12, needs=ethos_u, looks=at(0), obstacles=(needs_its_npu,))},
    versions=MICRO_VERSION,
    evidence=EMULATED,
    boards="any Cortex-M, without CMSIS-NN",
)
