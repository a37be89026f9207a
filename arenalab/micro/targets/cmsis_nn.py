"""Arm's CMSIS-NN on Cortex-M: what its kernels ask for, and the nodes that they do not run.

The requests are made in Micro's `kernels/cmsis_nn/`, and sized by CMSIS-NN's `*_get_buffer_sizes_*.c`, as GCC compiles
them. Float nodes, and every operator that is not in the table at the end, keep their reference kernels.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from arenalab.common.obstacle import Obstacle, Weight
from arenalab.graph.model import Kind, Node, TensorSpec
from arenalab.micro.allocator import Request
from arenalab.micro.operators import needs
from arenalab.micro.operators.needs import OUT, Needs, Scratch, at, per_channel
from arenalab.micro.operators.row import BY_ELEMENT, BY_ROW, NO_OVERLAP, changed, int8_by_pixel, stricter, untried
from arenalab.micro.support.node_obstacles import BY_GROUP, wrong
from arenalab.micro.support.refusals import OPTIMIZE_DOES_IT, node_name
from arenalab.micro.targets import geometry
from arenalab.micro.targets.geometry import Axis, Convolution
from arenalab.micro.targets.records import Records
from arenalab.micro.targets.reference import CORTEX_M, MICRO_VERSION
from arenalab.micro.targets.target import Target
from arenalab.packing.problem import round_up
from arenalab.runtime import cures
from arenalab.runtime.op import Op

VECTOR = 16  # the bytes in one of MVE's registers
CHANNELS_AT_ONCE = 124  # in MVE's depthwise convolution
FEW_CHANNELS = 16  # up to here, a transposed convolution is not worth turning into a plain one
LSTM_WEIGHTS = (*range(1, 9), *range(12, 16))  # the inputs that hold them, biases included

SUMS = "the sum of each output's weights, which takes the input's zero point out of the inner loop"


@dataclass(frozen=True)
class Build:
    """CMSIS-NN has each kernel up to three times: in plain C, for the DSP extension, and for MVE's vectors."""

    dsp: bool = False
    mve: bool = False
    for_size: bool = False  # work sums out at every invoke, where the build for speed keeps them

    # What each kernel asks for

    def conv_2d(self, op: Op, records: Records) -> Needs:
        if op.input(0).type in ("int8", "int16"):
            conv = geometry.convolution(op)
            yield from per_channel(op.input(1).shape[0])
            yield from self.convolve(conv) if op.input(0).type == "int8" else [self.im2col_int16(conv)]

    def convolve(self, conv: Convolution) -> Iterator[Scratch]:
        """A convolution is a matrix product with the input's windows. At 1 x 1 the input is that matrix already."""
        if not _is_pointwise(conv):
            yield _edges(conv) if self.reads_row_in_place(conv) else self.im2col(conv)

    def reads_row_in_place(self, conv: Convolution) -> bool:
        """On a single row each window is one stretch of the input, so only those that reach the padding are copied."""
        if not (self.mve and _is_one_row(conv) and conv.x.stride * conv.channels % 4 == 0):
            return False
        return sum(_padded_windows(conv.x)) <= conv.x.output

    def im2col(self, conv: Convolution) -> Scratch:
        if self.mve:
            return Scratch("im2col", 4 * round_up(conv.window, VECTOR), "int8", columns(4, conv, "in whole vectors"))
        return Scratch("im2col", 2 * round_up(conv.window, 4), "int16", columns(2, conv, "widened to int16"))

    def im2col_int16(self, conv: Convolution) -> Scratch:
        if self.mve:
            padded = round_up(conv.window, VECTOR // 2)
            return Scratch("im2col", 4 * padded, "int16", columns(4, conv, "in whole vectors"))
        return Scratch("im2col", 2 * conv.window, "int16", columns(2, conv, "side by side"))

    def depthwise_conv_2d(self, op: Op, records: Records) -> Needs:
        if op.input(0).type in ("int8", "int16"):
            yield from per_channel(op.input(1).shape[3])
        if op.input(0).type != "int8":
            return
        conv, is_packed = geometry.convolution(op), op.input(1).type == "int4"
        if self.depthwise_is_plain(op, conv):
            # Micro leaves the stride unset when it asks, so a row may get its edges alone or whole columns: the larger.
            im2col = 0 if _is_pointwise(conv) else self.im2col(conv).elements
            purpose = "the columns and reordered weights of a plain convolution, which on one channel this is"
            yield Scratch("im2col", im2col + op.input(1).size, "int8", purpose)
        elif conv.channels != conv.filters or conv.batches != 1 or conv.is_dilated:
            return  # the general routine reads the input where it is
        elif self.mve:
            purpose = f"4 windows of {conv.taps} taps, always of {CHANNELS_AT_ONCE} channels, however few there are"
            yield Scratch("im2col", 4 * conv.taps * CHANNELS_AT_ONCE, "int8", purpose)
        elif is_packed or (self.dsp and not conv.is_3_by_3):  # 3 x 3 has a routine of its own, which copies nothing
            yield Scratch("im2col", conv.window, "int16", f"one window of {conv.window:,} values, widened to int16")

    def depthwise_is_plain(self, op: Op, conv: Convolution) -> bool:
        return self.mve and op.input(1).type == op.input(0).type == "int8" and conv.channels == 1 < conv.filters

    def transpose_conv(self, op: Op, records: Records) -> Needs:
        if op.input(2).type != "int8":
            yield from needs.transpose_conv(op, records)
            return
        conv = geometry.convolution(op)
        y, x = conv.y, conv.x
        yield from per_channel(conv.filters)
        if _rolls_rows(conv):
            rows, width = max(y.taps, y.stride), (x.input - 1) * x.stride + max(x.taps, y.stride)  # sic: y's stride
            yield Scratch("sums", rows * width * conv.filters, "int32", f"{rows} rolling rows of the output's sums")
            yield Scratch("reversed weights", 0, "int8", "nothing here, but it still takes a row and a handle")
        else:
            yield self.im2col(conv)
            purpose = "the weights reversed, which makes this a plain convolution"
            yield Scratch("reversed weights", conv.window * conv.filters, "int8", purpose)

    def fully_connected(self, op: Op, records: Records) -> Needs:
        weights, outputs = op.input(1), op.output.shape[-1]
        if scales := scales_by_channel(op):
            yield from per_channel(scales)
        if op.input(0).type != "int8" or weights.type == "int4":
            return
        if not runs_as_convolution(op):
            yield from self.kernel_sums(outputs, are_constant=_are_constant(op, 1, 2))
        elif not scales:
            purpose = "the one scale, repeated for each output, since this runs as a 1 x 1 convolution"
            yield Scratch("scales", 2 * outputs, "int32", purpose)

    def kernel_sums(self, outputs: int, are_constant: bool) -> Needs:
        if self.mve and are_constant and not self.for_size:
            yield Request("sums of weights", 4 * outputs)
        elif self.mve:
            yield Scratch("kernel sums", outputs, "int32", SUMS)

    def batch_matmul(self, op: Op, records: Records) -> Needs:
        """As the reference kernel, but its scales come last."""
        requests = list(needs.batch_matmul(op, records))
        yield from requests if op.input(0).type == "float32" else requests[1:] + requests[:1]
        if op.input(0).type == "int8":
            yield from self.kernel_sums(op.output.shape[-1], are_constant=False)

    def svdf(self, op: Op, records: Records) -> Needs:
        yield from needs.svdf(op, records)
        if op.input(0).type == "int8":
            yield from self.kernel_sums(op.input(1).shape[0], are_constant=True)

    def average_pool_2d(self, op: Op, records: Records) -> Needs:
        """Plain C does one channel at a time, and MVE keeps its sums in registers."""
        if self.dsp and op.input(0).type in ("int8", "int16"):
            yield Scratch("sums", op.input(0).shape[3], "int32", "a running sum for each channel")

    def lstm(self, op: Op, records: Records) -> Needs:
        x, cell = op.input(0), op.input(19)
        if x.type == "float32":
            yield from needs.lstm(op, records)
            return
        # Four gates, each with weights for the input and for the hidden state.
        yield from [Request("sums of weights", op.input(18).shape[-1] * (4 if x.type == "int8" else 8))] * 8
        yield from [Scratch("gate", cell.size, cell.type, "one gate's values for one time step")] * 2
        yield Scratch("cell", cell.size, cell.type, "the cell state, which this kernel keeps for one invoke only")

    # What only some builds do not run

    def sound_right_edge(self, op: Op) -> Iterator[Obstacle]:
        """The routine for one row takes it that the last windows hold all but one tap of input, and then padding."""
        if op.input(0).type != "int8" or op.input(1).type != "int8" or not geometry.is_whole(op):
            return
        conv = geometry.convolution(op)
        x, after = conv.x, conv.x.overhang - conv.x.pad
        if (op.name == "CONV_2D" or self.depthwise_is_plain(op, conv)) and x.stride > 1 and not _is_pointwise(conv):
            is_sound = after in (0, 1) or (after == x.pad and after % x.stride == 1)
            if not is_sound and self.reads_row_in_place(conv):
                what = f"no sound {op.name} of one row with {x.taps} taps, stride {x.stride} and width {x.input}"
                cure = "Lay the row out along the height instead, or pad it first so that the windows end where it does"
                yield Obstacle(f"{what}: CMSIS-NN's MVE routine gets the right edge wrong", cure)

    def constant_features(self, op: Op) -> Iterator[Obstacle]:
        if self.mve and not self.for_size and op.input(0).type == "int8" and not _are_constant(op, 1):
            yield Obstacle(f"no {op.name} whose weights are computed", "Freeze the weights before converting")

    def unsteady_scratch(self, op: Op) -> Iterator[Obstacle]:
        conv = geometry.of_int8(op)
        if conv and self.depthwise_is_plain(op, conv) and _is_one_row(conv) and not _is_pointwise(conv):
            yield Obstacle(
                f"The scratch of {node_name(op)}, a 1 x N depthwise convolution of one channel, differs from build to "
                "build, as Micro sizes it by a stride that it never set. The larger figure is planned, and the smaller "
                "may be less than the kernel writes.",
                "Use a CONV_2D, which on one channel does the same.",
                Weight.UNSURE,
            )


def _rolls_rows(conv: Convolution) -> bool:
    """A transposed convolution either adds into a few rows of sums, or is turned into a plain one."""
    return conv.channels <= FEW_CHANNELS or max(conv.y.stride, conv.x.stride) > 2


def _is_pointwise(conv: Convolution) -> bool:
    return conv.taps == 1 and not conv.is_dilated and not conv.is_grouped


def _is_one_row(conv: Convolution) -> bool:
    return conv.y.input == conv.y.taps == conv.x.dilation == 1 and not conv.is_grouped


def _odd(x: Axis) -> int:
    """The element that makes the padding uneven. As in C, a negative overhang leaves a negative remainder."""
    return x.overhang % 2 * (-1 if x.overhang < 0 else 1)


def _padded_windows(x: Axis) -> tuple[int, int]:
    """How many reach into the padding on the left, and on the right."""
    left, right = (max(1, -(-pad // x.stride)) if pad else 0 for pad in (x.pad, x.pad + _odd(x)))
    return left, right


def _edges(conv: Convolution) -> Scratch:
    x = conv.x
    right = _padded_windows(x)[1] if _odd(x) else x.pad
    pixels = max(x.pad + x.taps, x.taps - 1 + right)
    return Scratch("edge", pixels * conv.channels, "int8", "one end of the row with its padding")


def columns(number: int, conv: Convolution, how: str) -> str:
    return f"{number} windows of {conv.window:,} input values, {how}, as columns of a matrix product"


def scales_by_channel(op: Op) -> int:
    """How many scales the weights have, or 0 if they have at most one."""
    weights = op.optional(1)
    scales = len(weights.quantization.scales) if weights and weights.quantization else 0
    return scales if scales > 1 else 0


def runs_as_convolution(op: Op) -> bool:
    return op.output.rank > 2 and op.input(1).shape[-1] % 4 == 0


def _are_constant(op: Op, *positions: int) -> bool:
    return all(tensor.spec.kind is Kind.CONSTANT for tensor in filter(None, map(op.optional, positions)))


# What no build runs


def one_scale_unless_int8(op: Op) -> Iterator[Obstacle]:
    x, weights = op.input(0), op.optional(1)
    if weights and scales_by_channel(op) and (x.type, weights.type) != ("int8", "int8"):
        what = f"no {op.name} for {x.type} data with {weights.type} weights that have a scale for each channel"
        yield Obstacle(what, cures.PER_TENSOR)


def four_dimensions_transposed(op: Op) -> Iterator[Obstacle]:
    if op.input(0).type == "int8" and op.input(0).rank > 4:
        what = f"no int8 {op.name} for 5 dimensions: CMSIS-NN's returns without an error and without transposing"
        yield Obstacle(what, cures.FEWER_DIMENSIONS)


def four_dimensions_padded(op: Op) -> Iterator[Obstacle]:
    if op.input(0).type == "int8" and op.output.rank == 5 and op.output.shape[0] > 1:
        what = f"no int8 {op.name} for 5 dimensions: CMSIS-NN's leaves out the first, without an error"
        yield Obstacle(what, cures.FEWER_DIMENSIONS)


def no_fused_activation(op: Op) -> Iterator[Obstacle]:
    """An int8 result's own range often ends at 0, and RELU is then no more than saturation."""
    y, activation = op.output, op.options["fused_activation_function"]
    if y.type not in ("int8", "int16") or activation not in LIMITS or not y.scale:
        return
    (low, high), half = LIMITS[activation], 2 ** (8 * y.dtype.itemsize - 1)
    if low / y.scale + y.zero_point >= 0.5 - half or high / y.scale + y.zero_point < half - 1.5:
        what = f"no {y.type} {op.name} with a fused {activation}: its kernel leaves it out, without an error"
        yield Obstacle(what, "Quantize the result to the activation's own range")


LIMITS = {"RELU": (0, float("inf")), "RELU6": (0, 6), "RELU_N1_TO_1": (-1, 1)}


def constant_gates(op: Op) -> Iterator[Obstacle]:
    if not _are_constant(op, *LSTM_WEIGHTS):
        yield Obstacle(f"no {op.name} whose weights are computed", "Freeze the weights before converting")


# What runs, but not as one would think


def misplaces_rows(op: Op) -> Iterator[Obstacle]:
    """Mended in CMSIS-NN 4a8f5b5d, which is later than the one that Micro pins."""
    conv = geometry.of_int8(op)
    if conv and _rolls_rows(conv):
        y = conv.y
        if (pad := y._replace(input=y.output, output=y.input).pad) % y.stride:
            fault = f"CMSIS-NN misplaces the output's rows, as the top padding, {pad}, is no multiple of the stride"
            yield wrong(op, fault, f"Use VALID padding and slice the result. {OPTIMIZE_DOES_IT}")


def overruns_its_rows(op: Op) -> Iterator[Obstacle]:
    conv = geometry.of_int8(op)
    if conv and _rolls_rows(conv) and conv.x.stride > max(conv.x.taps, conv.y.stride):
        fault = "CMSIS-NN writes past its scratch, which it sizes by the vertical stride in place of the horizontal"
        yield wrong(op, fault, "Make the filter as wide as the stride, with weights of zero", overruns=True)


def mishandles_groups(op: Op) -> Iterator[Obstacle]:
    if not (geometry.is_whole(op) and geometry.convolution(op).is_grouped):
        return
    if op.output.type == "int16":
        yield wrong(op, "CMSIS-NN's int16 routine knows nothing of groups, and reads the wrong weights", BY_GROUP)
    elif op.output.type == "int8" and not op.optional(2):
        yield wrong(op, "CMSIS-NN reads the biases of its later groups although there are none", cures.ZERO_BIAS)


STREAMING = ("ASSIGN_VARIABLE", "CIRCULAR_BUFFER", "SVDF")


def forgets_its_state(op: Op) -> Iterator[Obstacle]:
    """That harms only a model that is fed a stream: one that takes a step at a time, or keeps other state too."""
    x = op.input(0)
    if x.type == "float32" or x.rank != 3:
        return
    fault = "CMSIS-NN starts from a state of zeros at every invoke, where the reference kernel carries its state on"
    found = wrong(op, fault, "Give it a whole sequence at once, or for a stream choose a -reference target")
    keeps_more = any(node.op in STREAMING for node in op.host.model.subgraphs[op.subgraph].nodes)
    is_stream = x.shape[0 if op.options["time_major"] else 1] == 1 or keeps_more
    yield found if is_stream else found._replace(weight=Weight.NOTE)


def asserts(op: Op) -> Iterator[Obstacle]:
    """One assertion is on the rank. The other means to check a rank too, but compares the scratch buffer's number."""
    is_early = any(tensor.name == "scales" for tensor in op.temporaries) and len(op.host.scratch) < 4
    if is_early or not 2 <= op.output.rank <= 4:
        yield Obstacle(
            f"An assertion in Micro's CMSIS-NN kernel halts at {node_name(op)}, whose result has the shape "
            f"{list(op.output.shape)}, unless it is built with NDEBUG, as by BUILD_TYPE=release.",
            "Reshape around the layer, so that its input and its result have two dimensions.",
            Weight.UNSURE,
        )


# Where an output may overlap its input


def convolution_order(node: Node, tensors: Sequence[TensorSpec]) -> int:
    """The routines for 1 x 1, 1 x N and groups go over the input again for each few filters."""
    x, weights = (tensors[index].shape for index in node.inputs[:2])
    return int8_by_pixel(node, tensors) if weights[1] > 1 and weights[3] == x[3] else untried(node, tensors)


def pad_order(node: Node, tensors: Sequence[TensorSpec]) -> int:
    """Its int8 routine copies a row with one memcpy, which must not overlap."""
    y = tensors[node.outputs[0]]
    return BY_ELEMENT if y.type != "int8" else BY_ROW if len(y.shape) == 4 else NO_OVERLAP


TRIED = {
    "CONV_2D": {"order": convolution_order},
    "DEPTHWISE_CONV_2D AVERAGE_POOL_2D MAX_POOL_2D": {"order": int8_by_pixel},
}
UNTRIED = {"CONV_2D DEPTHWISE_CONV_2D AVERAGE_POOL_2D MAX_POOL_2D PAD PADV2": {"order": untried}}


def _target(name: str, how: str, boards: str, build: Build) -> Target:
    rows = changed(
        CORTEX_M.operators,
        {
            "CONV_2D DEPTHWISE_CONV_2D": {"kernel_data": 60, "looks": at(0, 1, OUT, 0, 1, 2, OUT)},
            "CONV_2D": {"needs": build.conv_2d, "obstacles": (mishandles_groups,)},
            "DEPTHWISE_CONV_2D": {"needs": build.depthwise_conv_2d, "obstacles": (build.unsteady_scratch,)},
            "TRANSPOSE_CONV": {
                "kernel_data": 76,
                "needs": build.transpose_conv,
                "obstacles": (misplaces_rows, overruns_its_rows),
            },
            "FULLY_CONNECTED": {"kernel_data": 72, "needs": build.fully_connected, "obstacles": (asserts,)},
            "BATCH_MATMUL": {"kernel_data": 36, "needs": build.batch_matmul},
            "AVERAGE_POOL_2D": {"kernel_data": 36, "needs": build.average_pool_2d, "looks": at(0, OUT, 0, OUT)},
            "MAX_POOL_2D": {"kernel_data": 36},
            "SOFTMAX": {"kernel_data": 64},
            "SVDF": {"kernel_data": 44 if build.for_size else 40, "needs": build.svdf},
            "UNIDIRECTIONAL_SEQUENCE_LSTM": {
                "kernel_data": 912,
                "needs": build.lstm,
                "obstacles": (forgets_its_state,),
            },
        },
    )
    rows = stricter(
        rows,
        {
            "CONV_2D DEPTHWISE_CONV_2D": {"symmetric": True, "rules": (build.sound_right_edge,)},
            "TRANSPOSE_CONV": {"rules": (no_fused_activation,)},
            "FULLY_CONNECTED": {"symmetric": True, "biases": {"int16": "int64"}, "rules": (one_scale_unless_int8,)},
            "BATCH_MATMUL MAXIMUM MINIMUM": {"most_dimensions": 4},
            "ADD": {"symmetric": True},
            "PAD PADV2": {"rules": (four_dimensions_padded,)},
            "TRANSPOSE": {"rules": (four_dimensions_transposed,)},
            "SVDF": {"rules": (build.constant_features,)},
            "UNIDIRECTIONAL_SEQUENCE_LSTM": {"rules": (constant_gates,)},
        },
    )
    rows = changed(rows, UNTRIED if build.mve else {**TRIED, "PAD PADV2": {"order": pad_order}})
    versions = f"{MICRO_VERSION} with CMSIS-NN 4ab83cc"
    kernels = f"CMSIS-NN's {how}"
    return replace(
        CORTEX_M, name=name, operators=rows, library="cmsis-nn", kernels=kernels, versions=versions, boards=boards
    )


CORTEX_M0 = _target("cortex-m0", "plain C", "M0, M0+, M3", Build())
CORTEX_M4 = _target("cortex-m4", "DSP", "M4, M7, M33", Build(dsp=True))
CORTEX_M55 = _target("cortex-m55", "MVE", "M55, M85", Build(mve=True))
CORTEX_M55_SIZE = _target("cortex-m55-size", "smaller MVE", "M55, M85, built for size", Build(mve=True, for_size=True))
