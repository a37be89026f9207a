"""The commands of someone who gives the course, or takes it."""

import sys
from argparse import Namespace
from pathlib import Path
from shutil import get_terminal_size

import arenalab
from arenalab.common.files import Source, destination, write_atomically
from arenalab.common.wording import count, printable


def site(arguments: Namespace) -> bool:
    """Build the course as a site that runs in the browser, with nothing installed."""
    from arenalab.course.site.build import build_site

    folder = printable(str(build_site(Path(arguments.output), lambda stage: print(stage, flush=True))))
    print(f"Put {folder} on any web server. To try it here, open http://localhost:8000 after running")
    print(f'python -m http.server --bind 127.0.0.1 --directory "{folder}"')
    return False


def solutions(arguments: Namespace) -> bool:
    """Write the course's notebooks with every exercise solved."""
    from arenalab.course.solutions import write_solutions

    print(f"The solved notebooks are in {printable(str(write_solutions(Path(arguments.output))))}.")
    return False


def grade(arguments: Namespace) -> bool:
    """Run handed-in notebooks, and print a table of learner by exercise. This runs their code, with your rights."""
    from arenalab.course.gradebook import Gradebook
    from arenalab.course.grading import marks_of
    from arenalab.course.submissions import handed_in

    paths = [Path(path).expanduser() for path in arguments.notebooks]
    notebooks, book, done = handed_in(paths), Gradebook(), 0
    sources = [Source.at(path) for path in (*paths, *(each.path for each in notebooks)) if path.is_file()]
    output = arguments.output and destination(arguments.output, sources)
    print(f"This runs the code in {count(len(notebooks), 'notebook')}, as you, with no sandbox.", file=sys.stderr)
    try:
        for notebook, learner in notebooks.items():
            statuses, trouble = marks_of(notebook, arguments.seconds)
            book.enter(learner, statuses)
            done += 1
            outcome = f"{list(statuses.values()).count('right')} of {len(statuses)} right{trouble and '; '}{trouble}"
            print(printable(f"{done}/{len(notebooks)} {learner}, {notebook.path.name}: {outcome}."), file=sys.stderr)
    finally:
        left = list(notebooks.items())[done:]
        for notebook, learner in left:
            if learner in book.rows:
                book.enter(learner, dict.fromkeys(notebook.exercises, "not run"))
        if output and left and output.is_file():  # it may hold the whole class, from an earlier run
            output = output.with_suffix(f".partial{output.suffix}")
        if output and done:
            write_atomically(output, book.to_csv())
        if done:
            print(book.to_text(get_terminal_size().columns))
        if left:
            where = f" The marks so far are in {printable(str(output))}." if output and done else ""
            print(f"Stopped with {count(len(left), 'notebook')} still to mark.{where}", file=sys.stderr)
    return False


def progress(arguments: Namespace) -> bool:
    """Show which exercises are solved in your saved notebooks."""
    print(arenalab.progress(arguments.folder))
    return False
