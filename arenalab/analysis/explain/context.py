"""What a sentence may refer to, and the function with which each kind of event registers its own."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import singledispatch

from arenalab.common.wording import listing, size
from arenalab.graph.model import TensorId
from arenalab.packing.problem import NEVER
from arenalab.platforms import Words
from arenalab.trace import events as e
from arenalab.trace.recorder import Step
from arenalab.trace.state import State, TensorState
from arenalab.trace.trace import Trace

Labels = Mapping[TensorId, str]


@dataclass(frozen=True)
class Context:
    """What a sentence may refer to: the trace, its own step, and the state once that step has happened."""

    trace: Trace
    step: Step
    state: State
    labels: Labels

    @property
    def words(self) -> Words:
        return self.trace.settings.platform.words

    def tensor(self, id: TensorId) -> TensorState:
        return self.state.tensors[id]

    def name(self, id: TensorId) -> str:
        return self.labels[id]

    def names(self, ids: Iterable[TensorId], most: int = 4) -> str:
        return listing(map(self.name, ids), most)

    def sized(self, id: TensorId) -> str:
        tensor = self.tensor(id)
        return f"{self.name(id)} ({size(tensor.bytes) if tensor.is_sized else 'size not known yet'})"

    def node(self, number: int) -> str:
        return self.trace.node_label(self.step.subgraph, number)

    def life(self, id: TensorId) -> str:
        """`at node 3`, `from node 3 to node 5` or `from node 3 to the end`."""
        tensor = self.tensor(id)
        if tensor.first == tensor.last:
            return f"at {self.moment(tensor.last)}"
        return f"from {self.moment(tensor.first or 0)} to {self.moment(tensor.last)}"

    def moment(self, time: int) -> str:
        """Micro counts lives in steps of its own, but the reader sees nodes."""
        if time == NEVER:
            return "the end"
        if not self.trace.timeline:
            return f"node {time}"
        if not 0 <= time < len(self.trace.timeline):
            return f"step {time}"
        subgraph, node = self.trace.timeline[time]
        return ("the start" if node is None else f"node {node}") + (f" of subgraph {subgraph}" if subgraph else "")


@singledispatch
def sentence(event: e.Event, c: Context) -> str:
    raise NotImplementedError(f"{type(event).__name__} has no sentence")
