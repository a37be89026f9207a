"""The questions, the check, the bill and the comparison, with a delegate."""

from itertools import combinations

import numpy as np
import pytest

import arenalab
from arenalab.common.errors import OutOfRangeError, UsageError
from arenalab.graph.flatbuffer.writer import write
from arenalab.graph.model import Kind
from arenalab.lite.delegates.xnnpack import support
from arenalab.trace.delegate_events import NodeRefused, ValuePlaced
from delegate_graphs import delegate_graph
from delegate_judge import real_default
from judges import assert_close, litert, real_lite, run_real
from node_forms import Form, inputs_of, model_of
from refusal_judge import outcomes


def interrupted():
    """XNNPACK has no SIGN. Before it, c takes the bytes of b."""
    g = arenalab.Graph("interrupted")
    a = g.conv_2d(g.input("x", (1, 8, 8, 2)), np.ones((4, 3, 3, 2), "float32"), np.ones(4, "float32"), name="a")
    c = g.neg(g.relu(a, name="b"), name="c")
    g.output(g.abs(g.sign(g.tanh(c, name="d"), name="e"), name="y"))
    return g


def aliased():
    """LiteRT lets d overwrite the bytes that b still names."""
    g = arenalab.Graph("aliased")
    a = g.abs(g.input("x", (2, 6)), name="a")
    b = g.reshape(a, [3, 4], name="b")
    c = g.reshape(b, [1, 3, 4], name="c")
    g.output(g.add(b, g.mul(c, np.full((3, 4), 10, "float32"), name="d")))
    return g


def test_why_a_node_is_not_delegated():
    why = arenalab.why(interrupted(), delegate="xnnpack")
    answer = why.not_delegated(4)
    assert "XNNPACK has no SIGN" in answer.text and "meets a partition at d and e" in answer.text
    assert isinstance(why.trace.steps[answer.step].event, NodeRefused)
    assert "is delegated: XNNPACK runs it in the partition of nodes 0–3" in why.not_delegated(1).text
    with pytest.raises(OutOfRangeError, match="6 nodes"):
        why.not_delegated(6)
    with pytest.raises(UsageError, match="no delegate"):
        arenalab.why(interrupted()).not_delegated(4)


def test_the_cure_works():
    def pooled(in_float):
        g = arenalab.Graph()
        x = g.input("x", (1, 4, 4, 2), "int8", scale=0.5)
        g.output(g.average_pool_2d(g.dequantize(x, type="float32") if in_float else x, size=2, stride=2))
        return g

    assert "Leave this operator in float32" in arenalab.why(pooled(False), delegate="xnnpack").not_delegated(0).text
    assert not arenalab.plan(pooled(True), delegate="xnnpack").left_out


def test_questions_about_the_workspace():
    why = arenalab.why(interrupted(), delegate="xnnpack")
    assert "no bytes: the operator that makes it clamps" in why.offset("a").text
    assert "b (1,024 B) is at offset 0 of the workspace" in why.offset("b").text
    assert "works in place on b" in why.offset("c").text
    assert "any partition may reuse" in why.garbage("c").text
    with pytest.raises(UsageError, match="without the delegate"):
        why.value("d")


@pytest.mark.parametrize("delegate", ["xnnpack", lambda node: node.index % 5 > 0])
def test_every_tensor_has_its_answers_and_the_workspace_is_sound(delegate):
    for seed in range(12):
        why = arenalab.why(delegate_graph(seed), delegate=delegate)
        for id, tensor in why.trace.state(-1).tensors.items():
            answers = [*why.about(id), why.alive(id), why.not_shared(id), why.garbage(id)]
            assert ("workspace" in answers[0].text or "no bytes" in answers[0].text) == (tensor.kind is Kind.WORKSPACE)
        for a, b in combinations((event for _, event in why.trace.events(ValuePlaced)), 2):
            if a.node == b.node and a.value.first <= b.value.last and b.value.first <= a.value.last:
                assert a.offset + a.value.bytes <= b.offset or b.offset + b.value.bytes <= a.offset


def test_a_fault_that_vanishes_under_xnnpack():
    plain, delegated = arenalab.check(aliased()), arenalab.check(aliased(), delegate="xnnpack")
    assert plain.faults and "under XNNPACK" in plain.notes[0]
    assert not delegated.faults and "at the edges only" in delegated.notes[0]
    assert "wrong only without the delegate. Node 4 (ADD) reads b" in repr(delegated)
    x = np.ones((2, 6), "float32")
    assert_close(run_real(real_default(aliased()), [x])[0], np.full((1, 3, 4), 11, "float32"))
    assert_close(run_real(real_lite(aliased(), "optimized"), [x])[0], np.full((1, 3, 4), 20, "float32"))


