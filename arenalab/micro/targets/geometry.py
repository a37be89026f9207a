"""A convolution's sizes by name, so that a library's scratch rules read as formulas."""

from typing import NamedTuple

from arenalab.runtime.op import Op


class Axis(NamedTuple):
    input: int
    taps: int  # of the filter
    output: int
    stride: int
    dilation: int

    @property
    def overhang(self) -> int:
        """How far the windows reach outside the input, at both ends together. Negative if they leave some unread."""
        return (self.output - 1) * self.stride + (self.taps - 1) * self.dilation + 1 - self.input

    @property
    def pad(self) -> int:
        """Before the input. An odd element goes after it."""
        return max(self.overhang, 0) // 2

    @property
    def is_uneven(self) -> bool:
        """Whether there is more padding after the input than before it."""
        return self.overhang > 2 * self.pad


class Convolution(NamedTuple):
    batches: int
    y: Axis
    x: Axis
    channels: int  # of the input
    filters: int  # the channels of the output
    is_grouped: bool  # whether each filter of a CONV_2D sees only some of the channels

    @property
    def taps(self) -> int:
        return self.y.taps * self.x.taps

    @property
    def window(self) -> int:
        """The input values under one position of the filter."""
        return self.taps * self.channels

    @property
    def pixels(self) -> int:
        return self.y.input * self.x.input

    @property
    def is_dilated(self) -> bool:
        return (self.y.dilation, self.x.dilation) != (1, 1)

    @property
    def is_3_by_3(self) -> bool:
        return self.y.taps == self.x.taps == 3


def convolution(op: Op) -> Convolution:
    """Of a CONV_2D, DEPTHWISE_CONV_2D or TRANSPOSE_CONV, from the stored shapes."""
    x, weights, y = op.input(2 if op.name == "TRANSPOSE_CONV" else 0).shape, op.input(1).shape, op.output.shape
    rows, columns = (
        Axis(x[i], weights[i], y[i], op.options[f"stride_{name}"], op.options.get(f"dilation_{name}_factor", 1))
        for i, name in ((1, "h"), (2, "w"))
    )
    return Convolution(x[0], rows, columns, x[3], y[3], op.name == "CONV_2D" and weights[3] != x[3])


def is_whole(op: Op) -> bool:
    """Whether a node has what `convolution` reads. One that does not is reported by its Prepare."""
    operands = [op.optional(2 if op.name == "TRANSPOSE_CONV" else 0), op.optional(1), *op.outputs[:1]]
    return len(operands) == 3 and all(tensor and tensor.rank == 4 for tensor in operands)


def of_int8(op: Op) -> Convolution | None:
    """If it is whole, and its data and weights are int8: the nodes for which the vendors have routines."""
    return convolution(op) if is_whole(op) and op.output.type == op.input(1).type == "int8" else None
