"""What each command does. One returns True for a finding, and imports only what it needs."""

import atexit
import gc
import json
import sys
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import arenalab
from arenalab.cli.feeding import run_of, tell_run
from arenalab.cli.given import model_of, models_of, options_of, settings_of, show
from arenalab.common.bulk import in_bulk
from arenalab.common.errors import UsageError
from arenalab.common.files import destination
from arenalab.common.wording import count, printable, size
from arenalab.graph.model import Model

if TYPE_CHECKING:
    from arenalab.analysis.plans.verdict import Verdict


def lab(arguments: Namespace) -> bool:
    """Open JupyterLab on a copy of the course, or on a notebook that steps a model."""
    from arenalab.course.workspace import open_lab

    return open_lab(Path(arguments.folder), arguments.model, arguments.jupyter) != 0


@in_bulk()
def plan(arguments: Namespace) -> bool:
    """Report the arena's size, the peak node and what is alive there, and hold it to a budget."""
    from arenalab.analysis.plans.planning import unless_failed
    from arenalab.api.planning import advised, plan_bundle, trace_for

    atexit.register(gc.freeze)  # Python would otherwise search the whole plan for garbage as it exits
    if arguments.by_target:
        return _plan_by_target(arguments)
    if arguments.others or arguments.shared:
        return _plan_several(arguments)
    is_about_one = arguments.invoke or arguments.input or arguments.resize or arguments.csv
    if not is_about_one and (bundle := plan_bundle(arguments.model, **settings_of(arguments))):
        show(bundle, arguments)
        return _is_finding(bundle.verdict, arguments)
    model, budget, run = model_of(arguments), arguments.budget, run_of(arguments)
    trace = trace_for(model, arguments.invoke, **run, **options_of(arguments, model))
    is_users_doing = arguments.resize and not _has_budget(arguments)  # otherwise a failure is the answer
    found = advised(unless_failed(trace) if is_users_doing else trace)
    if arguments.json:
        over = {"budget_bytes": budget, "over_budget": found.needed_bytes > budget} if budget else {}
        print(json.dumps(found.to_dict() | over, indent=1))
    else:
        print(found.to_csv() if arguments.csv else f"{found}\n", end="")
    if run:
        tell_run(trace, run, arguments)
    if (arguments.json or arguments.csv) and (_has_budget(arguments) or not found.verdict):
        print(found.verdict, file=sys.stderr)
    return _is_finding(found.verdict, arguments)


def _plan_by_target(arguments: Namespace) -> bool:
    if arguments.json or arguments.csv or arguments.invoke or arguments.input:
        raise UsageError("--by-target prints one table. For JSON, CSV or a run, choose a board with --target.")
    models = models_of(arguments)
    found = arenalab.plan(models, shared=arguments.shared, **options_of(arguments, models[0]))
    print(found.by_target)
    if is_finding := _is_finding(found.verdict, arguments):
        print(found.verdict, file=sys.stderr)
    return is_finding


def _plan_several(arguments: Namespace) -> bool:
    if arguments.invoke or arguments.input:
        raise UsageError("Several models are planned, not run. Leave out --run and --input.")
    if arguments.csv:
        raise UsageError("A CSV file holds one model's tensors. Plan each alone, or use --json.")
    models = models_of(arguments)
    found = arenalab.plan(models, shared=arguments.shared, **options_of(arguments, models[0]))
    show(found, arguments)
    return _is_finding(found.verdict, arguments)


def costs(arguments: Namespace) -> bool:
    """Tabulate each layer's RAM, flash and multiply-accumulates."""
    model = model_of(arguments)
    found = arenalab.costs(model, clock=arguments.clock, **options_of(arguments, model))
    show(found, arguments)
    return _is_finding(found.plan.verdict, arguments)


def check(arguments: Namespace) -> bool:
    """Find reads of overwritten or never-written bytes."""
    model, run = model_of(arguments), run_of(arguments)
    options: dict[str, Any] = options_of(arguments, model) | {"budget": None}  # which would bring in XNNPACK
    report = arenalab.check(model, **run, **options)
    show(report, arguments)
    if run:
        tell_run(report.trace, run, arguments)
    if not (report or _has_budget(arguments)):
        return True  # the verdict would only repeat the first fault
    return _judged_aside(model, run, arguments) or not report


