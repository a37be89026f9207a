"""The command line. Exit status: 0 fine, 1 a finding, 2 bad input or usage."""

import sys
from collections.abc import Sequence
from contextlib import redirect_stderr, redirect_stdout, suppress

from arenalab import limits
from arenalab.cli.arguments import parse
from arenalab.cli.stream import Stream
from arenalab.common.errors import ArenalabError

BAD_INPUT, INTERRUPTED = 2, 130
NO_MEMORY = "There is not enough memory. Check that the file is a model, or give the process more."


def main(words: Sequence[str] | None = None) -> int:
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]  # names need not fit the terminal
    with redirect_stdout(Stream(sys.stdout)), redirect_stderr(Stream(sys.stderr)):
        try:
            return _run(words)
        except (ArenalabError, OSError, MemoryError) as error:
            with suppress(ArenalabError):  # standard error may be what is full
                print(f"arenalab: {NO_MEMORY if isinstance(error, MemoryError) else error}", file=sys.stderr)
            return BAD_INPUT
        except KeyboardInterrupt:
            return INTERRUPTED


def _run(words: Sequence[str] | None) -> int:
    try:
        arguments = parse(words)
        vars(limits).update(getattr(arguments, "limit", ()))
        return int(arguments.run(arguments))
    finally:
        sys.stdout.flush()
