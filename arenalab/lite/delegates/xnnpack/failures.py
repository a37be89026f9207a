"""Nodes that XNNPACK takes, and then cannot build. LiteRT does not take them back, so AllocateTensors fails."""

from collections.abc import Iterator

from arenalab.common.obstacle import Obstacle
from arenalab.lite.delegates.xnnpack.checks import FLOAT, MOST_DIMENSIONS, QUANTIZED
from arenalab.runtime.acceptance import BIAS, data_of
from arenalab.runtime.op import Op

MOVERS = ("DEPTH_TO_SPACE", "SPACE_TO_DEPTH", "SLICE", "STRIDED_SLICE", "SPLIT", "TRANSPOSE", "PAD")
KEEP_THE_SCALE = (*MOVERS, "MAX_POOL_2D", "RESIZE_BILINEAR")
CONVOLUTIONS = ("CONV_2D", "DEPTHWISE_CONV_2D", "TRANSPOSE_CONV")
CURE = "Change that, or turn XNNPACK off with OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES"


def failure(op: Op) -> Obstacle | None:
    takes = f"the real XNNPACK takes the file's node {op.index} ({op.name})"
    return next((Obstacle(f"{takes} and then fails: {cause}", CURE) for cause in _causes(op)), None)


def _causes(op: Op) -> Iterator[str]:
    data, other = data_of(op), op.optional(1)
    if not (data and op.outputs):
        return
    if max(tensor.rank for tensor in op.inputs + op.outputs) > MOST_DIMENSIONS:
        yield f"it has more than {MOST_DIMENSIONS} dimensions"
    scales = {(tensor.scale, tensor.zero_point) for tensor in (data, *op.outputs)}
    if op.name in KEEP_THE_SCALE and data.type in QUANTIZED and len(scales) > 1:
        yield "its input and output are not quantized alike"
    if op.name == "BATCH_MATMUL" and (data.type == "uint8" or (data.type in FLOAT) != (op.output.type in FLOAT)):
        yield f"it goes from {data.type} to {op.output.type}"
    if op.name in CONVOLUTIONS and (bias := op.optional(BIAS.get(op.name, 2))) and bias.zero_point:
        yield "its bias has zero points"
    usual = {"PRELU": [data.type], "TRANSPOSE": ["int32"], "TRANSPOSE_CONV": [data.type]}
    usual["TRANSPOSE_CONV"] += ["int8", "float16"] * (data.type == "float32")
    if other and other.type not in usual.get(op.name, [other.type]):
        yield f"its input 1 is {other.type}"
