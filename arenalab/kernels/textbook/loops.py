"""Which of the textbook's functions computes a node, and with what."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from arenalab.graph.elements import Shape
from arenalab.kernels.axes import pairs
from arenalab.kernels.elementwise.arithmetic import is_shifted_sum
from arenalab.kernels.elementwise.pointwise import is_quantized
from arenalab.kernels.nn.linear import Layer
from arenalab.kernels.nn.pooling import pool_window
from arenalab.kernels.nn.softmax import divides_floats, exp_tables, float_powers, to_q5
from arenalab.kernels.nn.windows import Window
from arenalab.kernels.quantized.fused import QUANTIZED, activation_range
from arenalab.kernels.quantized.requantizing import round_once, round_twice, round_wide
from arenalab.kernels.shape.borders import border_value
from arenalab.kernels.textbook import convolution, dense, elementwise, padding, pooling, rescaling, softmax
from arenalab.kernels.textbook.grid import Grid, OnTouch, OutputGrid
from arenalab.runtime.op import Op
from arenalab.runtime.tensor import Tensor

# The files whose lines are the textbook. A tracer passes over all others.
TEXTBOOK_FILES = frozenset(
    module.__file__ for module in (convolution, dense, elementwise, padding, pooling, rescaling, softmax)
)


@dataclass(frozen=True)
class Loops:
    op: Op
    function: Callable[..., None]
    operands: dict[str, Tensor]  # by the function's names for them; the output is "y"
    given: dict[str, Any] = field(default_factory=dict)  # its other arguments
    shapes: dict[str, Shape] = field(default_factory=dict)  # of the operands that it indexes as matrices

    @property
    def window(self) -> Window | None:
        return self.given.get("window")

    def run(self, elements: range | None = None, watch: OnTouch | None = None) -> None:
        """Compute these elements of the output, or all, in the tensors' own memory. SOFTMAX computes their whole rows.

        `watch` is told of each read and write as it happens.
        """
        grids = {
            name: (OutputGrid if name == "y" else Grid)(name, tensor, self.shapes.get(name, tensor.shape), watch)
            for name, tensor in self.operands.items()
        }
        y = grids["y"]
        assert isinstance(y, OutputGrid)
        y.elements = range(self.op.output.size) if elements is None else elements
        y.low, y.high = _bounds(self.op)
        if isinstance(self.op.state, Layer):
            grids["w"].zero_point = self.op.state.weights_zero_point
        with np.errstate(all="ignore"):
            self.function(**self.given, **grids)


def loops_of(op: Op) -> Loops | None:
    """For a node that has been prepared. There are none for a user's kernel, or for types that the textbook lacks."""
    if op.name not in FORMS or op.assumed or op.has_users_kernel:
        return None
    return FORMS[op.name](op) if op.input(0).type in ("float32", *QUANTIZED) else None


def _layer(op: Op) -> Loops | None:
    layer = op.state
    if not isinstance(layer, Layer) or layer.is_hybrid:
        return None
    x, w, y = layer.x, layer.weights, op.output
    function, quantized = _LAYERS[op.name]
    operands = {"x": x, "w": w, **({"bias": layer.bias} if layer.bias else {}), "y": y}
    given: dict[str, Any] = {} if layer.bias else {"bias": None}
    shapes: dict[str, Shape] = {}
    if op.name == "FULLY_CONNECTED":
        rows = y.size // max(layer.channels, 1)
        shapes = {"x": (rows, w.shape[1]), "y": (rows, layer.channels)}
    else:
        given["window"] = Window(op, x.shape[1:3], w.shape[1:3])
    if x.type == "float32":
        return Loops(op, function, operands, given, shapes)
    given["w_scales"] = layer.weight_scales * (1 if layer.is_per_channel else layer.channels)
    given["rescale"] = _RESCALES[layer.rounding]
    return Loops(op, quantized, operands, given, shapes)


def _pool(op: Op) -> Loops:
    x = op.input(0)
    average = pooling.average_pool if x.type == "float32" else pooling.average_pool_quantized
    function = {"MAX_POOL_2D": pooling.max_pool, "AVERAGE_POOL_2D": average, "L2_POOL_2D": pooling.l2_pool}[op.name]
    return Loops(op, function, {"x": x, "y": op.output}, {"window": pool_window(op)})


def _add_or_mul(op: Op) -> Loops | None:
    operands, is_add = {"a": op.input(0), "b": op.input(1), "y": op.output}, op.name == "ADD"
    if op.output.type == "float32":
        return Loops(op, elementwise.add if is_add else elementwise.mul, operands)
    if op.output.type != op.input(0).type or not is_quantized(op) or (is_add and is_shifted_sum(op)):
        return None
    return Loops(op, elementwise.add_quantized if is_add else elementwise.mul_quantized, operands)


def _softmax(op: Op) -> Loops | None:
    x, beta = op.input(0), op.options["beta"]
    operands = {"x": x, "y": op.output}
    shapes: dict[str, Shape] = dict.fromkeys(operands, (x.size // max(x.shape[-1], 1), x.shape[-1]))
    if x.type == "float32":
        return Loops(op, softmax.softmax, operands, {"beta": np.float32(beta)}, shapes)
    if x.type == "int16":
        return None
    if divides_floats(op):
        return Loops(op, softmax.softmax_by_floats, operands, {"powers": list(float_powers(op))}, shapes)
    powers, _ = exp_tables(*to_q5(x.scale * beta))
    return Loops(op, softmax.softmax_quantized, operands, {"powers": powers.tolist()}, shapes)


def _pad(op: Op) -> Loops:
    x = op.input(0)
    before = tuple(width for width, _ in pairs(op.input(1), x.rank))
    return Loops(op, padding.pad, {"x": x, "y": op.output}, {"before": before, "border": border_value(op)})


def _bounds(op: Op) -> tuple[Any, Any]:
    """With no activation a float's range is still finite."""
    low, high = activation_range(op)
    if op.output.type != "float32":
        return low, high
    limits = np.finfo(np.float32)
    return np.float32(max(low, float(limits.min))), np.float32(min(high, float(limits.max)))


_LAYERS: dict[str, tuple[Callable[..., None], Callable[..., None]]] = {
    "CONV_2D": (convolution.conv_2d, convolution.conv_2d_quantized),
    "DEPTHWISE_CONV_2D": (convolution.depthwise_conv_2d, convolution.depthwise_conv_2d_quantized),
    "FULLY_CONNECTED": (dense.fully_connected, dense.fully_connected_quantized),
}
_RESCALES: dict[object, rescaling.Rescale] = {
    round_twice: rescaling.rescale,
    round_wide: rescaling.rescale_wide,
    round_once: rescaling.rescale_once,
}
FORMS: dict[str, Callable[[Op], Loops | None]] = {
    **dict.fromkeys(_LAYERS, _layer),
    **dict.fromkeys(("MAX_POOL_2D", "AVERAGE_POOL_2D", "L2_POOL_2D"), _pool),
    **dict.fromkeys(("ADD", "MUL"), _add_or_mul),
    **dict.fromkeys(("PAD", "PADV2"), _pad),
    "SOFTMAX": _softmax,
}
