"""The command line. Exit status: 0 fine, 1 a finding, 2 bad input or usage."""

import os
import sys
from collections.abc import Sequence

from arenalab import limits
from arenalab.cli.arguments import parse
from arenalab.common.errors import ArenalabError

BAD_INPUT, INTERRUPTED = 2, 130


def main(words: Sequence[str] | None = None) -> int:
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]  # names need not fit the terminal
    arguments = parse(words)
    vars(limits).update(getattr(arguments, "limit", ()))
    try:
        status = arguments.run(arguments)
        sys.stdout.flush()
        return int(status)
    except ArenalabError as error:
        print(f"arenalab: {error}", file=sys.stderr)
        return BAD_INPUT
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:  # as with `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
