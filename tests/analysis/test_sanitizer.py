import json

import numpy as np
import pytest

import arenalab
from arenalab.analysis.sanitizer.check import find_faults
from arenalab.common.errors import KernelError, UsageError
from arenalab.graph.model import TensorSpec
from arenalab.trace import events
from flawed import X, alias_hole, chain, residual, stateful, with_offline_plan, with_outputs
from judges import SHARED, needs_shared, real_lite, run_real
from micro_judge import Case, judge
from sanitizer_sweep import examine, holds

both_runtimes = pytest.mark.parametrize("runtime", ["lite", "micro"])


def named(report):
    labels = report.trace.labels
    return [(fault.kind, labels[fault.tensor], labels.get(fault.writer)) for fault in report.faults]


def event_at(report, step):
    return report.trace.steps[step].event


def test_the_hole_in_literts_rule_is_traced_to_its_share():
    report = arenalab.check(alias_hole())
    assert named(report) == [("overwritten", "b", "d")]
    (fault,) = report.faults
    assert (event_at(report, fault.step).node, event_at(report, fault.write_step).node) == (4, 3)
    share = event_at(report, fault.cause_step)
    assert isinstance(share, events.Shared) and share.tensor == fault.writer
    assert fault.text.startswith("Node 4 (ADD) reads b after node 3 (MUL) has overwritten it with d.")
    assert not any(event.values for _, event in report.trace.events(events.Invoked))


def test_the_cure_works_on_the_real_litert():
    (fault,) = arenalab.check(alias_hole()).faults
    assert "Add a to the outputs" in fault.cure
    cured = with_outputs(alias_hole(), [fault.origin.index])
    np.testing.assert_array_equal(run_real(real_lite(alias_hole()), [X])[0], -20 * X)
    np.testing.assert_array_equal(run_real(real_lite(cured), [X])[0], -11 * X)
    assert not arenalab.check(cured).faults


@pytest.mark.parametrize(
    "options", [{"sharing": "safe"}, {"sharing": "none"}, {"preserve_all_tensors": True}, {"runtime": "micro"}]
)
def test_a_sound_plan_has_no_faults(options):
    report = arenalab.check(alias_hole(), **options)
    assert (report.faults, report.unchecked) == ([], [])
    assert str(report).startswith("No faults")


def test_any_trace_will_do_and_a_recurring_fault_is_given_once():
    for trace in (arenalab.plan(alias_hole()).trace, arenalab.record(alias_hole(), invocations=3)):
        assert [fault.reader for fault in find_faults(trace)] == [4]


def test_nodes_past_the_end_of_the_recording_are_checked(monkeypatch):
    monkeypatch.setattr(arenalab.limits, "run_steps", 2)
    assert named(arenalab.check(alias_hole())) == [("overwritten", "b", "d")]


def test_the_first_overwriter_is_blamed():
    g = arenalab.Graph()
    b = g.reshape(g.neg(g.input("x", X.shape)), [1, 16], name="b")
    g.output(g.add(g.mul(g.mul(g.reshape(b, [1, 16]), 10.0, name="d"), 2.0), b))
    assert named(arenalab.check(g)) == [("overwritten", "b", "d")]


@both_runtimes
def test_a_moved_tensor_is_blamed_on_the_move(runtime):
    report = arenalab.check(residual(), runtime=runtime, offsets={"a": 512, "c": 516})
    assert named(report)[0] == ("overwritten", "a", "c")
    assert isinstance(event_at(report, report.faults[0].cause_step), events.Moved)
    assert "bytes 516 to 575" in report.faults[0].text


@both_runtimes
def test_neighbours_do_not_collide_but_one_byte_does(runtime):
    assert not arenalab.check(residual(), runtime=runtime, offsets={"a": 512, "c": 576}).faults
    assert arenalab.check(residual(), runtime=runtime, offsets={"a": 512, "c": 575}).faults
    assert not arenalab.check(residual(), runtime=runtime, offsets={"a": 512, "c": 448}).faults
    assert arenalab.check(residual(), runtime=runtime, offsets={"a": 512, "c": 449}).faults


