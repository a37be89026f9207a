"""Nodes that LiteRT 2.4.1's own kernels run, and get wrong. XNNPACK is right on those of them that it takes.

Each rule is given a prepared node, and yields what goes wrong with what to do about it.
"""

from collections.abc import Callable, Iterator
from math import frexp, prod

import numpy as np

from arenalab.common.obstacle import Obstacle, Weight
from arenalab.graph.model import Kind
from arenalab.runtime import cures
from arenalab.runtime.op import Op
from arenalab.runtime.tensor import Tensor

Mistakes = Iterator[tuple[str, str]]
OR_XNNPACK = "or leave it to XNNPACK"
VECTOR_BYTES = 16  # a shorter row of weights is summed by a plain loop
SUBPIXELS = 1024  # in which a signed integer image is located


def batch_matmul(op: Op) -> Mistakes:
    x, y = op.input(0), op.input(1)
    mixed_up = [x, y] if op.options["asymmetric_quantize_inputs"] else [x]
    if x.type == "float32" != y.type and any(sum(n > 1 for n in each.shape[:-2]) > 1 for each in mixed_up):
        text = "scales some rows by another row's scale, in a hybrid product with two batch dimensions above 1"
        yield text, f"Merge those dimensions with a RESHAPE, {OR_XNNPACK}"
    if x.type != "float32" != op.output.type != "int32" and y.quantization and len(y.quantization.scales) > 1:
        yield "ignores the weights' scale for each channel", "Quantize them with one scale, or use FULLY_CONNECTED"


def fully_connected(op: Op) -> Mistakes:
    weights = op.input(1)
    is_hybrid = op.input(0).type == "float32" and weights.type == "int8"
    if is_hybrid and _is_known(weights) and weights.shape[1] >= VECTOR_BYTES and weights.array.min() == -128:
        yield "sums a hybrid weight of -128 wrongly on x86-64", f"Quantize the weights from -127 to 127, {OR_XNNPACK}"


def conv_2d(op: Op) -> Mistakes:
    """The threaded kernel takes a filter as large as the image, with no padding before it, for one product."""
    if not any(temporary.name == "hwcn_weights" for temporary in op.temporaries):
        return
    image, window, positions = (tensor.shape[1:3] for tensor in (op.input(0), op.input(1), op.output))
    strides = op.options["stride_h"], op.options["stride_w"]
    padding = max((count - 1) * stride for count, stride in zip(positions, strides, strict=True))  # of both sides
    if image == window and prod(positions) > 1 and padding < 2:
        yield "computes only the first pixel on several threads", f"Use one thread, {OR_XNNPACK}"


def depthwise_conv_2d(op: Op) -> Mistakes:
    weights = op.input(1)
    is_hybrid = op.input(0).type == "float32" and weights.type == "int8"
    if is_hybrid and weights.quantization and len(weights.quantization.scales) == 1 < weights.shape[-1]:
        yield "reads a scale for each channel of hybrid weights that have only one", "Quantize them by channel"


def resize_bilinear(op: Op) -> Mistakes:
    if op.input(0).type not in ("int8", "int16") or op.output.kind is Kind.DYNAMIC:
        return
    for before, after in zip(op.input(0).shape[1:3], op.output.shape[1:3], strict=True):
        ends = op.options["align_corners"] and after > 1
        step = (SUBPIXELS * (before - ends) + (after - ends) // 2) // (after - ends)
        last = (after - 1) * step + (step // 2 - SUBPIXELS // 2 if op.options["half_pixel_centers"] else 0)
        if last >= before * SUBPIXELS:
            text = f"reads outside the image, since its step from {before:,} to {after:,} pixels is rounded up"
            yield text, "Enlarge it by a power of two, or in float32"


def div(op: Op) -> Mistakes:
    """A quotient well below one step needs a shift of 32 bits or more, which wraps round."""
    a, b, y = op.input(0), op.input(1), op.output
    if y.type not in ("int8", "uint8", "int16") or not b.scale * y.scale > 0:
        return
    divisors = b.array if _is_known(b) else np.array([np.iinfo(b.dtype).min, np.iinfo(b.dtype).max])
    largest = int(np.abs(divisors.astype(np.int64) - b.zero_point).max())
    if largest.bit_length() - 1 > frexp(a.scale / (b.scale * y.scale))[1]:
        yield "gives a large number for a quantized quotient near zero", "Divide in float32, or multiply instead"


def local_response_normalization(op: Op) -> Mistakes:
    if not op.optimized and op.options["radius"] < op.input(0).shape[-1]:
        yield "leaves out the window's last channel in its reference kernel", "Use the optimized kernels"


def lstm(op: Op) -> Mistakes:
    peephole, projection = op.optional(11), op.optional(16)
    if op.input(0).type == "int8" and peephole and projection and projection.shape[0] < projection.shape[1]:
        yield "gives the last cells no peephole when there is a projection", f"{cures.REWRITE}, or keep it in float32"


RULES: dict[str, Callable[[Op], Mistakes]] = {
    "BATCH_MATMUL": batch_matmul,
    "CONV_2D": conv_2d,
    "DEPTHWISE_CONV_2D": depthwise_conv_2d,
    "DIV": div,
    "FULLY_CONNECTED": fully_connected,
    "LOCAL_RESPONSE_NORMALIZATION": local_response_normalization,
    "LSTM": lstm,
    "RESIZE_BILINEAR": resize_bilinear,
    "UNIDIRECTIONAL_SEQUENCE_LSTM": lstm,
}


def wrong_result(op: Op) -> Obstacle | None:
    mistakes = RULES[op.name](op) if op.name in RULES and not op.assumed else ()
    return next((Obstacle(f"the real LiteRT {text}", cure, Weight.WRONG) for text, cure in mistakes), None)


def _is_known(tensor: Tensor) -> bool:
    return tensor.is_constant and tensor.size > 0 and not tensor.spec.unreadable
