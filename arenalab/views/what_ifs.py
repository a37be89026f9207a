"""Planning and running a stepper's model again with other options, and saying what that changed."""

import warnings
from collections.abc import Collection, Hashable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from arenalab.analysis.compare.arithmetic import why_incomparable
from arenalab.analysis.explain.replay import record_watched
from arenalab.analysis.plans.planning import plan_of
from arenalab.analysis.record.inputs import InputWarning
from arenalab.analysis.record.recording import record_with
from arenalab.analysis.sanitizer.check import Report, find_faults
from arenalab.common.wording import count, listing, size
from arenalab.graph.lookup import find_tensor
from arenalab.graph.model import Kind, Model, TensorId
from arenalab.settings import HOW_IT_IS_CALLED, MICRO_ONLY, Settings
from arenalab.trace.events import InvokeFinished, InvokeStarted, Prepared
from arenalab.trace.trace import Trace

# Not carried over to the other.
OF_ONE_RUNTIME = ("resize", "offsets", "delegate", "partitioner", *HOW_IT_IS_CALLED, *MICRO_ONLY)

# Nothing is shared, moved or reused, so no read can go wrong.
FAULTLESS: dict[str, Any] = {
    "preserve_all_tensors": True,
    "planner": "no_reuse",
    "lifetimes": None,
    "offsets": {},
    "arena_size": None,
}

RUN = ("inputs", "invocations")  # the options of `record` that are no settings
OF_ANY_MODEL = ("runtime", "kernels", "target", "sdk", "delegate", "budget", "flash_budget", "accept_lower_bound")

Given = dict[str, Any]  # options as `record` takes them, so that a what-if means what the same call of `plan` does


def recorded(model: Model, options: Mapping[str, Any]) -> Trace:
    settings = Settings().but(**{name: value for name, value in options.items() if name not in RUN})
    with _quietly():
        return record_watched(model, settings, **_run(options))


def _run(options: Mapping[str, Any]) -> Given:
    return {name: options[name] for name in RUN if name in options}