@both_runtimes
def test_a_learners_planner(runtime):
    report = arenalab.check(residual(), runtime=runtime, planner=lambda buffers, _: {b.id: 0 for b in buffers})
    assert named(report) == [("overwritten", "a", "b")]
    assert "Your planner" in report.faults[0].text


def test_a_learners_lifetimes():
    def too_short(graph):
        return {0: (0, None)} | {node.outputs[0]: (n, n + 1) for n, node in enumerate(graph.nodes)}

    report = arenalab.check(residual(), lifetimes=too_short)
    assert named(report) == [("overwritten", "a", "c")]
    assert isinstance(event_at(report, report.faults[0].cause_step), events.LifeChosen)
    assert "a dies at node 1" in report.faults[0].text


def test_a_learners_sharing_rule():
    g = arenalab.Graph()
    a = g.neg(g.input("x", X.shape), name="a")
    g.output(g.sub(g.mul(a, 2.0, name="b"), a))
    report = arenalab.check(g, sharing=lambda share: not share.output_is_graph_output)
    assert named(report) == [("overwritten", "a", "b")]
    assert "Your sharing rule" in report.faults[0].text


@both_runtimes
def test_an_output_overwritten_before_the_caller_reads_it(runtime):
    report = arenalab.check(with_outputs(chain(), [1]), runtime=runtime, offsets={"t0": 512, "t2": 512})
    assert named(report) == [("overwritten", "t0", "t2")]
    assert isinstance(event_at(report, report.faults[0].step), events.InvokeFinished)


@both_runtimes
def test_in_place_is_sound_only_when_exact_and_for_some_operators(runtime):
    assert not arenalab.check(chain(), runtime=runtime, offsets={"t0": 512, "t1": 512}).faults
    assert named(arenalab.check(chain(), runtime=runtime, offsets={"t0": 512, "t1": 516})) == [("overlap", "t0", "t1")]
    g = arenalab.Graph()
    g.output(g.transpose(g.input("x", (4, 4)), [1, 0], name="y"))
    assert named(arenalab.check(g, runtime=runtime, offsets={"x": 0, "y": 0})) == [("overlap", "x", "y")]


def test_a_temporary_over_an_input():
    g = arenalab.Graph()
    g.output(g.conv(g.input("x", (1, 4, 4, 2)), 2))
    im2col = next(block for block in arenalab.plan(g).layout.blocks if block.is_temporary)
    assert named(arenalab.check(g, offsets={"x": im2col.offset})) == [("overlap", "x", im2col.label)]


@both_runtimes
def test_a_reshape_in_place_changes_no_bytes(runtime):
    g = arenalab.Graph()
    a = g.neg(g.input("x", X.shape), name="a")
    g.output(g.neg(g.reshape(a, [4, 4], name="b")), g.abs(a))
    assert not arenalab.check(g, runtime=runtime, offsets={"a": 512, "b": 512}).faults


def test_reading_only_a_shape_is_no_read():
    g = arenalab.Graph()
    b = g.reshape(g.neg(g.input("x", X.shape)), [4, 4])
    g.output(g.neg(g.mul(g.reshape(b, [16]), 10.0)), g.op("SHAPE", b))
    assert not arenalab.check(g).faults


def test_bytes_that_nothing_wrote():
    g = arenalab.Graph()
    g.output(g.add(g.input("x", X.shape), g.tensor(TensorSpec("orphan", X.shape))))
    assert named(arenalab.check(g, runtime="micro")) == [("never written", "orphan", None)]


