"""Fitting a node's options and constants to what it now reads. Its results' shapes are left to its kernel."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from math import prod, sqrt
from zlib import crc32

import numpy as np

from arenalab import limits
from arenalab.builder.conventions import ELEMENTWISE, SHORTHANDS
from arenalab.builder.quantization import FIXED, MOVING, WEIGHTED
from arenalab.builder.specs import constant_spec, quantized
from arenalab.common import wording
from arenalab.editing.draft import DraftNode, operands_of
from arenalab.graph.elements import DTYPES, PACKED_BITS, Shape, decode, encode
from arenalab.graph.model import Node, Quantization, TensorSpec
from arenalab.kernels import memory_only
from arenalab.runtime.op import require

REALS = ("float32", "int8", "uint8", "int16")  # the types that stand for real numbers
USUAL = {"int8": quantized(1 / 32), "uint8": quantized(1 / 32, 128), "int16": quantized(1 / 8192)}  # from -4 to 4


class Fitting:
    """One node. Afterwards `operands` and `results` hold its tensors, and `random` those that lost their values."""

    def __init__(self, drafted: DraftNode, tensors: Sequence[TensorSpec], position: int, made: int) -> None:
        self.made = made  # random values in the graph so far
        self.drafted, self.settings, self.op = drafted, drafted.settings, drafted.node.op
        self.options = dict(drafted.node.options)
        self.operands = list(operands_of(drafted.node, tensors))
        self.results = [tensors[index] for index in drafted.node.outputs]
        self.random: list[TensorSpec] = []
        self.x, self.old = self._operand(position), drafted.was[position] or self._operand(position)

    def node(self) -> Node:
        node = self.drafted.node
        if self.op in memory_only.OPERATORS.values():
            return self._memory(node)
        self._options()
        self.results = [self._result(spec) for spec in self.results]
        if self.op in WEIGHTED:
            self._weights()
        elif self.op in (*ELEMENTWISE, "PRELU"):
            self._partners()
        if rule := _SHAPES.get(self.op):
            position, shape = rule(self)
            given = self.operands[position] if position < len(self.operands) else None
            if shape and given and given.data:  # one that is computed follows by itself
                self.operands[position] = constant_spec(given.name, shape, given.type, None)
        return replace(node, options=self.options)

    def _operand(self, position: int) -> TensorSpec:
        spec = self.operands[position] if position < len(self.operands) else None
        require(spec, f"its input {position} is missing")
        assert spec
        return spec

    def _image(self) -> Shape:
        shape = self.x.shape
        require(len(shape) == 4, f"it takes batch × height × width × channels, not {wording.shape(shape)}")
        return shape

    def _memory(self, node: Node) -> Node:
        if "bytes" in self.settings:
            self.results[0] = replace(self.results[0], shape=(self.settings["bytes"],))
        if "temporary" not in self.settings:
            return node
        return replace(
            node, custom_options=memory_only.custom_options(list(filter(None, [self.settings["temporary"]])))
        )

    def _options(self) -> None:
        """A pool over the whole image stays one, and a stride as long as its window stays so."""
        settings = dict(self.settings)
        if "filter_height" in self.options:
            window, stride = (tuple(self.options[name] for name in SHORTHANDS[key]) for key in ("size", "stride"))
            size = settings.setdefault("size", self._image()[1:3] if window == self.old.shape[1:3] else window)
            settings.setdefault("stride", size if stride == window else stride)
            self.options |= dict(zip(SHORTHANDS["size"], size, strict=True))
        self.options |= dict(zip(SHORTHANDS["stride"], settings.get("stride", ()), strict=False))
        for key, name in (("padding", "padding"), ("activation", "fused_activation_function")):
            self.options |= {name: settings[key].upper()} if key in settings else {}

    def _result(self, spec: TensorSpec) -> TensorSpec:
        """One of the data's type takes its new type. Its scale follows too, unless it was trained to have its own."""
        x, old = self.x, self.old
        if spec.type != old.type or self.op in ("QUANTIZE", "CAST") or self.drafted.node.is_custom:
            return spec
        if x.type == old.type and not (self.op in MOVING and spec.quantization == old.quantization):
            return spec
        fixed = FIXED.get(self.op) if x.quantization else None
        if fixed and x.type == "uint8":
            fixed = quantized(fixed.scales[0], fixed.zero_points[0] + 128)
        elif fixed and x.type == "int16":
            fixed = quantized(2**-15)
        return replace(spec, type=x.type, quantization=fixed or x.quantization)

    def _weights(self) -> None:
        _, _, at, axis = WEIGHTED[self.op]
        x, old = self.x, self._operand(1)
        require(x.type in REALS and (x.type == "float32" or x.quantization), f"it cannot take plain {x.type}")
        shape, bias = self._weights_shape(old.shape), self.operands[at] if at < len(self.operands) else None
        if self.op == "DEPTHWISE_CONV_2D":
            self.options["depth_multiplier"] = shape[3] // x.shape[3]
        if self.drafted.is_new or shape != old.shape or x.type != self.old.type:
            type = old.type if x.type == self.old.type else {"int16": "int8"}.get(x.type, x.type)
            filters = shape[axis or 0]
            by_channel = len(old.quantization.scales) > 1 if old.quantization else axis is not None and type == "int8"
            weights = self._random("weights", shape, type, sqrt(2 * filters / prod(shape)))
            if weights.quantization and by_channel:
                scales, zero_points = weights.quantization.scales * filters, weights.quantization.zero_points * filters
                weights = replace(weights, quantization=Quantization(scales, zero_points, axis or 0))
            self.operands[1] = weights
            if bias:
                self.operands[at] = self._bias(f"{self.drafted.key}/bias", np.zeros(filters))
        elif bias and bias.data and x.quantization and self.old.quantization not in (None, x.quantization):
            ratio = self.old.quantization.scales[0] / x.quantization.scales[0]
            self.operands[at] = self._bias(bias.name, decode(bias.data, bias.type, bias.shape) * ratio)

    def _weights_shape(self, old: Shape) -> Shape:
        x, was, filters = self.x.shape, self.old.shape, self.settings.get("filters", old[0])
        if self.op == "FULLY_CONNECTED":
            flattens = was[-1:] != old[1:] and prod(was[1:]) == old[1]
            return filters, old[1] if x == was and not self.drafted.is_new else prod(x[1:] if flattens else x[-1:])
        channels, size = self._image()[3], self.settings.get("size", old[1:3])
        if self.op == "DEPTHWISE_CONV_2D":
            return 1, *size, channels * self.settings.get("multiplier", old[3] // was[3])
        groups = was[3] // old[3]
        return filters, *size, channels if channels % groups or filters % groups else channels // groups

    def _bias(self, name: str, values: np.ndarray) -> TensorSpec:
        """A quantized one has the scale of the products that it is added to."""
        data, weights = self.x.quantization, self._operand(1).quantization
        if not (data and weights):
            return constant_spec(name, values, "float32", None)
        steps, scales = np.clip(values.round(), -(2**30), 2**30), np.multiply(weights.scales, data.scales[0])
        return constant_spec(name, steps, "int64" if self.x.type == "int16" else "int32", quantized(scales.tolist()))

    def _partners(self) -> None:
        """A constant with a value for each channel, say, follows the channels."""
        for position, spec in enumerate(self.operands):
            if spec and spec.data and spec.type == self.old.type:
                sizes = zip(spec.shape[::-1], self.old.shape[::-1], self.x.shape[::-1], strict=False)
                shape = tuple(new if own == old != 1 else own for own, old, new in sizes)[::-1]
                shape = spec.shape[: len(spec.shape) - len(shape)] + shape
                if (shape != spec.shape or self.x.type != spec.type) and self.x.type in REALS:
                    self.operands[position] = self._random(f"operand{position}", shape, self.x.type, 1)

    def _random(self, part: str, shape: Shape, type: str, spread: float) -> TensorSpec:
        self.made += prod(shape)
        limits.enforce("random_weights", self.made, "Random weights")
        name, scale = f"{self.drafted.key}/{part}", None
        values = np.random.default_rng(crc32(name.encode())).standard_normal(shape, np.float32)
        if DTYPES[type].kind == "f":
            values *= spread
        else:
            most, zero = 2 ** (PACKED_BITS.get(type, 8) - 1) - 1, 128 * (type == "uint8")
            values, scale = np.clip(values * most / 3, -most, most).round() + zero, quantized(3 * spread / most, zero)
        self.random.append(spec := TensorSpec(name, shape, type, scale, encode(np.asarray(values), type)))
        return spec

    def _reshaped(self) -> tuple[int, Shape]:
        """One that flattened goes on flattening."""
        x, old = self.x.shape, self.results[0].shape
        flattens = x and x != self.old.shape and len(old) == 2 and old[:1] == self.old.shape[:1]
        shape = self.settings.get("shape", (x[0], prod(x[1:])) if flattens else ())
        if shape and (self.options.get("new_shape") or len(self.operands) == 1):
            self.options["new_shape"] = shape
        return 1, shape

    def _resized(self) -> tuple[int, Shape]:
        sizes = zip(self._image()[1:3], self.results[0].shape[1:3], self.old.shape[1:3], strict=True)
        return 1, tuple(max(1, new * result // old) for new, result, old in sizes)

    def _transposed(self) -> tuple[int, Shape]:
        batch, *image, _ = self._image()
        filters, *window, _ = self._operand(1).shape
        strides, is_valid = (self.options[name] for name in SHORTHANDS["stride"]), self.options["padding"] == "VALID"
        sizes = (
            n * stride + is_valid * max(k - stride, 0) for n, k, stride in zip(image, window, strides, strict=True)
        )
        return 0, (batch, *sizes, filters)


# The operators that are told their result's shape: which operand tells it, and what that now holds.
_SHAPES: dict[str, Callable[[Fitting], tuple[int, Shape]]] = {
    "RESHAPE": Fitting._reshaped,
    "RESIZE_BILINEAR": Fitting._resized,
    "RESIZE_NEAREST_NEIGHBOR": Fitting._resized,
    "TRANSPOSE_CONV": Fitting._transposed,
}
