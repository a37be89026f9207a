"""The commands' flags, and how their values are read."""

import re
from argparse import Action, ArgumentParser, ArgumentTypeError, BooleanOptionalAction, Namespace
from collections.abc import Callable, Sequence
from typing import Any

from arenalab import limits
from arenalab.cli import commands, teaching
from arenalab.common.errors import UsageError
from arenalab.common.sizes import parse_shape, parse_size
from arenalab.graph.lookup import TensorLike
from arenalab.packing.planners import PLANNERS

MODEL = "a .tflite file, a C array of one, a .task or .litertlm bundle (BUNDLE:NAME picks a model), or example:NAME"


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

    lab = command(commands.lab)
    lab.add_argument("model", nargs="?", help=MODEL)
    lab.add_argument("--folder", default="arenalab-course", help="where your copy is kept (default: %(default)s)")
    lab.add_argument("--jupyter", nargs="...", default=[], help="pass the remaining flags on to JupyterLab")

    plan = command(commands.plan, _model, _others, _settings, _json)
    plan.add_argument("--csv", action="store_true", help="print a row for each tensor")
    plan.add_argument("--run", dest="invoke", action="store_true", help="invoke once, and report that run's peak")

    command(commands.costs, _model, _settings, _json)
    command(commands.check, _model, _settings, _json)
    page = _output("PAGE.html", "or a name ending in .svg, .json or .csv")
    export = command(commands.export, _model, _settings, page)
    export.add_argument("--no-values", dest="values", action="store_false", help="leave tensors' values out of a page")

    optimize = command(
        commands.optimize,
        _model,
        _json,
        _output("OUT.tflite", "the model with its plan; a name ending in .h, .c or .cc gets a C array"),
        _search(10),
    )
    _target(optimize)
    _scratch(optimize)
    _strips(optimize)

    firmware = command(commands.firmware, _model, _others, _output("FOLDER", "where the source goes"))
    for add in (_target, _budgets, _variables, _scratch):
        add(firmware)
    firmware.add_argument("--name", help="for the files and the namespace (default: that of the model's file)")
    firmware.add_argument("--overwrite", action="store_true", help="replace files even if they were edited")

    diagnose = command(commands.diagnose, _model, _target, _variables, _scratch, _json)
    diagnose.add_argument("log", nargs="+", help="the line, in quotes, or - to read a whole log from standard input")
    diagnose.add_argument("--arena-size", type=_bytes, metavar="SIZE", help="of the arena that failed")

    pack = command(commands.pack, _output("OUT.csv", "the same rows with an offset column"), _search(30))
    pack.add_argument("problem", help="a CSV file with the columns id, lower, upper and size")
    pack.add_argument("--capacity", type=_bytes, metavar="SIZE", help="stop at this height (default: the lowest)")

    command(commands.course, _output("FOLDER", "where the pages go"))
    command(teaching.site, _output("FOLDER", "where the site goes"))
    command(teaching.solutions, _output("FOLDER", "where the notebooks go"))
    grade = command(teaching.grade)
    grade.add_argument("notebooks", nargs="+", metavar="NOTEBOOK", help="or a folder, with a folder for each learner")
    grade.add_argument("--seconds", type=_seconds, default=120, help="for each notebook (default: %(default)s)")
    grade.add_argument("-o", "--output", metavar="OUT.csv", help="write the table there too")
    progress = command(teaching.progress)
    progress.add_argument("folder", nargs="?", default="arenalab-course", help="default: %(default)s")
    return top


class _Version(Action):
    def __call__(self, parser: ArgumentParser, *_: Any) -> None:
        from importlib.metadata import version  # slow to import

        print(f"arenalab {version('arenalab')}")
        parser.exit()


def _model(command: ArgumentParser) -> None:
    command.add_argument("model", help=MODEL)
    command.add_argument("--limit", type=_limit, action="append", default=[], metavar="NAME=N", help="raise a limit")


def _others(command: ArgumentParser) -> None:
    command.add_argument("others", nargs="*", metavar="MODEL", help="Micro: more models for the same board")
    command.add_argument("--shared", action="store_true", help="put them all in one arena")


def _json(command: ArgumentParser) -> None:
    command.add_argument("--json", action="store_true", help="print JSON")


def _output(name: str, help: str) -> Callable[[ArgumentParser], Any]:
    return lambda command: command.add_argument("-o", "--output", required=True, metavar=name, help=help)


