"""A trace told in sentences, one for each step, in the figures that the runtime weighed."""

from collections.abc import Iterator

from arenalab.analysis.explain import delegate_sentences, lite_sentences, micro_sentences  # noqa: F401  (they register)
from arenalab.analysis.explain.context import Context, Labels, sentence
from arenalab.common.wording import size
from arenalab.trace.micro_events import TailAllocated
from arenalab.trace.recorder import Step
from arenalab.trace.state import State
from arenalab.trace.trace import Trace


def narrate(trace: Trace, labels: Labels | None = None) -> Iterator[tuple[Step, State, str]]:
    """Every step with the state after it and its sentence, which calls tensors by `labels` if those are given."""
    for _, step, state in trace.replay():
        yield step, state, _told(Context(trace, step, state, labels or trace.labels))


def sentence_at(trace: Trace, number: int) -> str:
    step = trace.steps[number]
    return _told(Context(trace, step, trace.state(number), trace.labels))


def _told(c: Context) -> str:
    """Micro's allocation ends on a small request, and a reader who opens the plan there wants the result first."""
    text = sentence(c.step.event, c)
    if c.step is c.trace.steps[c.trace.allocated] and isinstance(c.step.event, TailAllocated):
        arena = c.state.arenas[0]
        return f"The plan is finished: the head takes {size(arena.high_water)} and the tail {size(arena.tail)}. {text}"
    return text
