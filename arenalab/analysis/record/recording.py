"""Making a trace: plan a model, run it if it can be run, and keep every step."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from typing_extensions import Unpack

from arenalab.analysis.record.inputs import Inputs, arrays_for, by_invocation
from arenalab.analysis.record.prompt import Generator, Prompt
from arenalab.common.bulk import in_bulk
from arenalab.common.errors import KernelError, LimitError, UnsupportedError, UsageError
from arenalab.graph.loading import ModelLike, load
from arenalab.graph.model import Kind, Model
from arenalab.graph.order import reordered
from arenalab.lite.runtime import LiteRuntime
from arenalab.lite.support.nodes import is_users
from arenalab.options import Options
from arenalab.runtime.registry import only_builtin_kernels
from arenalab.runtime.subgraph import Runtime, Subgraph
from arenalab.runtime.walk import Walk
from arenalab.settings import Settings
from arenalab.trace.events import Started, Stopped
from arenalab.trace.marks import raising_line
from arenalab.trace.recorder import Recorder, TraceFull
from arenalab.trace.trace import Trace


def record(model: ModelLike, inputs: Inputs = None, invocations: int = 1, **options: Unpack[Options]) -> Trace:
    """Every step of planning `model` and invoking it, on `inputs` or else on seeded random ones.

    `inputs` is an array, a dictionary of arrays by tensor, a `Prompt`, or a list with one for each invocation.
    A failure of the model's own becomes the last step. The options are those of `Settings`.
    """
    return record_with(load(model), Settings().but(**options), inputs, invocations)


@in_bulk()
def record_with(
    model: Model,
    settings: Settings,
    inputs: Inputs = None,
    invocations: int = 1,
    compute: bool = True,
    inspects: bool = True,
) -> Trace:
    """Without `compute`, no memory is committed and the nodes are walked past, not run.

    Without `inspects`, steps lack their call stack and values, which only the stepper shows.
    """
    model = _as_invoked(model, settings)
    return _record(_factory(model, settings, inspects), by_invocation(inputs, invocations), compute)


def _as_invoked(model: Model, settings: Settings) -> Model:
    model = model.stored.entered(settings.signature)
    if settings.order is not None and model.entry:
        raise UsageError("Only the first subgraph can be put in another order. Leave out the order or the signature.")
    return model if settings.order is None else reordered(model, settings.order)


@in_bulk()
def record_outline(model: Model, settings: Settings) -> Trace:
    """As little as a plan needs, for every entry. The `whole` of each is recorded when it is first asked for."""
    if not _is_repeatable(model, settings):
        return record_with(model, settings, invocations=0, inspects=False)
    model = _as_invoked(model, settings)
    runtime = LiteRuntime(model, settings, Recorder(inspects=False, outlines=True), backed=False)

    def outline(entry: int) -> Trace:
        @in_bulk()
        def record_whole() -> Trace:
            with only_builtin_kernels():
                return _record(_factory(model, settings, inspects=False), [], compute=False, entry=entry)

        runtime.recorder.steps.clear()
        return replace(_attempt(runtime, [], entry), record_whole=record_whole)

    first = outline(model.entry)
    return replace(first, others=tuple(map(outline, _other_entries(first))))


def _is_repeatable(model: Model, settings: Settings) -> bool:
    """Whether only LiteRT's own planner and kernels have a say. A user's function may answer otherwise next time."""
    is_what_if = settings.planner or settings.offsets or settings.order or any(map(callable, vars(settings).values()))
    ops = {node.op for graph in model.stored.subgraphs for node in graph.nodes}
    return settings.runtime == "lite" and not (is_what_if or any(map(is_users, ops)))


def record_other_entries(trace: Trace) -> list[Trace]:
    """With an arena for each subgraph, another signature or an initializer is allocated only when it is called for."""
    if trace.others is not None:
        return list(trace.others)
    if not (entries := _other_entries(trace)):
        return []
    create = _factory(trace.model.stored, trace.settings, inspects=False)
    return [_record(create, [None] * (trace.has_run and is_called(trace, n)), True, n) for n in entries]


def is_called(trace: Trace, entry: int) -> bool:
    """With the option `signature`, the other signatures are not."""
    return trace.settings.signature is None or entry == trace.model.entry or entry not in trace.model.entries


def _other_entries(trace: Trace) -> list[int]:
    """A delegate packs the weights of every signature, even of one that is never called."""
    model, settings = trace.model.stored, trace.settings
    nodes = (node for graph in model.subgraphs for node in graph.nodes)
    wanted = model.entries | {callee for node in nodes if node.op == "CALL_ONCE" for callee in node.callees}
    if settings.platform.has_one_arena or len(wanted) == 1:
        return []
    begun = {step.subgraph for step in trace.steps if isinstance(step.event, Started)}
    return [entry for entry in sorted(wanted - begun) if settings.delegate or is_called(trace, entry)]


def _runtime_class(settings: Settings) -> type[Runtime]:
    if settings.runtime == "lite":
        return LiteRuntime
    from arenalab.micro.sizing.arena import SizedRuntime  # a plan for LiteRT does not wait for it

    return SizedRuntime


def _factory(model: Model, settings: Settings, inspects: bool) -> Callable[[bool], Runtime]:
    """Makes runtimes that record, with memory behind their arenas or without."""
    create = _runtime_class(settings).factory(model, settings)
    return lambda backed: create(Recorder(ends_run=True, inspects=inspects), backed)


def _record(create: Callable[[bool], Runtime], runs: list[Any], compute: bool, entry: int | None = None) -> Trace:
    """`runs` holds the inputs of each invocation. What cannot be computed is recorded again, without values."""
    why_not_run = ""
    if compute and runs:
        try:
            return _attempt(create(True), runs, entry)
        except (UnsupportedError, LimitError) as error:
            why_not_run = f"No values were computed. {error}"
    return _attempt(create(False), runs, entry, why_not_run)


def _attempt(runtime: Runtime, runs: list[Any], entry: int | None, why_not_run: str = "") -> Trace:
    """A failure of the model's own becomes the last step."""
    recorder, allocated = runtime.recorder, None
    entry = runtime.model.entry if entry is None else entry
    record = recorder.for_subgraph(entry)
    try:
        runtime.allocate_tensors(entry)
        allocated = len(recorder.steps) - 1
        if runtime.backed:
            _run(runtime.subgraphs[entry], runs)
        elif runs and (ending := " ".join(filter(None, [_walk(runtime, entry, len(runs)), why_not_run]))):
            record(Stopped(ending, failed=False))
    except TraceFull:
        pass
    except UnsupportedError:
        raise
    except KernelError as error:
        recorder.on = True
        record(Stopped(str(error), failed=True), raising_line(error))
    trace = runtime.trace(allocated)
    return trace if entry == trace.model.entry else replace(trace, model=replace(trace.model, entry=entry))


def _run(graph: Subgraph, runs: list[Any]) -> None:
    for seed, given in enumerate(runs):
        if isinstance(given, Prompt):
            Generator(graph.runtime, given).run()
            continue
        arrays = arrays_for(graph.runtime.model, graph.inputs, given, seed)
        graph.fit_inputs([array.shape for array in arrays])
        for tensor, array in zip(graph.inputs, arrays, strict=True):
            if tensor.kind is not Kind.CONSTANT:
                tensor.write(array)
        graph.invoke()


def _walk(runtime: Runtime, entry: int, invocations: int) -> str:
    """Returns why it stopped short, if it did."""
    walk = Walk(runtime.model, runtime.recorder.add)
    for step in runtime.recorder.steps:
        walk.learn(step)
    for _ in range(invocations):
        if (node := walk.through(entry)) is not None:
            return f"What follows node {node} is planned only once that node has run."
    return ""
