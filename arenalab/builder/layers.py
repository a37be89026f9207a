"""Layers that bring their own weights, which are random and seeded, and nodes that are only sizes."""

from collections.abc import Sequence
from math import prod, sqrt
from typing import Annotated, Any

import numpy as np

from arenalab.builder.core import Built, Core, Handle
from arenalab.common.arguments import Bytes, checked, dimensions, either, list_of, one_of, whole
from arenalab.common.errors import UsageError
from arenalab.graph.elements import Shape
from arenalab.graph.model import TensorSpec
from arenalab.kernels import memory_only

RANDOM_WEIGHTS = "Its weights are random, not trained."
_LENGTH = whole(1, 2**31 - 1)
Length = Annotated[int, _LENGTH]
WindowSize = Annotated[int | tuple[int, int], either(_LENGTH, list_of(_LENGTH, length=2))]


@checked
class Layers(Core):
    """Images are batch × height × width × channels. Other arguments, such as `stride`, go on to the operator."""

    def conv(self, x: Built, filters: Length, size: WindowSize = 3, name: str = "", **options: Any) -> Handle:
        weights = (filters, *_pair(size), _image(x, "conv")[3])
        return self._weighted("CONV_2D", x, weights, 0, name or f"conv{len(self.nodes)}", options)

    def depthwise(
        self, x: Built, size: WindowSize = 3, multiplier: Length = 1, name: str = "", **options: Any
    ) -> Handle:
        weights = (1, *_pair(size), _image(x, "depthwise")[3] * multiplier)
        options["depth_multiplier"] = multiplier
        return self._weighted("DEPTHWISE_CONV_2D", x, weights, 3, name or f"depthwise{len(self.nodes)}", options)

    def deconv(
        self, x: Built, filters: Length, size: WindowSize = 2, stride: Length = 2, name: str = "", **options: Any
    ) -> Handle:
        """A transposed convolution, which makes the image `stride` times as high and as wide."""
        batch, height, width, channels = _image(x, "deconv")
        shape = [batch, height * stride, width * stride, filters]
        name, options["stride"] = name or f"deconv{len(self.nodes)}", stride
        return self._weighted("TRANSPOSE_CONV", x, (filters, *_pair(size), channels), 0, name, options, shape)

    def dense(self, x: Built, units: Length, name: str = "", **options: Any) -> Handle:
        """Applied along the last dimension."""
        shape = x.shape or (1,)
        options.setdefault("keep_num_dims", len(shape) > 2)
        return self._weighted("FULLY_CONNECTED", x, (units, shape[-1]), 0, name or f"dense{len(self.nodes)}", options)

    def max_pool(self, x: Built, size: WindowSize = 2, **options: Any) -> Handle:
        return self._pool("MAX_POOL_2D", x, size, options)

    def average_pool(self, x: Built, size: WindowSize | None = None, **options: Any) -> Handle:
        """With no size, over the whole image."""
        window = _image(x, "average_pool")[1:3] if size is None else size
        return self._pool("AVERAGE_POOL_2D", x, window, options)

    def upsample(self, x: Built, factor: Length = 2, name: str = "") -> Handle:
        _, height, width, _ = _image(x, "upsample")
        return self.op("RESIZE_NEAREST_NEIGHBOR", x, [height * factor, width * factor], name=name)

    def flatten(self, x: Built, name: str = "") -> Handle:
        """One row for each item of the batch."""
        return self.op("RESHAPE", x, [-1, prod(x.shape[1:])], name=name)

    def memory(
        self,
        *inputs: Handle,
        bytes: Bytes | Sequence[Bytes],
        temporaries: Bytes | Sequence[Bytes] = (),
        in_place: Annotated[str, one_of(*memory_only.OPERATORS)] | None = None,
        name: str = "",
    ) -> Any:
        """A node known only by its memory: what it reads, and the `bytes` of each output and of each temporary.

        Its first output may take over its first input if `in_place` is "overwrite", like ADD, or "view", like RESHAPE.
        """
        sizes, name = dimensions().read("bytes", _listed(bytes)), name or f"node{len(self.nodes)}"
        if in_place and not (inputs and sizes):
            raise UsageError("A node that works in place needs an input and an output.")
        outputs = [TensorSpec(name if len(sizes) == 1 else f"{name}:{i}", (n,), "uint8") for i, n in enumerate(sizes)]
        stored = memory_only.custom_options(_listed(temporaries))
        return self.op(memory_only.OPERATORS[in_place], *inputs, outputs=outputs, custom_options=stored)

    def _pool(self, op: str, x: Handle, window: WindowSize | Shape, options: Any) -> Handle:
        return self.op(op, x, **({"size": window, "stride": window, "padding": "valid"} | options))

    def _weighted(
        self, op: str, x: Handle, shape: Shape, axis: int, name: str, options: Any, result: list[int] | None = None
    ) -> Handle:
        """The weights are scaled so that values keep their magnitude from layer to layer. `axis` counts outputs."""
        if x.spec.type != "float32":
            raise UsageError(f"A layer takes float32, not {x!r}. Build in float32, then call arenalab.quantize(graph).")
        shape = dimensions(lowest=1).read("The shape of the weights", shape)
        if 4 * prod(shape) >= 2**31:
            raise UsageError(f"Weights of {list(shape)} are more than the 2 GiB that a buffer holds. Ask for fewer.")
        random = np.random.default_rng([self.seed, self.subgraphs.index(self), len(self.nodes)])
        spread = sqrt(2 * shape[axis] / prod(shape))
        with self._all_or_nothing():
            weights = self.constant(random.standard_normal(shape, np.float32) * spread, name=f"{name}/weights")
            bias = self.constant(random.standard_normal(shape[axis], np.float32) / 10, name=f"{name}/bias")
            operands = (x, weights, bias) if result is None else (result, weights, x, bias)
            output = self.op(op, *operands, name=name, **options)
        self.subgraphs[0].description = self.subgraphs[0].description or RANDOM_WEIGHTS
        return output


def _image(x: Handle, layer: str) -> Shape:
    if len(x.shape) != 4:
        raise UsageError(f"{layer} takes batch × height × width × channels, not {x!r}. Reshape it first.")
    return x.shape


def _pair(size: WindowSize) -> Shape:
    return size if isinstance(size, tuple) else (size, size)


def _listed(sizes: int | Sequence[int]) -> Sequence[int]:
    return [sizes] if isinstance(sizes, int) else sizes
