"""Which weights in blocks the real LiteRT 2.4.1 takes. It has a narrow, older path for blocks given by their size."""

from collections.abc import Iterator

from arenalab.common.obstacle import Obstacle
from arenalab.graph.model import Blocks
from arenalab.kernels.nn.matrices import INT4_DEPTH, INT4_UNITS
from arenalab.kernels.quantized.blockwise import has_zero_points
from arenalab.runtime.op import Op
from arenalab.runtime.tensor import Tensor

BY_SHAPE = "Give the blocks a block_shape, or quantize by channel"
BY_CHANNEL = "Quantize by channel"


def lacks_for_blocks(op: Op, weights: Tensor, blocks: Blocks) -> Iterator[Obstacle]:
    if op.name == "FULLY_CONNECTED" and op.input(0).type not in ("float32", "float16", "int8"):
        yield Obstacle(f"no {op.input(0).type} {op.name} with weights in blocks", BY_CHANNEL)
    if op.name == "DEQUANTIZE" and weights.type == "int8" and op.settings.delegate == "xnnpack":
        yield Obstacle(f"no {op.name} of int8 blocks under XNNPACK, which crashes on it", BY_CHANNEL)
    if not blocks.shape:
        for case in _beyond_the_older_path(op, weights, blocks):
            yield Obstacle(f"no {op.name} for blocks with a block_size {case}", BY_SHAPE)


def _beyond_the_older_path(op: Op, weights: Tensor, blocks: Blocks) -> Iterator[str]:
    if op.name not in ("FULLY_CONNECTED", "EMBEDDING_LOOKUP"):
        yield "alone"
    if weights.type != "int4" and (weights.type, op.name) != ("int2", "EMBEDDING_LOOKUP"):
        yield f"and {weights.type} weights"
    if blocks.scales.type != "float16":
        yield f"and {blocks.scales.type} scales"
    if op.name != "FULLY_CONNECTED":
        return
    if op.input(0).type != "float32":
        yield f"and {op.input(0).type} inputs"
    if has_zero_points(blocks):
        yield "and zero points"
    if not op.optimized:
        yield "among its reference kernels"
    if weights.rank == 2 and (weights.shape[0] < INT4_UNITS or weights.shape[1] < INT4_DEPTH):
        yield f"in weights smaller than {INT4_UNITS} × {INT4_DEPTH}"
