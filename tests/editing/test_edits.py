import json
import random
from contextlib import suppress
from dataclasses import replace
from functools import reduce

import numpy as np
import pytest

import arenalab
import micro_judge
from arenalab.common.errors import ArenalabError, UsageError
from arenalab.editing.cutting import cut_down
from arenalab.editing.draft import GraphDraft
from arenalab.editing.edits import applied, in_words
from arenalab.editing.flow import Flow
from arenalab.editing.history import History
from arenalab.editing.source import to_python
from arenalab.graph.edited import SIZING, sizing_mark
from arenalab.graph.flatbuffer.writer import flatbuffer
from arenalab.graph.model import OFFLINE_PLAN
from flawed import residual, with_offline_plan
from judges import KERNEL_SETS, SHARED, assert_same_plan, needs_shared, real_lite, run_real
from random_edits import do, random_edit

TOUR = arenalab.load(arenalab.example("tour"))
IN_INT8 = arenalab.load(arenalab.quantize(TOUR))
NOTHING = arenalab.load(arenalab.Graph())


def edited(model, *edits):
    return Flow(reduce(applied, edits, GraphDraft.of(arenalab.load(model))))


def shapes(flow):
    return {spec.name: spec.shape for spec in flow.model.main.tensors}


def real_values(model, given):
    real = real_lite(flatbuffer(model), preserve_all_tensors=True)
    run_real(real, [given])
    return {detail["name"]: real.get_tensor(detail["index"]) for detail in real.get_tensor_details() if detail["name"]}


def random_flows(model, seed, count):
    """Those in which no node is broken. An edit that breaks one is undone, or left for the next to mend."""
    rng, draft = random.Random(seed), GraphDraft.of(model)
    while count:
        with suppress(UsageError):
            new = applied(draft, json.loads(json.dumps(edit := random_edit(rng, draft))))
            assert in_words(edit)
            flow = Flow(new)
            assert bool(flow.broken) == bool(sizing_mark(flow.model).left_out)
            if not flow.broken and flow.model.main.nodes:
                count -= 1
                yield flow
            draft = draft if flow.broken and flow.draft.nodes else new


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("model", [NOTHING, TOUR, IN_INT8], ids=["nothing", "float", "int8"])
def test_random_edits_give_the_real_plan(model, seed):
    judged = 0
    for number, flow in enumerate(random_flows(model, seed, 12)):
        options = KERNEL_SETS[number % 3]
        if flow.model.content and arenalab.plan(flow.model, **options).runs:
            assert_same_plan(flow.model.content, **options)
            assert (
                arenalab.plan(flow.model).to_dict()
                == arenalab.plan(arenalab.load(flow.model.content, model.name)).to_dict()
            )
            judged += 1
    assert judged >= 6


def test_micro_runs_edited_models_as_planned():
    models = [
        edited(IN_INT8, edit).model.content for edit in (do("set", "x", shape="1x9x7x2"), do("set", "a", filters=5))
    ]
    models.append(edited(TOUR, do("set", "x", type="int8")).model.content)
    assert not any(micro_judge.differences(models))


def test_shapes_flow_through_a_flattening_to_the_weights():
    flow = edited(TOUR, do("set", "x", shape=[1, 6, 5, 3]))
    assert (shapes(flow)["flat"], shapes(flow)["y/weights"]) == ((1, 300), (16, 300))
    assert sizing_mark(flow.model).random == ["y/weights"]


@pytest.mark.parametrize("model", [TOUR, IN_INT8])
def test_edits_that_keep_the_weights_keep_the_values(model):
    x = np.random.default_rng(0).uniform(-100, 100, (1, 4, 4, 3)).astype(model.main.tensors[0].type)
    wanted = real_values(model, x)
    for edits, first, outputs in [
        ([do("output", "b")], "x", ["y", "b"]),
        ([do("end_at", "c")], "x", ["c"]),
        ([do("start_at", "skip"), do("rename", "a", name="other")], "skip", ["y"]),
        ([do("set", "a", filters=3), do("set", "a", filters=12), do("output", "a")], "x", ["y", "a"]),
    ]:
        new = edited(model, *edits).model
        assert SIZING not in new.metadata
        for got, name in zip(run_real(real_lite(new.content), [wanted[first]]), outputs, strict=True):
            np.testing.assert_array_equal(got, wanted[name])


