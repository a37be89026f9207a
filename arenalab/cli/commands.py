"""What each command does. One returns True for a finding, and imports only what it needs."""

import json
import runpy
import sys
from argparse import ArgumentTypeError, Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

import arenalab
from arenalab.common.errors import UsageError
from arenalab.common.files import destination
from arenalab.common.wording import count, printable, size
from arenalab.graph.model import Model
from arenalab.settings import Settings

if TYPE_CHECKING:
    from arenalab.analysis.plans.verdict import Verdict


def lab(arguments: Namespace) -> bool:
    """Open JupyterLab on a copy of the course, or on a notebook that steps a model."""
    from arenalab.course.workspace import open_lab

    return open_lab(Path(arguments.folder), arguments.model, arguments.jupyter) != 0


def plan(arguments: Namespace) -> bool:
    """Report the arena's size, the peak node and what is alive there, and hold it to a budget."""
    from arenalab.analysis.plans.planning import unless_failed
    from arenalab.api.planning import advised, trace_for

    if arguments.others or arguments.shared:
        return _plan_several(arguments)
    model, budget = _model(arguments), arguments.budget
    trace = trace_for(model, arguments.invoke, **_options(arguments, model))
    is_users_doing = arguments.resize and not _has_budget(arguments)  # otherwise a failure is the answer
    found = advised(unless_failed(trace) if is_users_doing else trace)
    if arguments.json:
        over = {"budget_bytes": budget, "over_budget": found.needed_bytes > budget} if budget else {}
        print(json.dumps(found.to_dict() | over, indent=1))
    else:
        print(found.to_csv() if arguments.csv else f"{found}\n", end="")
    if (arguments.json or arguments.csv) and (_has_budget(arguments) or not found.verdict):
        print(found.verdict, file=sys.stderr)
    return _is_finding(found.verdict, arguments)


def _plan_several(arguments: Namespace) -> bool:
    if arguments.invoke:
        raise UsageError("Several models are planned, not run. Leave out --run.")
    if arguments.csv:
        raise UsageError("A CSV file holds one model's tensors. Plan each alone, or use --json.")
    models = _models(arguments)
    found = arenalab.plan(models, shared=arguments.shared, **_options(arguments, models[0]))
    _print(found, arguments)
    return _is_finding(found.verdict, arguments)


def costs(arguments: Namespace) -> bool:
    """Tabulate each layer's RAM, flash and multiply-accumulates."""
    model = _model(arguments)
    found = arenalab.costs(model, **_options(arguments, model))
    _print(found, arguments)
    return _is_finding(found.plan.verdict, arguments)


def check(arguments: Namespace) -> bool:
    """Find reads of overwritten or never-written bytes."""
    model = _model(arguments)
    options: dict[str, Any] = _options(arguments, model) | {"budget": None}  # which would bring in XNNPACK
    report = arenalab.check(model, **options)
    _print(report, arguments)
    return _judged_aside(model, arguments) or not report


def export(arguments: Namespace) -> bool:
    """Write the stepper as one page that works offline."""
    model = _model(arguments)
    output = destination(arguments.output, model.origin.sources)
    options, suffix = _options(arguments, model), output.suffix.lower()
    if suffix == ".svg":
        arenalab.to_svg(model, output, **options)
    elif suffix in (".json", ".csv"):
        found = arenalab.plan(model, **options)
        (found.to_json if suffix == ".json" else found.to_csv)(output)
    elif suffix in (".html", ".htm"):
        arenalab.to_html(model, output, values=arguments.values, **options)
    else:
        raise UsageError(f"Cannot tell what to write to {output}. End its name in .html, .svg, .json or .csv.")
    print(f"Wrote {printable(str(output))}.")
    return _judged_aside(model, arguments)


def optimize(arguments: Namespace) -> bool:
    """Shrink TFLite Micro's arena with a plan stored in the model."""
    source = _model(arguments) if arguments.model.startswith("example:") else arguments.model
    options = {"seconds": arguments.seconds, "overwrite": arguments.overwrite, "scratch": dict(arguments.scratch or ())}
    options |= {name: getattr(arguments, name) for name in ("target", "split", "budget", "extra_work")}
    result = arenalab.optimize(source, arguments.output, **options)
    _print(result, arguments)
    return _is_finding(result.verdict, arguments)


