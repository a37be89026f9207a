"""What a model's TFLITE_METADATA says of its inputs and outputs, and the labels in the zip that is appended to it.

The numbers are those of the fields in TFLite Support's `metadata_schema.fbs`. No runtime reads any of this, so a model
whose metadata is damaged still runs, as one that has none.
"""

import io
import struct
import zipfile
import zlib
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from flatbuffers.table import Table

from arenalab.graph.flatbuffer.tables import fields, root_table, slots, tables
from arenalab.graph.model import Model, TensorId

SUBGRAPHS = 3  # of the model
INPUTS, OUTPUTS = 2, 3  # of a subgraph
CONTENT, PROCESS_UNITS, FILES = 3, 4, 6  # of a tensor
AUDIO, NORMALIZATION, AXIS_LABELS = 4, 1, 2  # a kind of content, of process unit and of file
LONGEST_LABELS = 2**24  # bytes

_DAMAGE = (struct.error, ValueError, TypeError, LookupError)
_BAD_ZIP = (zipfile.BadZipFile, zlib.error, RuntimeError, EOFError, OSError, *_DAMAGE)


class TensorMetadata(NamedTuple):
    mean: tuple[float, ...] = ()  # the model takes (pixel − mean) / std
    std: tuple[float, ...] = ()
    sample_rate: int = 0
    labels_file: str = ""


def metadata_of(model: Model, id: TensorId, is_input: bool) -> TensorMetadata:
    graph = model.subgraphs[id.subgraph]
    with suppress(*_DAMAGE):
        described = tables(root_table(bytes(model.metadata["TFLITE_METADATA"])), SUBGRAPHS)[id.subgraph]
        position = (graph.inputs if is_input else graph.outputs).index(id.index)
        return _read(tables(described, INPUTS if is_input else OUTPUTS)[position])
    return TensorMetadata()


def labels_of(model: Model, id: TensorId, classes: int) -> list[str]:
    """From the file that the metadata names, or else from the first text file, that has a line for each class."""
    named = metadata_of(model, id, is_input=False).labels_file
    with suppress(*_BAD_ZIP), zipfile.ZipFile(io.BytesIO(model.content or b"")) as archive:
        for file in archive.infolist():
            is_wanted = file.filename == named if named else file.filename.endswith(".txt")
            if is_wanted and file.file_size <= LONGEST_LABELS:
                lines = archive.read(file).decode("utf-8-sig", "replace").rstrip().splitlines()
                if len(lines) == classes:
                    return lines
    return []


def _read(tensor: Table) -> TensorMetadata:
    found = TensorMetadata()
    for unit in tables(tensor, PROCESS_UNITS):
        if options := _member(unit, NORMALIZATION):
            found = found._replace(mean=_floats(options, 0), std=_floats(options, 1))
    if (content := _child(tensor, CONTENT)) and (audio := _member(content, AUDIO)):
        found = found._replace(sample_rate=_number(audio, 0, "<I"))
    names = (file.String(fields(file)[0]) for file in tables(tensor, FILES) if _number(file, 2, "b") == AXIS_LABELS)
    return found._replace(labels_file=next(names, b"").decode())


def _member(table: Table, kind: int) -> Table | None:
    """Of the union that is a table's first field, if it is of this kind."""
    return _child(table, 1) if _number(table, 0, "B") == kind else None


def _child(table: Table, field: int) -> Table | None:
    place = fields(table).get(field)
    return Table(table.Bytes, table.Indirect(place)) if place else None


def _number(table: Table, field: int, form: str) -> int:
    place = fields(table).get(field)
    return struct.unpack_from(form, table.Bytes, place)[0] if place else 0


def _floats(table: Table, field: int) -> tuple[float, ...]:
    places = slots(table, field)
    return tuple(np.frombuffer(table.Bytes, "<f4", len(places), places.start).tolist())
