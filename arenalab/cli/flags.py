"""The flags that several commands have, and how their values are read."""

import re
import runpy
from argparse import ArgumentParser, ArgumentTypeError, BooleanOptionalAction
from collections.abc import Callable
from typing import Any

import arenalab
from arenalab import limits
from arenalab.common.errors import UsageError
from arenalab.common.sizes import parse_shape, parse_size
from arenalab.common.wording import printable
from arenalab.graph.lookup import TensorLike
from arenalab.packing.planners import PLANNERS
from arenalab.settings import SDK_NAMES

AddCommand = Callable[..., ArgumentParser]  # takes the function that runs it, and the groups of its flags

MODEL = "a .tflite file, a C array of one, a .task or .litertlm bundle (BUNDLE:NAME picks a model), or example:NAME"


def model(command: ArgumentParser) -> None:
    command.add_argument("model", help=MODEL)
    command.add_argument("--limit", type=_limit, action="append", default=[], metavar="NAME=N", help="raise a limit")


def others(command: ArgumentParser) -> None:
    command.add_argument("others", nargs="*", metavar="MODEL", help="Micro: more models for the same board")
    command.add_argument("--shared", action="store_true", help="put them all in one arena")


def json(command: ArgumentParser) -> None:
    command.add_argument("--json", action="store_true", help="print JSON")


def output(name: str, help: str) -> Callable[[ArgumentParser], Any]:
    return lambda command: command.add_argument("-o", "--output", required=True, metavar=name, help=help)


def search(seconds: int) -> Callable[[ArgumentParser], None]:
    def add(command: ArgumentParser) -> None:
        command.add_argument("--seconds", type=duration, default=seconds, help="time limit (default: %(default)s)")
        command.add_argument("--overwrite", action="store_true", help="allow the output to be the input")

    return add


def target(command: Any) -> None:
    help = "Micro on a board: cortex-m4, esp32-s3, rp2040, ..., or a .py file that defines TARGET"
    command.add_argument("--target", type=_target_named, metavar="NAME", help=help)
    command.add_argument("--sdk", choices=SDK_NAMES, help="whose copy of Micro (default: the board's usual one)")


def rewrites(command: ArgumentParser) -> None:
    add = command.add_argument
    work = "the most that strips may add: instructions on cortex-m4, else multiplications (default: 25%%)"
    overlap = "let outputs overlap inputs, for one --target's kernels (default: only to meet a budget)"
    add("--overlap", action=BooleanOptionalAction, help=overlap)
    add("--split", action=BooleanOptionalAction, help="let layers run in strips (default: only to meet a budget)")
    add("--budget", type=byte_size, metavar="SIZE", help="the cheapest rewrite that fits; exit 1 if none does")
    add("--extra-work", default="25%", metavar="SHARE", help=work)
    add("--reuse-inputs", action="store_true", help="let the plan overwrite an input that survived an Invoke")


def scratch(command: Any) -> None:
    help = "Micro: a vendor kernel's scratch bytes; repeatable"
    command.add_argument("--scratch", type=_node_bytes, action="append", metavar="NODE=SIZE", help=help)


def variables(command: Any) -> None:
    add = command.add_argument
    add("--resource-variables", type=int, metavar="N", help="Micro: the slots in their table; 0 for no table")
    add("--variable-arena", metavar="SIZE", help="Micro: keep that table in an arena of this size, or auto")


def budgets(command: Any) -> None:
    add = command.add_argument
    add("--budget", type=byte_size, metavar="SIZE", help="exit 1 unless it fits: 98304, 96k, 0x18000")
    add("--flash-budget", type=byte_size, metavar="SIZE", help="the same for the model's file")
    add("--accept-lower-bound", action="store_true", help="let it fit although a run may need more")


