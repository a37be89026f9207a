"""Standard output or error, made safe for a command's exit status."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TextIO

from arenalab.common.errors import UsageError


class Stream:
    """A reader that leaves, as `head` does, ends only the printing: the command still finishes and gives its status."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        with self._guarded():
            self._stream.write(text)
        return len(text)

    def flush(self) -> None:
        with self._guarded():
            self._stream.flush()

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            os.dup2(os.open(os.devnull, os.O_WRONLY), self._stream.fileno())  # or Python tries again as it exits
            if not isinstance(error, BrokenPipeError):
                raise UsageError(f"Cannot write the output: {error.strerror}. Send it somewhere else.") from None
