"""Stepping into a user's code, the chapters and the textbook kernels, from a cell."""

import json
import linecache
import sys

import numpy as np
import pytest

import arenalab
import learners
from arenalab.common.errors import UsageError
from arenalab.course.trials import registered
from arenalab.kernels.textbook.loops import FORMS
from arenalab.trace.events import GapTried, Invoked, LifeChosen, Ordered, Placed
from steppers import ask, unpacked


def text(stepper):
    return linecache.getline(*stepper.line).strip()


def go_to_first(stepper, kind, **wanted):
    steps = (n for n, event in stepper.trace.events(kind) if all(getattr(event, k) == v for k, v in wanted.items()))
    stepper.step = next(steps)


def lines_until(stepper, words, most=3000):
    """Steps in until a line has these words. Returns the lines on the way."""
    seen = []
    for _ in range(most):
        stepper.step_into()
        seen.append(text(stepper))
        if words in seen[-1]:
            return seen
    pytest.fail(f"No line has {words!r}")


def tour(**options):
    return arenalab.step(arenalab.example("tour"), **options)


@pytest.mark.parametrize("runtime", ["lite", "micro"])
@pytest.mark.parametrize("is_recorded_first", [False, True])
def test_a_planner_is_gone_through_line_by_line(runtime, is_recorded_first):
    options = {"planner": learners.planner, "runtime": runtime}
    stepper = (
        arenalab.step(arenalab.record(arenalab.example("tour"), **options)) if is_recorded_first else tour(**options)
    )
    go_to_first(stepper, Ordered)
    step, outside = stepper.step, stepper.line
    assert lines_until(stepper, "cursor = 0")[:2] == [
        "offsets = {}",
        "for buffer in sorted(buffers, key=lambda b: -b.size):",
    ]
    assert stepper.variables == {"size": max(e.bytes for _, e in stepper.trace.events(Placed)), "taken": []}
    lines_until(stepper, "rivals =")
    assert list(stepper.variables["offsets"].values()) == [0]  # as it was then, not as it ends up
    lines_until(stepper, "return offsets")
    assert sorted(stepper.variables["offsets"].values()) == sorted(e.offset for _, e in stepper.trace.events(Placed))
    stepper.step_out()
    assert (stepper.step, stepper.line) == (step, outside)
    assert sys.gettrace() is None or "Tracer" not in repr(sys.gettrace())


def test_a_placement_opens_at_the_line_that_chose_it():
    stepper = tour(planner=learners.planner)
    stepper.step, placed = list(stepper.trace.events(Placed))[3]
    stepper.step_into()
    assert text(stepper).startswith("offsets[buffer.id] =")
    assert stepper.variables["buffer"].id == placed.tensor.index


def test_the_other_functions_of_a_user():
    stepper = tour(lifetimes=learners.lifetimes, kernels="reference")
    go_to_first(stepper, LifeChosen)
    lines_until(stepper, "born[tensor] = number")
    assert stepper.variables["number"] == 0
    stepper = tour(sharing=learners.sharing, at="Sharing")
    lines_until(stepper, "return is_free")
    assert stepper.variables["is_free"] is False
    stepper = tour(delegate="xnnpack", partitioner=learners.partitioner)
    lines_until(stepper, "return subsets")
    assert stepper.variables["subsets"] == [[node] for node in range(8)]


def scaled_by(factor):
    g = arenalab.Graph()
    x = g.input("x", (4,))
    g.output(g.op("SCALE", x, g.constant(np.float32([factor]))))
    return g


def test_a_users_kernel_is_gone_through_and_its_weights_stay_out_of_a_page():
    with registered("SCALE", learners.scaling):
        stepper = arenalab.step(scaled_by(1.875))
        go_to_first(stepper, Invoked)
        lines_until(stepper, "op.output.write")
        assert stepper.variables["factor"] == 1.875 and "1.875" in stepper.view.book
        page = json.dumps(unpacked(stepper.to_html()))
    assert "factor" in page and "1.875" not in page


@pytest.mark.parametrize("runtime", ["lite", "micro"])
def test_an_exception_ends_at_its_line(runtime):
    stepper = tour(planner=learners.crashing, runtime=runtime)
    assert "crashing raised ZeroDivisionError" in stepper.sentence
    assert "4096 // (2 - count)" in text(stepper)
    assert stepper.variables["count"] == 2 and list(stepper.variables["offsets"].values()) == [2048, 4096]
    assert json.loads(unpacked(stepper.to_html())["book"])["passages"]


@pytest.mark.parametrize("runtime", ["lite", "micro"])
def test_an_endless_loop_ends_at_its_line(runtime, monkeypatch):
    monkeypatch.setattr(arenalab.limits, "user_seconds", 1)
    stepper = tour(runtime=runtime)
    stepper.what_if(planner=learners.endless)
    assert "still running after 1 s" in stepper.sentence
    assert "cursor" in text(stepper) and stepper.variables["cursor"] > 16 * 5000
    stepper.reset()
    assert stepper.trace.stopped is None


def test_a_chapter_is_gone_through_up_to_its_decision():
    stepper = tour()
    number, gap = next(stepper.trace.events(GapTried))
    stepper.step = number
    marked, seen = stepper.line, []
    stepper.step_into()
    while stepper.step == number:
        seen.append((stepper.line, stepper.variables))
        stepper.step_into()
    assert seen[-1][0] == marked and len(seen) > 2
    assert {gap.room, gap.bytes, gap.offset} <= {v for v in seen[-1][1].values() if isinstance(v, int)}


