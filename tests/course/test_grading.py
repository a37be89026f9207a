import csv
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_notebook, new_output

import arenalab
from arenalab.cli import main
from arenalab.common.errors import UsageError
from arenalab.course.gradebook import Gradebook
from arenalab.course.grading import marks_of
from arenalab.course.lesson_files import lessons
from arenalab.course.lessons import EXERCISES
from arenalab.course.submissions import Submission, handed_in
from arenalab.course.syllabus import syllabus
from arenalab.course.workspace import copy_course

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


def test_a_lesson_under_its_former_name_keeps_its_learner_and_its_marks(tmp_path):
    folder = tmp_path / "ada"
    old = hand_in(folder / "11-your-own-model.ipynb", as_saved("ready_to_ship", EXERCISES["ready_to_ship"].borrow()))
    saved = old.read_bytes()
    copy_course(folder)
    assert old.read_bytes() == saved and (folder / "16-your-own-model.ipynb").exists()
    assert set(handed_in([folder]).values()) == {"ada"}
    assert arenalab.progress(folder).statuses["ready_to_ship"] == "right"
    assert list(handed_in([hand_in(tmp_path / "Bo - 11-your-own-model.ipynb")]).values()) == ["Bo"]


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
    assert "=bo     0     xb.?" in out
    assert "This runs the code in 3 notebooks" in err and "cannot be read as a notebook" in err


@pytest.mark.parametrize(
    ("cell", "seconds", "trouble"),
    [("while True: print('on')", 8, "stopped after 8 s, in code cell 3"), ("import os; os._exit(1)", 60, "3 ended")],
)
def test_a_cell_that_never_ends_costs_only_the_later_exercises(tmp_path, cell, seconds, trouble):
    right = [checking(name, arenalab.exercise(name).solution()) for name in ("align", "meets")]
    path = hand_in(tmp_path / "a.ipynb", right[0], cell, right[1])
    marks = marks_of(Submission(path, path), seconds)
    assert marks.statuses == {"align": "right", "meets": "not run"} and trouble in marks.trouble


def test_odd_cells_and_display_settings_cost_no_marks(tmp_path):
    odd = [
        'get_ipython().ast_node_interactivity = "none"; get_ipython().display_formatter.active_types = []',
        'display({"text/plain": 3}, raw=True)',
        'arenalab.exercise("meets").status = object()',
    ]
    path = hand_in(tmp_path / "a.ipynb", *odd, checking("align", arenalab.exercise("align").solution()))
    assert marks_of(Submission(path, path), 60) == ({"align": "right"}, "")


@pytest.mark.skipif(os.name != "posix", reason="it sends a POSIX signal")
def test_an_interrupt_keeps_the_marks_so_far_and_an_earlier_table(tmp_path):
    right = checking("align", arenalab.exercise("align").solution())
    hand_in(tmp_path / "ada.ipynb", right)
    hand_in(tmp_path / "bo.ipynb", f"import os, time; os.kill(os.getppid(), {signal.SIGINT:d}); time.sleep(60)", right)
    (tmp_path / "marks.csv").write_text("earlier")
    command = [sys.executable, "-m", "arenalab", "grade", tmp_path, "-o", tmp_path / "marks.csv"]
    done = subprocess.run(command, capture_output=True, text=True, preexec_fn=hearing_interrupts)
    assert done.returncode == 130 and "1 notebook still to mark" in done.stderr and "Traceback" not in done.stderr
    assert "ada     1     +" in done.stdout and (tmp_path / "marks.csv").read_text() == "earlier"
    assert (tmp_path / "marks.partial.csv").read_text().splitlines()[1].startswith("ada,1,right")


