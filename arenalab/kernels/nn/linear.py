"""What convolutions and matrix products have in common: output = activation(Σ input × weight + bias).

A kernel says which products are summed. A Layer does the rest, for every mix of element types. Integers are summed
as floats, because only floats reach BLAS; that is exact as long as every partial sum is a whole number that the float
can hold.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from math import prod

import numpy as np

from arenalab import limits
from arenalab.kernels.quantized.fused import activation_range
from arenalab.kernels.quantized.hybrid import is_hybrid, quantize_rows, signed_weights
from arenalab.kernels.quantized.requantizing import Rounding, round_twice
from arenalab.runtime.op import Invoke, Op, require, require_type
from arenalab.runtime.tensor import Tensor

# The weights that go with each type of input.
WEIGHT_TYPES = {
    "float32": ("float32", "int8", "uint8", "int4", "int2"),
    "int8": ("int8", "int4", "int2"),
    "uint8": ("uint8",),
    "int16": ("int8", "int4", "int2", "int16"),
}
TYPES = tuple(WEIGHT_TYPES)
FLOAT32_WHOLE_NUMBERS = 2**24

Array = np.ndarray
Products = Callable[[Array, Array], Array]  # (input, arranged weights) → new sums, with the output's channels last
Quantizer = Callable[[Array], tuple[Array, Array]]  # floats → (whole numbers, scales that broadcast to the sums)


@dataclass
class Layer:
    op: Op
    x: Tensor
    weights: Tensor
    bias: Tensor | None
    channel_axis: int  # the axis of the weights that becomes the output's last
    arrange: Callable[[Array], Array] = np.asarray  # lays the weights out for `products`; once, if they are constant
    arrange_input: Callable[[Array], Array] = np.asarray
    rounding: Rounding = round_twice
    symmetric_weights: bool = False  # whether their zero point is taken to be 0, whatever the file says
    quantizer: Quantizer | None = None  # a hybrid layer has one

    @property
    def channels(self) -> int:
        return self.weights.shape[self.channel_axis]

    @property
    def is_hybrid(self) -> bool:
        return is_hybrid(self.x, self.weights)

    @property
    def weight_scales(self) -> tuple[float, ...]:
        return self.weights.quantization.scales if self.weights.quantization else (0.0,)

    @property
    def is_per_channel(self) -> bool:
        return len(self.weight_scales) > 1

    @property
    def weights_zero_point(self) -> int:
        return 0 if self.is_per_channel or self.symmetric_weights else self.weights.zero_point

    @property
    def has_wide_sums(self) -> bool:
        """16-bit inputs are summed in 64 bits, unless the bias asks for 32."""
        bias_type = self.bias.type if self.bias else self.op.options.get("quantized_bias_type")
        return self.x.type == "int16" and bias_type != "int32"

    def summing(self, products: Products) -> Invoke:
        self._check()
        self.op.state = self  # for the textbook's loops
        if self.quantizer:
            return self._hybrid(products, self.quantizer)
        self._products = products
        return self._float(products) if self.x.type == "float32" else self._integer()

    def integer_sums(self) -> Array:
        """With the bias, before any rounding."""
        w = self._weights()
        sums = self._products(np.subtract(self.arrange_input(self.x.array), self.x.zero_point, dtype=w.dtype), w)
        sums = sums.astype(np.int64)
        if self.bias:
            sums += self.bias.array.ravel().astype(np.int64)
        return sums

    def _float(self, products: Products) -> Invoke:
        store = self._float_store()
        return lambda: store(products(self.arrange_input(self.x.array), self._weights()))

    def _hybrid(self, products: Products, quantizer: Quantizer) -> Invoke:
        store, weight_scales = self._float_store(), np.array(self.weight_scales, np.float32)

        def invoke() -> None:
            (x, scales), w = quantizer(self.arrange_input(self.x.array)), self._weights()
            sums = products(x.astype(w.dtype, copy=False), w)
            store(sums.astype(np.float32, copy=False) * (scales * weight_scales))

        return invoke

    def _integer(self) -> Invoke:
        output, (low, high) = self.op.output, np.array(activation_range(self.op), np.int64)

        def invoke() -> None:
            steps = self._requantize(self.integer_sums())
            steps += output.zero_point
            output.write(steps.clip(low, high, out=steps).reshape(output.shape))

        return invoke

    def _float_store(self) -> Callable[[Array], None]:
        output, (low, high) = self.op.output, (np.array(bound, np.float32) for bound in activation_range(self.op))

        def store(sums: Array) -> None:
            if self.bias:
                sums += self.bias.array.ravel()
            sums.reshape(output.shape).clip(low, high, out=output.array)

        return store

    def _weights(self) -> Array:
        return self._constant_weights if self.weights.is_constant else self._arranged_weights()

    @cached_property
    def _constant_weights(self) -> Array:
        return self._arranged_weights()

    @cached_property
    def _requantize(self) -> Callable[[Array], Array]:
        return self.rounding(self._multipliers())

    def _arranged_weights(self) -> Array:
        """The weights less their zero point, in the narrowest float that sums them exactly."""
        if self.weights.type == "float32":
            return self.arrange(np.require(self.weights.array, requirements=["ALIGNED"]))
        if self.is_hybrid:
            values, largest_input = signed_weights(self.weights).astype(np.float32), 255
        else:
            values = np.subtract(self.weights.array, self.weights_zero_point, dtype=np.float32)
            bounds = np.iinfo(self.x.dtype)
            largest_input = max(bounds.max - self.x.zero_point, self.x.zero_point - bounds.min)
        others = tuple(axis for axis in range(values.ndim) if axis != self.channel_axis)
        largest_sum = largest_input * np.abs(values).sum(others, np.float64).max(initial=0)
        return self.arrange(values if largest_sum <= FLOAT32_WHOLE_NUMBERS else values.astype(np.float64))

    def _multipliers(self) -> Array:
        """In double precision throughout. A product rounded to float32 would tip one result in 50,000."""
        return np.multiply(self.weight_scales, self.x.scale) / self.op.output.scale

    def _check(self) -> None:
        x, weights, bias, output = self.x, self.weights, self.bias, self.op.output
        is_float = x.type == "float32"
        require_type(weights, ("float32",) if is_float and not self.quantizer else WEIGHT_TYPES[x.type])
        require_type(output, ("float32",) if is_float else (x.type, "int16"))
        if bias:
            require_type(bias, ("float32",) if is_float else ("int16", "int32", "int64"))
            require(bias.size == self.channels, f"it has {bias.size} biases for {self.channels} output channels")
        scales = len(self.weight_scales)
        require(scales in (1, self.channels), f"it has {scales} weight scales for {self.channels} output channels")
        for tensor in () if is_float else (x, weights, output):
            require(tensor.quantization, f"{tensor.label} is {tensor.type} but has no scale")
        require(is_float or output.scale > 0, f"its output's scale must be positive, not {output.scale}")


def row_quantizer(values: Tensor, scales: Tensor, zero_points: Tensor | None) -> Quantizer:
    """Gives each row of the input a scale, and a zero point if there is a temporary to hold those."""

    def quantize(rows: Array) -> tuple[Array, Array]:
        quantized = quantize_rows(rows, asymmetric=zero_points is not None)
        for temporary, contents in zip((values, scales, zero_points), quantized, strict=True):
            fill(temporary, contents)
        return quantized.values - quantized.zero_points, quantized.scales

    return quantize


def image_quantizer(values: Tensor, scales: Tensor, zero_points: Tensor | None) -> Quantizer:
    """The same, with each image of the batch as one row."""
    quantize_as_rows = row_quantizer(values, scales, zero_points)

    def quantize(images: Array) -> tuple[Array, Array]:
        rows, row_scales = quantize_as_rows(images.reshape(len(images), prod(images.shape[1:])))
        return rows.reshape(images.shape), row_scales.reshape(-1, 1, 1, 1)

    return quantize


def is_filled(temporary: Tensor | None) -> bool:
    """Only if this runtime gave it memory. No kernel reads one back, so a vast one is left alone and takes no RAM."""
    return temporary is not None and temporary.data is not None and temporary.bytes <= limits.temporary_bytes


def fill(temporary: Tensor | None, values: Array) -> None:
    """Leave in the start of a temporary what the real kernel leaves there."""
    if temporary and is_filled(temporary):
        start = temporary.array.reshape(-1)[: values.size]
        np.copyto(start.reshape(values.shape), values, casting="unsafe")