def _search(seconds: int) -> Callable[[ArgumentParser], None]:
    def add(command: ArgumentParser) -> None:
        command.add_argument("--seconds", type=_seconds, default=seconds, help="time limit (default: %(default)s)")
        command.add_argument("--overwrite", action="store_true", help="allow the output to be the input")

    return add


def _target(command: Any) -> None:
    help = "Micro on a board: cortex-m4, esp32-s3, rp2040, ..., or a .py file that defines TARGET"
    command.add_argument("--target", type=commands.target_named, metavar="NAME", help=help)


def _strips(command: ArgumentParser) -> None:
    add = command.add_argument
    add("--split", action=BooleanOptionalAction, help="let layers run in strips (default: only to meet a budget)")
    add("--budget", type=_bytes, metavar="SIZE", help="the cheapest rewrite that fits; exit 1 if none does")
    add("--extra-work", default="25%", metavar="SHARE", help="the most multiplications to add (default: 25%%)")


def _scratch(command: Any) -> None:
    help = "Micro: a vendor kernel's scratch bytes; repeatable"
    command.add_argument("--scratch", type=_node_bytes, action="append", metavar="NODE=SIZE", help=help)


def _variables(command: Any) -> None:
    add = command.add_argument
    add("--resource-variables", type=int, metavar="N", help="Micro: the slots in their table; 0 for no table")
    add("--variable-arena", metavar="SIZE", help="Micro: keep that table in an arena of this size, or auto")


def _budgets(command: Any) -> None:
    add = command.add_argument
    add("--budget", type=_bytes, metavar="SIZE", help="exit 1 unless it fits: 98304, 96k, 0x18000")
    add("--flash-budget", type=_bytes, metavar="SIZE", help="the same for the model's file")
    add("--accept-lower-bound", action="store_true", help="let it fit although a run may need more")


def _settings(command: ArgumentParser) -> None:
    group = command.add_argument_group("how to plan")
    add = group.add_argument
    _budgets(group)
    add("--runtime", choices=["lite", "micro"], help="default: lite")
    _target(group)
    add("--kernels", choices=["optimized", "reference"], help="whose temporaries (default: optimized)")
    add("--delegate", choices=["xnnpack", "none"], help="LiteRT: xnnpack with a budget, else none")
    add("--threads", dest="num_threads", type=int, metavar="N", help="default: 1")
    add("--resize", type=_resize, action="append", metavar="[INPUT=]SHAPE", help="such as 1x96x96x3; repeatable")
    add("--sharing", choices=["litert", "safe", "none"], help="default: litert")
    add("--preserve-all", dest="preserve_all_tensors", action="store_true", help="let no tensor die")
    add("--planner", choices=list(PLANNERS), help="instead of the runtime's own")
    add("--alignment", type=int, metavar="N", help="instead of 64 (Micro: 16)")
    add("--arena-size", type=_bytes, metavar="SIZE", help="Micro: allocate in this many bytes")
    add("--pointer-bits", type=int, choices=[64, 32], help="Micro: 32 stands for --target cortex-m-reference")
    _scratch(group)
    _variables(group)


def _bytes(text: str) -> int:
    try:
        return parse_size(text)
    except UsageError as error:
        raise ArgumentTypeError(str(error)) from None


def _seconds(text: str) -> float:
    if not re.fullmatch(r"\d*\.?\d+s?", text):
        raise ArgumentTypeError(f"{text!r} is not a time. Give seconds, such as 10 or 0.5.")
    return float(text.removesuffix("s"))


def _resize(text: str) -> tuple[TensorLike | None, list[int]]:
    """The input is a name, an index, or SUBGRAPH:INDEX for another signature's."""
    name, _, shape = text.rpartition("=")
    numbers = re.fullmatch(r"(?:(\d+):)?(\d+)", name)
    try:
        return (int(numbers[1] or 0), int(numbers[2])) if numbers else name or None, parse_shape(shape)
    except UsageError as error:
        raise ArgumentTypeError(str(error)) from None


def _node_bytes(text: str) -> tuple[int, int]:
    node, _, amount = text.partition("=")
    if not node.strip().isdecimal():
        raise ArgumentTypeError(f"{text!r} does not start with a node's number. Write it like 3=4096.")
    return int(node), _bytes(amount)


def _limit(text: str) -> tuple[str, int]:
    name, _, amount = text.partition("=")
    known = [name for name, value in vars(limits).items() if isinstance(value, int)]
    if name not in known:
        raise ArgumentTypeError(f"there is no limit {name!r}. Write NAME=N with one of {', '.join(known)}.")
    return name, _bytes(amount)
