"""Operators that put the same elements in another order, or repeat them."""

import numpy as np

from arenalab.kernels.axes import axis_in, integers
from arenalab.kernels.op import Invoke, Op, require
from arenalab.kernels.registry import kernel


@kernel("TRANSPOSE")
def transpose(op: Op) -> Invoke:
    """Axis i of the output is axis permutation[i] of the input."""
    x, permutation, y = op.input(0), op.input(1), op.output
    axes: list[int] = []

    def resize() -> None:
        axes[:] = [axis_in(x.rank, axis) for axis in integers(permutation, x.rank)]
        require(len(set(axes)) == x.rank, f"the permutation {axes} repeats an axis")
        y.resize(x.shape[axis] for axis in axes)

    return op.sized_by([permutation], resize, lambda: y.write(x.array.transpose(axes)))


@kernel("TILE")
def tile(op: Op) -> Invoke:
    """Repeat the whole input, a given number of times along each axis."""
    x, multiples, y = op.input(0), op.input(1), op.output

    def resize() -> None:
        y.resize(size * times for size, times in zip(x.shape, integers(multiples, x.rank), strict=True))

    return op.fold_if_constant(op.sized_by([multiples], resize, lambda: y.write(np.tile(x.array, integers(multiples)))))
