import csv
from pathlib import Path

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_notebook, new_output

import arenalab
from arenalab.cli import main
from arenalab.common.errors import UsageError
from arenalab.course.gradebook import Gradebook, handed_in
from arenalab.course.grading import marks_of
from arenalab.course.lesson_files import lessons

FIRST = "01-why-an-arena.ipynb"


def hand_in(path, *cells):
    path.parent.mkdir(parents=True, exist_ok=True)
    cells = [new_code_cell(cell) if isinstance(cell, str) else cell for cell in ("import arenalab", *cells)]
    nbformat.write(new_notebook(cells=cells), path)
    return path


def checking(name, source):
    return f'{source}\narenalab.exercise("{name}").check({name})'


def as_saved(name, attempt):
    output = new_output("display_data", {"text/html": arenalab.exercise(name).check(attempt).to_html()})
    return new_code_cell(checking(name, f"def {name}(*_): return 7"), outputs=[output])


def test_a_class_is_marked_by_running_its_code_and_not_by_its_saved_outputs(tmp_path, capsys):
    assert main(["solutions", "-o", str(tmp_path / "key")]) == 0
    (tmp_path / "class" / "ada").mkdir(parents=True)
    (tmp_path / "key" / FIRST).rename(tmp_path / "class" / "ada" / FIRST)
    hand_in(
        tmp_path / "class" / f"=bo_{FIRST}",
        as_saved("tensor_bytes", arenalab.exercise("tensor_bytes").borrow()),
        "def broken(:",
        checking("back_to_back", 'back_to_back = arenalab.exercise("back_to_back").borrow()'),
        checking("floor", "def floor(buffers): raise NotImplementedError"),
        checking("chain_puzzle", "chain_puzzle = input()"),
    )
    (tmp_path / "class" / "cy.ipynb").write_text("<html>")

    assert main(["grade", str(tmp_path / "class"), "-o", str(tmp_path / "marks.csv")]) == 0
    assert list(csv.reader((tmp_path / "marks.csv").read_text().splitlines())) == [
        ["learner", "right", "1.1 tensor_bytes", "1.2 back_to_back", "1.3 floor", "1.4 chain_puzzle"],
        ["'=bo", "0", "wrong", "borrowed", "unsolved", "not run"],
        ["ada", "4", "right", "right", "right", "right"],
        ["cy", "0", "", "", "", ""],
    ]
    out, err = capsys.readouterr()
    assert "=bo     0     x   b   .   ?" in out
    assert "This runs the code in 3 notebooks" in err and "cannot be read as a notebook" in err


@pytest.mark.parametrize(
    ("cell", "seconds", "trouble"),
    [("while True: print('on')", 8, "stopped after 8 s, in code cell 3"), ("import os; os._exit(1)", 60, "3 ended")],
)
def test_a_cell_that_never_ends_costs_only_the_later_exercises(tmp_path, cell, seconds, trouble):
    right = [checking(name, arenalab.exercise(name).solution()) for name in ("align", "meets")]
    marks = marks_of(hand_in(tmp_path / "a.ipynb", right[0], cell, right[1]), seconds)
    assert marks.statuses == {"align": "right", "meets": "not run"} and trouble in marks.trouble


def test_whose_notebook_is_whose(tmp_path):
    names = ["ada/week 1/x", "Bo Li - 03-offsets", "03-offsets_cy (2)", "03-offsets-Copy1", "ada/.ipynb_checkpoints/x"]
    for name in names:
        hand_in(tmp_path / "di" / f"{name}.ipynb")
    assert sorted(handed_in([tmp_path / "di"]).values()) == ["Bo Li", "ada", "cy", "di"]
    with pytest.raises(UsageError, match="There is no absent"):
        handed_in([Path("absent")])


def test_the_better_of_two_attempts_counts():
    book = Gradebook()
    book.enter("ada", {"align": "right", "turn": "unsolved"})
    book.enter("ada", {"align": "wrong", "turn": "wrong"})
    assert book.rows == {"ada": {"align": "right", "turn": "wrong"}}


def test_the_table_is_not_written_over_a_notebook(tmp_path):
    before = (path := hand_in(tmp_path / "a.ipynb")).read_bytes()
    assert main(["grade", str(path), "-o", str(path)]) == 2 and path.read_bytes() == before


def test_solutions_are_not_written_over_a_learners_work(tmp_path):
    before = (path := hand_in(tmp_path / lessons()[-1].name)).read_bytes()
    assert main(["solutions", "-o", str(tmp_path)]) == 2
    assert list(tmp_path.iterdir()) == [path] and path.read_bytes() == before


def test_progress_reads_the_saved_verdicts(tmp_path, capsys):
    hand_in(tmp_path / "a.ipynb", as_saved("align", lambda *_: 1), as_saved("meets", lambda *_: True))
    hand_in(tmp_path / "b.ipynb", as_saved("align", lambda offset, step: offset + -offset % step))
    (tmp_path / "c.ipynb").write_text("[]")
    found = arenalab.progress(tmp_path)
    assert {name: s for name, s in found.statuses.items() if s != "unsolved"} == {"align": "right", "meets": "wrong"}
    assert main(["progress", str(tmp_path)]) == 0
    assert "✓ 3.1   · 3.2" in capsys.readouterr().out and "✗ 2.3" in found._repr_html_()
    assert main(["progress", str(tmp_path / "absent")]) == 2


def test_a_formula_after_a_semicolon_in_a_learners_name_stays_text():
    assert Gradebook({"bo;=1+1": {}}).to_csv().splitlines()[1] == "bo;'=1+1,0"
