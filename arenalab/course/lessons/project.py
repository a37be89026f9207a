"""Lesson 17: a trained network that is over its board's budget, from its peak to its firmware."""

from typing import Any

import numpy as np

from arenalab.analysis.plans.micro_plan import MicroPlan
from arenalab.analysis.record.recording import record
from arenalab.common.wording import size
from arenalab.course.digits.images import digit
from arenalab.course.digits.networks import meter_reader, photographed
from arenalab.course.exercise import Exercise, GraphPuzzle
from arenalab.course.feedback import Feedback, right, wrong
from arenalab.course.guard import Guarded
from arenalab.course.trials import results, shown, verdict_on
from arenalab.graph.edited import sizing_mark
from arenalab.graph.loading import ModelLike
from arenalab.graph.model import Model
from arenalab.micro.compat.interpreter import MicroInterpreter
from arenalab.optimizer.optimize import optimize
from arenalab.views.editor import edit

BOARD, BUDGET = "nano33ble", 18 * 1024
AFTER_EDITING = 24 * 1024


def read_digit(board: MicroInterpreter, photo: np.ndarray) -> int:
    quantization = board.get_input_details(0)["quantization_parameters"]
    stored = np.round(photo / quantization["scales"]) + quantization["zero_points"]
    board.set_input(stored.clip(-128, 127).astype(np.int8), 0)
    board.invoke()
    return int(board.get_output(0).argmax())


def _on_the_board(model: ModelLike) -> MicroPlan:
    return MicroPlan(record(model, target=BOARD, budget=BUDGET))


def judge_largest_at_the_peak(name: str) -> Feedback:
    plan = _on_the_board(meter_reader())
    alive = sorted(plan.layout.alive_at(plan.layout.peak), key=lambda block: -block.bytes)
    if name != alive[0].label:
        return wrong(f"The peak is at node {plan.layout.peak}, and {shown(name)} is not the largest there.", plan.trace)
    return right(f"It takes {size(alive[0].bytes)}, in an arena of {size(plan.needed_bytes)}.")


def judge_meter_puzzle(model: Model) -> Feedback:
    plan, original = _on_the_board(model), meter_reader()
    if sizing_mark(model).random:
        return wrong("That edit replaced trained weights by random ones. Undo it, and take something away instead.")
    photos = [np.round(255 * photographed(digit(number)) - 128).astype(np.int8) for number in (3, 7)]
    takes_photos = [model.main.tensors[index].shape for index in model.main.inputs] == [photos[0].shape]
    scores = [results(record(each, photos, target=BOARD)) for each in (model, original)] if takes_photos else []
    names = [model.main.tensors[node.outputs[0]].name for node in model.main.nodes]
    if not scores or "smooth" not in names or not all(map(np.array_equal, *scores)):
        return wrong("It must still smooth `photo`, and give the same `scores` as its first output.", plan.trace)
    if plan.needed_bytes > AFTER_EDITING:
        return wrong(f"It still needs {size(plan.needed_bytes)}. Which node does `scores` not depend on?", plan.trace)
    return right(f"The same scores in {size(plan.needed_bytes)}. The peak has moved to the first layer.", plan.trace)


def judge_optimize_options(options: dict[str, Any]) -> Feedback:
    editor = edit(meter_reader())
    editor.apply("end_at", "scores")
    model = editor.model
    editor.close()
    plan = _on_the_board(optimize(model, None, **options).content)
    if not plan.verdict:
        return wrong(f"On the board, {plan.verdict.headline}", plan.trace)
    return right(f"On the board it now needs {size(plan.needed_bytes)}, and fits in {size(BUDGET)}.", plan.trace)


def judge_read_digit(yours: Guarded) -> Feedback:
    yours.slack = 3
    board = MicroInterpreter(model_content=meter_reader(), target=BOARD)

    def trial(number: int) -> Feedback | None:
        photo = 1.4 * photographed(digit(number)) - 0.05  # past both ends of the input's range
        if (answer := yours(board, photo.copy())) != number:
            return wrong(f"For a photo of a {number} you give {shown(answer)}. Did you quantize it, and clip it?")
        return None

    return verdict_on(trial, [7, 1, 4, 0, 9], lambda: right("Those are the steps that your firmware will take."))


EXERCISES = [
    Exercise(
        "largest_at_the_peak",
        judge_largest_at_the_peak,
        "heat_map",
        (
            "Click the stepper and press P, or read the table under “The peak” in `arenalab.plan(model, **board)`.",
            "It is the tallest box, at the very last node.",
        ),
        form="Give a tensor's name in quotes.",
    ),
    GraphPuzzle(
        "meter_puzzle",
        judge_meter_puzzle,
        ['"end_at", "scores"'],
        (
            "The product needs only `scores`. Which node could go without changing it?",
            "Choose the node `scores` and end the graph there, or choose `heat_map` and delete it.",
        ),
    ),
    Exercise(
        "optimize_options",
        judge_optimize_options,
        {"target": BOARD, "budget": "18 KiB"},
        (
            "The plan is on its floor, so other offsets will not do. Lesson 14 went below the floor.",
            "Name the board as `target`. Given a `budget`, `optimize` adds as little work as will fit.",
        ),
        form='Give a dictionary of options, such as `{"target": "nano33ble"}`.',
    ),
    Exercise(
        "read_digit",
        judge_read_digit,
        read_digit,
        (
            "Lesson 12 does the same for a 7, below its exercise on the resolver.",
            "The stored value is `round(real / scale) + zero_point`, clipped to int8. End with `argmax`.",
        ),
        form="Use `board.set_input(array, 0)`, `board.invoke()` and `board.get_output(0)`. Return one digit.",
    ),
]
