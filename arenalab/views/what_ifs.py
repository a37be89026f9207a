"""Planning and running a stepper's model again with other options, and saying what that changed."""

from collections.abc import Hashable
from typing import Any

from arenalab.analysis.plans.planning import plan_of
from arenalab.analysis.record.recording import record_with
from arenalab.analysis.sanitizer.check import find_faults
from arenalab.common.wording import count, size
from arenalab.graph.model import Kind, Model, TensorId
from arenalab.settings import MICRO_ONLY, Settings
from arenalab.trace.events import InvokeFinished, InvokeStarted, Prepared
from arenalab.trace.trace import Trace

OF_ONE_RUNTIME = ("resize", "offsets", "delegate", "partitioner", *MICRO_ONLY)  # not carried over to the other

# Nothing is shared, moved or reused, so no read can go wrong.
FAULTLESS = {"preserve_all_tensors": True, "planner": "no_reuse", "lifetimes": None, "offsets": {}, "arena_size": None}

Run = dict[str, Any]  # the `inputs` and `invocations` of `record`


class WhatIfs:
    def __init__(self, model: Model, settings: Settings, run: Run) -> None:
        self.model, self.first_run = model, run
        self.original = record_with(model, settings, **run)
        self.run = run
        self._baselines = {settings.runtime: self.original}

    def attempt(self, settings: Settings, options: dict[str, Any], diagnosis: bool) -> tuple[Trace, dict[str, Any]]:
        """The trace with `options` changed, and a notice of the outcome. A refusal changes nothing."""
        run = self.run | {name: options.pop(name) for name in self.run.keys() & options}
        implied = "micro" if options.get("target") else "lite" if options.get("delegate") else settings.runtime
        runtime = options["runtime"] = Settings(options.get("runtime", implied)).runtime
        if runtime != settings.runtime:
            options = {name: getattr(self._first_settings(runtime), name) for name in OF_ONE_RUNTIME} | options
        trace = record_with(self.model, settings.but(**options), **run)
        notice = {} if trace.has_failed else self._notice(trace, run, diagnosis)  # the header tells of a failure
        self.run = run
        return trace, notice

    def reset(self) -> Trace:
        self.run = self.first_run
        return self.original

    def _first_settings(self, runtime: str) -> Settings:
        """Those that the stepper began with, as far as they hold for this runtime."""
        first = self.original.settings
        if runtime == first.runtime:
            return first
        return first.but(runtime=runtime, **{name: getattr(Settings(), name) for name in OF_ONE_RUNTIME})

    def _notice(self, trace: Trace, run: Run, diagnosis: bool) -> dict[str, Any]:
        """Against the same runtime with no what-if, in the figure that the header gives."""
        first = self._first_settings(trace.settings.runtime)
        if trace.settings == first and all(run[name] is self.first_run[name] for name in run):
            return {}
        if first.runtime not in self._baselines:
            self._baselines[first.runtime] = record_with(self.model, first, **self.first_run, inspects=False)
        baseline = self._baselines[first.runtime]
        if baseline.has_failed:
            return {"text": f"It no longer fails, and needs {size(plan_of(trace).needed_bytes)}."}
        before, after, was = plan_of(baseline).needed_bytes, plan_of(trace).needed_bytes, former_places(baseline, trace)
        need = f"stays at {size(after)}" if before == after else f"goes from {size(before)} to {size(after)}"
        outputs, is_bad = self._outputs(baseline, trace, run, diagnosis)
        moved = f"{count(len(was), 'tensor')} moved or changed size" if was else "no tensor moved"
        text = f"The need {need}, and {moved}. {outputs}"
        return {"text": text, "bad": is_bad, "was": was}

    def _outputs(self, baseline: Trace, trace: Trace, run: Run, diagnosis: bool) -> tuple[str, bool]:
        """What became of them, and whether that is bad news."""
        if not (trace.has_run and baseline.has_run):
            return "The outputs are not comparable, since none were computed.", False
        was_right, is_right = self._is_right(baseline, self.first_run), self._is_right(trace, run)
        if not is_right:
            return "The outputs are broken." if was_right else "The outputs are still broken.", True
        if diagnosis and find_faults(trace):
            return "The outputs are right in this run, but the plan has a fault, so on a device they may not be.", True
        if _digests(baseline, InvokeStarted) != _digests(trace, InvokeStarted):
            return "The outputs are not comparable, since the inputs differ, but they are right for these.", False
        if not was_right:
            return "The outputs are mended.", False
        if _digests(baseline, InvokeFinished) != _digests(trace, InvokeFinished):
            return "The outputs are not comparable: both are right, but the kernels round differently.", False
        return "The outputs hold.", False

    def _is_right(self, trace: Trace, run: Run) -> bool:
        """The right answer is that of the same kernels and inputs in a plan that cannot go wrong."""
        if not find_faults(trace):
            return True
        right = record_with(self.model, trace.settings.but(**FAULTLESS), **run, inspects=False)
        return _digests(right, InvokeFinished) == _digests(trace, InvokeFinished)


def counterparts(old: Trace, new: Trace) -> dict[TensorId, TensorId]:
    """Each tensor's id in the new trace, if it exists there. A temporary's changes as others come and go."""
    ids = {identity: id for id, identity in identities(new).items()}
    return {id: ids[identity] for id, identity in identities(old).items() if identity in ids}


def identities(trace: Trace) -> dict[TensorId, Hashable]:
    """A temporary goes by its name and its node's outputs, which hold whatever order the nodes run in."""
    temporaries = {
        sized.tensor: (sized.name, *(output.tensor for output in event.outputs))
        for _, event in trace.events(Prepared)
        for sized in event.temporaries
    }
    return {id: temporaries.get(id, id) for id in trace.labels}


def former_places(old: Trace, new: Trace) -> list[tuple[TensorId, int, int]]:
    """The tensors that end up elsewhere or with another size, each with its old offset and size."""
    before, after, found = old.state(-1), new.state(-1), []
    for was, now in counterparts(old, new).items():
        offset, tensor = before.offset(was), before.tensors[was]
        differs = (offset, tensor.bytes) != (after.offset(now), after.tensors[now].bytes)
        if offset is not None and tensor.kind is Kind.ARENA and differs:
            found.append((now, offset, tensor.bytes))
    return found


def _digests(trace: Trace, kind: type[InvokeStarted] | type[InvokeFinished]) -> list[list[int]]:
    """Of what the caller gives or gets at each invocation."""
    outermost = (event for number, event in trace.events(kind) if not trace.steps[number].depth)
    return [[value.digest for value in event.values.values()] for event in outermost]
