"""The commands of someone who gives the course, or takes it."""

import sys
from argparse import Namespace
from pathlib import Path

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
    from arenalab.course.gradebook import Gradebook, handed_in
    from arenalab.course.grading import marks_of

    notebooks, book = handed_in(Path(path).expanduser() for path in arguments.notebooks), Gradebook()
    output = arguments.output and destination(arguments.output, map(Source.at, notebooks))
    print(f"This runs the code in {count(len(notebooks), 'notebook')}, as you, with no sandbox.", file=sys.stderr)
    for number, (notebook, learner) in enumerate(notebooks.items(), 1):
        statuses, trouble = marks_of(notebook, arguments.seconds)
        book.enter(learner, statuses)
        outcome = f"{list(statuses.values()).count('right')} of {len(statuses)} right{trouble and '; '}{trouble}"
        print(f"{number}/{len(notebooks)} {printable(str(notebook))}: {outcome}.", file=sys.stderr)
    print(book)
    if output:
        write_atomically(output, book.to_csv())
    return False


def progress(arguments: Namespace) -> bool:
    """Show which exercises are solved in your saved notebooks."""
    print(arenalab.progress(arguments.folder))
    return False
