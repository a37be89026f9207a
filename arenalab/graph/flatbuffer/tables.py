"""A flatbuffer's tables by the numbers of their fields, for what the `tflite` package has no accessor for."""

import struct

from flatbuffers.table import Table


def root_table(content: bytes) -> Table:
    return Table(content, struct.unpack_from("<I", content)[0])


def fields(table: Table) -> dict[int, int]:
    """The position of each field that a table has, by the field's number."""
    vtable = table.Pos - struct.unpack_from("<i", table.Bytes, table.Pos)[0]
    [length] = struct.unpack_from("<H", table.Bytes, vtable)
    places = struct.unpack_from(f"<{length // 2 - 2}H", table.Bytes, vtable + 4)
    return {number: table.Pos + place for number, place in enumerate(places) if place}


def slots(table: Table, field: int, width: int = 4) -> range:
    """The positions of a vector's elements, which by default are pointers."""
    place = table.Offset(4 + 2 * field)
    if not place:
        return range(0)
    return range(table.Vector(place), table.Vector(place) + width * table.VectorLen(place), width)


def tables(table: Table, field: int) -> list[Table]:
    return [Table(table.Bytes, table.Indirect(slot)) for slot in slots(table, field)]
