"""Operators that read or write at positions that another tensor gives."""

from math import prod

import numpy as np

from arenalab.kernels.axes import axis_in, checked, with_axis
from arenalab.kernels.op import Invoke, Op, require, require_type
from arenalab.kernels.registry import kernel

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
        tables = x.array.reshape(prod(batch), *x.shape[batch_dims:])
        wanted = indices.reshape(prod(batch), prod(positions.shape[batch_dims:]))
        parts = [table.take(rows, axis - batch_dims) for table, rows in zip(tables, wanted, strict=True)]
        y.write(np.reshape(parts, y.shape))

    return op.fold_if_constant(invoke)


@kernel("WHERE", types=("float32", "int8", "uint8", "int32", "uint32", "int64", "bool"))
def where(op: Op) -> Invoke:
    """The coordinates of each element that is not zero. How many there are depends on the data."""
    condition, y = op.input(0), op.output
    require(condition.rank > 0, "the condition must have at least one dimension")

    def resize() -> None:
        y.resize((np.count_nonzero(condition.array), condition.rank))

    return op.sized_by([condition], resize, lambda: y.write(np.argwhere(condition.array)))
