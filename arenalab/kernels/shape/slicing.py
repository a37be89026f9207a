"""Operators that read or replace a rectangular part of a tensor."""

from math import prod
from typing import Any

import numpy as np

from arenalab.common.errors import KernelError
from arenalab.common.obstacle import Obstacle
from arenalab.graph.elements import Shape
from arenalab.graph.model import Kind
from arenalab.kernels.axes import block_at, integers, require_rank
from arenalab.runtime import cures
from arenalab.runtime.op import Invoke, Op, require
from arenalab.runtime.registry import kernel
from arenalab.runtime.tensor import Tensor

Index = tuple[Any, ...]  # what goes between NumPy's square brackets


def shape_after(shape: Shape, index: Index) -> Shape:
    """Ask NumPy, of an array that has the shape but no memory."""
    return np.broadcast_to(False, shape)[index].shape


def require_fit(y: Tensor, shape: Shape) -> None:
    if prod(shape) != y.size:
        raise KernelError(f"the slice is {list(shape)}, but the output is fixed at {list(y.shape)}")


def write_part(y: Tensor, part: np.ndarray) -> None:
    require_fit(y, part.shape)
    y.write(part.reshape(y.shape))


def may_be_resized(tensor: Tensor) -> bool:
    return -1 in (tensor.spec.shape_signature or ())


@kernel("SLICE")
def slice_(op: Op) -> Invoke:
    """x[begin : begin + size] along each axis. A size of -1 means to the end."""
    x, begin, size, y = op.input(0), op.input(1), op.input(2), op.output

    def index() -> Index:
        slices = []
        for start, length, whole in zip(integers(begin, x.rank), integers(size, x.rank), x.shape, strict=True):
            stop = whole if length == -1 else start + length
            require(0 <= start <= stop <= whole, f"{length} elements from {start} do not fit a dimension of {whole}")
            slices.append(slice(start, stop))
        return (*slices, ...)  # the dots keep a scalar an array

    known = index() if begin.is_constant and size.is_constant and not may_be_resized(x) else None

    def resize() -> None:
        y.resize(shape_after(x.shape, index()))

    def invoke() -> None:
        write_part(y, x.array[known or index()])

    def resize_and_invoke() -> None:
        resize()
        invoke()

    is_fixed = y.rank and not may_be_resized(y) and y.kind is not Kind.DYNAMIC
    if is_fixed or op.platform.trusts_stored_shapes:  # even run-time operands do not make it dynamic
        if known:
            require_fit(y, shape_after(x.shape, known))
        if known and y.rank != x.rank:
            fault = "the real LiteRT refuses an output of another rank than its input's"
            op.obstacle = Obstacle(fault, cures.FIXED_SHAPES)
        return invoke
    if may_be_resized(x):  # even with constant operands
        y.make_dynamic()
        op.shaped_by = [begin, size]
        return resize_and_invoke
    return op.sized_by([begin, size], resize, invoke)


@kernel("STRIDED_SLICE")
def strided_slice(op: Op) -> Invoke:
    """Python's x[begin:end:stride]. Masks stand for an omitted bound, a plain index, `None` and `...`."""
    x, begin, end, strides, y = op.input(0), op.input(1), op.input(2), op.input(3), op.output
    for operand in (begin, end, strides):
        require_rank(operand, 1)
    known = strided_index(op) if all(operand.is_constant for operand in (begin, end, strides)) else None

    def resize() -> None:
        y.resize(shape_from_lengths(op) if op.options["offset"] else shape_after(x.shape, known or strided_index(op)))

    def invoke() -> None:
        write_part(y, x.array[known or strided_index(op)])

    if op.platform.trusts_stored_shapes and not known:
        return invoke
    deciding = [end, strides] if op.options["offset"] else [begin, end, strides]
    return op.fold_if_constant(op.sized_by(deciding, resize, invoke))


def strided_index(op: Op) -> Index:
    x, count = op.input(0), op.input(1).size
    begins, ends, strides = (integers(op.input(position), count) for position in (1, 2, 3))
    dots, new = bits(op, "ellipsis_mask", count), bits(op, "new_axis_mask", count)
    new = [is_new and not is_dots for is_new, is_dots in zip(new, dots, strict=True)]
    from_start, to_end, shrink = (bits(op, name, count) for name in ("begin_mask", "end_mask", "shrink_axis_mask"))
    index: list[Any] = []
    for i in range(count):
        axis = len(index) - index.count(None)
        if dots[i]:  # LiteRT's stand for one axis at least, where NumPy's may stand for none
            index += [slice(None)] * min(max(1, x.rank + sum(new) - count + 1), x.rank - axis)
        elif new[i]:
            index.append(None)
        elif axis < x.rank:
            require(strides[i] != 0, f"stride {i} is zero")
            size = x.shape[axis]
            start = slice(None if from_start[i] else begins[i], None, strides[i]).indices(size)[0]
            if shrink[i]:
                require(0 <= start < size, f"the index {begins[i]} is out of bounds for a dimension of {size}")
                index.append(start)
            else:
                stop = start + ends[i] if op.options["offset"] else ends[i]
                index.append(slice(None if from_start[i] else begins[i], None if to_end[i] else stop, strides[i]))
    return (*index, ...)


def shape_from_lengths(op: Op) -> Shape:
    """With `offset`, each end counts from its begin, so the shape is known even if the position is not."""
    rank = op.input(0).rank
    lengths, strides, shrink = (
        integers(op.input(2), rank),
        integers(op.input(3), rank),
        bits(op, "shrink_axis_mask", rank),
    )
    require(0 not in strides, f"the strides {strides} include zero")
    return tuple(len(range(0, lengths[axis], strides[axis])) for axis in range(rank) if not shrink[axis])


def bits(op: Op, mask: str, count: int) -> list[bool]:
    return [bool(op.options[mask] >> i & 1) for i in range(count)]


@kernel("DYNAMIC_UPDATE_SLICE")
def dynamic_update_slice(op: Op) -> Invoke:
    """x with a block replaced, which is moved back inside if it sticks out. In place, only the block is copied."""
    x, update, begin, y = op.input(0), op.input(1), op.input(2), op.output
    require_rank(update, x.rank)
    room = [whole - part for whole, part in zip(x.shape, update.shape, strict=True)]
    require(min(room, default=0) >= 0, f"the update, {list(update.shape)}, is larger than {list(x.shape)}")
    require(update.type == x.type, f"the update is {update.type} but the tensor is {x.type}")
    y.resize(x.shape)

    def invoke() -> None:
        starts = [min(max(start, 0), most) for start, most in zip(integers(begin, x.rank), room, strict=True)]
        y.write(x.array)
        y.array[block_at(starts, update.shape)] = update.array

    return invoke
