"""Writing generated source again and again, without ever losing what a person typed."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from zlib import crc32

from arenalab.common.errors import UsageError
from arenalab.common.files import OVERWRITE, Source, destination, make_folder, write_atomically
from arenalab.common.wording import printable


def write_generated(
    folder: str | os.PathLike[str], texts: Mapping[str, str], sources: Sequence[Source], overwrite: bool
) -> list[Path]:
    """Every file is checked before the first is written, since half a set would still compile."""
    make_folder(folder)
    paths = [destination(Path(folder, name), sources) for name in texts]
    for path in paths:
        if path.exists() and not overwrite and not _is_as_generated(path):
            cure = f"Choose another folder or name{OVERWRITE.format('overwrite')}"
            raise UsageError(
                f"{printable(str(path))} was edited, or is not arenalab's, so nothing was written. {cure}."
            )
    return [write_atomically(path, _signed(text)) for path, text in zip(paths, texts.values(), strict=True)]


def _signed(text: str) -> str:
    checksum = crc32(text.encode())
    return f"// Written by `arenalab firmware`. Run that again when the model changes. [{checksum:08x}]\n{text}"


def _is_as_generated(path: Path) -> bool:
    """Line endings do not count, as version control may change them."""
    try:
        text = path.read_text(encoding="utf-8", errors="replace") if path.is_file() else ""
    except OSError:
        return False
    return text == _signed(text.partition("\n")[2])
