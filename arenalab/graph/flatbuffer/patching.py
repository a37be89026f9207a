"""Two edits to `.tflite` bytes that leave the rest as it is, even fields that no schema here knows.

A flatbuffer's pointers are relative and point only forwards. So the old bytes stay valid when moved as a whole, and
new tables can point into them if they go in front.
"""

import struct
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import tflite

from arenalab.common.errors import ModelError
from arenalab.graph.flatbuffer.tables import fields, slots, tables
from arenalab.graph.flatbuffer.zip_offsets import ZipField, zip_positions

# Fields, by their number in the schema.
_VERSION, _SUBGRAPHS, _BUFFERS, _METADATA = 0, 2, 4, 6  # of Model
_MODEL_POINTERS = range(1, 10)
_OPERATORS = 3  # of SubGraph
_BUFFER_DATA = 0, 1  # of Buffer: its bytes, or else their position past the flatbuffer
_OPTIONS_DATA = 5, 9  # of Operator: the same for its custom options

SHIFT_GRAIN = 64  # the old bytes move by a multiple of this, so that weights stay aligned
_DATA_ALIGNMENT = 16
_REACH = 2**16 - 1  # how far from its table a field may lie


@dataclass(frozen=True, repr=False)
class Patched:
    """New bytes as their difference from the old, so that the weights are in memory only once."""

    old: bytes
    front: bytes
    edits: Mapping[int, bytes]  # by position in `old`

    def pieces(self) -> Iterator[bytes | memoryview]:
        old, done = memoryview(self.old), 0
        yield self.front
        for at, new in sorted(self.edits.items()):
            yield from (old[done:at], new)
            done = at + len(new)
        yield old[done:]

    def __bytes__(self) -> bytes:
        return b"".join(self.pieces())


def patch(content: bytes, metadata: Mapping[str, bytes | None], orders: Mapping[int, Sequence[int]]) -> Patched:
    """`content` with these entries of metadata set, or removed by None, and these subgraphs' nodes in new orders."""
    front, root = _new_root(content, metadata), tflite.Model.GetRootAs(content)
    edits = {}
    for subgraph, order in orders.items():
        pointers = slots(root.Subgraphs(subgraph)._tab, _OPERATORS)
        for slot, number in zip(pointers, order, strict=True):
            edits[slot] = struct.pack("<I", root._tab.Indirect(pointers[number]) - slot)
    return Patched(content, front, edits | moved_positions(content, len(front)))


def moved_positions(content: bytes, shift: int) -> dict[int, bytes]:
    """The edits that `content` needs when `shift` bytes go in front of it."""
    edits = {}
    for at, form, position in _file_positions(content):
        if position + shift >= 256 ** struct.calcsize(form) - 1:
            raise ModelError("The model's appended zip archive would move past 4 GiB. Append it again as Zip64.")
        edits[at] = struct.pack(form, position + shift)
    return edits


def _new_root(content: bytes, metadata: Mapping[str, bytes | None]) -> bytes:
    """A root table to go before `content`, in which only these entries differ."""
    root = tflite.Model.GetRootAs(content)
    old = root._tab
    buffers = [old.Indirect(slot) for slot in slots(old, _BUFFERS)]
    entries = [root.Metadata(number) for number in range(root.MetadataLength())]
    kept = [entry._tab.Pos for entry in entries if entry.Name() not in map(str.encode, metadata)]
    new = {name: data for name, data in metadata.items() if data is not None}
    blank = [] if buffers else ["blank"]  # buffer 0 means "no data"

    front = _Front()
    front.point("root")
    front.bytes += b"TFL3"
    places = fields(old)
    pointers: dict[int, _Target] = {n: old.Indirect(at) for n, at in places.items() if n in _MODEL_POINTERS}
    unknown = {number: at for number, at in places.items() if number > _MODEL_POINTERS[-1]}
    front.table("root", {_VERSION: root.Version()}, pointers | {_BUFFERS: "buffers", _METADATA: "metadata"}, unknown)
    front.vector("buffers", [*buffers, *blank, *(f"buffer {name}" for name in new)])
    front.vector("metadata", [*kept, *(f"entry {name}" for name in new)])
    front.table("blank", {}, {})
    for buffer, (name, data) in enumerate(new.items(), len(buffers) + len(blank)):
        front.table(f"entry {name}", {1: buffer}, {0: f"name {name}"})
        front.table(f"buffer {name}", {}, {0: f"data {name}"})
        front.string(f"name {name}", name.encode())
        front.string(f"data {name}", data)
    return front.finish()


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
        self.pad(SHIFT_GRAIN)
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


def _file_positions(content: bytes) -> Iterator[ZipField]:
    """What lies past the flatbuffer is found by its position in the file, which a new front changes."""
    root, end_of_data = tflite.Model.GetRootAs(content)._tab, 0
    holders = [(buffer, *_BUFFER_DATA) for buffer in tables(root, _BUFFERS)]
    holders += [(node, *_OPTIONS_DATA) for graph in tables(root, _SUBGRAPHS) for node in tables(graph, _OPERATORS)]
    for holder, inside, outside in holders:
        end_of_data = max(end_of_data, slots(holder, inside, width=1).stop)
        places = fields(holder)
        position, size = (
            struct.unpack_from("<Q", content, places[number])[0] if number in places else 0
            for number in (outside, outside + 1)
        )
        if position > 1:  # 0 and 1 mean that there is no such data
            end_of_data = max(end_of_data, position + size)
            yield places[outside], "<Q", position
    yield from zip_positions(content, end_of_data)
