import gzip
import io
import zipfile
from dataclasses import replace

import numpy as np
import pytest

import arenalab
from arenalab.cli import main
from arenalab.common.errors import KernelError, ModelError, UsageError
from arenalab.graph.containers.unwrapping import unwrap
from arenalab.graph.flatbuffer.writer import write
from arenalab.graph.model import Node, Quantization, Signature, SubgraphSpec
from arenalab.graph.sparsity import Level, Sparsity
from edits import with_main, with_node, with_tensor
from micro_operators import lone

LONG = ";".join(f"model/block_{i}/conv/Relu" for i in range(20))


def zipped(member):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as opened:
        opened.writestr(member, "{}")
    return archive.getvalue()


LOOKALIKES = {
    "is empty": b"",
    "is empty.": b"\r\n",
    "Git LFS pointer": b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n",
    "web page": b"\n\n<!DOCTYPE html>\n<html><title>404</title></html>",
    "JSON": b'{"error": "not found"}',
    "Keras HDF5": b"\x89HDF\r\n\x1a\n" + bytes(64),
    "Keras archive": zipped("metadata.json"),
    "PyTorch": zipped("archive/data.pkl"),
    "zip archive with no .tflite": zipped("model.tflite"),
    "gzip": gzip.compress(b"model", mtime=0),
    "ONNX": b"\x08\x07\x12\x07pytorch\x1a\x032.1",
    "cut short": b"\x1c\0\0\0TF",
    "no TFL3 identifier": bytes(range(256)) * 4,
    "only declares": b"#pragma once\nextern const unsigned char g_model[];\nextern const int g_model_len;\n",
}


@pytest.mark.parametrize("cause", LOOKALIKES)
def test_what_is_not_a_model_is_named(assert_refused, cause):
    assert_refused(LOOKALIKES[cause], cause.rstrip("."))


