"""The commands, each with its flags."""

from argparse import Action, ArgumentParser, BooleanOptionalAction, Namespace
from collections.abc import Callable, Sequence
from typing import Any

from arenalab.cli import commands, firmware, flags, opening, teaching


def parse(words: Sequence[str] | None) -> Namespace:
    """More models may follow the flags, which argparse allows only in later versions of Python."""
    arguments, left = parser().parse_known_args(words)
    if left and (not hasattr(arguments, "others") or any(word.startswith("-") for word in left)):
        return parser().parse_args(words)  # for its error
    if left:
        arguments.others = [*arguments.others, *left]
    return arguments


def parser() -> ArgumentParser:
    top = ArgumentParser(
        prog="arenalab",
        description="How large a model's arena must be on LiteRT and TFLite Micro, and why.",
        epilog="Exit status: 0 fine, 1 a finding (does not fit, does not run, cannot tell, a fault, no packing found), "
        "2 bad input or usage.",
    )
    top.add_argument("--version", action=_Version, nargs=0, help="print the version and exit")
    subparsers = top.add_subparsers(required=True, metavar="COMMAND")

    def command(run: Callable[..., Any], *groups: Callable[[ArgumentParser], None]) -> ArgumentParser:
        added = subparsers.add_parser(run.__name__, help=run.__doc__, description=run.__doc__)
        added.set_defaults(run=run)
        for add in groups:
            add(added)
        return added

    opening.add_command(command)
    lab = command(commands.lab)
    lab.add_argument("model", nargs="?", help=flags.MODEL)
    lab.add_argument("--folder", default="arenalab-course", help="where your copy is kept (default: %(default)s)")
    lab.add_argument("--jupyter", nargs="...", default=[], help="pass the remaining flags on to JupyterLab")

    plan = command(commands.plan, flags.model, flags.others, flags.settings, flags.inputs, flags.json)
    plan.add_argument("--csv", action="store_true", help="print a row for each tensor")
    plan.add_argument("--by-target", action="store_true", help="Micro: print what it needs on each board instead")
    plan.add_argument("--run", dest="invoke", action="store_true", help="invoke once, and report that run's peak")

    costs = command(commands.costs, flags.model, flags.settings, flags.json)
    costs.add_argument("--clock", metavar="MHZ", help="cortex-m4: give the least time at this clock too")
    command(commands.check, flags.model, flags.settings, flags.inputs, flags.json)
    page = flags.output("PAGE.html", "or a name ending in .svg, .json or .csv")
    export = command(commands.export, flags.model, flags.settings, flags.inputs, page)
    values = "preview the values that were computed with weights too, or none at all"
    export.add_argument("--values", action=BooleanOptionalAction, help=values)

    optimize = command(
        commands.optimize,
        flags.model,
        flags.json,
        flags.output("OUT.tflite", "the model with its plan; a name ending in .h, .c or .cc gets a C array"),
        flags.search(10),
    )
    flags.target(optimize)
    flags.scratch(optimize)
    flags.rewrites(optimize)

    firmware.add_commands(command)

    pack = command(commands.pack, flags.output("OUT.csv", "the same rows with an offset column"), flags.search(30))
    pack.add_argument("problem", help="a CSV file with the columns id, lower, upper and size")
    pack.add_argument(
        "--capacity", type=flags.byte_size, metavar="SIZE", help="stop at this height (default: the lowest)"
    )

    command(commands.course, flags.output("FOLDER", "where the pages go"))
    command(teaching.site, flags.output("FOLDER", "where the site goes"))
    command(teaching.solutions, flags.output("FOLDER", "where the notebooks go"))
    grade = command(teaching.grade)
    grade.add_argument("notebooks", nargs="+", metavar="NOTEBOOK", help="or a folder, with a folder for each learner")
    grade.add_argument("--seconds", type=flags.duration, default=120, help="for each notebook (default: 120)")
    grade.add_argument("-o", "--output", metavar="OUT.csv", help="write the table there too")
    progress = command(teaching.progress)
    progress.add_argument("folder", nargs="?", default="arenalab-course", help="default: %(default)s")
    return top


class _Version(Action):
    def __call__(self, parser: ArgumentParser, *_: Any) -> None:
        from importlib.metadata import version  # slow to import

        print(f"arenalab {version('arenalab')}")
        parser.exit()
