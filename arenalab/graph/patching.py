"""Two edits to `.tflite` bytes that leave the rest as it is, even fields that no schema here knows.

A flatbuffer's pointers are relative and point only forwards. So the old bytes stay valid when moved as a whole, and
new tables can point into them if they go in front.
"""

import struct
from collections.abc import Mapping, Sequence

import tflite
from flatbuffers.table import Table

from arenalab.errors import ModelError

# Fields, by their number in the schema.
_VERSION, _BUFFERS, _METADATA = 0, 4, 6  # of Model
_MODEL_POINTERS = range(1, 10)
_OPERATORS = 3  # of SubGraph
_BUFFER_OFFSET = 1  # of Buffer
_LARGE_OPTIONS_OFFSET = 9  # of Operator

_SHIFT_GRAIN = 64  # the old bytes move by a multiple of this, so that weights stay aligned
_DATA_ALIGNMENT = 16
_REACH = 2**16 - 1  # how far from its table a field may lie


def with_order(content: bytes, orders: Mapping[int, Sequence[int]]) -> bytes:
    """`content` with these subgraphs' nodes in new orders, each a list of their present numbers."""
    patched, root = bytearray(content), tflite.Model.GetRootAs(content)
    for subgraph, order in orders.items():
        slots = _slots(root.Subgraphs(subgraph)._tab, _OPERATORS)
        for slot, number in zip(slots, order, strict=True):
            struct.pack_into("<I", patched, slot, root._tab.Indirect(slots[number]) - slot)
    return bytes(patched)


def with_metadata(content: bytes, name: str, data: bytes) -> bytes:
    """`content` behind a new root table, in which the metadata entry `name` is `data` and nothing else differs."""
    root = tflite.Model.GetRootAs(content)
    old = root._tab
    buffers = [old.Indirect(slot) for slot in _slots(old, _BUFFERS)]
    entries = [root.Metadata(number) for number in range(root.MetadataLength())]
    kept = [entry._tab.Pos for entry in entries if entry.Name() != name.encode()]
    blank = [] if buffers else ["blank"]  # buffer 0 means "no data"

    front = _Front()
    front.point("root")
    front.bytes += b"TFL3"
    fields = _fields(old)
    pointers: dict[int, _Target] = {n: old.Indirect(at) for n, at in fields.items() if n in _MODEL_POINTERS}
    unknown = {number: at for number, at in fields.items() if number > _MODEL_POINTERS[-1]}
    front.table("root", {_VERSION: root.Version()}, pointers | {_BUFFERS: "buffers", _METADATA: "metadata"}, unknown)
    front.vector("buffers", [*buffers, *blank, "buffer"])
    front.vector("metadata", [*kept, "entry"])
    front.table("entry", {1: len(buffers) + len(blank)}, {0: "name"})
    front.table("buffer", {}, {0: "data"})
    front.table("blank", {}, {})
    front.string("name", name.encode())
    front.string("data", data)
    return front.finish() + _moved(content, len(front.bytes))


_Target = str | int  # the label of something new, or a position in the old bytes


class _Front:
    """What goes before the old bytes. Pointers are filled in at the end, when its length is known."""

    def __init__(self) -> None:
        self.bytes = bytearray()
        self.labels: dict[str, int] = {}
        self.pointers: dict[int, _Target] = {}
        self.borrowed: list[tuple[int, int, int]] = []  # where in a vtable, its table, the field in the old bytes

    def point(self, target: _Target) -> None:
        self.pointers[len(self.bytes)] = target
        self.bytes += bytes(4)

    def begin(self, label: str, first_word: int) -> None:
        self.pad(4)
        self.labels[label] = len(self.bytes)
        self.bytes += struct.pack("<I", first_word)

    def pad(self, alignment: int, ahead: int = 0) -> None:
        self.bytes += bytes(-(len(self.bytes) + ahead) % alignment)

    def table(
        self, label: str, numbers: dict[int, int], pointers: dict[int, _Target], borrowed: dict[int, int] | None = None
    ) -> None:
        """A field of unknown type cannot be copied, as it may be a pointer. It is `borrowed`: used where it lies."""
        borrowed = borrowed or {}
        places = {field: 4 + 4 * rank for rank, field in enumerate([*numbers, *pointers])}
        count = max([*places, *borrowed], default=-1) + 1
        entries = [4 + 2 * count, 4 + 4 * len(places), *(places.get(field, 0) for field in range(count))]
        self.pad(4, ahead=2 * len(entries))
        vtable = len(self.bytes)
        self.bytes += struct.pack(f"<{len(entries)}H", *entries)
        self.begin(label, len(self.bytes) - vtable)
        self.bytes += struct.pack(f"<{len(numbers)}I", *numbers.values())
        for target in pointers.values():
            self.point(target)
        self.borrowed += [(vtable + 4 + 2 * field, self.labels[label], at) for field, at in borrowed.items()]

    def vector(self, label: str, targets: Sequence[_Target]) -> None:
        self.begin(label, len(targets))
        for target in targets:
            self.point(target)

    def string(self, label: str, data: bytes) -> None:
        self.pad(_DATA_ALIGNMENT, ahead=4)
        self.begin(label, len(data))
        self.bytes += data + b"\0"

    def finish(self) -> bytes:
        self.pad(_SHIFT_GRAIN)
        shift = len(self.bytes)
        for at, target in self.pointers.items():
            address = self.labels[target] if isinstance(target, str) else shift + target
            struct.pack_into("<I", self.bytes, at, address - at)
        for entry, table, field in self.borrowed:
            if shift + field - table > _REACH:
                raise ModelError(
                    "The model's root table has a field that is newer than arenalab, and in a model this large it "
                    "cannot be carried over. Export the model without that feature, or update arenalab."
                )
            struct.pack_into("<H", self.bytes, entry, shift + field - table)
        return bytes(self.bytes)


def _moved(content: bytes, shift: int) -> bytes:
    """Data that is stored past the flatbuffer is found by its position in the file, which now changes."""
    root, moved = tflite.Model.GetRootAs(content), bytearray(content)
    holders = [(root.Buffers(number), _BUFFER_OFFSET) for number in range(root.BuffersLength())]
    for graph in map(root.Subgraphs, range(root.SubgraphsLength())):
        holders += [(graph.Operators(number), _LARGE_OPTIONS_OFFSET) for number in range(graph.OperatorsLength())]
    for holder, field in holders:
        if at := _fields(holder._tab).get(field):
            [position] = struct.unpack_from("<Q", content, at)
            if position > 1:  # 0 and 1 mean that there is no such data
                struct.pack_into("<Q", moved, at, position + shift)
    return bytes(moved)


def _fields(table: Table) -> dict[int, int]:
    """The position of each field that a table has, by the field's number."""
    vtable = table.Pos - struct.unpack_from("<i", table.Bytes, table.Pos)[0]
    [length] = struct.unpack_from("<H", table.Bytes, vtable)
    places = struct.unpack_from(f"<{length // 2 - 2}H", table.Bytes, vtable + 4)
    return {number: table.Pos + place for number, place in enumerate(places) if place}


def _slots(table: Table, field: int) -> range:
    """The positions of the pointers in a vector of tables."""
    place = table.Offset(4 + 2 * field)
    if not place:
        return range(0)
    return range(table.Vector(place), table.Vector(place) + 4 * table.VectorLen(place), 4)