@contextmanager
def _quietly() -> Iterator[None]:
    """The stepper itself says what it assumed of a file."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", InputWarning)
        yield


def combined(first: Given, options: Given, changes: Given) -> Given:
    """The options in force with some changed. Going back to a runtime brings back what was `first` given for it."""
    has_delegate = changes.get("delegate") not in (None, "none")
    implied = "micro" if changes.get("target") else "lite" if has_delegate else _runtime_of(options)
    runtime = Settings(changes.get("runtime", implied)).runtime
    if runtime != _runtime_of(options):
        own = {name: value for name, value in _first_on(first, runtime).items() if name in OF_ONE_RUNTIME}
        options = _without(options, OF_ONE_RUNTIME) | own
    return options | changes | {"runtime": runtime}


def _runtime_of(options: Given) -> str:
    return Settings().but(**{name: options.get(name) for name in ("runtime", "target", "sdk")}).runtime


def _first_on(first: Given, runtime: str) -> Given:
    """The options that a stepper began with, as far as they hold for this runtime."""
    return first if runtime == _runtime_of(first) else _without(first, OF_ONE_RUNTIME) | {"runtime": runtime}


class Variations:
    """A model's trace with the options that a stepper began with, and with others."""

    def __init__(self, model: Model, options: Given) -> None:
        self.model, self.first = model, options
        self.original = recorded(model, options)
        self.options = options
        self._baselines = {self.original.settings.runtime: self.original}

    def attempt(self, changes: Given, diagnosis: bool) -> tuple[Trace, dict[str, Any]]:
        """The trace with some options changed, and a notice of the outcome. A refusal changes nothing."""
        options = combined(self.first, self.options, changes)
        trace = recorded(self.model, options)
        notice = {} if trace.has_failed else self._notice(trace, options, diagnosis)  # the header tells of a failure
        self.options = options
        return trace, notice

    def reset(self) -> Trace:
        self.options = self.first
        return self.original

    def as_call(self) -> str:
        """Of `plan`, for the options in force and the graph `g`. A tensor goes by its number, which `g` keeps."""

        def code(value: Any) -> str:
            if isinstance(value, Mapping):
                return f"{{{', '.join(f'{code(key)}: {code(each)}' for key, each in value.items())}}}"
            if isinstance(value, list | tuple):
                return f"({''.join(f'{code(each)}, ' for each in value).rstrip()})"
            return getattr(value, "__name__", None) or repr(value)

        given = _without(self.options, RUN)
        for name in {"offsets", "resize"} & {name for name in given if given[name]}:
            given[name] = {find_tensor(self.model, t, self.original.labels): v for t, v in given[name].items()}
        arguments = "".join(f", {name}={code(value)}" for name, value in given.items() if value is not None)
        return f"arenalab.plan(g{arguments})"

    def for_another_model(self) -> tuple[Given, Given]:
        """The options that it begins with, and the what-ifs that stay in force until a reset."""
        first, now = (
            {name: each[name] for name in OF_ANY_MODEL if name in each} for each in (self.first, self.options)
        )
        first["runtime"] = self.original.settings.runtime
        return first, {name: value for name, value in now.items() if first.get(name) != value}

    def _notice(self, trace: Trace, options: Given, diagnosis: bool) -> dict[str, Any]:
        """Against the same runtime with no what-if, in the figure that the header gives."""
        runtime, first = trace.settings.runtime, _first_on(self.first, trace.settings.runtime)
        if runtime not in self._baselines:
            self._baselines[runtime] = recorded(self.model, first)
        baseline = self._baselines[runtime]
        if trace.settings == baseline.settings and all(options.get(name) is first.get(name) for name in RUN):
            return {}
        after = plan_of(trace).needed_bytes
        if baseline.has_failed:
            return {"text": f"It no longer fails, and needs {size(after)}."}
        before, was = plan_of(baseline).needed_bytes, former_places(baseline, trace)
        total = f"stays at {size(after)}" if before == after else f"goes from {size(before)} to {size(after)}"
        outputs, is_bad = self._outputs(baseline, trace, options, diagnosis)
        moved = f"{count(len(was), 'tensor')} moved or changed size" if was else "no tensor moved"
        return {"text": f"The total {total}, and {moved}. {outputs}", "bad": is_bad, "was": was}

    def _outputs(self, baseline: Trace, trace: Trace, options: Given, diagnosis: bool) -> tuple[str, bool]:
        """What became of them, and whether that is bad news."""
        if lost := _lost_pins(trace):
            return f"{listing(lost)} {'is' if len(lost) == 1 else 'are'} overwritten in spite of the pin.", True
        if not (trace.has_run and baseline.has_run):
            return "The outputs are not comparable, since none were computed.", False
        was_right, is_right = self._is_right(baseline, self.first), self._is_right(trace, options)
        if not is_right:
            return "The outputs are broken." if was_right else "The outputs are still broken.", True
        if find_faults(trace) and diagnosis:
            return "The outputs are right in this run, but the plan has a fault, so on a device they may not be.", True
        if _digests(baseline, InvokeStarted) != _digests(trace, InvokeStarted):
            return "The outputs are not comparable, since the inputs differ.", False
        if not was_right:
            return "The outputs are mended.", False
        if reason := why_incomparable(baseline, trace):
            return f"The plan does the outputs no harm. {reason}", False
        if _digests(baseline, InvokeFinished) != _digests(trace, InvokeFinished):
            return "The outputs are not comparable: both are right, but the kernels round differently.", False
        return "The outputs hold.", False

    def _is_right(self, trace: Trace, options: Given) -> bool:
        """The right answer is that of the same kernels and inputs in a plan that cannot go wrong."""
        if not find_faults(trace):
            return True
        with _quietly():
            right = record_with(self.model, replace(trace.settings, **FAULTLESS), **_run(options), inspects=False)
        return _digests(right, InvokeFinished) == _digests(trace, InvokeFinished)


def _without(options: Given, names: Collection[str]) -> Given:
    return {name: value for name, value in options.items() if name not in names}


def _lost_pins(trace: Trace) -> list[str]:
    """The tensors that were to be kept, and whose bytes a later write took all the same."""
    report, kept = Report(trace), (find_tensor(trace.model, tensor) for tensor in trace.settings.keep)
    return [trace.labels[id] for id in kept if (write := report.audit.latest.get(id)) and write.overwritten_by]


def counterparts(old: Trace, new: Trace) -> dict[TensorId, TensorId]:
    """Each tensor's id in the new trace, if it exists there. A temporary's changes as others come and go."""
    ids = {identity: id for id, identity in identities(new).items()}
    return {id: ids[identity] for id, identity in identities(old).items() if identity in ids}


def identities(trace: Trace) -> dict[TensorId, Hashable]:
    """A tensor goes by its label, since an edit renumbers it. A temporary goes by its name and its node's outputs."""
    labelled: dict[TensorId, Hashable] = {id: (id.subgraph, label) for id, label in trace.labels.items()}
    return labelled | {
        sized.tensor: (sized.name, *(labelled[output.tensor] for output in event.outputs))
        for _, event in trace.events(Prepared)
        for sized in event.temporaries
    }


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
