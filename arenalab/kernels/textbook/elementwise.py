"""ADD and MUL. An input as large as y is read once, just before
the same place in y is written, so the two may share bytes.
A smaller input is repeated along the axes that it lacks.
"""

from arenalab.kernels.textbook.grid import Grid, OutputGrid
from arenalab.kernels.textbook.rescaling import rescale


def add(a: Grid, b: Grid, y: OutputGrid) -> None:
    """a + b, place by place."""
    for at in y.places:
        total = a[at] + b[at]
        y[at] = min(max(total, y.low), y.high)


def add_quantized(a: Grid, b: Grid, y: OutputGrid) -> None:
    """Bring both to one fine scale, add, and change to y's."""
    bits = 15 if y.type == "int16" else 20  # against rounding
    common = 2 * max(a.scale, b.scale)
    for at in y.places:
        p = a[at] - a.zero_point
        q = b[at] - b.zero_point
        fine_p = rescale(p << bits, a.scale / common)
        fine_q = rescale(q << bits, b.scale / common)
        total = fine_p + fine_q
        factor = common / 2**bits / y.scale
        result = rescale(total, factor) + y.zero_point
        y[at] = min(max(result, y.low), y.high)


def mul(a: Grid, b: Grid, y: OutputGrid) -> None:
    """a × b, place by place."""
    for at in y.places:
        product = a[at] * b[at]
        y[at] = min(max(product, y.low), y.high)


def mul_quantized(a: Grid, b: Grid, y: OutputGrid) -> None:
    """Multiply whole numbers, then change to y's scale."""
    factor = a.scale * b.scale / y.scale
    for at in y.places:
        p = a[at] - a.zero_point
        q = b[at] - b.zero_point
        result = rescale(p * q, factor) + y.zero_point
        y[at] = min(max(result, y.low), y.high)
