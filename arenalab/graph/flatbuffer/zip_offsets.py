"""The zip archive of labels that metadata tools append to a model. It finds its parts by their place in the file."""

import io
import struct
import zipfile
from collections.abc import Iterator

_END_64 = b"PK\6\6"
_ELSEWHERE = 2**32 - 1  # in a 32-bit field: the value is in a 64-bit one
_ZIP64_EXTRA = 1

ZipField = tuple[int, str, int]  # where a field is, its `struct` format, and the place that it should point to


def zip_positions(content: bytes, start: int) -> list[ZipField]:
    """The fields that hold places in the file, if an archive lies at `start` or later.

    The places are where the parts really are, so an archive that was joined on with `cat` comes out right too.
    """
    try:
        archive = zipfile.ZipFile(io.BytesIO(content))
        places = [entry.header_offset for entry in archive.infolist()]
        if min([archive.start_dir, *places]) < start:  # it is the value of a constant, and must not change
            return []
        return list(_positions(content, archive.start_dir, places))
    except (zipfile.BadZipFile, NotImplementedError, ValueError, struct.error):
        return []


def _positions(content: bytes, directory: int, places: list[int]) -> Iterator[ZipField]:
    at = directory
    for place in places:
        *sizes, name, extra, comment, offset = struct.unpack_from("<20x2I3H8xI", content, at)
        if offset == _ELSEWHERE:  # it follows those sizes that are too large themselves
            yield _zip64_values(content, at + 46 + name) + 8 * sizes.count(_ELSEWHERE), "<Q", place
        else:
            yield at + 42, "<I", place
        at += 46 + name + extra + comment
    if content.startswith(_END_64, at):
        locator = at + 12 + struct.unpack_from("<Q", content, at + 4)[0]
        yield from ((at + 48, "<Q", directory), (locator + 8, "<Q", at))
        at = locator + 20
    if struct.unpack_from("<I", content, at + 16)[0] != _ELSEWHERE:
        yield at + 16, "<I", directory


def _zip64_values(content: bytes, extra: int) -> int:
    while (header := struct.unpack_from("<2H", content, extra))[0] != _ZIP64_EXTRA:
        extra += 4 + header[1]
    return extra + 4
