"""What `arenalab pack` does: from a problem's file to a plan's file."""

import os
from collections.abc import Callable
from dataclasses import replace
from time import monotonic

from arenalab.common.errors import UsageError
from arenalab.common.files import OVERWRITE, Source, destination
from arenalab.packing.record import Packing
from arenalab.packing.solve import INTERRUPTED, solve, unshared
from arenalab.packing.table import read_table, write_table


def pack_file(
    problem: str | os.PathLike[str],
    out: str | os.PathLike[str],
    capacity: int | None,
    seconds: float,
    on_progress: Callable[[Packing], None] | None = None,
    *,
    overwrite_input: bool = False,
) -> Packing:
    """Pack within `capacity`, or as low as possible if it is None. `out` is written only if the plan fits.

    The result's offsets are keyed by the index of the row among the buffers.
    """
    start, problem = monotonic(), os.path.expanduser(problem)
    table = read_table(problem)
    out = destination(out, [] if overwrite_input else [Source.at(problem)], OVERWRITE.format("overwrite_input"))
    reading = monotonic() - start  # writing takes no longer
    seconds = max(seconds - 2 * reading, min(seconds, 0))
    if capacity is not None and capacity < 0:
        raise UsageError(f"The capacity is {capacity}. Give a number of bytes, or none to pack as low as possible.")
    if capacity is not None and capacity < unshared(table.buffers, table.alignment, table.fixed).lower_bound:
        seconds = min(seconds, 0)  # no search can help
    packing = solve(
        table.buffers, table.alignment, seconds=seconds, capacity=capacity, fixed=table.fixed, on_progress=on_progress
    )
    if capacity is None or packing.height <= capacity:
        write_table(out, table, packing.offsets)
    elif capacity < packing.lower_bound and packing.note != INTERRUPTED:
        note = f"No plan fits in {capacity:,} B: these buffers need at least {packing.lower_bound:,} B."
        if table.fixed:
            note += " The offset column pins buffers; empty it to let them move."
        return replace(packing, note=note)
    return packing