def settings(command: ArgumentParser) -> None:
    group = command.add_argument_group("how to plan")
    add = group.add_argument
    budgets(group)
    add("--runtime", choices=["lite", "micro"], help="default: lite")
    target(group)
    add("--kernels", choices=["optimized", "reference"], help="whose temporaries (default: optimized)")
    add("--delegate", choices=["xnnpack", "none"], help="LiteRT: xnnpack with a budget, else none")
    add("--signature", metavar="KEY", help="LiteRT: the only one that is used")
    add("--external", type=_external, metavar="io|NAME,...", help="LiteRT: the tensors in the caller's own buffers")
    add("--same-buffer", type=_same_buffer, metavar="cache|IN=OUT,...", help="LiteRT: one buffer as input and output")
    add("--threads", dest="num_threads", type=int, metavar="N", help="default: 1")
    add("--resize", type=_resize, action="append", metavar="[INPUT=]SHAPE", help="such as 1x96x96x3; repeatable")
    add("--sharing", choices=["litert", "safe", "none"], help="default: litert")
    add("--preserve-all", dest="preserve_all_tensors", action="store_true", help="let no tensor die")
    add("--planner", choices=list(PLANNERS), help="instead of the runtime's own")
    add("--alignment", type=int, metavar="N", help="instead of 64 (Micro: 16)")
    add("--arena-size", type=byte_size, metavar="SIZE", help="Micro: allocate in this many bytes")
    add("--pointer-bits", type=int, choices=[64, 32], help="Micro: 32 stands for --target cortex-m-reference")
    scratch(group)
    variables(group)


def inputs(command: ArgumentParser) -> None:
    add = command.add_argument_group("what to run it on").add_argument
    add("--input", action="append", default=[], metavar="[NAME=]FILE", help="an image, a WAV or an .npy; repeatable")
    add("--mean", type=float, nargs="+", metavar="X", help="the model is given (pixel - mean) / std")
    add("--std", type=float, nargs="+", metavar="X", help="like --mean, one number or one for each channel")
    add("--crop", dest="fit", action="store_const", const="crop", help="cut an image to shape instead of stretching it")
    add("--bgr", action="store_true", help="the model takes blue first")
    add("--sample-rate", type=int, metavar="HZ", help="the model's (default: by its metadata, or 16000)")
    add("--start", type=duration, metavar="SECONDS", help="where in the sound to begin")


def byte_size(text: str) -> int:
    try:
        return parse_size(text)
    except UsageError as error:
        raise ArgumentTypeError(str(error)) from None


def duration(text: str) -> float:
    if not re.fullmatch(r"\d*\.?\d+s?", text):
        raise ArgumentTypeError(f"{text!r} is not a time. Give seconds, such as 10 or 0.5.")
    return float(text.removesuffix("s"))


def tensor_named(text: str) -> TensorLike:
    """A name, an index, or SUBGRAPH:INDEX for another signature's."""
    numbers = re.fullmatch(r"(?:(\d+):)?(\d+)", text)
    return (int(numbers[1] or 0), int(numbers[2])) if numbers else text


def _resize(text: str) -> tuple[TensorLike | None, list[int]]:
    name, _, shape = text.rpartition("=")
    try:
        return tensor_named(name) if name else None, parse_shape(shape)
    except UsageError as error:
        raise ArgumentTypeError(str(error)) from None


def _external(text: str) -> str | tuple[TensorLike, ...]:
    return text if text == "io" else tuple(map(tensor_named, text.split(",")))


def _same_buffer(text: str) -> str | dict[TensorLike, TensorLike]:
    pairs = [pair.split("=") for pair in text.split(",")]
    if text != "cache" and any(len(pair) != 2 for pair in pairs):
        raise ArgumentTypeError(f"{text!r} pairs no input with an output. Write INPUT=OUTPUT, or cache.")
    return text if text == "cache" else {tensor_named(input): tensor_named(output) for input, output in pairs}


def _node_bytes(text: str) -> tuple[int, int]:
    node, _, amount = text.partition("=")
    if not node.strip().isdecimal():
        raise ArgumentTypeError(f"{text!r} does not start with a node's number. Write it like 3=4096.")
    return int(node), byte_size(amount)


def _limit(text: str) -> tuple[str, int]:
    name, _, amount = text.partition("=")
    known = [name for name, value in vars(limits).items() if isinstance(value, int)]
    if name not in known:
        raise ArgumentTypeError(f"there is no limit {name!r}. Write NAME=N with one of {', '.join(known)}.")
    return name, byte_size(amount)


def _target_named(name: str) -> Any:
    """A name is passed on as it is. A Python file is run, for the target that it defines."""
    if not name.endswith(".py"):
        return name
    try:
        found = runpy.run_path(name).get("TARGET")
    except Exception as error:  # whatever the user's own code raises
        raise ArgumentTypeError(f"cannot run {printable(name)}: {type(error).__name__}: {error}") from None
    if not isinstance(found, arenalab.Target):
        raise ArgumentTypeError(f"{printable(name)} has no target. Add TARGET = arenalab.target(NAME).derive(...).")
    return found
