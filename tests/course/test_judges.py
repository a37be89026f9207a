"""A judge accepts any right answer, refuses any slip, and passes on nothing that breaks a later exercise."""

import re

import pytest

import arenalab
from arenalab.course import guard
from arenalab.course.exercise import Puzzle
from arenalab.course.lessons import EXERCISES
from arenalab.course.moves import with_moves
from course_answers import RIGHT, written
from mutants import mutants

FUNCTIONS = [name for name, exercise in EXERCISES.items() if callable(exercise.answer)]
# Mutants of a solution that still do what its task asks, by a part of the line that changed.
HARMLESS = {
    "floor": ["+ 2)", "max((b.first for", "max((b.last for b in [*"],  # something is born at the fullest node
    "turn": ["(2, ", "(-1, "],
    "may_share": ["<= 5"],  # no tensor that may share has 5 bytes
    "im2col": ["return rows"],
    "difference": ["input(-1)", "shape[-1]"],
    "sum_of_positives": ["[-1]"],
    "better_planner": ["Random(", "range(", "order = buffers"],
    "npu_takes": ["inputs[0]", "outputs[-1]"],
    "inside": ["[*partition][:-1]", "nodes)][1:]"],  # its last node's result leaves it, and node 0 reads no result
    "partitioner": ["other in [*waiting][:-1]"],
    "read_digit": ["clip(", "= photo /", "return board."],  # a pixel that is one step off is the same digit
    "in_two": ["[1, 20, 35, 1], name='top'"],  # no window reaches the extra row
}
BUILT_ON = ["align", "best_fit", "turn", "planner", "lifetimes", "may_share", "rows_needed"]


def test_every_function_has_other_right_answers_and_every_answer_a_form():
    assert [name for name in FUNCTIONS if len(RIGHT.get(name, ())) < 2] == []
    assert [name for name, each in EXERCISES.items() if not each.form and not isinstance(each, Puzzle)] == []


@pytest.mark.parametrize(("name", "number"), [(name, n) for name in RIGHT for n in range(len(RIGHT[name]))])
def test_a_differently_written_right_answer_is_accepted(name, number):
    verdict = arenalab.exercise(name).check(written(name, RIGHT[name][number]))
    assert verdict, verdict


@pytest.mark.parametrize("name", FUNCTIONS)
def test_every_mutant_of_the_solution_is_refused(name, monkeypatch):
    monkeypatch.setattr(guard, "PATIENCE", 0.3)
    exercise, found = arenalab.exercise(name), mutants(arenalab.exercise(name).solution())
    assert all(any(part in line for line in found) for part in HARMLESS.get(name, ()))
    slips = {line: source for line, source in found.items() if not any(p in line for p in HARMLESS.get(name, ()))}
    assert len(slips) >= 3
    assert [line for line, source in slips.items() if exercise.check(written(name, source))] == []


@pytest.mark.parametrize("number", range(2))
def test_accepted_answers_work_in_the_exercises_that_build_on_them(number):
    pieces = '{"lifetimes": lifetimes, "may_share": may_share, "planner": planner}'
    later = [RIGHT["conv_scratch"][1], RIGHT["halo"][0], RIGHT["in_two"][0], f"my_litert = {pieces}"]
    notebook = "\n".join([*(RIGHT[name][number] for name in BUILT_ON), *later])
    for name in ("best_fit", "planner", "my_litert", "conv_scratch", "halo", "in_two"):
        verdict = arenalab.exercise(name).check(written(name, notebook))
        assert verdict, verdict


@pytest.mark.parametrize(
    ("name", "old", "new", "said"),
    [
        ("best_order", "1, 3, 0, 2, 4", "2, 0, 4, 1, 3", "node 2 reads 'a', which node 0 writes. List node 0 first."),
        ("lifetimes", "fromkeys(graph.inputs, 0)", "fromkeys(refs, 0)", "no node writes it"),
        ("align", "return ", "return 0.0 + ", "`//` divides without making a float"),
        ("peak_meter", "g.read(peak)", "peak", "give `g.maximum` what `g.read` returns"),
        ("peak_meter", "np.zeros(x.shape, np.float32)", "0", "zeros of `x.shape`"),
        ("better_planner", "return min(plans", "return sorted(plans", "Return one such plan."),
        ("better_planner", "order, lowest_gap", "order, best_fit", "place(order, lowest_gap, alignment)"),
    ],
)
def test_a_refusal_gives_the_next_step(name, old, new, said):
    exercise = arenalab.exercise(name)
    verdict = exercise.check(written(name, exercise.solution().replace(old, new)))
    assert verdict.status == "wrong" and said in verdict.text


@pytest.mark.parametrize("name", EXERCISES)
def test_a_hint_that_uses_an_import_of_the_solution_says_so(name):
    hints = " ".join(EXERCISES[name].hints)
    for line, imported in re.findall(r"(?m)^(from \S+ import (\w+))", EXERCISES[name].solution()):
        assert line in hints or f"`{imported}(" not in hints


CHECK = 'arenalab.exercise("fragment_puzzle").check(fragment_puzzle)'
FIRST, SECOND = {"c": 64, "d": 704, "y": 64}, {"d": 832, "c": 64, "y": 128}


def dragged(moves):
    """A plain stepper, as in the notebooks that had no editor."""
    stepper = arenalab.step(arenalab.example("fragmented"))
    for tensor, offset in moves.items():
        stepper.move(tensor, offset)
    return stepper


def run_check(cell, stepper):
    """What the check says, and the cell as it is then written."""
    exec(cell.removesuffix(CHECK), {"fragment_puzzle": stepper})
    feedback = arenalab.exercise("fragment_puzzle").check(stepper)
    return feedback, with_moves(cell, feedback.moves)


def test_saved_moves_come_back_but_never_undo_newer_drags():
    _, cell = run_check(f"# mine\n{CHECK}", dragged(FIRST))
    feedback, again = run_check(cell, dragged({}))
    assert feedback and again == cell and cell.startswith("# mine\n")
    feedback, cell = run_check(cell, dragged(SECOND))
    assert feedback and dict(feedback.moves) == SECOND and "704" not in cell


def test_the_drags_of_an_unsolved_puzzle_are_saved_too():
    feedback, cell = run_check(CHECK, dragged({"c": 64}))
    assert not feedback and run_check(cell, dragged({}))[0].moves == (("c", 64),)


def test_moves_of_version_1_are_marked_right_and_written_anew():
    note = "# Your moves, written here so that they are saved with the notebook."
    feedback, cell = run_check(f"{note}\n{arenalab.exercise('fragment_puzzle').solution()}\n{CHECK}", dragged({}))
    assert feedback and cell == run_check(CHECK, dragged(FIRST))[1]


def test_an_editors_history_holds_the_latest_drags():
    editor = written(
        "fragment_puzzle", f"{arenalab.exercise('fragment_puzzle').solution()}\n{RIGHT['fragment_puzzle'][0]}"
    )
    reopened = arenalab.edit(arenalab.example("fragmented"), history=editor.history)
    feedback = arenalab.exercise("fragment_puzzle").check(reopened)
    assert feedback and not feedback.moves and reopened.plan.offset("d") == SECOND["d"]


def test_a_puzzle_is_not_solved_by_choosing_a_planner():
    stepper = written("tangle_puzzle", 'tangle_puzzle.what_if(planner="exact"); tangle_puzzle.move("x", 0)')
    assert not arenalab.exercise("tangle_puzzle").check(stepper)
