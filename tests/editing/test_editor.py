import json
import random
from contextlib import suppress

import pytest

import arenalab
from arenalab.common.errors import UsageError
from arenalab.views.cells import calls_of_edit, with_history
from random_edits import random_edit
from steppers import ask, choose

TOUR = arenalab.example("tour")


def words(editor):
    return [text for text, _ in json.loads(editor.view.drawing)["editing"]["entries"]]


def test_a_change_is_priced_with_the_figures_of_costs():
    editor = arenalab.edit(TOUR, target="cortex-m4")
    editor.apply("set", "a", filters=40)
    old, new = (arenalab.costs(model, target="cortex-m4") for model in (TOUR, editor.model))
    for name in ("ram_bytes", "flash_bytes", "multiply_accumulates"):
        assert f"+{getattr(new, name) - getattr(old, name):,}, to {getattr(new, name):,}" in editor.view.notice["text"]


def test_what_ifs_follow_their_tensors_through_edits_and_can_be_removed_singly():
    editor = arenalab.edit(TOUR)
    editor.move("c", 4096)
    editor.move("d", 8192)
    editor.apply("set", "a", filters=3)
    editor.apply("rename", "c", name="third")
    choose(editor, alignment="16")
    again = arenalab.edit(TOUR, history=editor.history)
    for each in (editor, again):
        assert (each.plan.offset("third"), each.plan.offset("d"), each.trace.settings.alignment) == (4096, 8192, 16)
    editor.remove(0)
    assert editor.plan.offset("third") != 4096 < editor.plan.offset("d")
    editor.reset()
    assert words(editor) == ["Change a: filters 3", "Rename c to third"]
    editor.undo()
    assert editor.plan.offset("d") == 8192


def test_a_refusal_changes_nothing():
    editor = arenalab.edit(TOUR)
    trace, history = editor.trace, editor.history
    assert ask(editor, "edit", edit={"do": "set", "node": "a", "filters": "many"})["failed"]
    assert ask(editor, "undo")["failed"]
    with pytest.raises(UsageError):
        editor.what_if(order=[1])
    assert (editor.trace, editor.history) == (trace, history)


def test_a_broken_graph_is_no_model_and_the_original_is_never_overwritten(tmp_path):
    editor = arenalab.edit(TOUR.save(tmp_path / "tour.tflite"))
    editor.apply("set", "d", filters=7)
    with pytest.raises(UsageError, match="sum is broken"):
        editor.save(tmp_path / "new.tflite")
    editor.apply("set", "skip", filters=7)
    with pytest.raises(UsageError):
        editor.save(tmp_path / "tour.tflite")
    assert "for sizing only" in repr(arenalab.plan(editor.save(tmp_path / "new.tflite")))


def test_code_that_runs_again_does_not_repeat_a_saved_edit():
    history = None
    for _ in range(2):
        editor = arenalab.edit(TOUR, history=history)
        editor.apply("insert", layer="relu", name="r", reads=["a"])
        history = editor.history
    assert words(editor) == ["Insert r (relu) after a"]


@pytest.mark.parametrize("options", [{}, {"runtime": "micro"}, {"budget": "1M"}])
def test_any_graph_on_the_way_is_drawn(options):
    editor, rng = arenalab.edit(**options), random.Random(1)
    for _ in range(15):
        with suppress(UsageError):
            editor.apply(**random_edit(rng, editor._flow.draft))
    assert len(words(editor)) > 5


def test_a_fault_is_cut_down_and_that_can_be_undone():
    editor = arenalab.edit(TOUR)
    editor.move("b", editor.plan.offset("skip"))
    ask(editor, "cut_down")
    assert len(editor.model.main.nodes) < 8
    assert not arenalab.check(editor.trace)
    editor.undo()
    assert len(editor.model.main.nodes) == 8


def test_the_python_on_offer_gives_the_plan_in_force():
    stepper = arenalab.step(TOUR, target="cortex-m4")
    stepper.move("c", 4096)
    (_, source), (_, call) = ask(stepper, "python")["listings"]
    exec(f"import arenalab\n{source}\nplan = {call}", variables := {})
    assert variables["plan"].to_dict()["tensors"] == [
        row | {"name": same["name"]}
        for row, same in zip(stepper.plan.to_dict()["tensors"], variables["plan"].to_dict()["tensors"], strict=True)
    ]


@pytest.mark.parametrize(
    "cell",
    [
        "arenalab.edit()",
        "%time 1\né = edit('é.tflite')  # (é)\né",
        "edit(\n  g,\n  budget='1k',\n)",
        "edit((g)  # one, two\n)",
        "edit(g, history={'version': 1}, budget=2)",
    ],
)
def test_the_history_is_written_into_any_call(cell):
    history, [call] = json.dumps({"name": "it's '''\\"}), calls_of_edit(cell)
    written = with_history(with_history(cell, call, "{}"), call, history)
    [given] = [each.value.value for each in calls_of_edit(written)[0].keywords if each.arg == "history"]
    assert json.loads(given) == json.loads(history)
    assert written.count("\n") == cell.count("\n")
    assert with_history("edit(other)", call, history) is None