@pytest.mark.parametrize("options", [{}, {"runtime": "micro"}, {"delegate": "xnnpack"}, {"planner": "first_fit"}])
@pytest.mark.parametrize("name", ["tour", "loop"])
def test_every_step_can_be_entered_and_left(name, options):
    stepper = arenalab.step(arenalab.example(name), **options)
    for number in range(0, len(stepper.trace) - 1, 3):
        stepper.step = number
        stepper.step_into()
        assert text(stepper) and number <= stepper.step < number + 8
        stepper.step = 0 if stepper.step else 1
        assert stepper.view.spot is None


def test_an_interpreter_that_was_driven_by_hand_says_that_it_has_no_lines():
    interpreter = arenalab.Interpreter(arenalab.example("tour"), record=True)
    interpreter.allocate_tensors()
    interpreter.resize_tensor_input(0, [2, 4, 4, 3])
    interpreter.allocate_tensors()
    stepper = arenalab.step(interpreter.trace, at=-3)
    with pytest.raises(UsageError, match="no lines"):
        stepper.step_into()


@pytest.mark.parametrize("name", ["digits", "digits_int8"])
def test_every_kernel_of_a_digit_reader_goes_by_element_and_then_by_line(name):
    stepper = arenalab.step(arenalab.example(name))
    for number, event in stepper.trace.events(Invoked):
        if stepper.trace.model.main.nodes[event.node].op not in FORMS:
            continue
        stepper.step = number
        assert "textbook" in stepper.line[0] and text(stepper).startswith("def ")
        stepper.step_into(7)
        assert text(stepper).startswith("y[")
        [passage] = json.loads(stepper.view.book)["passages"]
        assert passage["element"]["maps"][-1]["runs"] == [[7, 8]]
        assert passage["element"]["maps"][-1]["offset"] == stepper.state.offset(event.writes[0])
        lines_until(stepper, "y[")
        stepper.step_out()
        assert stepper.view.spot == {"step": number, "element": 7, "line": None, "note": ""}
        stepper.step_out()
        assert stepper.view.spot is None


def test_a_convolutions_sum_grows_to_its_output():
    g = arenalab.Graph()
    g.output(g.conv(g.input("x", (1, 3, 3, 1)), 1, 3, padding="valid", activation=None))
    x = np.arange(9, dtype=np.float32).reshape(1, 3, 3, 1)
    stepper = arenalab.step(g, x, kernels="reference")
    go_to_first(stepper, Invoked)
    values = []
    for _ in range(9):
        lines_until(stepper, "total +=")
        values.append(stepper.variables["value"])
    lines_until(stepper, "y[")
    assert values == list(range(9))
    assert stepper.variables["total"] == pytest.approx(arenalab.top_outputs(stepper.trace)[0].scores[0].value, abs=1e-4)


def test_an_element_that_was_computed_from_spoiled_bytes_says_so():
    stepper = arenalab.step(arenalab.example("alias_overwrite"), at=-2)
    stepper.step_into()
    assert "its bytes no longer held the value" in stepper.view.book


def test_an_error_about_an_element_passes():
    stepper = tour()
    stepper.what_if(alignment=16)
    go_to_first(stepper, Invoked)
    outcome, asked = stepper.view.notice, {"step": stepper.step, "line": None, "towards": 1}
    assert ask(stepper, "enter", **asked, element="0, 9, 9, 9")["failed"]
    assert "has no element" in stepper.view.notice["text"]
    assert unpacked(stepper.to_html())["notice"]["text"] == outcome["text"]
    assert ask(stepper, "enter", **asked, element="0, 1, 2, 3")["spot"]["element"] == 63
    assert stepper.view.notice == outcome


def test_a_refused_exercise_opens_where_its_result_parts():
    stepper = arenalab.exercise("best_fit").check(learners.first_gap).stepper()
    assert text(stepper) == "best = cursor"
    right = arenalab.exercise("best_fit").borrow()(*map(stepper.variables.get, ("size", "taken", "alignment")))
    assert (
        stepper.view.spot["note"] == f"Here the result becomes {stepper.variables['cursor']}, where {right} is right."
    )

    stepper = arenalab.exercise("planner").check(learners.planner).stepper()
    assert text(stepper).startswith("offsets[buffer.id] =")
    assert f"entry for {stepper.variables['buffer'].id} " in stepper.view.spot["note"]

    stepper = arenalab.exercise("lifetimes").check(learners.lifetimes).stepper()
    assert "is right" in stepper.view.spot["note"]


def test_a_page_opens_at_the_element_where_its_stepper_stands():
    stepper = tour(at="Invoke")
    stepper.step += 1
    stepper.step_into(63)
    page = unpacked(stepper.to_html())
    elements = [each["element"]["index"] for each in json.loads(page["book"])["passages"] if each["element"]]
    assert page["spot"]["element"] == elements[0] == 63


def test_a_wrong_array_is_told_by_its_first_wrong_element():
    def requantize(sums, multiplier, zero_point):
        return np.clip(np.floor(sums * multiplier) + zero_point, -128, 127).astype(np.int8)

    assert "12 at [3], where 13" in arenalab.exercise("requantize").check(requantize).stepper().view.spot["note"]


def test_an_exercise_that_raises_opens_at_that_line_and_an_unsolved_one_shows_nothing():
    def align(offset, alignment):
        rest = offset % alignment
        return offset // (rest - rest)

    def unwritten(offset, alignment):
        raise NotImplementedError

    stepper = arenalab.exercise("align").check(align).stepper()
    assert text(stepper).startswith("return offset //") and stepper.variables["rest"] == 36
    assert arenalab.exercise("align").check(unwritten).stepper() is None
