import zipfile
from dataclasses import replace

import pytest

import arenalab
from arenalab.common.errors import ModelError, UnsupportedError, UsageError
from arenalab.graph.flatbuffer.writer import write
from arenalab.graph.model import Kind, Quantization
from edits import with_main, with_tensor
from judges import SHARED, needs_shared, real_lite


@pytest.mark.parametrize(
    "name", ["model", "model.bin", "model.lite", "model.h", "my model (2).TFLITE", "模型 é.tflite"]
)
def test_any_file_name(assert_accepted, small, name):
    model, out = assert_accepted(small.content, name)
    assert model.content == small.content and out.startswith(name)


@pytest.mark.parametrize("name", ["", "same", "größe 入力", "\x1b[2J\n<b>", "a/" * 200])
def test_any_tensor_names_even_all_alike(assert_accepted, small, name):
    model, out = assert_accepted(with_main(small, tensors=[replace(t, name=name) for t in small.main.tensors]))
    found = arenalab.plan(model)
    assert {tensor.name for tensor in model.main.tensors} == {name}
    assert len(set(found.trace.labels.values())) == len(found.trace.labels)
    assert found.arena_bytes == arenalab.plan(small).arena_bytes
    assert "\x1b" not in out and max(map(len, out.splitlines())) < 160
    with pytest.raises(UsageError, match="are all called") as caught:
        found.offset(name)
    assert len(str(caught.value)) < 160


def test_a_name_that_is_not_utf8(assert_accepted, small):
    content = with_tensor(small, 0, name="caf#").replace(b"caf#", b"caf\xe9")
    assert assert_accepted(content)[0].main.tensors[0].name == "caf\ufffd"


def test_an_appended_archive_of_metadata(assert_accepted, small, tmp_path):
    path = tmp_path / "labelled.tflite"
    path.write_bytes(small.content)
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("labels.txt", "cat\ndog\n")
    assert assert_accepted(path.read_bytes())[0].subgraphs == small.subgraphs


def test_a_buffer_with_bytes_to_spare_is_taken_as_litert_takes_it(assert_accepted, small):
    content = with_tensor(small, 1, data=bytes(small.main.tensors[1].data) + bytes(8))
    assert arenalab.record(assert_accepted(content)[0]).stopped is None
    assert real_lite(content).get_tensor(1).shape == (3, 2)


@pytest.mark.parametrize("quantization", [Quantization((0.5,) * 6, (0,) * 6, 3), Quantization((0.5,) * 6, (0,))])
def test_quantization_that_only_micro_takes(small, quantization):
    unused = replace(small.main.tensors[1], shape=(6,), type="int32", quantization=quantization)
    content = with_main(small, tensors=(*small.main.tensors, unused))
    assert arenalab.load(content).main.tensors[-1] == unused
    assert arenalab.verdict(content, "1M", runtime="micro")
    assert "does not load" in repr(arenalab.verdict(content, "1M"))
    with pytest.raises(ValueError, match=r"[qQ]uantiz"):
        real_lite(content)


@needs_shared
def test_person_detect_opens():
    assert arenalab.plan(SHARED / "models" / "person_detect.tflite", runtime="micro").head_bytes == 55_296


@pytest.mark.parametrize(("type", "bytes"), [("int2", 3), ("uint4", 5), ("float8_e4m3fn", 9), ("float8_e5m2", 9)])
def test_newer_element_types_are_planned(assert_accepted, schema, type, bytes):
    g = arenalab.Graph()
    g.output(g.op("Widen", g.input("x", (9,), type), type="float32"))
    model, _ = assert_accepted(g.to_bytes())
    assert schema.Model.GetRootAs(model.content).Subgraphs(0).Tensors(0).Type() == vars(schema.TensorType)[type.upper()]
    assert arenalab.plan(model).to_dict()["tensors"][0]["bytes"] == bytes


@pytest.mark.parametrize("how", ["is stored in another file", "is stored sparse", "is quantized along several axes"])
def test_weights_that_cannot_be_read_are_planned_but_neither_run_nor_rewritten(
    assert_accepted, small, schema, repacked, how
):
    def edit(stored):
        weights = stored.subgraphs[0].tensors[1]
        if "file" in how:
            weights.buffer, weights.externalBuffer = 0, 1
        elif "sparse" in how:
            weights.sparsity = schema.SparsityParametersT()
        else:
            weights.type, weights.quantization = schema.TensorType.INT4, schema.QuantizationParametersT()
            weights.quantization.detailsType = schema.QuantizationDetails.MultiAxisQuantization
            weights.quantization.details = schema.MultiAxisQuantizationT()

    model, _ = assert_accepted(repacked(small.content, edit))
    assert model.main.tensors[1].kind is Kind.CONSTANT and not arenalab.check(model).faults
    for runtime in ("lite", "micro"):
        stopped = arenalab.record(model, runtime=runtime).stopped
        assert how in stopped.reason and not stopped.failed
    interpreter = arenalab.Interpreter(model_content=model.content)
    interpreter.allocate_tensors()
    with pytest.raises(UnsupportedError, match=f"'w' {how}"):
        interpreter.invoke()
    with pytest.raises(ModelError, match=f"'w' {how}, which would be lost"):
        write(model)
