"""Asking a trace why. Every answer is a few sentences and the step at which to see it."""

from collections.abc import Sequence
from typing import Any

from typing_extensions import Unpack

from arenalab.analysis.explain.decisions import Answer, Decisions
from arenalab.analysis.explain.element import explain_element
from arenalab.analysis.explain.explanation import Explanation
from arenalab.analysis.explain.why_arena import ArenaQuestions
from arenalab.analysis.explain.why_delegate import DelegatedTensorQuestions, not_delegated
from arenalab.analysis.explain.why_tensor import TensorQuestions
from arenalab.analysis.plans.plan import Plan
from arenalab.analysis.plans.planning import plan_of
from arenalab.analysis.record.recording import record_with
from arenalab.analysis.sanitizer.check import Report, trace_of
from arenalab.analysis.sanitizer.faults import symptom
from arenalab.common.arguments import Count, checked
from arenalab.common.wording import count, size
from arenalab.graph.loading import ModelLike
from arenalab.graph.lookup import TensorLike
from arenalab.graph.model import Kind
from arenalab.options import RunOptions
from arenalab.trace.events import Invoked, PreparePaused
from arenalab.trace.trace import Trace

__all__ = ["Answer", "Why", "why"]


def why(model: ModelLike | Trace, **options: Unpack[RunOptions]) -> "Why":
    """Record a run, ready for questions. The options are those of `record`."""
    return Why(trace_of(model, options))


class Why:
    """The answers hold at the end of the trace. A tensor is given by name, index or id."""

    def __init__(self, trace: Trace) -> None:
        self.trace = trace
        self.report = Report(trace)
        decisions = Decisions(trace)
        questions = DelegatedTensorQuestions if trace.settings.delegate else TensorQuestions
        self._tensor = questions(self.report, decisions)
        self._arena = ArenaQuestions(self.report, decisions)

    def __repr__(self) -> str:
        return "\n".join(map(repr, self.diagnosis()))

    @property
    def plan(self) -> Plan:
        return self._arena.plan

    def offset(self, tensor: TensorLike) -> Answer:
        return self._tensor.offset(self.report.find(tensor))

    def not_shared(self, tensor: TensorLike) -> Answer:
        """Why it does not take over the bytes of one of its node's inputs."""
        return self._tensor.not_shared(self.report.find(tensor))

    def alive(self, tensor: TensorLike) -> Answer:
        """What keeps its bytes from being reused sooner."""
        return self._tensor.alive(self.report.find(tensor))

    def garbage(self, tensor: TensorLike) -> Answer:
        """Who reused its bytes, or which bad read it was computed from."""
        return self._tensor.garbage(self.report.find(tensor))

    def about(self, tensor: TensorLike) -> list[Answer]:
        """Those of the four answers above that apply to it."""
        return self._tensor.about(self.report.find(tensor))

    def value(self, tensor: TensorLike, element: int | Sequence[int] = 0) -> Explanation:
        """The inputs, weights and arithmetic behind one element, when the tensor was last computed."""
        id = self.report.find(tensor)
        steps = [number for number, event in self.trace.events(Invoked) if id in event.writes]
        return explain_element(self.trace, steps[-1] if steps else 0, id, element)

    @checked
    def not_delegated(self, node: Count, subgraph: Count = 0) -> Answer:
        """Why the delegate leaves a node to LiteRT, and the cure. The node has the number that the file gives it."""
        return not_delegated(self.trace, subgraph, node)

    def peak(self) -> Answer:
        """The node at which most bytes are alive, and whose they are."""
        return self._arena.peak()

    def floor(self) -> Answer:
        """How far the arena is above the bytes alive at the peak, and whether repacking can help."""
        return self._arena.floor()

    def second_run(self) -> Answer:
        """Why invoking again, with the inputs left as they are, gives another result."""
        return self._arena.second_run()

    def state(self) -> Answer:
        """The count, bytes and home of its variables."""
        return self._arena.carried_state()

    def offline_plan(self) -> Answer:
        """Which offsets the model fixes, which it leaves to the planner, and whether any live tensors collide."""
        return self._arena.offline_plan()

    def diagnosis(self) -> list[Answer]:
        """Two to four short lines: what is wrong, if anything, and then what the size is made of."""
        answers = self._trouble()
        if self.report.has_plan:
            answers += [self._arena.size(), self._arena.peak(brief=True)]
            answers += [self._arena.floor(brief=True)] if self._arena.layout.blocks else []
        elif len(answers) == 1:
            answers.append(Answer("How large is it?", "There is no plan, because allocation did not finish."))
        return answers[:4]

    def _trouble(self) -> list[Answer]:
        found, stopped, faults = [], self.trace.stopped, self.report.faults
        if stopped and stopped.failed:
            headline, _, details = stopped.reason.partition(". ")
            found.append(Answer("Why does it fail?", f"{headline.rstrip('.')}.", len(self.trace) - 1))
            found += [Answer("Why does it fail?", details, len(self.trace) - 1)] if details else []
        if faults:
            text = symptom(self.trace, self.report.audit.hazards[0])
            text = text if len(faults) == 1 else f"{text[:-1]} (the first of {count(len(faults), 'fault')})."
            found.append(Answer("Why is the result wrong?", text, faults[0].step, faults[0].tensor))
        return found

    def price_of_keeping(self, tensor: TensorLike) -> Answer:
        """Plan again with this tensor pinned, and again with every tensor preserved."""
        question, id = "What would keeping it cost?", self.report.find(tensor)
        name, state = self.trace.labels[id], self.report.audit.state.tensors[id]
        if state.owner is not None:
            return Answer(question, f"{name} is a kernel's working memory, which cannot be kept alone.", None, id)
        if state.kind not in (Kind.ARENA, Kind.WORKSPACE):
            return Answer(question, f"Keeping {name} costs nothing: its bytes are never reused.", None, id)
        now = self._replanned()
        alone = _price(now, self._replanned(keep=(*self.trace.settings.keep, id)))
        everything = _price(now, self._replanned(preserve_all_tensors=True))
        text = f"Keeping {name} alone {alone}. Keeping all tensors {everything}."
        write = self.report.audit.latest.get(id)
        return Answer(question, text, write.step if write else None, id)

    def _replanned(self, **changes: Any) -> int | str:
        """All that the model then needs, or why there is no plan."""
        settings = self.trace.settings.but(order=None, arena_size=None, **changes)  # the trace's model is in order
        must_run = any(self.trace.events(PreparePaused))
        trace = record_with(self.trace.model, settings, invocations=int(must_run), inspects=False)
        if trace.stopped and trace.stopped.failed:
            return trace.stopped.reason.rstrip(".")
        return plan_of(trace).needed_bytes


def _price(now: int | str, then: int | str) -> str:
    if isinstance(now, str) or isinstance(then, str):
        return f"has no plan: {now if isinstance(now, str) else then}"
    if then == now:
        return f"costs nothing ({size(now)} either way)"
    return f"{'costs' if then > now else 'saves'} {size(abs(then - now))} ({size(then)} instead of {size(now)})"