def test_a_bias_follows_the_scale_of_a_new_input():
    g = arenalab.Graph()
    g.output(g.dense(g.relu(g.input("x", (1, 8)), name="r"), 4, name="y"))
    model = arenalab.load(arenalab.quantize(g))
    new = edited(model, do("delete", "r")).model
    (old_bias,), (bias,) = ([t for t in each.main.tensors if t.name == "y/bias"] for each in (model, new))
    assert bias.quantization != old_bias.quantization
    reals = (np.frombuffer(t.data, np.int32) * t.quantization.scales[0] for t in (bias, old_bias))
    np.testing.assert_allclose(*reals, atol=bias.quantization.scales[0])
    real_lite(new.content)


def test_a_broken_node_is_marked_and_loses_nothing():
    flow = edited(TOUR, do("set", "d", filters=7))
    [(place, reason)] = flow.broken.items()
    assert flow.draft.nodes[place].key == "sum"
    assert "7" in reason
    assert "leaves out sum, flat and y" in repr(arenalab.verdict(flow.model, "1M"))
    assert not arenalab.verdict(flow.model, "1M")
    assert Flow(applied(flow.draft, do("set", "d", filters=10))).model is TOUR


def test_random_weights_are_marked_for_good(tmp_path):
    content = edited(IN_INT8, do("set", "a", filters=4)).model.content
    again = edited(content, do("output", "a")).model.content
    for each in (content, again):
        assert "for sizing only" in repr(arenalab.plan(each, target="cortex-m4"))
        with pytest.raises(ArenalabError, match="for sizing only"):
            arenalab.to_firmware(each, tmp_path, target="cortex-m4")
    assert list(tmp_path.iterdir()) == []
    assert SIZING not in edited(content, do("end_at", "skip")).model.metadata
    assert sizing_mark(replace(TOUR, metadata={SIZING: b'{"version": 2}'})).random


def test_a_stored_plan_is_dropped_once_it_is_stale():
    planned = with_offline_plan(residual(), {"a": 0})
    assert OFFLINE_PLAN in edited(planned, do("rename", "a", name="first")).model.metadata
    assert OFFLINE_PLAN not in edited(planned, do("output", "b")).model.metadata


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        (do("explode"), "Give one of"),
        (do("delete"), "missing"),
        (do("delete", "skp"), "closest names are 'skip'"),
        (do("delete", "x"), "Nothing can take the place"),
        (do("connect", "a", to="d"), "cycle"),
        (do("connect", "a", to="x", input=9), "no input 9"),
        (do("set", "a", filters=0), "filters cannot be 0"),
        (do("set", "a", size="1x2x3"), "a height and a width"),
        (do("set", "sum", stride=2), "no 'stride'"),
        (do("rename", "a", name="b"), "taken"),
        (do("move", "a", by=1), "must run later"),
        (do("add", layer="add", name="n", reads=["a"]), "reads 2 tensors"),
        (do("add", layer="conv", name=["n"]), "Give text"),
    ],
)
def test_a_senseless_edit_is_refused(edit, words):
    with pytest.raises(UsageError, match=words):
        edited(TOUR, edit)


def test_too_many_random_weights_are_refused():
    with pytest.raises(ArenalabError, match="random_weights"):
        edited(TOUR, do("set", "y", filters=2**20))


def test_deleting_the_end_of_a_branch_drops_its_output():
    branch = do("add", layer="relu", name="r", reads=["a"])
    assert edited(TOUR, branch, do("output", "r"), do("delete", "r")).model is TOUR


