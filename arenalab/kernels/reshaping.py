"""Operators that give the same bytes a new shape."""

from math import prod

from arenalab.kernels.op import Invoke, Op, require
from arenalab.kernels.registry import InPlace, kernel


@kernel("RESHAPE", in_place=InPlace(inputs=(0,), writes=False))
def reshape(op: Op) -> Invoke:
    x, given = op.input(0), op.optional(1)

    def resize() -> None:
        shape = given.array.tolist() if given else list(op.options["new_shape"])
        if -1 in shape:
            shape[shape.index(-1)] = x.size // -prod(shape)
        require(prod(shape) == x.size, f"{x.size} elements do not fill the shape {shape}")
        op.output.resize(shape)

    return op.sized_by([given] if given else [], resize, lambda: op.output.write(x.array.reshape(op.output.shape)))
