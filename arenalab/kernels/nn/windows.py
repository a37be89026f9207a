"""The sliding window of convolutions and pools. Tensors are laid out as (batch, *space, channels)."""

from collections.abc import Sequence
from copy import copy
from math import prod

import numpy as np

from arenalab import limits
from arenalab.graph.elements import Shape
from arenalab.runtime.op import Op, require


class Window:
    """A window of `size` that slides over `space`, with the node's strides, dilations and padding."""

    def __init__(self, op: Op, space: Sequence[int], size: Sequence[int]) -> None:
        axes = "dhw"[-len(size) :]
        self.size = tuple(size)
        self.strides = tuple(op.options[f"stride_{axis}"] for axis in axes)
        self.dilations = tuple(op.options.get(f"dilation_{axis}_factor", 1) for axis in axes)
        for name, values in (("window", self.size), ("strides", self.strides), ("dilations", self.dilations)):
            require(min(values) > 0, f"its {name} must be positive, not {list(values)}")

        self.spans = tuple((taps - 1) * gap + 1 for taps, gap in zip(self.size, self.dilations, strict=True))
        self.positions: Shape = ()  # how many places the window stops at, along each axis
        self.padded: Shape = ()  # the space with its padding
        inside = []
        for length, span, stride in zip(space, self.spans, self.strides, strict=True):
            last_start = length - 1 if op.options["padding"] == "SAME" else length - span
            positions = max(last_start // stride + 1, 0)
            padding = max((positions - 1) * stride + span - length, 0) if positions else 0
            self.positions += (positions,)
            self.padded += (length + padding,)
            inside.append(slice(padding // 2, padding // 2 + length))  # an odd element goes after
        self.inside = (slice(None), *inside)  # where the unpadded tensor lies in the padded one

    @property
    def is_dilated(self) -> bool:
        return max(self.dilations) > 1

    @property
    def is_pointwise(self) -> bool:
        """Whether each position sees exactly its own element."""
        return max(*self.size, *self.strides, *self.dilations) == 1

    def rows(self, row: int) -> range:
        """The rows of an image that it covers, for this row of the output. Some may lie in the padding."""
        return self.covered(0, row)

    def columns(self, column: int) -> range:
        return self.covered(1, column)

    def covered(self, axis: int, position: int) -> range:
        first = position * self.strides[axis] - self.inside[axis + 1].start
        return range(first, first + self.spans[axis], self.dilations[axis])

    def slide(self, x: np.ndarray, fill: float = 0) -> np.ndarray:
        """What it sees at each position, as (batch, *positions, *size, channels). The padding holds `fill`."""
        if x.shape[1:-1] == self.padded:
            return self.view(np.ascontiguousarray(x))
        canvas = self.canvas(len(x), x.shape[-1], x.dtype, fill)
        canvas[self.inside] = x
        return self.view(canvas)

    def band(self, x: np.ndarray, top: int, height: int) -> np.ndarray:
        """What `slide` gives for `height` rows of positions, padding no more of a large image than they see."""
        part = copy(self)
        first = self.rows(top).start  # the row of x at which the band begins
        length = (height - 1) * self.strides[0] + self.spans[0]
        rows = x[:, max(first, 0) : max(first + length, 0)]
        part.positions, part.padded = (height, *self.positions[1:]), (length, *self.padded[1:])
        part.inside = (slice(None), slice(max(-first, 0), max(-first, 0) + rows.shape[1]), *self.inside[2:])
        return part.slide(rows)

    def canvas(self, batch: int, channels: int, dtype: np.dtype, fill: float = 0) -> np.ndarray:
        shape = (batch, *self.padded, channels)
        limits.enforce("committed_bytes", prod(shape) * dtype.itemsize, "Bytes for a padded tensor")
        return np.full(shape, fill, dtype)

    def view(self, canvas: np.ndarray) -> np.ndarray:
        """The windows over a padded array. They overlap, and nothing is copied."""
        batch_step, *steps, channel_step = canvas.strides
        between = [step * stride for step, stride in zip(steps, self.strides, strict=True)]
        within = [step * dilation for step, dilation in zip(steps, self.dilations, strict=True)]
        shape = (len(canvas), *self.positions, *self.size, canvas.shape[-1])
        return np.ndarray(shape, canvas.dtype, canvas, strides=(batch_step, *between, *within, channel_step))


def require_rank(op: Op, rank: int, *positions: int) -> None:
    for tensor in map(op.input, positions):
        require(tensor.rank == rank, f"{tensor.label} must have {rank} dimensions, not {tensor.rank}")