def hearing_interrupts():
    """A job in the background is started with them ignored."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def a_class(folder, names):
    for name in names:
        hand_in(folder / f"{name}.ipynb", checking("meets" if "02-" in name else "align", ""))
    return folder


LAYOUTS = {
    "by hand": {
        "ada/week 1/x": "ada",
        "ada/week 1/x-Copy1": "ada",
        "ada/week 1/x (1)": "ada",
        "ada/.ipynb_checkpoints/x": None,
        "03-offsets_cy (2)": "cy",
        "03-offsets": "class",
    },
    "a folder around them": {"submissions/ada/03-offsets": "ada", "submissions/bo/03-offsets": "bo"},
    "renamed files": {"ada/answers": "ada", "bo/answers": "bo"},
    "by week": {"1/ada/02-lifetimes": "ada", "1/bo/02-x": "bo", "2/ada_03-offsets": "ada", "2/bo_03-offsets": "bo"},
    "Moodle": {
        "Ada Li_41_assignsubmission_file_/03-offsets": "Ada Li (41)",
        "Ada Li_52_assignsubmission_file/03-offsets": "Ada Li (52)",
        "Bo_7_assignsubmission_file_03-offsets": "Bo",
        "Bo_7_assignsubmission_file_again": "Bo",
    },
    "Canvas": {
        "liada_3409_2084902_03-offsets": "liada",
        "liada_3409_2084977_03-offsets-1": "liada",
        "wubo_LATE_3342_3948034_03-offsets": "wubo",
    },
    "not Canvas": {"hw_101_20240_ada": "hw_101_20240_ada", "hw_101_20240_bo": "hw_101_20240_bo"},
    "Blackboard": {
        "Lab_3_a_li_attempt_2026-01-31-02-51-33_03-offsets": "a_li",
        "Lab_3_b_li_attempt_2026-01-30-12-00-00_03-offsets": "b_li",
    },
    "Brightspace": {
        "12345-67890 - Ada Li-Wu - Jan 31, 2026 1159 PM - 03-offsets": "Ada Li-Wu",
        "12345-67890 - Ada Li-Wu - Feb 1, 2026 902 AM - 03-offsets": "Ada Li-Wu",
        "12399-67890 - Bo - Jan 30, 2026 100 PM/03-offsets": "Bo",
    },
    "GitHub Classroom": {"lab-submissions/lab-ada-li/n/03-offsets": "ada-li", "lab-submissions/lab-bo/n/x": "bo"},
    "nbgrader": {
        "submitted/ada/ps1/03-offsets": "ada",
        "submitted/bo/ps1/03-offsets": "bo",
        "source/ps1/03-offsets": None,
        "autograded/ada/ps1/03-offsets": None,
    },
    "Google Classroom": {"Lab 3/Ada Li - 03-offsets": "Ada Li", "Lab 3/03-offsets - Bo Wu": "Bo Wu"},
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_whose_notebook_is_whose(tmp_path, layout):
    folder = a_class(tmp_path / "class", LAYOUTS[layout])
    wanted = {folder / f"{name}.ipynb": learner for name, learner in LAYOUTS[layout].items() if learner}
    archive = Path(shutil.make_archive(folder, "zip", folder))
    for paths in ([folder], folder.iterdir(), [archive]):
        owners = handed_in(paths)
        assert {each.path: learner for each, learner in owners.items()} == wanted
        assert all(each.exercises for each in owners)


@pytest.mark.parametrize(
    "names",
    [
        ["03-offsets", "03-offsets (1)"],
        ["a/03-offsets", "a/03-offsets(1)", "b/03-offsets"],
        ["week 2/02-lifetimes", "week 2/02-lifetimes (1)", "week 3/03-offsets", "week 3/03-offsets (1)"],
        ["a/ada/03-offsets", "a/bo/03-offsets", "b/ada/03-offsets", "b/cy/03-offsets"],
        ["late/ada", "late/bo", "cy"],
        ["Bo_7_assignsubmission_file_/03-offsets", "Bo/03-offsets"],
    ],
)
def test_what_may_be_two_learners_is_refused(tmp_path, names):
    with pytest.raises(UsageError, match="Cannot tell whether"):
        handed_in([a_class(tmp_path, names)])


def test_a_missing_folder_is_named():
    with pytest.raises(UsageError, match="There is no absent"):
        handed_in([Path("absent")])


@pytest.mark.parametrize("learner", ["ada", "Ada Augusta King, Countess of Lovelace"])
def test_the_whole_course_fits_a_terminal(learner):
    marks = {task.name: "wrong" for lesson in syllabus() for task in lesson.tasks}
    *tables, legend = Gradebook({learner: marks}).to_text(80).split("\n\n")
    assert max(len(line) for part in (*tables, legend) for line in part.splitlines()) <= 80
    assert "".join(tables).count("x") == len(marks) and len(tables) == 2 + (learner != "ada")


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
