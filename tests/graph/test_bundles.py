import io
import struct
import zipfile

import flatbuffers
import pytest

import arenalab
import flawed
from arenalab.cli import main
from arenalab.common.errors import LimitError, ModelError, UsageError
from judges import SHARED, needs_shared

A, B = flawed.chain().to_bytes(), flawed.residual().to_bytes()


def task(members, compression=zipfile.ZIP_STORED):
    file = io.BytesIO(b"\0\0")
    with zipfile.ZipFile(file, "a", compression) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


def litertlm(*sections, version=1):
    """Each section is a model type, or None, and its bytes."""
    builder, block = flatbuffers.Builder(), 4096

    def table(**slots):
        builder.StartObject(4)
        for key, value in slots.items():
            kind, number = key.split("_")
            getattr(builder, f"Prepend{kind}Slot")(int(number), value, 0)
        return builder.EndObject()

    def vector(tables):
        builder.StartVector(4, len(tables), 4)
        for each in reversed(tables):
            builder.PrependUOffsetTRelative(each)
        return builder.EndVector()

    def item(key, text):
        value = table(UOffsetTRelative_0=builder.CreateString(text))
        return table(UOffsetTRelative_0=builder.CreateString(key), Uint8_1=9, UOffsetTRelative_2=value)

    objects = []
    for number, (kind, content) in enumerate(sections, 1):
        items = vector([item("backend", "cpu"), item("model_type", kind)] if kind else [])
        objects.append(table(UOffsetTRelative_0=items, Uint64_1=number * block, Uint64_2=number * block + len(content)))
    builder.Finish(table(UOffsetTRelative_1=table(UOffsetTRelative_0=vector(objects))))
    header = b"LITERTLM" + struct.pack("<4IQ", version, 5, 0, 0, 32 + len(builder.Output())) + builder.Output()
    *parts, last = [header, *(content for _, content in sections)]
    return b"".join(part.ljust(block, b"\0") for part in parts) + last


WITH_ONE = {
    "task": task({"METADATA": b"\1", "TF_LITE_PREFILL_DECODE": A}),
    "zip from a Mac": task({"m/": b"", "m/a.tflite": A, "__MACOSX/m/._a.tflite": bytes(30)}, zipfile.ZIP_DEFLATED),
    "litertlm": litertlm((None, b"a tokenizer"), ("tf_lite_embedder", A)),
}


@pytest.mark.parametrize("kind", WITH_ONE)
def test_the_only_model_opens(assert_accepted, kind):
    assert assert_accepted(WITH_ONE[kind], "bundle")[0].content == A == arenalab.load(WITH_ONE[kind]).content


@pytest.mark.parametrize(
    ("content", "listed", "picks"),
    [
        (task({"a.tflite": A, "b.tflite": B}), "a.tflite and b.tflite", ["b.tflite", "b"]),
        (task({"a": A, "hand.task": task({"b.tflite": B})}), "a and hand.task/b.tflite", ["hand.task/b.tflite", "b"]),
        (litertlm(("embedder", A), (None, B)), "embedder and section1", ["section1"]),
        (litertlm(("decode", A), ("decode", B)), "decode#0 and decode#1", ["decode#1"]),
    ],
    ids=["task", "nested", "litertlm", "namesakes"],
)
def test_several_are_listed_and_one_is_picked(tmp_path, capsys, content, listed, picks):
    path = tmp_path / "my:bundle"
    path.write_bytes(content)
    assert main(["plan", str(path)]) == 2
    assert f"holds 2 models: {listed}. Choose one, as in my:bundle:{listed.split()[0]}." in capsys.readouterr().err
    for pick in picks:
        assert arenalab.load(f"{path}:{pick}").content == B
        assert main(["plan", f"{path}:{pick}"]) == 0 and capsys.readouterr().out.count(f"my:bundle:{pick}")
    with pytest.raises(ModelError, match=f"'c' is not the name of one of its models: {listed}"):
        arenalab.load(f"{path}:c")


def test_a_plain_model_has_none_to_pick(tmp_path):
    with pytest.raises(ModelError, match=r"not a bundle\. Leave out :a"):
        arenalab.load(f"{flawed.chain().save(tmp_path / 'a.tflite')}:a")


def test_what_is_wrong_with_a_bundle_is_named(assert_refused):
    assert_refused(litertlm((None, b"a tokenizer")), "bundle with no .tflite model")
    assert_refused(litertlm((None, A), version=2), "version 2")
    assert_refused(WITH_ONE["task"].replace(A, A[:-1] + b"!"), "damaged")
    locked = bytearray(task({"a": A}))
    locked[locked.index(b"PK\1\2") + 8] = 1
    assert_refused(locked, "password")


@pytest.mark.parametrize("kind", WITH_ONE)
def test_no_truncation_is_misread(kind):
    for length in range(10, len(WITH_ONE[kind]), 13):
        with pytest.raises(ModelError, match="cut short"):
            arenalab.load(WITH_ONE[kind][:length])


def test_unpacking_is_limited(monkeypatch):
    monkeypatch.setattr(arenalab.limits, "committed_bytes", len(A) - 1)
    with pytest.raises(LimitError, match="compressed model"):
        arenalab.load(WITH_ONE["zip from a Mac"])


@pytest.mark.parametrize("kind", WITH_ONE)
def test_optimize_takes_the_model_out_and_never_touches_the_bundle(tmp_path, kind):
    path = tmp_path / "bundle"
    path.write_bytes(WITH_ONE[kind])
    for out in (path, tmp_path / "new.task", tmp_path / "new.litertlm"):
        with pytest.raises(UsageError, match="bundles are only read"):
            arenalab.optimize(path, out, overwrite=True)
    assert list(tmp_path.iterdir()) == [path] and path.read_bytes() == WITH_ONE[kind]
    assert arenalab.optimize(path, tmp_path / "a.tflite").path.read_bytes() == arenalab.optimize(A).content


@needs_shared
def test_a_public_litertlm():
    bundled, alone = (arenalab.load(SHARED / "models" / f"mnist_float.{suffix}") for suffix in ("litertlm", "tflite"))
    assert bundled.content == alone.content


def test_a_litertlm_gets_one_report_on_all_its_models(tmp_path):
    decoder, path = arenalab.example("decoder"), tmp_path / "chat.litertlm"
    path.write_bytes(litertlm(("tf_lite_embedder", A), ("tf_lite_prefill_decode", decoder.to_bytes())))
    alone = [arenalab.plan(A, external="io"), arenalab.plan(decoder, external="io", same_buffer="cache")]
    plan = arenalab.plan(path, external="io", same_buffer="cache")
    assert plan.needed_bytes == sum(each.needed_bytes for each in alone)
    assert "tf_lite_embedder" in str(plan) and "KV cache" in str(plan) and len(plan.to_dict()["models"]) == 2
    decoding = arenalab.plan(A).needed_bytes + arenalab.plan(decoder, signature="decode").needed_bytes
    assert arenalab.plan(path, signature="decode").needed_bytes == decoding
    assert "cache" in {saving.lever for saving in arenalab.verdict(path, 100).savings}
    with pytest.raises(arenalab.ArenalabError, match="None of its models"):
        arenalab.plan(path, signature="encode")
    options = {"external": "io", "same_buffer": "cache", "delegate": "none"}
    assert arenalab.verdict(path, plan.needed_bytes, **options)
    short = arenalab.verdict(path, plan.needed_bytes - 1, **options)
    assert not short and "the longest context that fits is about 47 tokens" in str(short)
