"""What Micro's signal operators ask for. Unlike the others, most take their working memory in Init, and for good."""

from math import prod

from arenalab import limits
from arenalab.graph.elements import DTYPES
from arenalab.kernels.signal.filter_bank import NOISE_OPTIONS
from arenalab.kernels.signal.frames import transform_options
from arenalab.kernels.signal.operands import options
from arenalab.kernels.signal.streams import FRAMER_OPTIONS, STACKER_OPTIONS
from arenalab.micro.allocator import Request
from arenalab.micro.operators.needs import Needs, Scratch
from arenalab.micro.targets.records import Records
from arenalab.packing.problem import round_up
from arenalab.runtime.op import Op
from arenalab.trace.micro_events import Use

FFT_FACTORS = 264  # the length, the direction and a table of radixes


# Init


def transform_data(op: Op, records: Records) -> Needs:
    type, length = transform_options(op)
    is_inverse, points = op.name == "SignalIrfft", length // 2
    yield _data(records, words=5, pointers=1 if is_inverse else 3)
    header = (5 if is_inverse and type == "float32" else 3) * records.pointer + FFT_FACTORS
    # Complex numbers: a twiddle factor and a place to work for each point, and a factor to untangle each pair.
    yield Request("FFT tables", header + 2 * DTYPES[type].itemsize * (2 * points + points // 2))


def filter_bank_data(op: Op, records: Records) -> Needs:
    [channels] = options(op, "num_channels")
    yield _data(records, words=3, pointers=6)
    yield Request("channel sums", 8 * (channels + 1))


def subtraction_data(op: Op, records: Records) -> Needs:
    channels = options(op, NOISE_OPTIONS)[NOISE_OPTIONS.split().index("num_channels")]
    yield _data(records, words=9, pointers=2)
    yield Request("noise estimate", 4 * channels)


def stacker_data(op: Op, records: Records) -> Needs:
    channels, left, right, _ = options(op, STACKER_OPTIONS)
    yield _data(records, words=5, pointers=4)
    yield _ring(records, channels * (left + 1 + right))


def delay_data(op: Op, records: Records) -> Needs:
    yield _data(records, words=3, pointers=2)


def framer_data(op: Op, records: Records) -> Needs:
    yield _data(records, words=5, pointers=2)


def overlap_data(op: Op, records: Records) -> Needs:
    yield _data(records, words=5, pointers=1)


# Prepare


def rfft(op: Op, records: Records) -> Needs:
    type, length = transform_options(op)
    yield Scratch("frame", length, type)


def delay(op: Op, records: Records) -> Needs:
    *streams, samples = op.input(0).shape
    [length] = options(op, "delay_length")
    yield from _for_each_stream(records, prod(streams), _ring(records, samples + length), lists=2)


def framer(op: Op, records: Records) -> Needs:
    size, step, _ = options(op, FRAMER_OPTIONS)
    yield from _for_each_stream(records, prod(op.input(0).shape[:-1]), _ring(records, round_up(size, step)), lists=2)


def overlap_add(op: Op, records: Records) -> Needs:
    x = op.input(0)
    frame = Request("remembered samples", x.shape[-1] * x.dtype.itemsize)
    yield from _for_each_stream(records, prod(x.shape[:-2]), frame, lists=1)


def _data(records: Records, words: int, pointers: int) -> Request:
    """A structure of 4-byte numbers and pointers. A flag or an enum is padded to a word, and a size is as a pointer."""
    return Request(Use.KERNEL_DATA, round_up(4 * words, records.pointer) + pointers * records.pointer)


def _ring(records: Records, samples: int) -> Request:
    """Every int16 is stored twice, so that a frame can be read in one piece wherever it starts."""
    return Request("remembered samples", 4 * records.pointer + 8 + 2 * 2 * samples)


def _for_each_stream(records: Records, streams: int, block: Request, lists: int) -> Needs:
    """Lists of the blocks' addresses, and then the blocks."""
    limits.enforce("nodes", streams, "Streams in one signal operator")
    yield from [Request(Use.KERNEL_DATA, records.pointer * streams)] * lists
    yield from [block] * streams
