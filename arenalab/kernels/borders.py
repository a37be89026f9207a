"""Operators that put a border around a tensor."""

from collections.abc import Callable

from arenalab.kernels.axes import integers
from arenalab.kernels.op import Invoke, Op, require
from arenalab.kernels.registry import kernel

Widths = list[tuple[int, int]]  # before and after, for each axis


def padded(op: Op, fill: Callable[[Widths], None]) -> Invoke:
    """Size the output from the widths in input 1, and have `fill` write it."""
    x, paddings = op.input(0), op.input(1)
    widths: Widths = []

    def resize() -> None:
        flat = integers(paddings, 2 * x.rank)
        require(min(flat, default=0) >= 0, f"the paddings {flat} include a negative one")
        widths[:] = zip(flat[0::2], flat[1::2], strict=True)
        op.output.resize(before + size + after for size, (before, after) in zip(x.shape, widths, strict=True))

    return op.sized_by([paddings], resize, lambda: fill(widths))


@kernel("PAD", "PADV2", types=("float32", "float16", "bfloat16", "int8", "uint8", "int16", "int32", "int64", "bool"))
def pad(op: Op) -> Invoke:
    """A border of one value: the third input, or else whatever stands for zero."""
    x, value, y = op.input(0), op.optional(2), op.output
    if value:
        require(value.size == 1 and value.type == x.type, f"the value to pad with must be a single {x.type}")

    def fill(widths: Widths) -> None:
        y.write(value.array.reshape(()) if value else y.zero_point if y.dtype.itemsize <= 2 else 0)
        inside = [slice(before, before + size) for size, (before, _) in zip(x.shape, widths, strict=True)]
        y.array[tuple(inside)] = x.array

    return padded(op, fill)
