"""Operators that give the same bytes a new shape, and those that report a shape."""

from math import prod

import numpy as np

from arenalab.graph.elements import Shape
from arenalab.graph.model import Kind
from arenalab.kernels.axes import axis_in, integers
from arenalab.runtime.op import Invoke, Op, require
from arenalab.runtime.registry import kernel


def copy_bytes(op: Op) -> Invoke:
    """Where the planner made the output an alias of the input, NumPy sees that there is nothing to copy."""
    x, y = op.input(0), op.output
    return lambda: y.write(x.array.reshape(y.shape))


@kernel("RESHAPE")
def reshape(op: Op) -> Invoke:
    """The same elements in the same order. One dimension may be -1, for whatever is left."""
    x, given = op.input(0), op.optional(1)
    if op.output.type == "string" or not (given is None or given.is_constant or op.platform.trusts_stored_shapes):
        return reshape_when_run(op)
    op.output.resize(new_shape(op))
    return op.fold(copy_bytes(op)) if x.is_constant else copy_bytes(op)


def reshape_when_run(op: Op) -> Invoke:
    """The shape is not known yet, but the size is. So the output is planned, and may be an alias as usual."""
    x, y, copy = op.input(0), op.output, copy_bytes(op)
    op.awaits_shape, op.shaped_by = True, op.inputs[1:]
    if y.kind is Kind.ARENA:
        y.bytes = x.bytes

    def invoke() -> None:
        shape = new_shape(op)
        is_alias = x.kind is Kind.ARENA and x.offset == y.offset
        if y.kind is Kind.ARENA and (is_alias or x.size == 0):
            y.shape, y.data = shape, x.array.reshape(shape)
        else:  # it leaves the arena, and the place that was planned for it goes unused
            y.make_dynamic()
            y.resize(shape)
            copy()

    return invoke


def new_shape(op: Op) -> Shape:
    x, given = op.input(0), op.optional(1)
    if op.platform.trusts_stored_shapes:
        shape = [] if op.output.shape == (0,) else list(op.output.shape)
    elif given and given.rank == 1 and given.type == "int32":
        shape = integers(given)
    else:
        stored = list(op.options.get("new_shape") or ())
        shape = [] if stored == [0] else stored  # how old converters wrote a scalar's shape
    require(shape.count(-1) <= 1 and min(shape, default=0) >= -1, f"the shape {shape} may hold one -1 and no less")
    if -1 in shape:
        ignored = (0, -1) if 0 in shape else (-1,)  # a zero on both sides cancels out
        whole, known = (prod(size for size in sizes if size not in ignored) for sizes in (x.shape, shape))
        shape[shape.index(-1)] = whole // known
    require(prod(shape) == x.size, f"{x.size} elements do not fill the shape {shape}, which holds {prod(shape)}")
    return tuple(shape)


@kernel("SQUEEZE")
def squeeze(op: Op) -> Invoke:
    """Drop the named dimensions of size 1, or all of them."""
    x = op.input(0)
    ones = {axis for axis, size in enumerate(x.shape) if size == 1}
    dropped = {axis_in(x.rank, axis) for axis in op.options.get("squeeze_dims") or ones}
    require(dropped <= ones, f"the axes {sorted(dropped - ones)} do not have size 1")
    op.output.resize(size for axis, size in enumerate(x.shape) if axis not in dropped)
    return copy_bytes(op)


@kernel("EXPAND_DIMS")
def expand_dims(op: Op) -> Invoke:
    """Insert a dimension of size 1."""
    x, where = op.input(0), op.input(1)

    def resize() -> None:
        axis = axis_in(x.rank + 1, where)
        op.output.resize((*x.shape[:axis], 1, *x.shape[axis:]))

    return op.sized_by([where], resize, copy_bytes(op))


@kernel("BITCAST")
def bitcast(op: Op) -> Invoke:
    """The same bytes as another type. A last dimension appears or disappears to make up for the width."""
    x, y = op.input(0), op.output
    require(object not in (x.dtype, y.dtype), f"{x.type} and {y.type} do not both have a fixed width")
    before, after = x.dtype.itemsize, y.dtype.itemsize
    if before < after:
        parts = after // before
        require(x.shape[-1:] == (parts,), f"one {y.type} takes a last dimension of {parts}, not {list(x.shape[-1:])}")
        y.resize(x.shape[:-1])
    else:
        y.resize(x.shape if before == after else (*x.shape, before // after))
    return lambda: y.write(x.array.ravel().view(y.dtype).reshape(y.shape))


@kernel("SHAPE")
def shape_of(op: Op) -> Invoke:
    """Known in Prepare, so whatever is computed from shapes alone can be folded too."""
    x = op.input(0)
    op.output.resize((x.rank,))
    return op.fold(lambda: op.output.write(np.array(x.shape, np.int64)))


@kernel("RANK")
def rank_of(op: Op) -> Invoke:
    """The number of dimensions, known in Prepare."""
    op.output.resize(())
    return op.fold(lambda: op.output.write(op.input(0).rank))
