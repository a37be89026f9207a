import numpy as np
import pytest

import arenalab
from arenalab.analysis.record.recording import record_with
from arenalab.common.errors import UsageError
from arenalab.settings import Settings
from arenalab.trace import events
from flawed import X, alias_hole, chain, residual, stateful
from judges import SHARED, needs_shared

both_runtimes = pytest.mark.parametrize("runtime", ["lite", "micro"])


def event_of(why, answer):
    return why.trace.steps[answer.step].event


@both_runtimes
def test_an_offset_links_to_its_placement(runtime):
    why, plan = arenalab.why(chain(), runtime=runtime), arenalab.plan(chain(), runtime=runtime)
    for name in ("x", "t0", "t1", "t2", "t3"):
        answer = why.offset(name)
        assert f"{name} (64 B) is at offset {plan.offset(name)}:" in answer.text
        assert (event_of(why, answer).tensor, event_of(why, answer).offset) == (answer.tensor, plan.offset(name))


def test_the_reasons_for_an_offset():
    why = arenalab.why(chain())
    assert why.offset("x").text.endswith("nothing placed before it is alive at the same time.")
    assert "above t0 and x" in why.offset("t1").text
    assert "the 64 B below t1 are the tightest gap" in why.offset("t2").text
    assert "reuses the bytes of c, which belong to a" in arenalab.why(alias_hole()).offset("d").text
    assert "The planner had chosen 64" in arenalab.why(chain(), offsets={"t0": 640}).offset("t0").text
    assert "the no_reuse planner" in arenalab.why(chain(), planner="no_reuse").offset("t0").text
    assert "persistent arena" in arenalab.why(stateful()).offset("state").text
    assert "the tail" in arenalab.why(stateful(), runtime="micro").offset("state").text


def test_why_not_shared():
    why = arenalab.why(residual())
    answer = why.not_shared("y")
    assert "a has 2 references" in answer.text and "Nor c: y is a graph output" in answer.text
    assert isinstance(event_of(why, answer), events.ShareRefused)
    assert "does not work in place" in why.not_shared("b").text
    assert "is shared" in arenalab.why(alias_hole()).not_shared("d").text
    assert "under another name" in arenalab.why(alias_hole(), sharing="safe").not_shared("d").text
    assert "Micro never shares" in arenalab.why(residual(), runtime="micro").not_shared("y").text


@both_runtimes
def test_why_alive(runtime):
    why = arenalab.why(residual(), runtime=runtime)
    assert why.alive("a").text == "a lives until node 3 (ADD) has read it."
    assert event_of(why, why.alive("a")).node == 3
    assert "graph output" in why.alive("y").text
    assert ("never dies" if runtime == "lite" else "until node 0") in why.alive("x").text
    assert "at your request" in arenalab.why(residual(), runtime=runtime, keep="b").alive("b").text
    assert "preserved" in arenalab.why(residual(), runtime=runtime, preserve_all_tensors=True).alive("b").text


def test_an_alias_keeps_its_root_alive():
    g = arenalab.Graph()
    g.output(g.neg(g.reshape(g.neg(g.input("x", X.shape), name="a"), [16], name="b")))
    assert arenalab.why(g).alive("a").text == "a keeps its bytes until node 2 (NEG) has read them as b."


@both_runtimes
def test_the_price_of_keeping_is_that_of_the_real_what_if(runtime):
    now, alone, everything = (
        arenalab.plan(chain(8), runtime=runtime, **options).needed_bytes
        for options in ({}, {"keep": "t1"}, {"preserve_all_tensors": True})
    )
    text = arenalab.why(chain(8), runtime=runtime).price_of_keeping("t1").text
    assert now <= alone < everything  # so small a head does not decide Micro's arena
    assert (f"alone costs {alone - now} B" if runtime == "lite" else f"alone costs nothing ({now:,} B") in text
    assert f"all tensors costs {everything - now:,} B" in text


def test_the_price_does_not_reorder_twice():
    g = arenalab.Graph()
    x = g.input("x", X.shape)
    g.output(g.neg(g.neg(x, name="a")), g.abs(x))
    assert "Keeping a alone" in arenalab.why(g, order=[2, 0, 1]).price_of_keeping("a").text


def test_the_gap_to_the_floor():
    assert "at the floor" in arenalab.why(chain()).floor().text
    assert "repacking could save up to 128 B" in arenalab.why(chain(), planner="no_reuse").floor().text
    g = arenalab.Graph()
    g.output(g.neg(g.input("x", (3,))))
    for runtime in ("lite", "micro"):
        assert "all of it alignment" in arenalab.why(g, runtime=runtime).floor().text
    assert "below the floor" in arenalab.why(chain(), planner=lambda bs, _: {b.id: 0 for b in bs}).floor().text


def test_the_diagnosis_leads_with_what_is_wrong():
    assert [answer.question for answer in arenalab.why(chain()).diagnosis()] == [
        "How large is it?",
        "What sets the peak?",
        "How far above the floor?",
    ]
    wrong = arenalab.why(alias_hole()).diagnosis()
    assert len(wrong) == 4 and wrong[0].text == "Node 4 (ADD) reads b after node 3 (MUL) has overwritten it with d."
    for options in ({"resize": {"x": (1, 5)}}, {"runtime": "micro", "arena_size": 600}):
        why = arenalab.why(alias_hole(), **options)
        assert 2 <= len(why.diagnosis()) <= 4
        assert why.diagnosis()[0].question == "Why does it fail?" and ". " not in why.diagnosis()[0].text
        assert all(why.about(id) for id in why.trace.labels)


def test_about_gives_only_what_applies():
    why = arenalab.why(alias_hole())
    assert [a.question for a in why.about("x")] == ["Why this offset?", "Why alive so long?"]
    assert [a.question for a in why.about("y")][2:] == ["Why not shared?", "Why is it wrong?"]
    assert why.about("b")[-1].text == why.report.faults[0].text


def test_a_temporary_goes_by_its_label():
    g = arenalab.Graph()
    g.output(g.conv(g.input("x", (1, 4, 4, 2)), 2))
    why = arenalab.why(g)
    assert why.alive("im2col@0").text == "im2col@0 lives only while node 0 (CONV_2D) runs."
    assert "cannot be kept" in why.price_of_keeping("im2col@0").text
    with pytest.raises(UsageError, match="No tensor is called"):
        why.offset("nothing")


@both_runtimes
def test_a_graph_with_no_nodes(runtime):
    g = arenalab.Graph()
    g.output(g.input("x", X.shape))
    why = arenalab.why(g, runtime=runtime, inputs=np.ones_like(X))
    assert "64 B alive" in why.peak().text and len(why.diagnosis()) == 3


@needs_shared
@both_runtimes
def test_every_question_has_an_answer_on_the_public_models(runtime):
    for path in sorted((SHARED / "models").glob("*.tflite")):
        why = arenalab.why(record_with(arenalab.load(path), Settings(runtime=runtime), compute=False))
        answers = [*why.diagnosis(), why.peak(), why.floor(), why.second_run(), why.state(), why.offline_plan()]
        for id in why.trace.labels:
            answers += [why.offset(id), why.not_shared(id), why.alive(id), why.garbage(id)]
        for answer in answers:
            assert answer.text.endswith(".") and 0 <= (answer.step or 0) < len(why.trace), (path.name, answer)
