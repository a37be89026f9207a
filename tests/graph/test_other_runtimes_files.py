"""Files that a compressor or a vendor's compiler has rewritten, and a large file that is no model."""

import io
import re
from dataclasses import replace

import flatbuffers
import numpy as np
import pytest

import arenalab
from arenalab.common.errors import ModelError
from arenalab.graph import compression
from arenalab.graph.containers.unwrapping import unwrap
from arenalab.graph.flatbuffer.writer import write
from arenalab.graph.model import Model, Node, Quantization, SubgraphSpec, TensorSpec

BY_CHANNEL = Quantization((0.1,) * 4, (0,) * 4)


def one_node(op, *tensors, inputs=()):
    node = Node(op, tuple(range(len(tensors) - 1)), (len(tensors) - 1,), is_custom=True)
    return Model("m", (SubgraphSpec("", tensors, (node,), inputs, node.outputs),))


def listing_tensor_0():
    """The older form's metadata: a list of subgraphs, each with a list of tensors."""
    builder = flatbuffers.Builder()
    builder.StartObject(1)
    for field in (0, 1):
        inner = builder.EndObject()
        builder.StartVector(4, 1, 4)
        builder.PrependUOffsetTRelative(inner)
        vector = builder.EndVector()
        builder.StartObject(2)
        builder.PrependUOffsetTRelativeSlot(field, vector, 0)
    builder.Finish(builder.EndObject())
    return bytes(builder.Output())


def test_weights_that_a_decode_node_expands():
    encoded, table = (
        TensorSpec("w", (16,), "uint8", BY_CHANNEL, bytes(16)),
        TensorSpec("t", (8,), "uint8", data=bytes(8)),
    )
    tensors = encoded, table, TensorSpec("decoded", (4, 8), "int8", BY_CHANNEL)
    assert "compressed" in arenalab.verdict(write(one_node(compression.DECODE, *tensors))).reason
    with pytest.raises(ModelError, match="4 scales for axis 0"):
        arenalab.load(write(one_node("Other", *tensors)))


def test_weights_that_the_metadata_lists():
    model = one_node("Other", TensorSpec("w", (4, 8), "int8", BY_CHANNEL, bytes(16)), TensorSpec("y", (1,)))
    loaded = arenalab.load(write(replace(model, metadata={compression.METADATA: listing_tensor_0()})))
    assert loaded.main.tensors[0].unreadable == compression.COMPRESSED
    assert "compressed" in arenalab.verdict(loaded).reason
    with pytest.raises(ModelError, match="its buffer has 16"):
        arenalab.load(write(model))


@pytest.mark.parametrize(("op", "words"), [("edgetpu-custom-op", "Edge TPU.*libedgetpu"), ("ethos-u", "Ethos-U.*Vela")])
def test_a_compiled_file_is_named(op, words):
    model = write(one_node(op, TensorSpec("x", (4,)), TensorSpec("y", (4,)), inputs=(0,)))
    verdict = arenalab.verdict(model, "1 MiB", accept_lower_bound=True)
    assert verdict.outcome == "does not run" and re.search(words, str(verdict))


@pytest.mark.parametrize("content", [bytes(10**6), np.random.default_rng(0).bytes(10**6)], ids=["zeros", "noise"])
def test_a_binary_file_is_refused_from_its_start(content):
    with pytest.raises(ModelError, match="not a model"):
        unwrap(file := io.BytesIO(content), "dump.bin")
    assert file.tell() < 10_000