def test_a_history_undoes_removes_and_is_restored():
    history = History.restored(GraphDraft.of(TOUR))
    for entry in (
        do("add", layer="relu", name="r", reads=["a"]),
        do("what_if", alignment=4),
        do("rename", "r", name="s"),
    ):
        history = history.leading_to(history.now.then(entry))
    without = history.without([0])
    assert list(without.now.skipped) == [1]
    assert Flow(without.now.draft).model is TOUR
    assert without.moved(-1).now is history.now
    again = History.restored(GraphDraft.of(TOUR), history.moved(-2).saved())
    assert (len(again.now.entries), again.moved(2).now.entries) == (1, history.now.entries)
    for saved, words in (
        ('{"version": 2}', "Upgrade"),
        ("[", "not JSON"),
        ('{"version": 1, "entries": [3]}', "such as"),
    ):
        with pytest.raises(UsageError, match=words):
            History.restored(GraphDraft.of(TOUR), saved)


def built(source):
    exec(source, variables := {})
    return variables["g"]


def places(model, runtime):
    plan = arenalab.plan(model, runtime=runtime)
    return plan.needed_bytes, [(row["index"], row["bytes"], row["offset"]) for row in plan.to_dict()["tensors"]]


@pytest.mark.parametrize("name", ["tour", "alias_overwrite", "loop", "wake_word", "resnet", "unet"])
def test_source_gives_the_same_plan(name):
    model = arenalab.example(name)
    for runtime in ("lite", "micro"):
        assert places(built(to_python(model)), runtime) == places(model, runtime)


def test_source_of_edited_models_gives_the_same_plan():
    for flow in random_flows(IN_INT8, 9, 8):
        assert places(built(to_python(flow.model)), "lite") == places(flow.model, "lite")


def test_source_is_readable_and_holds_no_weights_or_code_from_names():
    assert "a = g.conv(skip, 12, size=1, activation='relu', name='a')\n" in to_python(TOUR)
    g = arenalab.Graph("'\nraise SystemExit")
    g.output(g.memory(g.mul(g.input("class", (3,)), [1.25, 2.5, 3.75], name="g"), bytes=5, temporaries=9, name="')\n!"))
    assert "1.25" not in to_python(g)
    assert places(built(to_python(g)), "lite") == places(g, "lite")
    assert "for sizing only" in repr(arenalab.plan(built(to_python(g))))


def test_a_fault_is_cut_down():
    g = arenalab.Graph()
    a = g.dense(g.tanh(g.input("x", (1, 64))), 64, name="a")
    b = g.reshape(a, [64], name="b")
    y = g.add(g.mul(g.reshape(b, [1, 64], name="c"), 10.0, name="d"), b, name="y")
    g.output(g.dense(g.relu(y), 4), g.neg(y))
    small = cut_down(g)
    assert [node.op for node in small.main.nodes] == ["FULLY_CONNECTED", "RESHAPE", "RESHAPE", "MUL", "ADD"]
    assert arenalab.check(small).faults[0].kind == arenalab.check(g).faults[0].kind
    with pytest.raises(UsageError, match="no fault"):
        cut_down(TOUR)


def test_a_fault_in_given_offsets_is_cut_down():
    stored = cut_down(with_offline_plan(arenalab.example("residual"), {"skip": 0, "wide": 0}), runtime="micro")
    assert len(stored.main.nodes) <= 2
    assert not arenalab.check(stored.content, runtime="micro")
    assert len(cut_down(TOUR, offsets={"skip": 0, "b": 0}).main.nodes) <= 2


@needs_shared
@pytest.mark.parametrize("name", ["vww_96_int8", "pretrainedResnet_quant", "person_detect"])
def test_public_models(name):
    model = arenalab.load(SHARED / "models" / f"{name}.tflite")
    assert places(built(to_python(model)), "micro") == places(model, "micro")
    flow = edited(model, do("set", GraphDraft.of(model).nodes[0].key, shape=[1, 64, 48, 2]))
    assert not flow.broken
    assert not any(micro_judge.differences([flow.model.content]))


def test_a_layer_goes_by_its_label_when_tensors_share_a_short_name():
    """A converter names a layer's bias and its result alike, up to a semicolon."""
    g = arenalab.Graph()
    first = g.dense(g.input("x", (1, 4)), 3, name="first;fused")
    g.output(g.dense(g.dense(first, 5, name="second"), 7, name="first;other"))
    editor = arenalab.edit(g)
    editor.apply("end_at", "second")
    assert [editor.model.main.tensors[index].shape for index in editor.model.main.outputs] == [(1, 5)]
