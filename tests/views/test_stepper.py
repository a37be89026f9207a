import gc
import json
import weakref

import ipywidgets
import numpy as np
import pytest

import arenalab
from arenalab.analysis.explain.sentences import narrate
from arenalab.common.errors import UsageError
from arenalab.trace.events import GapTried, Invoked, Placed, ShareRefused
from arenalab.views.drawing import drawing
from judges import SHARED, needs_shared
from steppers import choose, shown

EXAMPLES = ["tour", "residual", "fragmented", "alias_overwrite", "dynamic", "loop", "counter"]


@pytest.fixture
def tour():
    stepper = arenalab.step(arenalab.example("tour"))
    yield stepper
    stepper.close()


def event(stepper):
    return stepper.trace.steps[stepper.step].event


def source_line(data, step):
    file, number = step["line"]
    [line] = (line for line in data["sources"][file]["lines"] if line["number"] == number)
    return "".join(text for _, text in line["tokens"])


@pytest.mark.parametrize("runtime", ["lite", "micro"])
@pytest.mark.parametrize("name", EXAMPLES)
def test_every_step_has_a_sentence_and_a_line_of_source(name, runtime):
    trace = arenalab.record(arenalab.example(name), runtime=runtime, invocations=2)
    data = json.loads(drawing(trace))
    assert len(data["steps"]) == len(trace)
    assert all(source_line(data, step).strip() for step in data["steps"])
    assert all(sentence.endswith(".") and "None" not in sentence for *_, sentence in narrate(trace))


@needs_shared
@pytest.mark.parametrize("runtime", ["lite", "micro"])
def test_every_small_public_model_is_drawn(runtime):
    for path in sorted((SHARED / "models").glob("*.tflite")):
        if path.stat().st_size < 30_000:
            assert json.loads(drawing(arenalab.record(path, runtime=runtime)))["diagnosis"], path.name


def test_a_refusal_is_shown_beside_the_line_of_its_rule(tour):
    number, refusal = next(tour.trace.events(ShareRefused))
    data = json.loads(tour.view.drawing)
    assert refusal.rule == "other readers"
    assert source_line(data, data["steps"][number]).strip() == "if share.input_refs > 1:"
    tour.step = number
    assert tour.sentence == (
        "sum may not take over skip: skip has 2 references, so ADD could destroy what another needs "
        "(rule “other readers”)."
    )


def test_step_is_a_trait_that_follows_the_view_both_ways(tour):
    seen = []
    tour.observe(lambda change: seen.append(change.new), "step")
    tour.step = 5
    assert tour.view.step == 5
    tour.view.step = 9
    tour.step = -1
    assert seen == [5, 9, len(tour.trace) - 1]
    with pytest.raises(UsageError, match="steps 0 to"):
        tour.step = 10_000


def test_the_state_at_a_step_does_not_depend_on_the_way_there(tour):
    number, placed = list(tour.trace.events(Placed))[2]
    tour.go_to("end")
    tour.step = number - 1
    assert tour.state.offset(placed.tensor) is None
    tour.step = number
    assert tour.state.offset(placed.tensor) == placed.offset


def test_going_to_names_and_answers(tour):
    tour.go_to("sharing")
    assert isinstance(event(tour), ShareRefused)
    tour.go_to(arenalab.why(tour.trace).offset("skip"))
    assert isinstance(event(tour), Placed)
    with pytest.raises(UsageError, match="ExecuteAllocations"):
        tour.go_to("placement")


def test_breakpoints_stop_in_both_directions(tour):
    gaps = [number for number, _ in tour.trace.events(GapTried)]
    tour.break_on(decision="GapTried")
    assert [tour.continue_() for _ in range(len(gaps) + 1)] == [*gaps, len(tour.trace) - 1]
    assert [tour.reverse_continue() for _ in range(len(gaps) + 1)] == [*reversed(gaps), 0]


@pytest.mark.parametrize(
    ("condition", "words"),
    [
        ({"node": 3}, "Node 3 (CONV_2D) sizes c"),
        ({"op": "add"}, "Node 5 (ADD) sizes sum"),
        ({"tensor": "flat"}, "sizes flat"),
        ({"tensor": "im2col@0"}, "asks for im2col@0"),
        ({"bytes": "0-1k"}, "x (192 B) goes to offset 0"),
        ({"bytes": (2000, 2001)}, "skip (640 B) goes to offset 1,920"),
        ({"when": lambda step, state: state.arenas[0].high_water > 1000}, "im2col@0 (1,728 B) goes to"),
    ],
)
def test_each_kind_of_breakpoint(tour, condition, words):
    tour.break_on(**condition)
    tour.continue_()
    assert words in tour.sentence


def test_a_breakpoint_on_the_first_nan():
    g = arenalab.Graph()
    g.output(g.neg(g.sqrt(g.neg(g.input("x", (4,))))))
    stepper = arenalab.step(g, [np.float32([-1] * 4), np.float32([1] * 4)])
    stepper.break_on(nan=True)
    stepper.continue_()
    assert stepper.step == [number for number, _ in stepper.trace.events(Invoked)][4]  # SQRT, the second time


