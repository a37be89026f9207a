"""The memory sanitizer: does every read find the bytes that were written for it?"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

from typing_extensions import Unpack

from arenalab.analysis.plans.card import BAD, GOOD, NEUTRAL, card
from arenalab.analysis.plans.layout import layout
from arenalab.analysis.plans.picture import thumbnail
from arenalab.analysis.plans.planning import plan_of
from arenalab.analysis.record.recording import is_called, record, record_other_entries, record_with
from arenalab.analysis.sanitizer.audit import Audit
from arenalab.analysis.sanitizer.delegates import delegate_notes
from arenalab.analysis.sanitizer.faults import Fault, author, faults_of, symptom
from arenalab.common.errors import KernelError, UsageError
from arenalab.common.obstacle import Weight, weighing
from arenalab.common.wording import count, listing, printable
from arenalab.graph.loading import ModelLike, load
from arenalab.graph.lookup import TensorLike, find_tensor
from arenalab.graph.model import Kind, TensorId
from arenalab.options import RunOptions
from arenalab.settings import Settings
from arenalab.trace.events import PreparePaused, Stopped
from arenalab.trace.trace import Trace

FORMAT_VERSION = 1  # of `to_dict`
FAULTS_SHOWN = 10  # in a report's text


def find_faults(trace: Trace) -> list[Fault]:
    return Report(trace).faults


def check(model: ModelLike | Trace, **options: Unpack[RunOptions]) -> "Report":
    """Find every read of overwritten or never-written bytes. The options are those of `record`.

    Nothing is computed unless you give inputs, or the model has sizes that only a run reveals.
    """
    if isinstance(model, Trace) or options.keys() & {"inputs", "invocations"}:
        trace = trace_of(model, options)
    else:
        model, settings = load(model), Settings().but(**options)
        trace = record_with(model, settings, compute=False)
        if any(trace.events(PreparePaused)):
            trace = record_with(model, settings, invocations=2)
        trace = _with_other_signatures(trace)
    report = Report(trace)
    if trace.stopped and not report.has_plan:
        raise KernelError(trace.stopped.reason)
    return report


def _with_other_signatures(trace: Trace) -> Trace:
    """Plan those too, after the main one. The report lists one that fails as unchecked."""
    if trace.stopped:
        return trace
    others = (other for other in record_other_entries(trace) if is_called(trace, other.model.entry))
    steps = (step for other in others for step in other.steps)
    return replace(trace, steps=(*trace.steps, *(step for step in steps if not isinstance(step.event, Stopped))))


def trace_of(model: ModelLike | Trace, options: Mapping[str, Any]) -> Trace:
    if not isinstance(model, Trace):
        return record(model, **options)
    if options:
        raise UsageError(f"A trace is already recorded, so it takes no {listing(options)}. Give the model instead.")
    return model


class Fate(NamedTuple):
    """What became of a tensor's latest value."""

    verdict: str  # "intact", "computed wrong", "overwritten later" or "not computed"
    text: str
    step: int | None  # the bad read or the overwriting, else the write itself


@dataclass(frozen=True, repr=False, eq=False)
class Report:
    trace: Trace

    def __bool__(self) -> bool:
        """False if it has faults, so that `assert check(model)` guards a build."""
        return not self.faults

    @cached_property
    def audit(self) -> Audit:
        return Audit(self.trace)

    @cached_property
    def faults(self) -> list[Fault]:
        return faults_of(self.audit)

    @cached_property
    def notes(self) -> list[str]:
        """What a delegate hides from the check, and whether one would change its findings."""
        return list(delegate_notes(self.audit))

    @cached_property
    def refusal(self) -> str:
        """Why the real runtime would not get as far as these reads. Empty if it would."""
        plan = plan_of(self.trace)
        stops = [] if self.trace.has_failed else weighing(plan.runtimes_obstacles, Weight.STOPS)
        return f"{printable(self.trace.model.name)} does not run on {plan.title}. {stops[0].text}" if stops else ""

    @property
    def has_plan(self) -> bool:
        """Whether AllocateTensors succeeded."""
        stopped = self.trace.stopped
        return not (stopped and stopped.failed and self.trace.allocated == len(self.trace) - 1)

    @property
    def unchecked(self) -> list[int]:
        """The subgraphs that were not followed to their end: nothing calls them, or their sizes await a run."""
        model = self.trace.model
        wanted = model.reached(model.entry) if self.trace.settings.signature else set(range(len(model.subgraphs)))
        return sorted(wanted - self.audit.finished)

    def fate(self, tensor: TensorLike) -> Fate:
        """Tell "computed wrong" from "computed right, overwritten later"."""
        trace, id = self.trace, self.find(tensor)
        name, write = trace.labels[id], self.audit.latest.get(id)
        if write is None:
            if self.audit.state.tensors[id].kind is Kind.CONSTANT:
                return Fate("intact", f"{name} is a constant in the model file, which nothing overwrites.", None)
            if self.audit.state.tensors[id].kind is Kind.WORKSPACE:
                text = f"{name} lies in the delegate's workspace, which any partition may reuse. No caller can read it."
                return Fate("overwritten later", text, None)
            return Fate("not computed", f"Nothing writes {name} in this run.", None)
        if hazard := write.spoiled_by:
            return Fate("computed wrong", f"{name} is computed from a bad read. {symptom(trace, hazard)}", hazard.step)
        if later := write.overwritten_by:
            given = write.node is None
            reuse = f"{author(trace, later)} reuses its bytes for {trace.labels[later.tensor]}"
            text = f"{name} is {'written' if given else 'computed'} right, but then {reuse}."
            return Fate("overwritten later", text, later.step)
        return Fate("intact", f"{name} still holds its value when the run ends.", write.step)

    def find(self, tensor: TensorLike) -> TensorId:
        """Like `find_tensor`, and also a temporary, by its id or its label."""
        return find_tensor(self.trace.model, tensor, self.trace.labels)

    def to_dict(self) -> dict[str, Any]:
        return {
            "format_version": FORMAT_VERSION,
            "runtime": self.trace.settings.runtime,
            "faults": [fault.to_dict() for fault in self.faults],
            "unchecked_subgraphs": self.unchecked,
            "refusal": self.refusal,
            "notes": self.notes,
        }

    def __repr__(self) -> str:
        faults = self.faults
        lines = [f"{count(len(faults), 'fault')}." if faults else "No faults: each read finds what was written for it."]
        if self.refusal:
            lines = [self.refusal, lines[0] if faults else "Apart from that, its plan has no faults."]
        for number, fault in enumerate(faults[:FAULTS_SHOWN], 1):
            lines += [f"{number}. {fault.text} (step {fault.step:,})", f"   {fault.cure}"]
        if len(faults) > FAULTS_SHOWN:
            lines.append(f"The other {len(faults) - FAULTS_SHOWN:,} are in .faults (on the command line, --json).")
        if self.unchecked:
            why = self.trace.stopped.reason if self.trace.stopped else "This run does not get there."
            lines.append(f"Not checked to the end: subgraph {listing(map(str, self.unchecked))}. {why}")
        return "\n".join(lines + self.notes)

    def _repr_html_(self) -> str:
        marked = [tensor for fault in self.faults for tensor in (fault.tensor, fault.writer) if tensor]
        title = "Offsets over nodes" + (", with the bytes at fault outlined" if marked else "")
        pictures = [thumbnail(self.trace, layout(self.trace, self.audit.state), title, marked=marked)]
        return card(repr(self), pictures, BAD if self.faults else NEUTRAL if self.unchecked or self.refusal else GOOD)
