"""Espressif's ESP-NN: what its kernels ask for, and the nodes that they do not run.

The requests are made in esp-tflite-micro's `kernels/esp_nn/`, and sized by ESP-NN's `*_scratch_size*` functions. The
generic C kernels want scratch only for SOFTMAX. The S3's vector instructions load 16 aligned bytes and know nothing
of padding, so its convolutions work on aligned and padded copies, often of the whole input.
"""

from collections.abc import Iterator
from dataclasses import replace
from math import inf

from arenalab.common.obstacle import Obstacle, Weight
from arenalab.micro.allocator import ALIGNMENT
from arenalab.micro.operators import needs
from arenalab.micro.operators.needs import Needs, Scratch
from arenalab.micro.operators.row import changed, int8_by_pixel, stricter, untried, with_faults
from arenalab.micro.support.node_obstacles import BY_GROUP, wrong
from arenalab.micro.support.refusals import OPTIMIZE_DOES_IT, node_name
from arenalab.micro.targets import geometry, reference
from arenalab.micro.targets.geometry import Axis, Convolution
from arenalab.micro.targets.records import Records
from arenalab.packing.problem import round_up
from arenalab.runtime import cures
from arenalab.runtime.op import Op

VERSION = "1.2.3"
VECTOR = 16  # the bytes in one of the S3's registers
MARGIN = 64  # to align the buffer, and for loads that run past its ends
LARGEST_INT8_COPY = 40 * 1024  # a larger input is copied a strip of rows at a time
LARGEST_INT16_COPY = 48 * 1024
LONGEST = 2**16 - 1  # sizes are passed as uint16


# What each kernel asks for. Only int8 nodes reach ESP-NN, and they ask even if dilation then sends them elsewhere.


def softmax(op: Op, records: Records) -> Needs:
    """It sizes the buffer by dimension 1, although it works along the last: see `overruns`."""
    yield from needs.softmax(op, records)
    if op.input(0).type == op.output.type == "int8":
        yield Scratch("exponentials", _row_asked_for(op), "int32", "one row's exponentials, so as to compute each once")


def conv_2d_on_s3(op: Op, records: Records) -> Needs:
    yield from needs.convolution(op, records)
    if op.input(0).type != "int8":
        return
    conv = geometry.convolution(op)
    yield pointwise(conv) if is_pointwise(conv) else _im2col(conv) if _is_narrow(conv) else _general(conv)


def is_pointwise(conv: Convolution) -> bool:
    return conv.taps == conv.y.stride == conv.x.stride == 1


def _is_narrow(conv: Convolution) -> bool:
    """A row of the filter would not fill a vector, but the whole of it does."""
    return conv.x.taps * conv.channels < VECTOR <= conv.window


def pointwise(conv: Convolution, margin: int = MARGIN) -> Scratch:
    channels = round_up(conv.channels, 8)
    weights = channels * conv.filters
    input = conv.pixels * channels if channels != conv.channels else 0
    transposed = 2 * 8 * channels if conv.pixels >= 8 else 0  # eight pixels at a time, as int16
    purpose = f"a copy of the weights{' and the input' if input else ''}, with the channels in eights"
    return Scratch("copies", weights + input + transposed + margin, "int8", purpose)


def _im2col(conv: Convolution) -> Scratch:
    window = round_up(conv.window, VECTOR)
    weights, sums = window * conv.filters, 4 * conv.filters
    purpose = f"one window of {conv.window:,} input values and a copy of the weights, in whole vectors"
    return Scratch("im2col", window + weights + sums + 2 * VECTOR + MARGIN, "int8", purpose)


def _general(conv: Convolution) -> Scratch:
    """Room for two copies of the weights and up to two of the input, each aligned or padded in another way."""
    y, x = conv.y, conv.x
    by_pixel = conv.taps * round_up(conv.channels, VECTOR) * conv.filters
    by_row = y.taps * round_up(x.taps * conv.channels, VECTOR) * conv.filters
    around = (y.input + 2 * y.pad) * (x.input + 2 * x.pad) * conv.channels if y.pad or x.pad else 0
    below, right = max(_beyond(y), 0), max(_beyond(x), 0)
    extended = (y.input + below) * (x.input + right) * conv.channels if below or right else 0
    copies = {0: "", 1: " and a padded one of the input", 2: " and two padded ones of the input"}
    purpose = f"two aligned copies of the weights{copies[bool(around) + bool(extended)]}"
    return Scratch("copies", by_pixel + by_row + around + extended + 4 * conv.filters + MARGIN, "int8", purpose)