def firmware(arguments: Namespace) -> bool:
    """Write the C++ that loads models on a board, with the arena's size for that very code."""
    from arenalab.firmware.source import DoesNotRun

    models = _models(arguments)
    options = {name: getattr(arguments, name) for name in ("name", "shared", "overwrite")}
    try:
        written = arenalab.to_firmware(models, arguments.output, **options, **_options(arguments, models[0]))
    except DoesNotRun as finding:
        print(finding)
        return True
    print(written)
    return not written.verdict


def diagnose(arguments: Namespace) -> bool:
    """Explain an error in a board's log: the request that failed, and the size to use."""
    model, log = _model(arguments), " ".join(arguments.log)
    if log == "-":
        log = sys.stdin.buffer.read().decode(errors="replace").replace("\0", "")  # PowerShell saves UTF-16
    found = arenalab.diagnose(model, log, **_options(arguments, model))
    _print(found, arguments)
    return not found.is_confirmed


def pack(arguments: Namespace) -> bool:
    """Pack the buffers of a CSV file in minimalloc's format."""
    from arenalab.packing.command import pack_file

    with _status_line() as show:
        packing = pack_file(
            arguments.problem,
            arguments.output,
            arguments.capacity,
            arguments.seconds,
            lambda best: show(f"height {size(best.height)}, lower bound {size(best.lower_bound)}"),
            overwrite_input=arguments.overwrite,
        )
    missed = arguments.capacity is not None and packing.height > arguments.capacity
    bound = "which is proven best" if packing.proven else f"and none can be below {size(packing.lower_bound)}"
    print(f"The best plan found for {count(len(packing.offsets), 'buffer')} takes {size(packing.height)}, {bound}.")
    outcome = f"That is over the capacity of {size(arguments.capacity)}, so nothing was written." if missed else ""
    print(*filter(None, [packing.note, outcome or f"Wrote {printable(arguments.output)}."]), sep="\n")
    return missed


def course(arguments: Namespace) -> bool:
    """Write the course as static pages with working steppers."""
    from arenalab.course.pages import export_course

    print(f"Open {export_course(Path(arguments.output))} in a browser.")
    return False


def target_named(name: str) -> Any:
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


def _model(arguments: Namespace) -> Model:
    return _load(arguments.model)


def _models(arguments: Namespace) -> list[Model]:
    return [_load(given) for given in (arguments.model, *arguments.others)]


def _load(given: str) -> Model:
    name = given.removeprefix("example:")
    return arenalab.load(name if name == given else arenalab.example(name))


def _options(arguments: Namespace, model: Model) -> dict[str, Any]:
    given = {entry.name: getattr(arguments, entry.name, None) for entry in fields(Settings)}
    options = {
        name: dict(value) if isinstance(value, list) else value for name, value in given.items() if value is not None
    }
    if None in options.get("resize", ()):
        if len(model.main.inputs) != 1:
            raise UsageError(f"Say which input to resize, as INPUT=SHAPE. The inputs are {list(model.main.inputs)}.")
        options["resize"][model.main.inputs[0]] = options["resize"].pop(None)
    return options


def _has_budget(arguments: Namespace) -> bool:
    return bool(arguments.budget or getattr(arguments, "flash_budget", None))


def _is_finding(verdict: "Verdict", arguments: Namespace) -> bool:
    """With no budget nobody asked whether it fits, but that it does not run is never passed over."""
    return not verdict and (_has_budget(arguments) or verdict.outcome == "does not run")


def _judged_aside(model: Model, arguments: Namespace) -> bool:
    """For the commands whose output is something else. Returns whether the verdict is a finding."""
    verdict = arenalab.verdict(model, **_options(arguments, model))
    if (is_finding := _is_finding(verdict, arguments)) or _has_budget(arguments):
        print(verdict, file=sys.stderr)
    return is_finding


def _print(result: Any, arguments: Namespace) -> None:
    print(json.dumps(result.to_dict(), indent=1) if arguments.json else result)


@contextmanager
def _status_line() -> Iterator[Callable[[str], None]]:
    from tqdm import tqdm

    with tqdm(bar_format="{elapsed} {desc}", leave=False, disable=None) as line:  # None: only on a terminal
        yield line.set_description_str
