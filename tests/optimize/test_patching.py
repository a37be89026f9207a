"""Whatever else is in the file survives."""

import io
import struct
import zipfile
from dataclasses import replace

import flatbuffers
import numpy as np
import pytest
import tflite

import arenalab
import flawed
from arenalab.common.errors import ModelError
from arenalab.graph.flatbuffer.patching import patch
from arenalab.graph.flatbuffer.schema import write_table
from arenalab.graph.flatbuffer.writer import write, write_tables
from judges import real_lite, run_real


def fork():
    g = arenalab.Graph()
    x = g.input("x", (1, 16))
    g.output(g.add(g.dense(x, 8), g.dense(g.tanh(x), 8)))
    g.signature("serve")
    return write(replace(g.build(), metadata={"author": b"me", "plan": b"old"}, description="a fork"))


def with_metadata(content, name, data):
    return bytes(patch(content, {name: data}, {}))


def with_order(content, orders):
    return bytes(patch(content, {"plan": b""}, orders))[-len(content) :]


def test_the_old_bytes_follow_whole_and_aligned():
    content = fork()
    patched = with_metadata(content, "plan", b"new")
    assert patched.endswith(content) and (len(patched) - len(content)) % 64 == 0
    before, after = arenalab.load(content), arenalab.load(patched)
    assert after.metadata == {"author": b"me", "plan": b"new"}
    assert tflite.Model.GetRootAs(patched).MetadataLength() == 2
    assert replace(after, metadata=before.metadata, content=content) == before
    assert list(real_lite(patched).get_signature_list()) == ["serve"]


def test_nodes_are_reordered_in_place():
    content = fork()
    patched = with_order(content, {0: [1, 2, 0, 3]})
    nodes = arenalab.load(content).main.nodes
    assert arenalab.load(patched).main.nodes == (nodes[1], nodes[2], nodes[0], nodes[3])
    assert len(patched) == len(content) and with_order(patched, {0: [2, 0, 1, 3]}) == content
    np.testing.assert_array_equal(run_real(real_lite(patched), [flawed.X]), run_real(real_lite(content), [flawed.X]))


def lowest(content):
    return arenalab.optimize(content, target="python", reuse_inputs=True)


def with_labels(content, how):
    file = io.BytesIO(b"" if how == "cat" else content)
    with zipfile.ZipFile(file, "a") as archive:
        archive.writestr("labels.txt", "cat\ndog")
        archive.writestr("vocabulary.txt", "word\n" * 99, zipfile.ZIP_DEFLATED)
        archive.comment = b"a comment"
    return content * (how == "cat") + file.getvalue()


@pytest.mark.parametrize("how", ["appended", "cat", "zip64"])
def test_an_appended_zip_is_as_if_it_had_been_appended_to_the_new_model(how, monkeypatch):
    if how == "zip64":
        monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 20)
    monkeypatch.setattr("time.time", lambda: 1e9)
    result = lowest(with_labels(fork(), how))
    assert result.saved_bytes
    assert result.content == with_labels(lowest(fork()).content, how.replace("cat", "appended"))


def test_a_zip_that_is_a_buffers_value_is_left_alone():
    archive = with_labels(b"", "appended")
    content = write(replace(arenalab.load(fork()), metadata={"files": archive}))
    assert zipfile.is_zipfile(io.BytesIO(content))
    assert arenalab.load(with_metadata(content, "plan", b"new")).metadata["files"] == archive


def test_data_past_the_flatbuffer_is_still_found():
    schema = pytest.importorskip("ai_edge_litert.schema_py_generated")
    content, start = fork(), 4096
    model, outside = schema.ModelT.InitFromPackedBuf(content), b""
    for buffer in model.buffers:
        if buffer.data is not None and len(buffer.data) % 16 == 0:
            buffer.offset, buffer.size = start + len(outside), len(buffer.data)
            outside, buffer.data = outside + bytes(buffer.data), None
    operator = model.subgraphs[0].operators[0]
    operator.largeCustomOptionsOffset, operator.largeCustomOptionsSize = start + len(outside), 7
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    patched = with_metadata(bytes(builder.Output()).ljust(start, b"\0") + outside + b"options", "plan", b"new")
    assert outside and arenalab.load(patched).main == arenalab.load(content).main
    assert patched[tflite.Model.GetRootAs(patched).Subgraphs(0).Operators(0).LargeCustomOptionsOffset() :] == b"options"
    np.testing.assert_array_equal(run_real(real_lite(patched), [flawed.X]), run_real(real_lite(content), [flawed.X]))


def from_the_future():
    """A model with no buffers, whose root has a string as field 12 and a 64-bit number as field 13."""
    builder = flatbuffers.Builder()
    subgraphs, text = write_tables(builder, [write_table(builder, "SubGraph")]), builder.CreateString("soon")
    builder.StartObject(14)
    builder.PrependUint32Slot(0, 3, 0)
    builder.PrependUOffsetTRelativeSlot(2, subgraphs, 0)
    builder.PrependUOffsetTRelativeSlot(12, text, 0)
    builder.PrependUint64Slot(13, 2**40 + 8, 0)
    builder.Finish(builder.EndObject(), b"TFL3")
    return bytes(builder.Output())


def test_unknown_fields_of_the_root_survive_whatever_their_type():
    patched = with_metadata(with_metadata(from_the_future(), "a", b"1"), "b", b"2")
    root = tflite.Model.GetRootAs(patched)
    text, number = (root._tab.Pos + root._tab.Offset(4 + 2 * field) for field in (12, 13))
    assert root._tab.String(text) == b"soon"
    assert struct.unpack_from("<Q", patched, number) == (2**40 + 8,) and number % 8 == 0
    assert arenalab.load(patched).metadata == {"a": b"1", "b": b"2"}
    assert root.Buffers(0).DataIsNone()


def test_an_unknown_field_out_of_reach_is_refused():
    with pytest.raises(ModelError, match="newer than arenalab"):
        with_metadata(from_the_future(), "plan", bytes(70_000))