def test_a_fault_among_the_nodes_that_stay_does_not_vanish():
    report = arenalab.check(aliased(), delegate=lambda node: False)
    assert report.faults and not report.notes
    assert not arenalab.check(aliased(), runtime="micro").notes


def test_the_bill_adds_up_and_marks_its_estimates():
    plan = arenalab.plan(interrupted(), delegate="xnnpack")
    items = {item.name: item for item in plan.bill.items}
    assert plan.needed_bytes == plan.to_dict()["total_bytes"] == sum(item.bytes for item in items.values())
    assert (items["the arena"].bytes, items["the workspace"].bytes) == (plan.arena_bytes, 1024)
    assert items["packed weights"].is_estimate and not items["the workspace"].is_estimate
    assert "a different amount" in (plain := repr(arenalab.plan(interrupted()))) and "--delegate xnnpack" in plain
    assert arenalab.verdict(interrupted(), delegate="xnnpack", budget=plan.needed_bytes).outcome.value == "cannot tell"


def test_the_ways_to_save_count_the_delegates_memory():
    g = arenalab.Graph()
    g.output(g.dense(g.dense(g.input("x", (1, 256)), 256), 256))
    plan = arenalab.plan(g, delegate="xnnpack", budget=1000)
    saved = {saving.lever: saving.bytes for saving in plan.verdict.savings}
    assert saved["delegate"] == plan.needed_bytes - arenalab.plan(g).needed_bytes
    in_int8 = arenalab.plan(arenalab.quantize(g), delegate="xnnpack")
    assert saved["int8"] == pytest.approx(plan.needed_bytes - in_int8.needed_bytes, rel=0.05)


def test_a_tensor_inside_a_partition_is_read_only_if_preserved():
    def inside(**options):
        interpreter = arenalab.Interpreter(aliased(), delegate="xnnpack", **options)
        interpreter.allocate_tensors()
        interpreter.set_tensor(0, np.full((2, 6), -2, "float32"))
        interpreter.invoke()
        return interpreter.get_tensor(1)

    assert (inside(experimental_preserve_all_tensors=True) == 2).all()
    with pytest.raises(UsageError, match="inside a partition"):
        inside()


def test_a_delegate_changes_no_layers_arithmetic():
    plain, delegated = arenalab.costs(interrupted()), arenalab.costs(interrupted(), delegate="xnnpack")
    assert delegated.multiply_accumulates == plain.multiply_accumulates > 0
    assert [layer.op for layer in delegated.layers] == [layer.op for layer in plain.layers]


def test_partitions_are_compared_with_the_real_ones(monkeypatch):
    litert()
    comparison = arenalab.compare_with_real(interrupted(), delegate="xnnpack")
    assert comparison.agrees and "partitions: The same 2 partitions" in repr(comparison)
    assert "reference kernels" in repr(comparison)
    monkeypatch.delitem(support.VISITS, "TANH")
    difference = arenalab.compare_with_real(interrupted(), delegate="xnnpack").first_difference
    assert difference.text == "Partition 0 writes c only here."
    with pytest.raises(UsageError, match="has one delegate"):
        arenalab.compare_with_real(interrupted(), delegate=lambda node: True)


def test_nodes_that_xnnpack_takes_and_then_cannot_build():
    forms = [Form(op, "int8", 2, "scale of output") for op in ("PAD", "SLICE", "MAX_POOL_2D", "TRANSPOSE", "ADD")]
    forms += [Form(op, "float32", rank) for op in ("SOFTMAX", "MEAN", "SLICE") for rank in (6, 7)]
    forms += [Form("BATCH_MATMUL", "uint8"), Form("PRELU", "float32", 2, "float16 weights")]
    forms += [Form("CONV_2D", "int8", 2, "zero point of 2"), Form("TRANSPOSE_CONV", "uint8", 2, "int8 weights")]
    cases = [(write(model), inputs_of(model)) for model in map(model_of, forms)]
    ours = [arenalab.plan(content, delegate="xnnpack").runs for content, _ in cases]
    assert ours == [outcome.runs for outcome in outcomes("xnnpack", cases)]
    assert 3 < sum(ours) < len(ours) - 3


@pytest.mark.parametrize("options", [{}, {"delegate": "none", "preserve_all_tensors": True}])
def test_no_saving_is_advised_that_makes_the_outputs_wrong(options):
    verdict = arenalab.verdict(arenalab.example("alias_overwrite"), 50, **options)
    assert verdict == "does not fit"
    assert not {"delegate", "kernels", "lives"} & {saving.lever for saving in verdict.savings}
