"""Operators that put a border around a tensor."""

import numpy as np

from arenalab.graph.elements import Shape
from arenalab.kernels.axes import block_at, pairs
from arenalab.runtime.op import Invoke, Op, require
from arenalab.runtime.registry import kernel

TYPES = ("float32", "int8", "uint8", "int16", "int32", "int64")
Widths = list[tuple[int, int]]  # before and after, for each axis


def widened(shape: Shape, widths: Widths) -> Shape:
    return tuple(before + size + after for size, (before, after) in zip(shape, widths, strict=True))


@kernel("PAD", "PADV2", types=(*TYPES, "float16", "bfloat16", "bool"))
def pad(op: Op) -> Invoke:
    """A border of one value: the third input, or else whatever stands for zero."""
    x, paddings, value, y = op.input(0), op.input(1), op.optional(2), op.output
    require(not value or (value.size, value.type) == (1, x.type), f"the value to pad with must be a single {x.type}")
    inside: tuple[slice, ...] = ()

    def resize() -> None:
        nonlocal inside
        widths = pairs(paddings, x.rank)
        inside = block_at((before for before, _ in widths), x.shape)
        y.resize(widened(x.shape, widths))

    def invoke() -> None:
        values = x.array.copy()  # a stored plan may lay y over x
        y.write(border_value(op))
        y.array[inside] = values

    return op.sized_by([paddings], resize, invoke)


def border_value(op: Op) -> float:
    if value := op.optional(2):
        return value.array.item()
    return op.output.zero_point if op.output.type in ("int8", "uint8", "int16") else 0


@kernel("MIRROR_PAD", types=TYPES)
def mirror_pad(op: Op) -> Invoke:
    """A border that mirrors the inside. `a b c` goes on as `b a` in REFLECT mode, and as `c b a` in SYMMETRIC."""
    x, paddings, y = op.input(0), op.input(1), op.output
    reflects = op.options["mode"] == "REFLECT"
    widths: Widths = []

    def resize() -> None:
        widths[:] = pairs(paddings, x.rank)
        for size, pair in zip(x.shape, widths, strict=True):
            require(max(pair) <= size - reflects, f"a dimension of {size} is too small to mirror {max(pair)} elements")
        y.resize(widened(x.shape, widths))

    def invoke() -> None:
        y.write(np.pad(x.array, widths, "reflect" if reflects else "symmetric"))

    return op.sized_by([paddings], resize, invoke)
