"""Writing generated source again and again, without ever losing what a person typed, or another model's source."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple
from zlib import crc32

from arenalab.common.errors import UsageError
from arenalab.common.files import OVERWRITE, Source, destination, write_together
from arenalab.common.wording import printable
from arenalab.firmware import cpp

_OWNER = "// For the name "


class Generated(NamedTuple):
    name: str  # within the folder
    pieces: Callable[[], Iterable[bytes]]  # gone through twice, since the checksum comes first
    owner: str | None = None  # the name as the user spelled it, which tells apart those that C++ spells alike
    is_optional: bool = False  # a build file, which gives way to one of the user's own


def write_generated(
    folder: str | os.PathLike[str], files: Sequence[Generated], sources: Sequence[Source], overwrite: bool
) -> dict[Generated, Path]:
    """All or none, since half a set would still compile. Gives those that were written."""
    root, paths = Path(folder).expanduser(), {}
    for file in files:
        path = root / file.name
        if os.path.exists(path):
            if file.is_optional and not _is_as_generated(path):
                continue
            destination(path, sources)
            if not overwrite and (reason := _in_the_way(path, file)):
                cure = f"Choose another folder or name (--name){OVERWRITE.format('overwrite')}"
                raise UsageError(f"{printable(str(path))} {reason}, so nothing was written. {cure}.")
        paths[file] = path
    write_together({path: _signed(path, file) for file, path in paths.items()})
    return paths


def _in_the_way(path: Path, file: Generated) -> str:
    if not _is_as_generated(path):
        return "was edited, or is not arenalab's"
    second_line = "".join(islice(_lines(path), 1, 2))
    if file.owner is not None and second_line.startswith(_OWNER) and second_line != _owner_line(file.owner):
        return f"belongs to another model, whose name C++ spells as it does {file.owner!r}"
    return ""


def _owner_line(owner: str) -> str:
    return f"{_OWNER}{cpp.string(owner)}.\n"


def _signed(path: Path, file: Generated) -> Iterator[bytes]:
    def body() -> Iterator[bytes]:
        if file.owner is not None:
            yield _owner_line(file.owner).encode()
        yield from file.pieces()

    yield _signature(path, body()).encode()
    yield from body()


def _signature(path: Path, body: Iterable[bytes]) -> str:
    checksum = 0
    for piece in body:
        checksum = crc32(piece, checksum)
    comment = "//" if path.suffix in (".h", ".cpp", ".ino") else "#"
    return f"{comment} Written by `arenalab firmware`. Run that again when the model changes. [{checksum:08x}]\n"


def _is_as_generated(path: Path) -> bool:
    try:
        lines = _lines(path)
        return path.is_file() and next(lines, "") == _signature(path, map(str.encode, lines))
    except OSError:
        return False


def _lines(path: Path) -> Iterator[str]:
    """Line endings and a byte order mark do not count, as version control or an editor may change them."""
    with path.open(encoding="utf-8-sig", errors="replace") as stream:
        yield from stream