def test_a_truncated_download(assert_refused, small):
    assert_refused(small.content[: len(small.content) // 2], "cut short")


def test_no_truncation_is_misread(small, repacked):
    for content in (small.content, repacked(with_node(small, 1, op="AnOperatorOfMyOwn", is_custom=True))):
        whole = replace(arenalab.load(content), content=None)
        for length in range(len(content)):
            try:
                assert replace(arenalab.load(content[:length]), content=None) == whole  # only padding is lost
            except ModelError as error:
                assert "cut short" in str(error) or "empty" in str(error)


@pytest.mark.parametrize(
    ("index", "changes", "cause"),
    [
        (2, {"shape": (1, -3)}, r"tensor 2 \('a'\) has a negative dimension"),
        (2, {"shape": (2**31 - 1,) * 3}, "size overflows"),
        (2, {"shape": (1,) * 400}, "400 dimensions"),
        (2, {"shape": (-1,), "name": LONG}, r"\('conv/Relu'\) has a negative dimension"),
        (1, {"data": bytes(20)}, "needs 24 bytes, but its buffer has 20"),
        (1, {"type": "string"}, "does not hold its strings"),
        (1, {"type": "string", "shape": (1,), "data": np.array([1, 12, 99], "<i4").tobytes()}, "does not hold"),
        (1, {"type": "resource"}, "a resource cannot be"),
        (1, {"is_variable": True}, "a constant cannot be"),
        (2, {"data": bytes(12)}, "node 0 writes tensor 2, which is a constant"),
        (1, {"quantization": Quantization((0.5,) * 3, (0, 0))}, "3 scales but 2 zero points"),
        (1, {"quantization": Quantization((0.5,), ())}, "1 scale but 0 zero points"),
        (1, {"quantization": Quantization((0.5,) * 3, (0,) * 3, 2)}, "along axis 2"),
        (1, {"quantization": Quantization((0.5,) * 3, (0,) * 3, -1)}, "along axis -1"),
        (1, {"quantization": Quantization((0.5,) * 3, (0,) * 3, 1)}, "3 scales for axis 1"),
    ],
)
def test_a_bad_tensor(assert_refused, small, index, changes, cause):
    assert_refused(with_tensor(small, index, **changes), cause)


@pytest.mark.parametrize(
    ("index", "changes", "cause"),
    [
        (1, {"inputs": (5,)}, "node 1 uses tensor 5, out of range"),
        (1, {"inputs": (-2,)}, "tensor -2, out of range"),
        (1, {"outputs": (-1,)}, "tensor -1, out of range"),
        (1, {"inputs": (4,)}, "form a cycle"),
        (1, {"inputs": (3,)}, "1 → 1 form a cycle"),
        (2, {"outputs": (3,)}, "tensor 3 has two writers, nodes 1 and 2"),
        (2, {"options": {"fused_activation_function": 9}}, r"node 2 \(ADD\) has the fused_activation_function 9"),
        (1, {"op": "CAST", "options": {"out_data_type": 99}}, "out_data_type 99"),
        (1, {"op": "CALL_ONCE", "options": {"init_subgraph_index": 0}}, "a subgraph calls itself"),
        (1, {"op": "CALL_ONCE", "options": {"init_subgraph_index": 3}}, "calls subgraph 3, but there are 1"),
    ],
)
def test_a_bad_node(assert_refused, small, index, changes, cause):
    assert_refused(with_node(small, index, **changes), cause)


def test_a_bad_graph(assert_refused, small):
    assert_refused(with_main(small, nodes=small.main.nodes[::-1]), "out of order: node 0 reads what node 2 writes")
    assert_refused(with_main(small, outputs=(7,)), "the list of outputs uses tensor 7")
    assert_refused(write(replace(small, subgraphs=())), "no subgraph")
    assert_refused(write(replace(small, signatures=(Signature("go", 0, {"x": 9}, {}),))), "signature 'go'")


def test_subgraphs_that_call_each_other(assert_refused, small):
    calls = [Node("CALL_ONCE", (), (), {"init_subgraph_index": callee}) for callee in (1, 2, 1)]
    graphs = tuple(SubgraphSpec("", (), (call,), (), ()) for call in calls)
    assert_refused(write(replace(small, subgraphs=graphs, signatures=())), r"calls itself \(1 → 2 → 1\)")


@pytest.mark.parametrize(
    ("part", "field", "cause"),
    [
        ("tensors", "buffer", "uses buffer 99, out of range"),
        ("tensors", "type", "unknown element type 99"),
        ("operators", "opcodeIndex", "uses operator code 99, out of range"),
    ],
)
def test_a_bad_reference(assert_refused, small, repacked, part, field, cause):
    assert_refused(repacked(small.content, lambda m: setattr(getattr(m.subgraphs[0], part)[1], field, 99)), cause)


@pytest.mark.parametrize(
    ("path", "cause"), [("absent.tflite", "no such file"), (".", "directory"), ("~nobody0/m", "no")]
)
def test_a_path_that_is_no_file(capsys, path, cause):
    with pytest.raises(ModelError, match=f"{cause}.*Give the path"):
        arenalab.load(path)
    assert main(["plan", path]) == 2
    assert capsys.readouterr().err.count("\n") == 1


def test_an_object_that_is_no_model():
    with pytest.raises(UsageError, match="not dict"):
        arenalab.load({})


# What loads, and is found wrong by a kernel


@pytest.mark.parametrize("runtime", ["lite", "micro"])
@pytest.mark.parametrize(
    ("index", "changes", "cause"),
    [
        (1, {"inputs": (2, 2)}, "2 inputs where the operator takes 1"),
        (2, {"inputs": (2, 3, 3)}, "3 inputs where the operator takes 2"),
        (2, {"inputs": (2,)}, "input 1 is missing"),
        (2, {"outputs": ()}, "it has no output"),
        (2, {"op": "SUM", "outputs": (), "options": {}}, "axes must be int32"),
        (2, {"op": "TOPK_V2", "options": {}}, "1 output where the operator takes 2"),
        (1, {"op": "MEMORY", "is_custom": True, "custom_options": b"\xff" * 5}, "custom options are damaged"),
        (1, {"op": "CAST", "inputs": (2, 2)}, "2 inputs where the operator takes 1"),
        (1, {"op": "READ_VARIABLE"}, "resource"),
    ],
)
def test_a_node_with_the_wrong_operands(small, runtime, index, changes, cause):
    stopped = arenalab.record(with_node(small, index, **changes), runtime=runtime).stopped
    assert stopped.failed and stopped.reason.startswith(f"Node {index} ") and cause in stopped.reason


def test_a_stored_shape_that_micro_cannot_write(small):
    reason = arenalab.record(with_tensor(small, 3, shape=(1, 1)), runtime="micro").stopped.reason
    assert "'b' is stored with the shape [1, 1], but its true shape is [1, 3]" in reason


def test_a_scale_that_is_no_number():
    g = arenalab.Graph()
    g.output(g.leaky_relu(g.input("x", (4,), "int8", scale=0.5), alpha=0.1))
    content = with_tensor(g.build(), 0, quantization=Quantization((float("inf"),), (0,)))
    assert "'x' has the scale inf" in arenalab.record(content).stopped.reason


def test_a_rectifier_of_integers_without_a_scale():
    g = arenalab.Graph()
    g.output(g.relu6(g.input("x", (4,), "int16", scale=0.5)))
    assert "needs a scale" in arenalab.record(with_tensor(g.build(), 0, quantization=None)).stopped.reason


def test_what_no_kernel_checks_for_is_put_down_to_the_model(small):
    reason = arenalab.record(with_tensor(small, 4, type="int32"), runtime="micro").stopped.reason
    assert "do not fit together, or with y (int32 [1, 3]) as output" in reason and "Error" not in reason


def test_sparse_weights_that_list_more_than_their_shape_holds():
    with pytest.raises(ValueError, match="larger than the tensor"):
        Sparsity((0,), (), (Level(2**31 - 1),)).expand(np.zeros(4), (4,))


def test_numbers_are_not_written_as_strings():
    g = arenalab.Graph()
    g.output(g.gather(g.constant([2**40, 1], "int64"), g.input("i", (2,), "int32")))
    assert "cannot hold numbers" in arenalab.record(with_tensor(g.build(), 2, type="string")).stopped.reason


def test_a_negative_scratch_buffer_on_micro():
    model = lone("SVDF", "int8").build()
    content = with_node(model, 0, options={**model.main.nodes[0].options, "rank": -2})
    assert "negative amount of memory" in arenalab.record(content, runtime="micro").stopped.reason


def test_a_kernels_complaint_does_not_spell_out_what_is_vast(small):
    content = with_tensor(small, 1, type="int32", shape=(2**20, 2**20, 0), data=b"")
    assert "the constant w (int32 [1048576, 1048576, 0])" in arenalab.record(content).stopped.reason
    g = arenalab.Graph()
    g.output(g.broadcast_args(g.input("a", (500,), "int32"), g.input("b", (2,), "int32")))
    assert "[1, 1, 1, 1, 1, 1, 1, 1, …, 1]" in arenalab.record(g).stopped.reason


def test_a_kernels_complaint_shortens_a_converters_name(small):
    with pytest.raises(KernelError, match="conv/Relu") as caught:
        arenalab.plan(with_node(arenalab.load(with_tensor(small, 2, name=LONG)), 1, op="MAX_POOL_2D"))
    assert len(str(caught.value)) < 200


@pytest.mark.parametrize("line", ["1.5,2.5,abc\n", "[12:00] INFO {step: 1, loss: 0.5}\n"])
def test_long_text_is_refused_by_its_start(line):
    file = io.BytesIO(line.encode() * 200_000)
    with pytest.raises(ModelError, match="no TFL3 identifier"):
        unwrap(file, "data.txt")
    assert file.tell() < 2**19


@pytest.mark.parametrize("form", ["{}", "u8 m[] = {{{}}};", "const unsigned char m[] = {{{}}};"])
@pytest.mark.parametrize("codec", ["utf-8", "utf-16"])
def test_a_long_array_still_opens(small, form, codec):
    content = small.content + bytes(60_000)
    assert unwrap(io.BytesIO(form.format(", ".join(map("{:#04x}".format, content))).encode(codec)), "m")[0] == content
