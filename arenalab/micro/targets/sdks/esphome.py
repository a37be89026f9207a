"""ESPHome's wake words: esp-tflite-micro of January 2025 with ESP-NN 1.1.2, and a fixed list of operators."""

from collections.abc import Iterator
from dataclasses import replace
from math import inf

from arenalab.common.obstacle import Obstacle
from arenalab.micro.operators import needs
from arenalab.micro.operators.needs import Needs, Scratch
from arenalab.micro.operators.row import changed, with_faults
from arenalab.micro.support.node_obstacles import wrong
from arenalab.micro.targets import esp_nn, geometry
from arenalab.micro.targets.esp_nn import VECTOR
from arenalab.micro.targets.records import Records
from arenalab.micro.targets.sdks import older
from arenalab.micro.targets.target import Sdk, Target
from arenalab.packing.problem import round_up
from arenalab.runtime.op import Op

MARGIN = 32
REGISTERED = """CALL_ONCE VAR_HANDLE READ_VARIABLE ASSIGN_VARIABLE RESHAPE STRIDED_SLICE CONCATENATION PAD PACK SPLIT_V
CONV_2D DEPTHWISE_CONV_2D FULLY_CONNECTED AVERAGE_POOL_2D MAX_POOL_2D ADD MUL MEAN LOGISTIC QUANTIZE"""


def conv_2d_on_s3(op: Op, records: Records) -> Needs:
    yield from needs.convolution(op, records)
    if op.input(0).type != "int8":
        return
    conv = geometry.convolution(op)
    y, x = conv.y, conv.x
    weights = conv.taps * round_up(conv.channels, VECTOR) * conv.filters
    input = (y.input + 2 * y.pad) * (x.input + 2 * x.pad) * conv.channels if y.pad or x.pad else 0
    purpose = f"an aligned copy of the weights{' and a padded one of the input' if input else ''}"
    general = Scratch("copies", weights + input + 4 * conv.filters + MARGIN, "int8", purpose)
    yield esp_nn.pointwise(conv, MARGIN) if esp_nn.is_pointwise(conv) else general


def depthwise_conv_2d_on_s3(op: Op, records: Records) -> Needs:
    yield from needs.convolution(op, records)
    if op.input(0).type != "int8":
        return
    conv, multiplier = geometry.convolution(op), op.options["depth_multiplier"]
    is_3_by_3 = conv.is_3_by_3 and multiplier == 1 and conv.channels % 8 == 0
    if is_3_by_3 and conv.channels % VECTOR == 0:
        yield esp_nn.padded(conv, inf)
    elif is_3_by_3 or multiplier % 4 == 0:
        yield esp_nn.widened(conv, conv.y.input, multiplier, VECTOR)
    else:
        yield Scratch("spare", 32, "int8", "nothing")


def pads_evenly(op: Op) -> Iterator[Obstacle]:
    """A later ESP-NN does it only where there is padding before the input."""
    if (conv := esp_nn.on_s3(op)) and (conv.y.is_uneven or conv.x.is_uneven):
        yield wrong(op, esp_nn.UNEVEN, esp_nn.PAD_FIRST)


def adapt(target: Target) -> Target:
    rows = changed(older.of_december_2024(target), {"CONV_2D": {"kernel_data": 56}})
    if target.name == "esp32-s3":
        rows = changed(
            rows,
            {
                "CONV_2D": {"needs": conv_2d_on_s3, "obstacles": (pads_evenly,)},
                "DEPTHWISE_CONV_2D": {"needs": depthwise_conv_2d_on_s3, "obstacles": (esp_nn.pads_one_axis,)},
            },
        )
    rows = with_faults(rows, {"FULLY_CONNECTED": [older.one_scale]})
    rows = older.without(rows, " ".join(rows.keys() - REGISTERED.split()))
    return replace(target, operators=rows, versions="ESPHome 2026.6.5: esp-tflite-micro 1.3.3 with ESP-NN 1.1.2")


ESPHOME = Sdk(
    "esphome", "ESPHome", ("esp32-s3", "esp32"), "has other scratch, and only the operators of wake words", adapt
)
