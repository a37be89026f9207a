import json
import subprocess
import sys
from importlib.util import find_spec

import numpy as np
import pytest

import arenalab
from arenalab.analysis.compare import real
from arenalab.common.errors import UsageError
from arenalab.runtime.registry import unregister
from flawed import X, alias_hole, residual, stateful

needs_litert = pytest.mark.skipif(not find_spec("ai_edge_litert"), reason="ai-edge-litert is not installed")
needs_micro = pytest.mark.skipif(not find_spec("tflite_micro"), reason="tflite-micro is not installed")


@pytest.fixture
def wrong_abs():
    """A kernel with the wrong values, and a temporary that the real one does not have."""

    @arenalab.kernel("ABS")
    def identity(op):
        op.output.resize(op.input(0).shape)
        op.temporary("spare", (1000,), "uint8")
        return lambda: op.output.write(op.input(0).array)

    yield
    unregister("ABS")


@needs_litert
def test_litert_agrees_even_where_it_is_wrong():
    result = arenalab.compare_with_real(alias_hole(), inputs=X)
    assert [(f.topic, f.agrees) for f in result.findings] == [("offsets", True), ("values", True), ("outputs", True)]
    assert json.loads(json.dumps(result.to_dict()))["agrees"] is True


@needs_litert
def test_an_input_of_another_shape_resizes_both():
    g = arenalab.Graph()
    g.output(g.conv(g.input("x", (1, 4, 4, 2)), 3))
    assert arenalab.compare_with_real(g, inputs=np.ones((1, 9, 7, 2), np.float32)).agrees


@needs_litert
def test_the_first_difference_is_named(wrong_abs):
    offsets, values, outputs = arenalab.compare_with_real(residual(), inputs=X).findings
    assert (offsets.agrees, values.agrees, outputs.agrees) == (False, False, False)
    assert "spare@1" in offsets.text and "b from node 1 (ABS): by up to 32" in values.text


@needs_litert
@pytest.mark.parametrize("example", ["counter", "dynamic"])
def test_tensors_outside_the_arena(example):
    assert arenalab.compare_with_real(arenalab.example(example)).agrees


@needs_micro
def test_micro_agrees():
    result = arenalab.compare_with_real(stateful(), runtime="micro")
    assert result.agrees and result.first_difference is None and "in both" in str(result)


@needs_micro
def test_micros_head_differs(wrong_abs):
    assert arenalab.compare_with_real(residual(), runtime="micro").first_difference.topic == "head"


@needs_litert
def test_a_refusal_is_reported():
    g = arenalab.Graph()
    g.output(g.op("Mystery", g.input("x", X.shape)))
    result = arenalab.compare_with_real(g)
    assert not result.agrees and "refused" in str(result) and "Mystery" in str(result)


@needs_litert
def test_a_crash_and_a_hang_are_reported(monkeypatch):
    assert "stopped after 0.01 s" in str(arenalab.compare_with_real(residual(), seconds=0.01))
    run = subprocess.run
    monkeypatch.setattr(subprocess, "run", lambda _, **rest: run([sys.executable, "-c", "exit(139)"], **rest))
    result = arenalab.compare_with_real(residual())
    assert not result.agrees and "crashed, with exit status 139" in str(result)


def test_the_missing_extra_is_named(monkeypatch):
    monkeypatch.setattr(real, "find_spec", lambda name: None)
    with pytest.raises(UsageError, match=r"tflite-micro.*\[real\].*clone of arenalab"):
        arenalab.compare_with_real(residual(), runtime="micro")


@pytest.mark.parametrize("options", [{"sharing": "safe"}, {"offsets": {"a": 0}}, {"seconds": 0}])
def test_what_the_real_one_cannot_do_is_refused(options):
    with pytest.raises(UsageError, match=next(iter(options))):
        arenalab.compare_with_real(residual(), **options)


@needs_litert
@pytest.mark.parametrize("delegate", [None, "xnnpack"])
def test_another_signature_is_compared(wrong_abs, delegate):
    g = arenalab.Graph()
    g.output(g.abs(g.input("x", (1, 8))))
    g.signature()
    second = g.entry_point("second")
    second.output(second.sin(second.conv(second.input("image", (1, 4, 4, 2)), 3)))
    image = np.ones((1, 9, 7, 2), np.float32)
    result = arenalab.compare_with_real(g, image, signature="second", delegate=delegate)
    assert [(f.topic, f.agrees) for f in result.findings] == [("offsets", True), ("values", True), ("outputs", True)]
    assert "for 0 tensors" not in repr(result)
