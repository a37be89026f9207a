"""A plain stepper's drags live only as long as the kernel. Written as code, they are saved with the notebook.

An editor writes its own cell, so this serves the puzzles that `step` makes.
"""

import json
import re
from collections.abc import Iterable

from arenalab.course.lesson_files import CHECK

Moves = Iterable[tuple[str, int]]

SAVED = """\
if not {stepper}.trace.settings.offsets:  # your saved moves (version 2), unless you have dragged since
    {stepper}.what_if(offsets={offsets})
"""
EARLIER = re.compile(
    r"(?m)^# Your moves, written here .*\n(\w+\.move\(.*\n)*"  # version 1, which undid newer drags
    r"|^if not .*# your saved moves .*\n    \w+\.what_if\(.*\)\n"
)


def with_moves(cell: str, moves: Moves) -> str:
    """The cell's source, with these moves just above its check, in place of any that were saved before."""
    if not (check := re.search(f"(?m)^{CHECK.pattern}", bare := EARLIER.sub("", cell))):
        return cell
    saved = SAVED.format(stepper=check["attempt"], offsets=json.dumps(dict(moves)))
    return bare[: check.start()] + saved + bare[check.start() :]


def write_into_the_cell(moves: Moves) -> None:
    from IPython import get_ipython

    shell = get_ipython()
    cell = shell.history_manager.input_hist_raw[-1]
    if (kept := with_moves(cell, moves)) != cell:
        # What set_next_input sends, which the browser's kernel leaves out.
        shell.payload_manager.write_payload({"source": "set_next_input", "text": kept, "replace": True})
