"""Weights with a scale for each block, as in language models: real = scale[block] × (stored − zero point[block]).

The file gives either a block's length along a row, or its whole shape. LiteRT has other rules for each form.
"""

import numpy as np

from arenalab import limits
from arenalab.common.errors import UnsupportedError
from arenalab.graph.elements import Shape, decode
from arenalab.graph.model import Blocks, TensorSpec
from arenalab.runtime.op import require
from arenalab.runtime.tensor import Tensor


def block_shape(tensor: Tensor, blocks: Blocks) -> Shape:
    """Checked against the tensor, and against how many scales and zero points there are."""
    if tensor.spec.data is None or any(each.data is None for each in _parameters(blocks)):
        raise UnsupportedError(f"its kernel takes {tensor.label} in blocks only if it and its scales are constants")
    shape = blocks.shape or (*[1] * (tensor.rank - 1), blocks.size)
    fits = len(shape) == tensor.rank and min(shape) > 0 and not np.any(np.mod(tensor.shape, shape))
    require(fits, f"blocks of {list(shape)} do not divide {tensor.label}, which is {list(tensor.shape)}")
    count = tensor.size // int(np.prod(shape))
    for each in _parameters(blocks):
        require(np.prod(each.shape) in (1, count), f"{tensor.label} has {count} blocks, unlike {each.name!r}")
    return shape


def real_values(tensor: Tensor, blocks: Blocks, rows: np.ndarray | None = None) -> np.ndarray:
    """In float32: those rows of the tensor, or all of it."""
    shape = block_shape(tensor, blocks)
    if rows is None:
        limits.enforce("committed_bytes", 4 * tensor.size, f"Bytes for {tensor.label}")
        rows = np.arange(tensor.shape[0])
    grid = tuple(np.floor_divide(tensor.shape, shape))

    def for_each_element(parameter: TensorSpec) -> np.ndarray:
        values = _values(parameter)
        values = np.broadcast_to(values.reshape(grid if values.size > 1 else ()), grid)[rows // shape[0]]
        for axis in range(1, len(shape)):
            values = values.repeat(shape[axis], axis)
        return values.astype(np.float32)

    steps = _values(tensor.spec)[rows].astype(np.float32)
    if blocks.zero_points and blocks.shape:  # the older form's are not read
        steps -= for_each_element(blocks.zero_points)
    return steps * for_each_element(blocks.scales)


def has_zero_points(blocks: Blocks) -> bool:
    return blocks.zero_points is not None and any(blocks.zero_points.data or b"")


def _parameters(blocks: Blocks) -> list[TensorSpec]:
    return [blocks.scales, *filter(None, [blocks.zero_points])]


def _values(constant: TensorSpec) -> np.ndarray:
    return decode(constant.data or b"", constant.type, constant.shape)
