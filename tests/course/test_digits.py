"""The trained networks read digits, and the faults that the lessons show change the answer."""

import shutil

import numpy as np
import pytest

import arenalab
from arenalab.common.errors import UsageError
from arenalab.course.digits.images import drawn
from arenalab.course.lesson_files import NOTEBOOKS, TOUR
from arenalab.course.trials import results

HELD_OUT = [(number, example) for number in range(10) for example in range(5)]
SEVENS = [arenalab.digit(7, example) for example in range(5)]
# As a mouse draws them, on a grid of 10 by 10.
STROKES = {
    0: [[(5, 0), (2, 2), (2, 7), (4, 10), (7, 8), (8, 3), (5, 0)]],
    1: [[(5, 0), (5, 10)]],
    2: [[(2, 2), (4, 0), (7, 1), (7, 4), (2, 10), (8, 10)]],
    3: [[(2, 1), (5, 0), (7, 2), (4, 5), (8, 7), (6, 10), (2, 9)]],
    4: [[(5, 0), (1, 6), (9, 6)], [(7, 3), (6, 10)]],
    5: [[(8, 0), (3, 0), (2, 4), (6, 4), (8, 7), (6, 10), (2, 9)]],
    6: [[(6, 0), (3, 3), (2, 8), (5, 10), (8, 8), (6, 5), (2, 7)]],
    7: [[(2, 0), (8, 0), (4, 10)]],
    8: [[(5, 5), (2, 2), (5, 0), (8, 2), (2, 8), (5, 10), (8, 8), (5, 5)]],
    9: [[(7, 1), (4, 0), (2, 3), (4, 5), (7, 3), (7, 1), (8, 7), (6, 10), (3, 10)]],
}


def answers(name, images, **options):
    return [scores.argmax() for scores in results(arenalab.record(arenalab.example(name), images, **options))]


def pad_of(name, **options):
    return arenalab.digit_pad(arenalab.step(arenalab.example(name), **options))


@pytest.mark.parametrize(("name", "options"), [("digits", {}), ("gated_digits", {"sharing": "safe"})])
def test_held_out_digits_are_read(name, options):
    read = answers(name, [arenalab.digit(*each) for each in HELD_OUT], **options)
    assert np.sum(np.equal(read, [number for number, _ in HELD_OUT])) >= 45


def test_drawn_digits_are_read_at_any_size_and_place():
    images = [drawn(strokes) for strokes in STROKES.values()]
    assert answers("digits", images) == list(STROKES)
    assert np.allclose(drawn([np.array(STROKES[2][0]) * 7 + 31]), images[2])
    assert drawn([[(3, 3)]]).sum() > 0 and not drawn([[(0, 0), (9, 1)]])[0, 0].any()


@pytest.mark.parametrize("options", [{}, {"target": "cortex-m4"}, {"delegate": "xnnpack"}])
def test_the_pad_quantizes_for_the_int8_network(options):
    pad = pad_of("digits_int8", **options)
    for number in (0, 3, 7):
        pad._receive({"digit": number, "example": 0})
        assert pad.answer == number


def test_the_real_litert_misreads_the_seven_too():
    litert = pytest.importorskip("ai_edge_litert.interpreter")
    plain = litert.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    real = litert.Interpreter(
        model_content=arenalab.example("gated_digits").to_bytes(), experimental_op_resolver_type=plain
    )
    real.allocate_tensors()
    real.set_tensor(real.get_input_details()[0]["index"], SEVENS[0])
    real.invoke()
    assert real.get_tensor(real.get_output_details()[0]["index"]).argmax() == answers("gated_digits", SEVENS)[0] != 7


def test_the_fault_and_the_drag_each_spoil_every_seven():
    assert answers("gated_digits", SEVENS, sharing="safe") == answers("digits", SEVENS) == [7] * 5
    skip = arenalab.plan(arenalab.example("digits"), kernels="reference").offset("skip")
    assert 7 not in answers("gated_digits", SEVENS) + answers(
        "digits", SEVENS, kernels="reference", offsets={"a": skip}
    )


def test_the_pad_copes_with_other_models():
    for stepper in (
        arenalab.step(arenalab.example("chain")),
        arenalab.step(arenalab.record(arenalab.example("digits"))),
    ):
        with pytest.raises(UsageError, match="10 scores"):
            arenalab.digit_pad(stepper)
    pad = pad_of("digits", inputs=SEVENS[0])
    pad.stepper.what_if(runtime="micro", arena_size=100)
    assert pad.answer is None
    pad.stepper.open_model(arenalab.example("chain"))
    pad._receive({"digit": 1, "example": 0})
    assert pad.answer is None and "no scores" in pad.reading.value


def test_the_tour_reads_a_drawn_digit_and_a_drag_spoils_the_seven(lab):
    shutil.copy(NOTEBOOKS / TOUR, lab.folder)
    page = lab.open(TOUR)
    cell = page.locator(".jp-CodeCell", has_text="digit_pad")
    cell.locator(".al-reading[data-answer='7']").wait_for()

    def trace(points):
        page.mouse.move(*points[0])
        page.mouse.down()
        for point in points[1:]:
            page.mouse.move(*point, steps=3)
        page.mouse.up()

    (square := cell.locator(".al-pad svg")).scroll_into_view_if_needed()
    corner = square.bounding_box()
    for stroke in STROKES[4]:
        trace([(corner["x"] + 14 + 10 * x, corner["y"] + 14 + 10 * y) for x, y in stroke])
    cell.locator(".al-reading[data-answer='4']").wait_for()
    cell.locator(".al-pad").get_by_role("button", name="7").click()
    cell.locator(".al-reading[data-answer='7']").wait_for()

    def centre(name):
        index = [tensor.name for tensor in arenalab.load(arenalab.example("digits")).main.tensors].index(name)
        (shape := cell.locator(f".al-movable[data-tensor='{index}']")).scroll_into_view_if_needed()
        box = shape.bounding_box()
        return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2

    centre("skip")
    trace([centre("a"), centre("skip")])
    cell.locator(".al-reading:not([data-answer='7'])").wait_for()
    assert page.errors == []
