"""How far below its input an output must begin, if the two are to share bytes. That distance is its lead.

The loops write y in the order of its bytes, and finish with the start of x long before they end. An element of x is
safe if everything that is written before its last reader lies below it. Each axis can be worked out by itself.
"""

from collections.abc import Sequence
from math import prod
from typing import NamedTuple, cast

import numpy as np

from arenalab.common.errors import KernelError
from arenalab.graph.elements import Shape, decode
from arenalab.graph.model import OPTIONAL, Node, TensorSpec
from arenalab.kernels.nn.windows import Window
from arenalab.runtime.op import Op

TYPES = ("float32", "int8", "int16")
CONVOLUTIONS = ("CONV_2D", "DEPTHWISE_CONV_2D")
POOLS = ("AVERAGE_POOL_2D", "MAX_POOL_2D", "L2_POOL_2D")

Readers = dict[int, int]  # along one axis: for each index of x that is read, the last index of y that reads it


class Spoiled(NamedTuple):
    element: Shape  # of x
    writer: Shape  # the element of y that is written over it too early


class Reading(NamedTuple):
    """The order in which a kernel finishes with its input."""

    x: TensorSpec
    y: TensorSpec
    axes: Sequence[Readers]

    def leads(self) -> list[np.ndarray]:
        """What each index adds to the lead that an element needs: its last reader's offset, less its own."""
        return [
            np.array([last * y_step - index * x_step for index, last in readers.items()])
            for readers, x_step, y_step in zip(self.axes, _steps(self.x), _steps(self.y), strict=True)
        ]

    @property
    def safe_lead(self) -> int:
        """The least, in bytes. It is negative if y may begin above the start of x."""
        return sum(int(leads.max()) for leads in self.leads())

    @property
    def is_one_stretch(self) -> bool:
        """Whether every element needs the same lead. At that lead a copy leaves each byte where it is."""
        return all(leads.min() == leads.max() for leads in self.leads())

    def in_blocks(self, ordered_axes: int) -> "Reading":
        """For a kernel that keeps to this order on the first axes only, and does a whole pixel, say, in any order."""
        ends = [self.y.shape[axis] if axis == ordered_axes else 0 for axis in range(len(self.axes))]
        blocks = [dict.fromkeys(readers, end) for readers, end in zip(self.axes, ends, strict=True)]
        return self._replace(axes=[*self.axes[:ordered_axes], *blocks[ordered_axes:]])

    def first_spoiled(self, lead: int) -> Spoiled | None:
        """The first element of x that is overwritten before its last read."""
        if lead >= self.safe_lead:
            return None
        steps = _steps(self.x)
        offsets = sum(np.ix_(*(np.array(list(readers)) * step for readers, step in zip(self.axes, steps, strict=True))))
        is_spoiled = (sum(np.ix_(*self.leads())) > lead) & (offsets + steps[-1] + lead > 0)
        if not len(spoiled := np.extract(is_spoiled, offsets)):
            return None
        first = int(spoiled.min())
        return Spoiled(_element(self.x, first), _element(self.y, max(first + lead, 0)))


def reading_of(node: Node, tensors: Sequence[TensorSpec], position: int = 0) -> Reading | None:
    """Of input number `position`. None for other operators and types, and where the stored shapes are not the true."""
    if len(node.outputs) != 1 or not node.inputs or OPTIONAL in (node.inputs[position], *node.inputs[:2]):
        return None
    x, y = tensors[node.inputs[position]], tensors[node.outputs[0]]
    if x.type != y.type or x.type not in TYPES or len(x.shape) != len(y.shape) or not (x.shape and x.bytes and y.bytes):
        return None
    axes = None
    if node.op == "CONCATENATION":
        axes = _joined(node, [tensors[index] for index in node.inputs], y, position)
    elif position == 0 and node.op in ("PAD", "PADV2", "SLICE"):
        axes = _shifted(node, [tensors[index] for index in node.inputs], y)
    elif position == 0 and node.op in (*CONVOLUTIONS, *POOLS) and len(x.shape) == 4:
        axes = _windowed(node, [tensors[index] for index in node.inputs[:2]], y)
    return Reading(x, y, axes) if axes and all(axes) else None


def _windowed(node: Node, inputs: Sequence[TensorSpec], y: TensorSpec) -> list[Readers] | None:
    images, height, width, channels = inputs[0].shape
    if node.op in POOLS:
        size, depth, multiplier = (node.options["filter_height"], node.options["filter_width"]), 1, 1
    elif len(weights := inputs[-1].shape) != 4 or len(inputs) < 2 or 0 in weights:
        return None
    elif node.op == "CONV_2D":  # each group of `depth` channels is read by `multiplier` filters
        size, depth, multiplier = (weights[1], weights[2]), weights[3], weights[0] * weights[3] // channels
    else:
        size, depth, multiplier = (weights[1], weights[2]), 1, node.options["depth_multiplier"]
    try:
        window = Window(cast(Op, node), (height, width), size)
    except KernelError:
        return None
    if y.shape != (images, *window.positions, channels // depth * multiplier):
        return None
    rows, columns = (
        {i: place for place in range(window.positions[axis]) for i in window.covered(axis, place) if 0 <= i < length}
        for axis, length in enumerate((height, width))
    )
    filters = {k: (k // depth + 1) * multiplier - 1 for k in range(channels)}
    return [_moved(images, images, 0), rows, columns, filters]


def _shifted(node: Node, inputs: Sequence[TensorSpec], y: TensorSpec) -> list[Readers] | None:
    """PAD moves x up by the border's width, and SLICE down by where it begins."""
    x, is_slice = inputs[0], node.op == "SLICE"
    given = [decode(t.data, t.type, t.shape).ravel() for t in inputs[1 : 2 + is_slice] if t.data is not None]
    if sum(map(len, given)) != 2 * len(x.shape) or len(given[0]) != len(given[-1]):
        return None
    if is_slice:
        shifts, shape = -given[0], np.where(given[-1] == -1, x.shape - given[0], given[-1])
    else:
        shifts, shape = given[0][::2], x.shape + given[0][::2] + given[0][1::2]
    return list(map(_moved, x.shape, y.shape, shifts.tolist())) if tuple(shape) == y.shape else None


def _joined(node: Node, inputs: Sequence[TensorSpec], y: TensorSpec, position: int) -> list[Readers] | None:
    if any(len(each.shape) != len(y.shape) or each.quantization != y.quantization for each in inputs):
        return None
    shifts = [0] * len(y.shape)
    axis = node.options["axis"] % len(shifts)
    shifts[axis] = sum(each.shape[axis] for each in inputs[:position])
    return list(map(_moved, inputs[position].shape, y.shape, shifts))


def _moved(x_length: int, y_length: int, by: int) -> Readers:
    return {index: index + by for index in range(max(0, -by), min(x_length, y_length - by))}


def _steps(tensor: TensorSpec) -> list[int]:
    """The bytes from one index to the next, along each axis."""
    return [tensor.bytes // prod(tensor.shape[: axis + 1]) for axis in range(len(tensor.shape))]


def _element(tensor: TensorSpec, offset: int) -> Shape:
    return tuple(offset // step % length for step, length in zip(_steps(tensor), tensor.shape, strict=True))
