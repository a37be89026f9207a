"""What `arenalab pack` does: from a problem's file to a plan's file."""

import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from arenalab.errors import UsageError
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
    table = read_table(problem)
    check_output(Path(problem), Path(out), overwrite_input)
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


def check_output(problem: Path, out: Path, overwrite_input: bool) -> None:
    """Refuse before the search, not after it."""
    if os.path.isdir(out) or not os.path.isdir(out.parent):
        raise UsageError(f"Cannot write {out}. Choose a file in a folder that exists.")
    if os.path.exists(out) and out.samefile(problem) and not overwrite_input:
        raise UsageError(f"{out} is the input. Choose another file for the output.")
