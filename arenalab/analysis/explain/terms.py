"""Which elements of a node's operands go into one element of its output."""

from collections.abc import Callable, Iterator
from itertools import product
from typing import NamedTuple

import numpy as np

from arenalab.graph.elements import Shape
from arenalab.kernels.axes import pairs
from arenalab.kernels.nn.windows import Window
from arenalab.runtime.op import Op
from arenalab.runtime.tensor import Tensor


class Element(NamedTuple):
    tensor: Tensor
    at: Shape

    @property
    def is_padding(self) -> bool:
        return not all(0 <= place < length for place, length in zip(self.at, self.tensor.shape, strict=True))

    @property
    def flat(self) -> int:
        return int(np.ravel_multi_index(self.at, self.tensor.shape)) if self.at else 0

    @property
    def value(self) -> float:
        """Padding stands for a real 0, which is stored as the zero point."""
        return self.tensor.zero_point if self.is_padding else self.tensor.array[self.at].item()


Term = tuple[Element, ...]  # an input and the weight that multiplies it, or an input alone
Terms = Callable[[Op, Shape], Iterator[Term]]


def convolution(op: Op, at: Shape) -> Iterator[Term]:
    x, filters = op.input(0), op.input(1)
    (channels, *size, depth), (batch, *position, channel) = filters.shape, at
    first = channel // (channels // (x.shape[-1] // depth)) * depth  # of its group's input channels
    for (tap, place), c in product(_window(op, x.shape, size, position), range(depth)):
        yield Element(x, (batch, *place, first + c)), Element(filters, (channel, *tap, c))


def depthwise(op: Op, at: Shape) -> Iterator[Term]:
    x, filters = op.input(0), op.input(1)
    (_, *size, channels), (batch, *position, channel) = filters.shape, at
    for tap, place in _window(op, x.shape, size, position):
        yield Element(x, (batch, *place, channel // (channels // x.shape[-1]))), Element(filters, (0, *tap, channel))


def transposed(op: Op, at: Shape) -> Iterator[Term]:
    """Each input whose window of the output covers this place."""
    x, filters = op.input(2), op.input(1)
    (_, *size, depth), (batch, *place, channel) = filters.shape, at
    strides = Window(op, op.output.shape[1:-1], size).strides
    for tap, first_place in _window(op, op.output.shape, size, [0, 0]):
        position, rest = np.divmod(np.subtract(place, first_place), strides)
        inputs = [Element(x, (batch, *position.tolist(), c)) for c in range(depth)]
        if not rest.any() and not inputs[0].is_padding:
            yield from ((input, Element(filters, (channel, *tap, c))) for c, input in enumerate(inputs))


def dense(op: Op, at: Shape) -> Iterator[Term]:
    x, weights = op.input(0), op.input(1)
    (units, depth), flat = weights.shape, Element(op.output, at).flat
    for i in range(depth):
        yield Element(x, unravel(flat // units * depth + i, x.shape)), Element(weights, (flat % units, i))


def pool(op: Op, at: Shape) -> Iterator[Term]:
    """Padding never counts."""
    x, (batch, *position, channel) = op.input(0), at
    size = [op.options["filter_height"], op.options["filter_width"]]
    elements = (Element(x, (batch, *place, channel)) for _, place in _window(op, x.shape, size, position))
    return ((element,) for element in elements if not element.is_padding)


def mean(op: Op, at: Shape) -> Iterator[Term]:
    x = op.input(0)
    axes = {axis % x.rank for axis in op.input(1).array.ravel().tolist()}
    kept = iter(place for axis, place in enumerate(at) if len(at) < x.rank or axis not in axes)
    choices = [range(length) if axis in axes else [next(kept)] for axis, length in enumerate(x.shape)]
    return ((Element(x, index),) for index in product(*choices))


def softmax(op: Op, at: Shape) -> Iterator[Term]:
    x = op.input(0)
    return ((Element(x, (*at[:-1], place)),) for place in range(x.shape[-1]))


def pad(op: Op, at: Shape) -> Iterator[Term]:
    x = op.input(0)
    yield (
        Element(x, tuple(place - before for place, (before, _) in zip(at, pairs(op.input(1), x.rank), strict=True))),
    )


def elementwise(op: Op, at: Shape) -> Iterator[Term]:
    """An axis of length 1 is broadcast."""
    for x in op.inputs:
        yield (Element(x, tuple(np.minimum(at[len(at) - x.rank :], np.subtract(x.shape, 1)).tolist())),)


def unravel(flat: int, shape: Shape) -> Shape:
    return tuple(map(int, np.unravel_index(flat, shape))) if shape else ()


def _window(op: Op, shape: Shape, size: list[int], position: list[int]) -> Iterator[tuple[Shape, Shape]]:
    """Each tap of the window at `position`, and the place under it, which may lie in the padding."""
    window = Window(op, shape[1:-1], size)
    corner = np.multiply(position, window.strides) - [inside.start for inside in window.inside[1:]]
    for tap in np.ndindex(*size):
        yield tap, tuple((corner + np.multiply(tap, window.dilations)).tolist())


_ELEMENTWISE = """ABS ADD ADD_N ATAN2 CAST CEIL COS DEQUANTIZE DIV ELU EQUAL EXP FLOOR FLOOR_DIV FLOOR_MOD GELU GREATER
    GREATER_EQUAL HARD_SWISH LEAKY_RELU LESS LESS_EQUAL LOG LOGICAL_AND LOGICAL_NOT LOGICAL_OR LOGISTIC MAXIMUM MINIMUM
    MUL NEG NOT_EQUAL POW PRELU QUANTIZE RELU RELU6 RELU_0_TO_1 RELU_N1_TO_1 ROUND RSQRT SELECT_V2 SIGN SIN SQRT SQUARE
    SQUARED_DIFFERENCE SUB TANH"""

TERMS: dict[str, Terms] = {
    "CONV_2D": convolution,
    "DEPTHWISE_CONV_2D": depthwise,
    "TRANSPOSE_CONV": transposed,
    "FULLY_CONNECTED": dense,
    "MEAN": mean,
    "PAD": pad,
    "SOFTMAX": softmax,
    **dict.fromkeys(("MAX_POOL_2D", "AVERAGE_POOL_2D", "L2_POOL_2D"), pool),
    **dict.fromkeys(_ELEMENTWISE.split(), elementwise),
}