def depthwise_conv_2d_on_s3(op: Op, records: Records) -> Needs:
    yield from needs.convolution(op, records)
    if op.input(0).type != "int8":
        return
    conv, multiplier = geometry.convolution(op), op.options["depth_multiplier"]
    if multiplier != 1 or conv.channels <= 3:
        is_vectorized = multiplier % 4 == 0
        yield widened(conv, conv.y.input, multiplier) if is_vectorized else Scratch("spare", 32, "int8", "nothing")
    elif conv.channels % 8:
        yield _in_eights(conv)
    elif conv.is_3_by_3 and conv.channels > 8:
        yield _in_sixteens(conv) if conv.channels % VECTOR else padded(conv)
    else:
        yield widened(conv, conv.y.taps if _widens_in_strips(conv) else conv.y.input)


def _widens_in_strips(conv: Convolution) -> bool:
    return not conv.is_3_by_3 and 2 * (conv.window + conv.pixels * conv.channels) > LARGEST_INT16_COPY


def widened(conv: Convolution, rows: int, multiplier: int = 1, margin: int = 2 * VECTOR) -> Scratch:
    weights, input = conv.window * multiplier, rows * conv.x.input * conv.channels
    purpose = f"the weights and {_rows(conv, rows)}, widened to int16"
    return Scratch("copies", 2 * (weights + input) + margin, "int8", purpose)


def padded(conv: Convolution, largest: float = LARGEST_INT8_COPY) -> Scratch:
    """3 x 3 on whole vectors of channels stays int8, and needs only its padding written out."""
    y, x = conv.y, conv.x
    down, across = (2 * y.pad, 2 * x.pad) if y.pad or x.pad else (_beyond(y), _beyond(x))
    if not (down or across):
        return Scratch("copies", conv.window + VECTOR, "int8", "an aligned copy of the weights")
    row = (x.input + across) * conv.channels
    rows = y.input + down if (y.input + down) * row <= largest else y.taps
    purpose = f"the weights and {_rows(conv, rows)}, with the padding written out"
    return Scratch("copies", conv.window + rows * row + VECTOR, "int8", purpose)


def _in_sixteens(conv: Convolution) -> Scratch:
    height, width = (axis.input + 2 * axis.pad + max(_beyond(axis), 0) for axis in (conv.y, conv.x))
    pixels = conv.taps + height * width + conv.y.output * conv.x.output
    purpose = "the weights, the padded input and the output, each with its channels filled up to whole vectors"
    return Scratch("copies", pixels * round_up(conv.channels, VECTOR) + MARGIN, "int8", purpose)


def _in_eights(conv: Convolution) -> Scratch:
    channels = round_up(conv.channels, 8)
    as_int16 = 2 * (conv.taps + conv.pixels) * channels
    output = round_up(conv.y.output * conv.x.output * channels, VECTOR)
    per_channel = 3 * 4 * channels  # a bias, a multiplier and a shift
    purpose = "the weights and the input as int16, and the output, each with its channels filled up to eights"
    return Scratch("copies", as_int16 + output + per_channel + VECTOR, "int8", purpose)


def _beyond(axis: Axis) -> int:
    """A generous count of how far the windows reach past the input: as if there were no padding before it."""
    return axis.output * axis.stride + axis.taps - 1 - axis.input


def _rows(conv: Convolution, rows: int) -> str:
    return "the whole input" if rows >= conv.y.input else f"{rows} rows of the input"


def _row_asked_for(op: Op) -> int:
    shape = op.input(0).shape
    return shape[1] if len(shape) > 1 else op.input(0).size


# What they do not run


def has_a_bias(op: Op) -> Iterator[Obstacle]:
    if _reaches_esp_nn(op) and not op.optional(2):
        yield Obstacle(f"no int8 {op.name} without a bias: Espressif's kernel reads a null pointer", cures.ZERO_BIAS)


def one_group(op: Op) -> Iterator[Obstacle]:
    conv = _reaches_esp_nn(op) and geometry.is_whole(op) and geometry.convolution(op)
    if conv and conv.is_grouped and not conv.is_dilated:
        what = f"no int8 {op.name} with groups: Espressif's kernel halts, or with NDEBUG reads the wrong channels"
        yield Obstacle(what, BY_GROUP)


def short_axes(op: Op) -> Iterator[Obstacle]:
    if _reaches_esp_nn(op):
        sizes = op.input(1).shape if op.name == "FULLY_CONNECTED" else op.input(0).shape[1:] + op.output.shape[1:]
        if max(sizes, default=0) > LONGEST:
            yield Obstacle(f"no int8 {op.name} with an axis longer than {LONGEST:,}", "Split the layer along that axis")


def one_scale_for_int16(op: Op) -> Iterator[Obstacle]:
    weights = op.optional(1)
    if op.input(0).type == "int16" and weights and weights.quantization and len(weights.quantization.scales) > 1:
        what = f"no int16 {op.name} with a scale for each channel: Espressif's kernel ignores them, without an error"
        yield Obstacle(what, cures.PER_TENSOR)