def test_offline_plans_fail_on_the_real_micro_when_flagged():
    plans = [{}, {"a": 0, "c": 0}, {"a": 0}, {"b": 0, "c": 0}, {"a": 0, "y": 0}]
    contents = [with_offline_plan(residual(), plan) for plan in plans]
    outputs = [verdict.outputs[0][0] for verdict in judge([Case(content, ([X],)) for content in contents])]
    reports = [arenalab.check(content, runtime="micro") for content in contents]
    wrong = [not np.array_equal(output, outputs[0]) for output in outputs]
    assert [bool(report.faults) for report in reports] == wrong == [False, True, False, False, False]
    assert "offline plan put" in reports[1].faults[0].text


def test_state_lost_between_invocations_and_its_cure():
    lost, cured = with_offline_plan(stateful(), {"state": 0, "y": 0}), with_offline_plan(stateful(), {"y": 0})
    report = arenalab.check(lost, runtime="micro")
    assert named(report) == [("state lost", "state", "t")]
    assert "give state the offset -1" in report.faults[0].cure
    assert not arenalab.check(cured, runtime="micro").faults
    cases = [Case(content, ([X], [X])) for content in (stateful().to_bytes(), lost, cured)]
    right, wrong, mended = (verdict.outputs[1][0] for verdict in judge(cases))
    assert np.array_equal(right, mended) and not np.array_equal(right, wrong)


def hole_in(g, x):
    b = g.reshape(g.neg(x), [1, 16], name="b")
    return g.add(g.mul(g.reshape(b, [1, 16]), 10.0, name="d"), b)


@pytest.mark.parametrize("flag", [True, False])
def test_a_branch_is_checked_whether_or_not_it_is_taken(flag):
    g = arenalab.Graph()
    g.output(g.if_(g.input("flag", (1,), "bool"), lambda g, x: g.neg(x), hole_in, g.input("x", X.shape), name="y"))
    assert named(arenalab.check(g)) == [("overwritten", "b", "d")]
    report = arenalab.check(g, inputs={"flag": [flag]})
    assert named(report) == [("overwritten", "b", "d")]
    assert report.fate("y").verdict == ("intact" if flag else "computed wrong")


@both_runtimes
def test_a_loop_is_sound_and_micros_body_can_reach_the_callers_bytes(runtime):
    g = arenalab.Graph()
    a = g.neg(g.input("x", X.shape), name="a")
    _, b = g.while_(lambda g, i, x: g.less(i, 3), lambda g, i, x: (g.add(i, 1), g.tanh(x, name="inner")), 0, a)
    g.output(g.add(a, b))
    assert not arenalab.check(g, runtime=runtime, invocations=2).faults
    report = arenalab.check(g, runtime=runtime, offsets={"a": 1024, "inner": 1024})
    assert named(report) == ([("overwritten", "a", "inner")] if runtime == "micro" else [])


def test_a_loops_output_over_another_of_its_operands():
    g = arenalab.Graph()
    x, y = g.input("x", X.shape), g.input("y", X.shape)
    _, *results = g.while_(
        lambda g, i, a, b: g.less(i, 1), lambda g, i, a, b: (g.add(i, 1), g.neg(a), g.neg(b)), 0, x, y
    )
    g.output(*results)
    report = arenalab.check(g, runtime="micro", offsets={y: 1024, results[0]: 1024})
    assert named(report) == [("overwritten", "y", results[0].spec.name)]


def test_another_signature_is_checked():
    g = chain()
    other = g.entry_point("other")
    other.output(hole_in(other, other.input("x", X.shape)))
    assert named(arenalab.check(g)) == [("overwritten", "b", "d")]
    assert "Not checked to the end: subgraph 1" in str(arenalab.check(g, runtime="micro"))


def test_a_fault_behind_a_dynamic_tensor():
    g = arenalab.Graph()
    sized_late = g.reshape(g.input("x", X.shape), g.mul(g.input("ones", (2,), "int32"), [1, 16]), shape=X.shape)
    g.output(hole_in(g, sized_late))
    report = arenalab.check(g)
    assert (named(report), report.unchecked) == ([("overwritten", "b", "d")], [])


