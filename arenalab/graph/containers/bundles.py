"""Files that hold models among other things: MediaPipe's `.task`, which is a zip archive, and `.litertlm`.

Only the model that is asked for is read, since a bundle can be gigabytes long.
"""

import io
import shutil
import struct
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import IO

from flatbuffers.table import Table

from arenalab import limits
from arenalab.common.errors import ArenalabError, ModelError
from arenalab.graph.containers.c_reader import is_flatbuffer
from arenalab.graph.flatbuffer.tables import fields, root_table, tables

BUNDLE_SUFFIXES = (".task", ".litertlm", ".zip")

Member = tuple[str, Callable[[], bytes]]  # a model's name, and how to read it

# A .litertlm starts with its name, three version numbers, and where its header ends. The header is a flatbuffer.
_PREAMBLE = struct.Struct("<8s3I4xQ")
_MAJOR_VERSION = 1
_SECTION_LIST, _SECTIONS = 1, 0  # fields of the header, and of its list
_ITEMS, _BEGIN, _END = 0, 1, 2  # of a section
_KEY, _VALUE_TYPE, _VALUE = 0, 1, 2  # of an item
_STRING_VALUE = 9

_ZIP_DEPTH = 3  # a gesture recognizer's bundle holds a hand landmarker's


def zip_members(file: IO[bytes], depth: int = 1) -> Iterator[Member]:
    """Models are told by their content: a language model's is called TF_LITE_PREFILL_DECODE."""
    with _damage_named():
        archive = zipfile.ZipFile(file)
        for entry in archive.infolist():
            with archive.open(entry) as stream:
                is_model = is_flatbuffer(stream.read(8))
            if is_model:
                yield entry.filename, partial(_unzipped, archive, entry)
            elif entry.filename.endswith(".task") and depth < _ZIP_DEPTH:
                inner = io.BytesIO(_unzipped(archive, entry))
                if zipfile.is_zipfile(inner):
                    yield from ((f"{entry.filename}/{name}", read) for name, read in zip_members(inner, depth + 1))


def _unzipped(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> bytes:
    if entry.compress_type != zipfile.ZIP_STORED:
        limits.enforce("committed_bytes", entry.file_size, "Bytes of a compressed model")
    with _damage_named(), archive.open(entry) as stream:
        shutil.copyfileobj(stream, content := io.BytesIO())  # in pieces, so that it is in memory only once
    return content.getvalue()


def litertlm_members(file: IO[bytes]) -> Iterator[Member]:
    """A section is named by its `model_type`, such as tf_lite_embedder, or else by its number."""
    with _damage_named():
        _, major, _, _, header_end = _PREAMBLE.unpack(_slice(file, 0, _PREAMBLE.size))
        if major > _MAJOR_VERSION:
            raise ModelError(
                f"it is a .litertlm of version {major}, and only {_MAJOR_VERSION} is known. Update arenalab"
            )
        header = root_table(_slice(file, _PREAMBLE.size, header_end))
        for number, section in enumerate(tables(_child(header, _SECTION_LIST), _SECTIONS)):
            begin, end = (struct.unpack_from("<Q", header.Bytes, fields(section)[at])[0] for at in (_BEGIN, _END))
            if is_flatbuffer(_slice(file, begin, min(end, begin + 8))):
                yield _model_type(section) or f"section{number}", partial(_slice, file, begin, end)


def _model_type(section: Table) -> str:
    for item in tables(section, _ITEMS):
        at = fields(item)
        if item.String(at[_KEY]) == b"model_type" and item.Bytes[at[_VALUE_TYPE]] == _STRING_VALUE:
            return item.String(fields(_child(item, _VALUE))[0]).decode(errors="replace")
    return ""


def _child(table: Table, field: int) -> Table:
    return Table(table.Bytes, table.Indirect(fields(table)[field]))


def _slice(file: IO[bytes], begin: int, end: int) -> bytes:
    with _damage_named():
        if not begin <= end <= file.seek(0, io.SEEK_END):
            raise EOFError
    file.seek(begin)
    return file.read(end - begin)


@contextmanager
def _damage_named() -> Iterator[None]:
    damage = zipfile.BadZipFile, zlib.error, OSError, EOFError, struct.error, LookupError, TypeError, ValueError
    try:
        yield
    except ArenalabError:
        raise
    except RuntimeError:  # as zipfile says both
        raise ModelError("it is a zip archive with a password or a rare compression. Unpack it first") from None
    except damage:
        raise ModelError("it is a bundle that is cut short or damaged. Download or export it again") from None
