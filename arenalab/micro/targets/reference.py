"""Micro's own kernels: in the Python package, and in firmware for 32-bit processors.

Firmware has 4-byte pointers, the plain allocator and no weight compression, so its records and kernel data are smaller.
"""

from collections.abc import Iterator

from arenalab.common.obstacle import Obstacle, Weight
from arenalab.micro.allocator import Request
from arenalab.micro.operators import needs, rules
from arenalab.micro.operators.needs import Needs
from arenalab.micro.operators.row import changed
from arenalab.micro.operators.table import OPERATORS
from arenalab.micro.targets.records import RECORDS, Records
from arenalab.micro.targets.target import ESP_IDF, Target
from arenalab.runtime.op import Op
from arenalab.trace.micro_events import Use

MICRO_VERSION = "tflite-micro 90b983c"
ESP_MICRO_VERSION = "esp-tflite-micro 1.4.0 (99f49e1)"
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
            "FULLY_CONNECTED": {Use.OPTIONS: (16, 4), "kernel_data": 48},
            "BATCH_MATMUL": {"kernel_data": 16},
            "CONCATENATION": {"kernel_data": 24},
            "EMBEDDING_LOOKUP": {"needs": embedding_lookup},
            "SPACE_TO_BATCH_ND": {"obstacles": (unset_padding,)},
            "VAR_HANDLE": {Use.OPTIONS: (8, 4)},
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
            "ARG_MAX ARG_MIN DIV L2_NORMALIZATION MIRROR_PAD MUL SHAPE": {Use.OPTIONS: (1, 1)},
            "ADD CAST SUB": {Use.OPTIONS: (2, 1)},
            "FULLY_CONNECTED": {Use.OPTIONS: (5, 1)},
            "SVDF": {Use.OPTIONS: (8, 4)},
            "TRANSPOSE_CONV": {Use.OPTIONS: (16, 4)},
        },
    ),
    versions=MICRO_VERSION,
    evidence=EMULATED,
    boards="any Cortex-M, without CMSIS-NN",
)
