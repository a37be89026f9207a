"""Operators that put the same elements in another order, or repeat them."""

from collections.abc import Sequence

import numpy as np

from arenalab.common.errors import KernelError
from arenalab.graph.elements import Shape
from arenalab.kernels.axes import axis_in, integers
from arenalab.runtime.op import Invoke, Op, require
from arenalab.runtime.registry import kernel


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


@kernel("BROADCAST_TO")
def broadcast_to(op: Op) -> Invoke:
    """Repeat the input along its dimensions of size 1, and along new leading ones."""
    x, given, y = op.input(0), op.input(1), op.output

    def resize() -> None:
        shape = tuple(integers(given))
        require(broadcast(x.shape, shape) == shape, f"{list(x.shape)} does not broadcast to {list(shape)}")
        y.resize(shape)

    return op.sized_by([given], resize, lambda: y.write(x.array))


@kernel("BROADCAST_ARGS", types=("int32", "int64"))
def broadcast_args(op: Op) -> Invoke:
    """The shape that two shapes broadcast to."""
    a, b, y = op.input(0), op.input(1), op.output
    y.resize((max(a.size, b.size),))
    return op.fold_if_constant(lambda: y.write(broadcast(integers(a), integers(b))))


def broadcast(a: Sequence[int], b: Sequence[int]) -> Shape:
    try:
        return np.broadcast_shapes(a, b)
    except ValueError:
        raise KernelError(f"the shapes {list(a)} and {list(b)} do not broadcast") from None


@kernel("REVERSE_V2", types=("float32", "float16", "bfloat16", "int8", "uint8", "int16", "int32", "int64", "bool"))
def reverse(op: Op) -> Invoke:
    """Reverse the order along the given axes."""
    x, axes, y = op.input(0), op.input(1), op.output
    y.resize(x.shape)
    return lambda: y.write(np.flip(x.array, tuple(axis_in(x.rank, axis) for axis in integers(axes))))


@kernel("REVERSE_SEQUENCE", types=("float32", "uint8", "int16", "int32", "int64"))
def reverse_sequence(op: Op) -> Invoke:
    """Reverse the first lengths[b] steps of each sequence b, and leave the rest."""
    x, lengths, y = op.input(0), op.input(1), op.output
    batch, time = axis_in(x.rank, op.options["batch_dim"]), axis_in(x.rank, op.options["seq_dim"])
    require(batch != time, f"batch_dim and seq_dim are both {batch}")
    y.resize(x.shape)

    def invoke() -> None:
        y.write(x.array)
        sequences = np.moveaxis(y.array, (batch, time), (0, 1))
        for sequence, length in zip(sequences, integers(lengths, x.shape[batch]), strict=True):
            require(0 <= length <= len(sequence), f"the length {length} does not fit a dimension of {len(sequence)}")
            sequence[:length] = sequence[:length][::-1]

    return invoke