@pytest.mark.parametrize("condition", [{"node": 99}, {"op": "LSTM"}, {"bytes": 5}, {"tensor": "?"}, {"line": 3}])
def test_a_breakpoint_that_could_never_stop_is_refused(tour, condition):
    with pytest.raises(UsageError):
        tour.break_on(**condition)
    assert tour.view.breakpoints == []


def test_controls_plan_again_and_keep_the_readers_place(tour):
    tour.go_to("Invoke")
    tour.step += 3
    before = tour.plan.arena_bytes
    choose(tour, kernels="reference")
    assert tour.plan.arena_bytes == arenalab.plan(arenalab.example("tour"), kernels="reference").arena_bytes < before
    assert tour.sentence.startswith("Node 2")
    tour.reset()
    assert (tour.plan.arena_bytes, shown(tour, "kernels")) == (before, "optimized")


def test_a_move_breaks_the_output_or_does_not(tour):
    tour.move("a", 4096)
    assert "outputs hold" in tour.view.notice["text"]
    tour.move("a", tour.plan.offset("skip"))
    assert "outputs are broken" in tour.view.notice["text"]
    assert json.loads(tour.view.drawing)["faults"]


@pytest.mark.parametrize(("control", "text"), [("order", "7 6 5 4 3 2 1 0"), ("order", "first"), ("resize", "1;2")])
def test_a_refused_what_if_is_shown_and_changes_nothing(tour, control, text):
    trace = tour.trace
    choose(tour, **{control: text})
    assert tour.view.notice["bad"]
    assert tour.trace is trace
    assert shown(tour, control) != text


def test_a_failed_resize_is_a_last_step_and_the_stepper_recovers(tour):
    choose(tour, resize="1x4x4x7")
    assert "Node 0 (CONV_2D) failed to prepare" in tour.sentence
    choose(tour, resize="2, 4, 4, 3")
    assert tour.trace.stopped is None
    assert tour.plan.to_dict()["tensors"][0]["shape"] == [2, 4, 4, 3]


def test_an_interrupted_what_if_leaves_the_stepper_as_it_was(tour):
    def impatient(buffers, alignment):
        raise KeyboardInterrupt

    trace = tour.trace
    with pytest.raises(KeyboardInterrupt):
        tour.what_if(planner=impatient)
    assert tour.trace is trace
    tour.what_if(planner="no_reuse")
    assert tour.plan.arena_bytes > arenalab.plan(arenalab.example("tour")).arena_bytes


def test_the_slider_finds_the_byte_at_which_micro_fails(tour):
    choose(tour, runtime="TFLite Micro")
    smallest = tour.plan.smallest_arena_bytes
    choose(tour, arena_size=f"{smallest - 1:,}")
    assert f"at least {smallest:,} B" in tour.sentence
    choose(tour, arena_size=str(smallest))
    assert tour.trace.stopped is None


def test_micros_finished_plan_is_told_first():
    stepper = arenalab.step(arenalab.example("tour"), runtime="micro", at="planned")
    assert (
        f"finished: the head takes {stepper.plan.head_bytes:,} B and the tail {stepper.plan.tail_bytes:,} B"
        in stepper.sentence
    )


def test_fifty_steppers_opened_and_closed_leak_nothing():
    model = arenalab.load(arenalab.example("tour"))
    registry = ipywidgets.widgets.widget._instances
    before, traces = len(registry), []
    for _ in range(50):
        stepper = arenalab.step(model)
        traces.append(weakref.ref(stepper.trace))
        stepper.close()
    del stepper
    gc.collect()
    assert len(registry) == before
    assert not any(trace() for trace in traces)


@pytest.mark.parametrize("name", EXAMPLES)
def test_a_delegate_is_chosen_and_left_behind_with_its_runtime(name):
    stepper = arenalab.step(arenalab.example(name))
    choose(stepper, delegate="xnnpack")
    assert (stepper.trace.settings.delegate, stepper.view.notice["bad"]) == ("xnnpack", False)
    choose(stepper, runtime="TFLite Micro")
    assert (stepper.trace.settings.runtime, stepper.view.notice) == ("micro", {})


def test_a_target_is_chosen_and_its_scratch_says_what_it_is_for():
    model = arenalab.example("keyword_spotter")
    stepper = arenalab.step(model, runtime="micro", pointer_bits=32)
    assert shown(stepper, "target") == "cortex-m-reference"
    choose(stepper, target="esp32-s3")
    data = json.loads(stepper.view.drawing)
    assert data["verdict"]["text"] == f"needs {arenalab.plan(model, target='esp32-s3').needed_bytes:,} B"
    assert "ESP-NN" in data["notes"][0] and any("weights" in each.get("purpose", "") for each in data["tensors"])
    choose(stepper, target="python")
    assert stepper.plan.needed_bytes == arenalab.plan(model, runtime="micro").needed_bytes


def test_a_lesson_can_keep_a_fault_secret():
    told, hidden = (arenalab.step(arenalab.example("alias_overwrite"), diagnosis=on) for on in (True, False))
    assert "has overwritten" in told.view.drawing
    assert "has overwritten" not in hidden.view.drawing
