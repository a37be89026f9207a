"""Operators that read or write at positions that another tensor gives."""

from math import prod

import numpy as np

from arenalab.common.errors import UnsupportedError
from arenalab.graph.elements import Shape
from arenalab.kernels.axes import axis_in, checked, integers, require_rank, with_axis
from arenalab.kernels.quantized import blockwise
from arenalab.runtime.op import Invoke, Op, require, require_type
from arenalab.runtime.registry import kernel

TYPES = ("float32", "float16", "bfloat16", "int8", "uint8", "int16", "int32", "int64", "bool", "string")
INDEX_TYPES = ("int16", "int32", "int64")


@kernel("GATHER", types=(*TYPES, "int4"))
def gather(op: Op) -> Invoke:
    """y[b, o, p, i] = x[b, o, positions[b, p], i], where b is the batch and o and i are the axes around `axis`."""
    x, positions, y = op.input(0), op.input(1), op.output
    axis, batch_dims = axis_in(x.rank, op.options["axis"]), op.options["batch_dims"]
    batch_dims += positions.rank if batch_dims < 0 else 0
    require(0 <= batch_dims <= axis, f"batch_dims is {batch_dims}, which is not from 0 to the axis, {axis}")
    batch = x.shape[:batch_dims]
    require(positions.shape[:batch_dims] == batch, f"the positions' shape must start with the batch, {list(batch)}")
    y.resize(with_axis(x.shape, axis, *positions.shape[batch_dims:]))
    require_type(positions, INDEX_TYPES)

    def invoke() -> None:
        indices = checked(positions.array, x.shape[axis])
        if not batch:
            return y.write(x.array.take(indices, axis))
        for b in np.ndindex(batch):
            y.array[b] = x.array[b].take(indices[b], axis - batch_dims)

    return op.fold_if_constant(invoke)


@kernel("GATHER_ND", types=TYPES)
def gather_nd(op: Op) -> Invoke:
    """y[p] = x[indices[p]], where each row of `indices` holds coordinates along the first axes of x."""
    x, indices, y = op.input(0), op.input(1), op.output
    y.resize(gathered_shape(x.shape, indices.shape))
    require_type(indices, INDEX_TYPES)

    def invoke() -> None:
        slices, wanted = as_rows(x.array, indices.array)
        y.write(slices.take(wanted, 0).reshape(y.shape))

    return invoke


@kernel("SCATTER_ND", types=("float32", "int8", "uint8", "int32", "int64", "bool"), operand=1)
def scatter_nd(op: Op) -> Invoke:
    """y[indices[p]] += updates[p], starting from zeros."""
    indices, updates, given, y = op.input(0), op.input(1), op.input(2), op.output

    def resize() -> None:
        y.resize(integers(given))
        wanted = gathered_shape(y.shape, indices.shape)
        require(updates.shape == wanted, f"the updates are {list(updates.shape)} where {list(wanted)} is needed")

    def invoke() -> None:
        y.write(0)
        slices, wanted = as_rows(y.array, indices.array)
        np.add.at(slices, wanted, updates.array.reshape(len(wanted), slices.shape[1]))

    return op.sized_by([given], resize, invoke)


@kernel("SPARSE_TO_DENSE", types=("float32", "int8", "uint8", "int32", "int64"), operand=2)
def sparse_to_dense(op: Op) -> Invoke:
    """y[indices[p]] = values[p], and a default elsewhere. A single value serves for every index."""
    indices, given, values, default, y = op.input(0), op.input(1), op.input(2), op.input(3), op.output
    require_rank(indices, 0, 1, 2)
    count, rank = indices.shape if indices.rank == 2 else (indices.size, 1)
    require(values.shape in ((), (count,)), f"{values.size} values were given for {count} indices")
    require(default.size == 1, f"the default has {default.size} elements, not one")

    def invoke() -> None:
        y.write(default.array.reshape(()))
        elements, wanted = as_rows(y.array, indices.array.reshape(count, rank))
        elements[wanted, 0] = values.array

    return op.sized_by([given], lambda: y.resize(integers(given, rank)), invoke)


def gathered_shape(shape: Shape, indices: Shape) -> Shape:
    require(indices and indices[-1] <= len(shape), f"indices of shape {list(indices)} do not address {list(shape)}")
    return (*indices[:-1], *shape[indices[-1] :])


def as_rows(array: np.ndarray, indices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A view of `array` with one row for each slice that coordinates can name, and the rows that `indices` name."""
    addressed, rest = array.shape[: indices.shape[-1]], array.shape[indices.shape[-1] :]
    rows = np.zeros(indices.shape[:-1], np.intp)
    for axis, size in enumerate(addressed):
        rows = rows * size + checked(indices[..., axis], size)
    return array.reshape(prod(addressed), prod(rest)), rows.ravel()


@kernel("EMBEDDING_LOOKUP", operand=1)
def embedding_lookup(op: Op) -> Invoke:
    """y[i] = table[ids[i]]. For a float output, a quantized table is scaled after the lookup, row by row."""
    ids, table, y = op.input(0), op.input(1), op.output
    require_rank(ids, 1)
    require(table.rank >= 2, f"the table has {table.rank} dimensions where at least 2 are needed")
    y.resize((*ids.shape, *table.shape[1:]))
    require_type(ids, ("int32",))

    def look_up(array: np.ndarray) -> np.ndarray:
        return array.take(checked(ids.array, table.shape[0]), 0)

    if table.type == y.type:
        return lambda: y.write(look_up(table.array))
    require_type(y, ("float32", "float16"))
    if blocks := table.spec.blocks:
        blockwise.block_shape(table, blocks)
        return lambda: y.write(blockwise.real_values(table, blocks, checked(ids.array, table.shape[0])))
    require_type(table, ("int2", "int4", "int8", "uint8"))
    if not table.quantization:
        raise UnsupportedError("its kernel needs one scale for the table, or one for each row")
    scales = np.array(table.quantization.scales, np.float32).reshape(-1, *[1] * (table.rank - 1))
    require(len(scales) in (1, table.shape[0]), f"the table has {len(scales)} scales for {table.shape[0]} rows")

    def dequantize() -> None:
        rows = look_up(table.array).view(np.int8)  # a uint8 table holds signed bytes too
        y.write(rows * (look_up(scales) if len(scales) > 1 else scales))

    return dequantize


@kernel("WHERE", types=("float32", "int8", "uint8", "int32", "uint32", "int64", "bool"))
def where(op: Op) -> Invoke:
    """The coordinates of each element that is not zero. How many there are depends on the data."""
    condition, y = op.input(0), op.output
    require(condition.rank > 0, "the condition must have at least one dimension")

    def resize() -> None:
        y.resize((int(np.count_nonzero(condition.array)), condition.rank))

    return op.sized_by([condition], resize, lambda: y.write(np.argwhere(condition.array)))
