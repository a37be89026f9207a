"""A flatbuffer's tables by the numbers of their fields: for those that come in thousands, or have no accessor."""

import struct
from collections.abc import Callable
from typing import Any

from flatbuffers.table import Table

POINTER = "P"  # among `struct`'s codes: a field that leads to a table, a vector or a string

_Present = tuple[int, int, Callable[[bytes, int], tuple[Any, ...]], bool]  # number, place, reader, whether a pointer
_signed, _unsigned = struct.Struct("<i").unpack_from, struct.Struct("<I").unpack_from


class Decoder:
    """Reads a table whole. Its vtable says where its fields lie, and as most tables share one, each is read once.

    The position 0 stands for what the file leaves out. A position outside the file raises IndexError or struct.error.
    """

    def __init__(self, content: bytes) -> None:
        self.content = content
        [self.root] = _unsigned(content)
        self._vtables: dict[tuple[int, str], list[_Present]] = {}

    def table(self, at: int, codes: str) -> list[Any]:
        """The first fields, one for each of `struct`'s `codes`. A pointer is followed, and an absent field is 0."""
        content, values = self.content, [0] * len(codes)
        key = at - _signed(content, at)[0], codes
        if key not in self._vtables:
            self._vtables[key] = self._present(*key)
        for number, place, read, is_pointer in self._vtables[key]:
            [value] = read(content, at + place)
            values[number] = at + place + value if is_pointer else value
        return values

    def _present(self, vtable: int, codes: str) -> list[_Present]:
        if vtable < 0:
            raise IndexError
        [length] = struct.unpack_from("<H", self.content, vtable)
        places = struct.unpack_from(f"<{max(0, min(len(codes), (length - 3) // 2))}H", self.content, vtable + 4)
        return [
            (number, place, _unsigned if code == POINTER else struct.Struct(f"<{code}").unpack_from, code == POINTER)
            for number, (place, code) in enumerate(zip(places, codes, strict=False))
            if place
        ]

    def vector(self, at: int, code: str = "i") -> tuple[Any, ...]:
        return struct.unpack_from(f"<{_unsigned(self.content, at)[0]}{code}", self.content, at + 4) if at else ()

    def tables(self, at: int) -> list[int]:
        """The positions that a vector of pointers leads to."""
        return [at + 4 + 4 * number + ahead for number, ahead in enumerate(self.vector(at, "I"))]

    def length(self, at: int) -> int:
        return _unsigned(self.content, at)[0] if at else 0

    def view(self, at: int, size: int) -> memoryview:
        if at + size > len(self.content):
            raise IndexError
        return memoryview(self.content)[at : at + size]

    def text(self, at: int) -> str:
        return self.content[at + 4 : at + 4 + self.length(at)].decode(errors="replace")

    def fingerprint(self, at: int, scalars: int) -> object:
        """The same for two tables that are alike, if they end within their first fields, which are `scalars`."""
        vtable = at - _signed(self.content, at)[0]
        length, size = struct.unpack_from("<2H", self.content, vtable)
        return (vtable, self.content[at + 4 : at + size]) if length <= 4 + 2 * scalars else at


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
