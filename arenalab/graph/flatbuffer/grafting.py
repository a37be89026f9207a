"""A changed main subgraph, put in front of a model's `.tflite` bytes as `patching.py` puts a plan there.

Whatever is unchanged is pointed to where it lies. So weights are never copied, and an appended zip survives.
"""

from collections.abc import Mapping
from dataclasses import replace

import tflite
from flatbuffers import Builder
from flatbuffers.table import Table

from arenalab.common.errors import ModelError
from arenalab.graph.flatbuffer import writer
from arenalab.graph.flatbuffer.patching import SHIFT_GRAIN, Patched, moved_positions
from arenalab.graph.flatbuffer.reader import read_opcode
from arenalab.graph.flatbuffer.schema import text, write_table
from arenalab.graph.flatbuffer.tables import fields, tables
from arenalab.graph.model import Model, TensorSpec

# Fields, by their number in the schema.
_OPCODES, _SUBGRAPHS, _BUFFERS, _METADATA = 1, 2, 4, 6  # of Model
_TENSORS, _OPERATORS = 0, 3  # of SubGraph
_MODEL_NUMBERS, _MODEL_FIELDS = {0}, 10  # those that are no pointers, and how many are known
_SUBGRAPH_NUMBERS, _SUBGRAPH_FIELDS = {5}, 6


def graft(old: Model, new: Model) -> Patched:
    """`old` was read from bytes. `new` was made from it, and differs only in metadata and the main tensors and nodes.

    A builder counts positions backwards from the end of what it writes. Old position p is therefore its -p.
    """
    assert old.content
    root, builder = tflite.Model.GetRootAs(old.content), Builder()
    builder.Prep(SHIFT_GRAIN, 0)
    main, buffers = root.Subgraphs(0)._tab, _old(root._tab, _BUFFERS) or [writer.write_buffer(builder, None)]

    stored = dict(zip(map(id, old.main.tensors), _old(main, _TENSORS), strict=True))
    stored |= zip(map(id, old.main.nodes), _old(main, _OPERATORS), strict=True)
    known = [read_opcode(root.OperatorCodes(number)) for number in range(root.OperatorCodesLength())]
    added = [opcode for opcode in dict.fromkeys(map(writer.opcode_of, new.main.nodes)) if opcode not in known]
    holders = {
        id(each.data): root.Subgraphs(0).Tensors(n).Buffer() for n, each in enumerate(old.main.tensors) if each.data
    }

    def tensor(spec: TensorSpec) -> int:
        """One with old weights in a new shape gets a new number for their buffer."""
        if id(spec.data) not in holders:
            return writer.write_tensor(builder, spec, buffers)
        table = writer.write_tensor(builder, replace(spec, data=b""), buffers)
        buffers[-1] = buffers[holders[id(spec.data)]]
        return table

    tensors = [stored.get(id(each)) or tensor(each) for each in new.main.tensors]
    nodes = [stored.get(id(each)) or writer.write_operator(builder, each, known + added) for each in new.main.nodes]
    graph = _changed(builder, main, {_TENSORS: tensors, _OPERATORS: nodes}, _SUBGRAPH_NUMBERS, _SUBGRAPH_FIELDS)

    kept = {name for name, data in new.metadata.items() if old.metadata.get(name) == data}
    entries = [root.Metadata(number) for number in range(root.MetadataLength())]
    metadata = [-entry._tab.Pos for entry in entries if text(entry.Name()) in kept]
    for name in (name for name in new.metadata if name not in kept):
        metadata.append(write_table(builder, "Metadata", Name=builder.CreateString(name), Buffer=len(buffers)))
        buffers.append(writer.write_buffer(builder, new.metadata[name]))

    vectors = {
        _OPCODES: _old(root._tab, _OPCODES) + [writer.write_operator_code(builder, *opcode) for opcode in added],
        _SUBGRAPHS: [graph, *_old(root._tab, _SUBGRAPHS)[1:]],
        _BUFFERS: buffers,
        _METADATA: metadata,
    }
    builder.Finish(_changed(builder, root._tab, vectors, _MODEL_NUMBERS, _MODEL_FIELDS), file_identifier=b"TFL3")
    front = bytes(builder.Output())
    return Patched(old.content, front, moved_positions(old.content, len(front)))


def _old(table: Table, field: int) -> list[int]:
    return [-each.Pos for each in tables(table, field)]


def _changed(builder: Builder, old: Table, vectors: Mapping[int, list[int]], numbers: set[int], count: int) -> int:
    """A table like `old`, but for these vectors of tables."""
    places = fields(old)
    if max(places) >= count:
        raise ModelError("The model has a field that is newer than arenalab, and would lose it. Update arenalab.")
    pointers = {field: -old.Indirect(at) for field, at in places.items() if field not in numbers}
    pointers |= {field: writer.write_tables(builder, items) for field, items in vectors.items()}
    builder.StartObject(count)
    for field in numbers & places.keys():
        builder.PrependUint32Slot(field, int.from_bytes(old.Bytes[places[field] : places[field] + 4], "little"), None)
    for field, target in pointers.items():
        builder.PrependUOffsetTRelativeSlot(field, target, 0)
    return builder.EndObject()