def overruns(op: Op) -> Iterator[Obstacle]:
    x = op.input(0)
    if not x.type == op.output.type == "int8" or not x.rank:
        return
    asked, written = 4 * _row_asked_for(op), 4 * x.shape[-1]
    if x.rank == 1 or written > round_up(asked, ALIGNMENT):
        asks = "a size that it reads from beyond the shape" if x.rank == 1 else f"{asked:,} B"
        yield Obstacle(
            f"ESP-NN writes {written:,} B of scratch at {node_name(op)}, but asks for {asks}, so it may overwrite "
            "whatever lies above.",
            f"Reshape the input to two dimensions before the softmax. {OPTIMIZE_DOES_IT}.",
            Weight.WRONG,
            overruns=True,
        )


# What the S3's routines get wrong

PAD_FIRST = f"Pad the input with a PAD, and make the convolution's own padding VALID. {OPTIMIZE_DOES_IT}"


def on_s3(op: Op) -> Convolution | None:
    """A dilated convolution goes to the reference kernel."""
    conv = geometry.of_int8(op)
    return conv if conv and not conv.is_dilated else None


def depthwise_in(op: Op, channels: int) -> Convolution | None:
    """If each channel has one filter, and they come in whole groups of so many."""
    conv = on_s3(op)
    return conv if conv and op.options["depth_multiplier"] == 1 and conv.channels % channels == 0 else None


def pads_evenly(op: Op) -> Iterator[Obstacle]:
    conv = on_s3(op)
    if conv and not _is_narrow(conv) and (conv.y.pad or conv.x.pad) and (conv.y.is_uneven or conv.x.is_uneven):
        yield wrong(op, UNEVEN, PAD_FIRST)


UNEVEN = "ESP-NN pads as much after the input as before it, which is too little, so the last row or column is wrong"


def pads_one_axis(op: Op) -> Iterator[Obstacle]:
    conv = depthwise_in(op, VECTOR)
    if conv and conv.is_3_by_3 and conv.y.pad != conv.x.pad:
        fault = "ESP-NN sizes its scratch for one routine and runs another, as only one axis is padded at its start"
        yield wrong(op, fault, PAD_FIRST, overruns=True)


def copies_more_than_a_strip(op: Op) -> Iterator[Obstacle]:
    """Only the routine for padding on all sides has learnt to work in strips."""
    conv = depthwise_in(op, VECTOR)
    if conv and conv.is_3_by_3 and not (conv.y.pad or conv.x.pad) and padded(conv) != padded(conv, inf):
        fault = "ESP-NN asks for scratch for 3 rows of the input, and copies all of them into it"
        cure = "Pad the input's ends with a PAD, to the output's size times the stride plus 2, and use VALID padding"
        yield wrong(op, fault, f"{cure}. {OPTIMIZE_DOES_IT}", overruns=True)


def pads_with_the_offset(op: Op) -> Iterator[Obstacle]:
    conv = depthwise_in(op, 8)
    if conv and _widens_in_strips(conv) and conv.y.overhang > 0 and op.input(0).zero_point:
        yield wrong(op, "ESP-NN fills the rows of padding with the input's offset in place of zero", PAD_FIRST)


def _reaches_esp_nn(op: Op) -> bool:
    weights = op.optional(1)
    return weights is not None and op.input(0).type == weights.type == "int8"


WINDOWED = "CONV_2D DEPTHWISE_CONV_2D AVERAGE_POOL_2D MAX_POOL_2D"
_ROWS = stricter(
    changed(
        reference.ESP32.operators,
        {
            "CONV_2D DEPTHWISE_CONV_2D": {"kernel_data": 60},
            WINDOWED: {"order": untried},
            "SOFTMAX": {"kernel_data": 64, "needs": softmax, "obstacles": (overruns,)},
        },
    ),
    {
        "CONV_2D": {"rules": (has_a_bias, one_group, short_axes)},
        "DEPTHWISE_CONV_2D": {"rules": (has_a_bias, short_axes)},
        "FULLY_CONNECTED": {"biases": {"int16": "int64"}, "rules": (one_scale_for_int16, short_axes)},
    },
)

ESP32 = replace(
    reference.ESP32,
    name="esp32",
    operators=changed(_ROWS, {WINDOWED: {"order": int8_by_pixel}}),
    library="esp-nn",
    kernels="ESP-NN's generic",
    versions=f"{reference.ESP_MICRO_VERSION} with ESP-NN {VERSION} (d45b843)",
    boards="ESP32, ESP32-S2, ESP32-C3",
)
ESP32_S3 = replace(
    ESP32,
    name="esp32-s3",
    operators=with_faults(
        changed(_ROWS, {"CONV_2D": {"needs": conv_2d_on_s3}, "DEPTHWISE_CONV_2D": {"needs": depthwise_conv_2d_on_s3}}),
        {
            "CONV_2D": [pads_evenly],
            "DEPTHWISE_CONV_2D": [pads_one_axis, copies_more_than_a_strip, pads_with_the_offset],
        },
    ),
    kernels="ESP-NN's S3",
    boards="ESP32-S3",
)
