"""The files that a command runs its model on, and what the model answered."""

import sys
import warnings
from argparse import Namespace
from pathlib import Path
from typing import Any

import arenalab
from arenalab.cli.flags import tensor_named
from arenalab.common.errors import UsageError
from arenalab.trace.trace import Trace

HOW_TO_READ = ("mean", "std", "fit", "bgr", "sample_rate", "start")


def run_of(arguments: Namespace) -> dict[str, Any]:
    """The keyword `inputs`, if any file is given. Files with no name go to the inputs in order."""
    how = {name: value for name in HOW_TO_READ if (value := getattr(arguments, name))}
    if not arguments.input:
        if how:
            raise UsageError("Flags such as --mean say how to read a file. Give one with --input.")
        return {}
    from arenalab.analysis.record.inputs import InputWarning

    warnings.simplefilter("ignore", InputWarning)  # `tell_run` says what was assumed
    names, paths = zip(*map(_name_and_path, arguments.input), strict=True)
    files = tuple(arenalab.InputFile(path, **how) for path in paths)
    if any(names) and not (all(names) and len(set(names)) == len(names)):
        raise UsageError("Give each --input a name of its own, as in image=photo.jpg, or give none a name.")
    return {"inputs": dict(zip(map(tensor_named, names), files, strict=True)) if any(names) else files}


def _name_and_path(given: str) -> tuple[str, str]:
    name, _, path = given.partition("=")
    return (name, path) if path and not Path(given).exists() else ("", given)


def tell_run(trace: Trace, run: dict[str, Any], arguments: Namespace) -> None:
    """Beside JSON or CSV it goes to standard error."""
    from arenalab.analysis.record.inputs import input_notes

    is_data = getattr(arguments, "json", False) or getattr(arguments, "csv", False)
    lines = ["", *input_notes(trace, run["inputs"]), *arenalab.top_outputs(trace)]
    print(*lines, sep="\n", file=sys.stderr if is_data else sys.stdout)
