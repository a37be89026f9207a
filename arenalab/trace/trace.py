"""A finished recording. It is a value: going to any step, forwards or backwards, runs nothing again."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeVar

from arenalab.common.arguments import checked
from arenalab.common.bulk import in_bulk
from arenalab.common.errors import OutOfRangeError
from arenalab.common.wording import printable
from arenalab.graph.in_place import InPlace
from arenalab.graph.lookup import labels
from arenalab.graph.model import Model, TensorId
from arenalab.settings import Settings
from arenalab.trace.events import Borrowed, Event, InvokeFinished, Prepared, Stopped
from arenalab.trace.recorder import Step
from arenalab.trace.state import State

E = TypeVar("E", bound=Event)

Column = tuple[int, int | None]  # a subgraph and a node, or None for the moment before its first node


@dataclass(frozen=True, repr=False, eq=False)
class Trace:
    model: Model
    settings: Settings
    steps: tuple[Step, ...]
    allocated: int  # the step at which the first AllocateTensors, after any resize, is complete
    timeline: tuple[Column, ...] = ()  # Micro: what each planner step stands for
    overlaps: Mapping[str, InPlace | None] = field(default_factory=dict)  # what each operator's kernel bore, then
    record_whole: Callable[[], "Trace"] | None = None  # if this is only an outline
    others: tuple["Trace", ...] | None = None  # an outline comes with those of the model's other entries

    def __len__(self) -> int:
        return len(self.steps)

    def __repr__(self) -> str:
        return f"<Trace of {self.model.name!r}: {len(self)} steps>"

    @cached_property
    def whole(self) -> "Trace":
        """With a step for every decision."""
        return self.record_whole() if self.record_whole else self

    @cached_property
    def final(self) -> State:
        """The state after the last step. All who ask share it, so none may change it."""
        return self.state(-1)

    def initial_state(self) -> State:
        return State(self.model, self.settings.platform)

    @checked
    def number(self, step: int) -> int:
        """A negative one counts from the end, as in a list."""
        if not -len(self) <= step < len(self):
            raise OutOfRangeError(f"There is no step {step}: this trace has steps 0 to {len(self) - 1}.")
        return step % len(self)

    @in_bulk()
    def state(self, step: int) -> State:
        """The state once step number `step` has happened."""
        state = self.initial_state()
        for earlier in self.steps[: self.number(step) + 1]:
            state.apply(earlier)
        return state

    def high_water(self, step: int) -> int:
        """That of the main arena, as `state` has it. Only the last change counts, so this looks back no further."""
        for earlier in reversed(self.steps[: self.number(step) + 1]):
            if earlier.subgraph == self.model.entry or self.settings.platform.has_one_arena:
                changed = {name: value for tensor, name, value in earlier.event.changes() if tensor is None}
                if "high_water" in changed:
                    return changed["high_water"]
        return 0

    def replay(self) -> Iterator[tuple[int, Step, State]]:
        """Every step with its number and the state after it. The state is one object, changed as it goes."""
        state = self.initial_state()
        for number, step in enumerate(self.steps):
            state.apply(step)
            yield number, step, state

    def events(self, kind: type[E]) -> Iterator[tuple[int, E]]:
        """The events of one kind, with their step numbers."""
        return ((number, step.event) for number, step in enumerate(self.steps) if isinstance(step.event, kind))

    @property
    def stopped(self) -> Stopped | None:
        last = self.steps[-1].event
        return last if isinstance(last, Stopped) else None

    @property
    def has_failed(self) -> bool:
        return bool(self.stopped and self.stopped.failed)

    @cached_property
    def has_run(self) -> bool:
        """Whether an invocation was computed to its end, as against walked past."""
        return any(event.values and not self.steps[number].depth for number, event in self.events(InvokeFinished))

    def columns(self, arena: int) -> tuple[Column, ...]:
        """The moments that an arena's lifetimes count."""
        nodes = self.model.subgraphs[arena].nodes
        return self.timeline or tuple((arena, node) for node in range(len(nodes))) or ((arena, None),)

    @cached_property
    def labels(self) -> dict[TensorId, str]:
        """A short name for every tensor, temporaries included."""
        return labels(self.model) | {
            sized.tensor: f"{printable(sized.name)}@{event.node}"
            for _, event in self.events(Prepared)
            for sized in event.temporaries
        }

    @cached_property
    def buffers(self) -> dict[TensorId, int]:
        """The tensors that end up in the caller's buffers, each with the number of its buffer."""
        return {event.tensor: event.buffer for _, event in self.events(Borrowed) if event.buffer is not None}

    @cached_property
    def purposes(self) -> dict[TensorId, str]:
        """What vendors' scratch buffers are for."""
        from arenalab.trace.micro_events import ScratchExplained  # a plan for LiteRT does not wait for Micro's events

        return {event.tensor: event.purpose for _, event in self.events(ScratchExplained)}

    def node_label(self, subgraph: int, node: int) -> str:
        where = f" of subgraph {subgraph}" if subgraph else ""
        found = self.model.subgraphs[subgraph].nodes[node]
        moved = f", {found.stored} in the file" if isinstance(found.stored, int) and found.stored != node else ""
        return f"node {node} ({printable(found.op)}{moved}){where}"

    def stored_label(self, subgraph: int, stored: int) -> str:
        """Of a node as the file numbers it, whatever a delegate has made of it."""
        where = f" of subgraph {subgraph}" if subgraph else ""
        return f"node {stored} ({printable(self.model.stored.subgraphs[subgraph].nodes[stored].op)}){where}"
