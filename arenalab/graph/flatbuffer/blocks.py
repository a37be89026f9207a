"""Quantization in blocks, as the file stores it. The `tflite` package does not know this table."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from flatbuffers import Builder

from arenalab.common.errors import ModelError
from arenalab.common.wording import quoted
from arenalab.graph.flatbuffer.schema import write_table
from arenalab.graph.flatbuffer.tables import POINTER, Decoder
from arenalab.graph.model import OPTIONAL, Blocks, TensorSpec

BLOCKWISE, MULTI_AXIS = 2, 3  # members of the union QuantizationDetails
IN_BLOCKS = "is quantized in blocks"
_SCALES, _ZERO_POINTS, _SIZE, _SHAPE = range(4)  # fields of BlockwiseQuantization


def with_blocks(tensor: TensorSpec, file: Decoder, at: int, tensors: Sequence[TensorSpec]) -> TensorSpec:
    """`tensor` with the blocks described at that position. Their scales and zero points are among `tensors`."""
    scales, zero_points, size, shape = file.table(at, f"iii{POINTER}")
    if not (0 <= scales < len(tensors) and OPTIONAL <= zero_points < len(tensors)):
        raise ModelError(f"the blocks of {quoted(tensor.name)} use a tensor out of range. Export the model again")
    zeros = None if zero_points == OPTIONAL else tensors[zero_points]
    return replace(tensor, blocks=Blocks(tensors[scales], zeros, size, file.vector(shape)))


def write_blocks(builder: Builder, blocks: Blocks, indices: dict[int, int]) -> int:
    """A tensor's QuantizationParameters. `indices` has the index of each tensor of its subgraph, by `id`."""
    shape = builder.CreateNumpyVector(np.array(blocks.shape, np.int32)) if blocks.shape else 0
    builder.StartObject(_SHAPE + 1)
    builder.PrependInt32Slot(_SCALES, indices[id(blocks.scales)], 0)
    builder.PrependInt32Slot(_ZERO_POINTS, indices[id(blocks.zero_points)] if blocks.zero_points else OPTIONAL, 0)
    builder.PrependInt32Slot(_SIZE, blocks.size, 0)
    builder.PrependUOffsetTRelativeSlot(_SHAPE, shape, 0)
    return write_table(builder, "QuantizationParameters", DetailsType=BLOCKWISE, Details=builder.EndObject())


def with_block_parameters(tensors: Sequence[TensorSpec]) -> list[TensorSpec]:
    """The same tensors, then any scales and zero points of blocks that are not among them."""
    present = set(map(id, tensors))
    used = (each for tensor in tensors if tensor.blocks for each in (tensor.blocks.scales, tensor.blocks.zero_points))
    return [*tensors, *{id(each): each for each in used if each and id(each) not in present}.values()]