def test_a_huge_plan_is_checked_without_its_memory():
    g = arenalab.Graph()
    a = g.memory(g.input("x", (1,)), bytes=2**30, name="a")
    g.output(g.memory(a, g.memory(g.memory(a, bytes=2**30), bytes=2**30, name="c"), bytes=4))
    assert not arenalab.check(g).faults
    assert named(arenalab.check(g, offsets={"a": 2**33, "c": 2**33})) == [("overwritten", "a", "c")]


def test_computed_wrong_is_told_from_overwritten_later():
    report = arenalab.check(alias_hole())
    verdicts = [report.fate(name).verdict for name in "xabdy"]
    assert verdicts == ["intact", "overwritten later", "overwritten later", "intact", "computed wrong"]
    assert report.fate("y").step == report.faults[0].step
    assert report.fate("b").step == report.faults[0].write_step


def test_the_report_as_text_and_json():
    report = arenalab.check(alias_hole())
    saved = json.loads(json.dumps(report.to_dict()))
    assert saved["format_version"] == 1
    assert saved["faults"][0]["tensor"] == report.faults[0].tensor._asdict()
    assert report.faults[0].text in str(report) and report.faults[0].cure in repr(report)


def test_bad_input_is_refused():
    with pytest.raises(UsageError, match="takes no sharing"):
        arenalab.check(arenalab.record(chain()), sharing="safe")
    with pytest.raises(KernelError, match="RESHAPE"):
        arenalab.check(alias_hole(), resize={"x": (1, 5)})


def test_every_random_graph_that_litert_gets_wrong_is_flagged_and_cured():
    outcomes = {seed: examine(seed, "reshapes") for seed in range(50)}
    assert [seed for seed, outcome in outcomes.items() if not holds(outcome)] == []
    assert any(outcome.wrong for outcome in outcomes.values())


@both_runtimes
@pytest.mark.parametrize("example", ["tour", "loop", "counter"])
def test_every_move_that_changes_an_output_is_flagged(runtime, example):
    model, random = arenalab.load(arenalab.example(example)), np.random.default_rng(0)
    right = arenalab.record(model, invocations=2, runtime=runtime)
    state = right.state(-1)
    movable = [
        id for id, t in state.tensors.items() if t.offset is not None and t.type == "float32" and t.owner is None
    ]
    broken = 0
    for _ in range(25):
        tensor, other = (movable[i] for i in random.choice(len(movable), 2))
        offsets = {tensor: state.offset(other) + 16 * int(random.integers(2))}
        moved = arenalab.record(model, invocations=2, runtime=runtime, offsets=offsets)
        if not arenalab.compare(right, moved).outputs_hold:
            broken += 1
            assert arenalab.check(moved).faults, offsets
            assert arenalab.check(model, runtime=runtime, offsets=offsets).faults, offsets
    assert broken


@needs_shared
@both_runtimes
def test_of_the_public_models_only_one_is_flagged(runtime):
    flagged = []
    for path in sorted((SHARED / "models").glob("*.tflite")):
        if (SHARED / "truth" / f"{path.stem}{'.micro' if runtime == 'micro' else ''}.json").exists():
            flagged += [path.stem] if arenalab.check(path, runtime=runtime).faults else []
    assert flagged == (["alias_overwrite"] if runtime == "lite" else [])
    assert not arenalab.check(SHARED / "models" / "person_detect_vela.tflite", runtime=runtime).faults


def test_a_model_that_the_runtime_refuses_is_not_called_sound():
    report = arenalab.check(arenalab.example("dynamic"), target="cortex-m4")
    assert repr(report).startswith("dynamic does not run on cortex-m4.") and "No faults" not in repr(report)
    assert not arenalab.check(arenalab.example("dynamic")).refusal
