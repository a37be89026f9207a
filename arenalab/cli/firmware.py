"""The commands of someone who takes a model to a board."""

import sys
from argparse import Namespace

import arenalab
from arenalab.cli import flags
from arenalab.cli.given import model_of, models_of, options_of, show


def add_commands(command: flags.AddCommand) -> None:
    written = command(firmware, flags.model, flags.others, flags.output("FOLDER", "where the source goes"))
    for add in (flags.target, flags.budgets, flags.variables, flags.scratch):
        add(written)
    written.add_argument("--name", help="for the files and the namespace (default: that of the model's file)")
    written.add_argument("--margin", type=flags.byte_size, metavar="SIZE", help="add this to each arena")
    written.add_argument("--section", metavar="NAME", help="the linker's section for the arena, or psram")
    written.add_argument("--input", dest="inputs", metavar="FILE", help="for SelfTest() (default: a made-up one)")
    written.add_argument("--overwrite", action="store_true", help="replace files even if they were edited")

    read = command(diagnose, flags.model, flags.target, flags.variables, flags.scratch, flags.json)
    read.add_argument("log", nargs="+", help="the line, in quotes, or - to read a whole log from standard input")
    read.add_argument("--arena-size", type=flags.byte_size, metavar="SIZE", help="of the arena that failed")


def firmware(arguments: Namespace) -> bool:
    """Write the C++ that loads models on a board, with the arena's size for that very code."""
    from arenalab.firmware.source import DoesNotRun

    models = models_of(arguments)
    options = {
        name: getattr(arguments, name) for name in ("name", "shared", "margin", "section", "inputs", "overwrite")
    }
    try:
        written = arenalab.to_firmware(models, arguments.output, **options, **options_of(arguments, models[0]))
    except DoesNotRun as finding:
        print(finding)
        return True
    print(written)
    return not written.verdict


def diagnose(arguments: Namespace) -> bool:
    """Explain an error from a board, a linker or LiteRT, and say what to change."""
    model, log = model_of(arguments), " ".join(arguments.log)
    if log == "-":
        log = sys.stdin.buffer.read().decode(errors="replace").replace("\0", "")  # PowerShell saves UTF-16
    found = arenalab.diagnose(model, log, **options_of(arguments, model))
    show(found, arguments)
    return not found.is_confirmed