def export(arguments: Namespace) -> bool:
    """Write the stepper as one page that works offline."""
    model = model_of(arguments)
    output = destination(arguments.output, model.origin.sources)
    options, run, suffix = options_of(arguments, model), run_of(arguments), output.suffix.lower()
    if suffix in (".html", ".htm"):
        trace = arenalab.record(model, **run, **options)
        arenalab.to_html(trace, output, values=arguments.values)
    elif suffix in (".svg", ".json", ".csv"):
        found = arenalab.plan(model, **run, **options)
        writers = {".json": found.to_json, ".csv": found.to_csv}
        writers.get(suffix, lambda path: arenalab.to_svg(found, path))(output)
        trace = found.outline
    else:
        raise UsageError(f"Cannot tell what to write to {output}. End its name in .html, .svg, .json or .csv.")
    print(f"Wrote {printable(str(output))}.")
    if run:
        tell_run(trace, run, arguments)
    return _judged_aside(model, run, arguments)


def optimize(arguments: Namespace) -> bool:
    """Shrink TFLite Micro's arena with a plan stored in the model."""
    source = model_of(arguments) if arguments.model.startswith("example:") else arguments.model
    names = "seconds", "overwrite", "target", "sdk", "overlap", "split", "budget", "extra_work", "reuse_inputs"
    options = {name: getattr(arguments, name) for name in names}
    result = arenalab.optimize(source, arguments.output, scratch=dict(arguments.scratch or ()), **options)
    show(result, arguments)
    return _is_finding(result.verdict, arguments)


def pack(arguments: Namespace) -> bool:
    """Pack the buffers of a CSV file in minimalloc's format."""
    from arenalab.packing.command import pack_file

    with _status_line() as tell:
        packing = pack_file(
            arguments.problem,
            arguments.output,
            arguments.capacity,
            arguments.seconds,
            lambda best: tell(f"height {size(best.height)}, lower bound {size(best.lower_bound)}"),
            overwrite_input=arguments.overwrite,
        )
    missed = arguments.capacity is not None and packing.height > arguments.capacity
    bound = "which is proven best" if packing.proven else f"and none can be below {size(packing.lower_bound)}"
    found = f"The best plan found for {count(len(packing.offsets), 'buffer')} takes {size(packing.height)}, {bound}."
    outcome = f"That is over the capacity of {size(arguments.capacity)}, so nothing was written." if missed else ""
    print(*filter(None, [packing.note, found, outcome or f"Wrote {printable(arguments.output)}."]), sep="\n")
    return missed


def course(arguments: Namespace) -> bool:
    """Write the course as static pages with working steppers."""
    from arenalab.course.pages import export_course

    print(f"Open {export_course(Path(arguments.output))} in a browser.")
    return False


def _has_budget(arguments: Namespace) -> bool:
    return bool(arguments.budget or getattr(arguments, "flash_budget", None))


def _is_finding(verdict: "Verdict", arguments: Namespace) -> bool:
    """With no budget, a lower bound is all that was asked for. That it does not run is never passed over."""
    return not verdict and (_has_budget(arguments) or verdict.outcome != "cannot tell")


def _judged_aside(model: Model, run: dict[str, Any], arguments: Namespace) -> bool:
    """For the commands whose output is something else. Returns whether the verdict is a finding."""
    verdict = arenalab.verdict(model, **run, **options_of(arguments, model))
    if (is_finding := _is_finding(verdict, arguments)) or _has_budget(arguments):
        print(verdict, file=sys.stderr)
    return is_finding


@contextmanager
def _status_line() -> Iterator[Callable[[str], None]]:
    from tqdm import tqdm

    with tqdm(bar_format="{elapsed} {desc}", leave=False, disable=None) as line:  # None: only on a terminal
        yield line.set_description_str
