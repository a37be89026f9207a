"""What is known at a step: the model as stored, plus every change up to that step."""

from collections import defaultdict
from dataclasses import dataclass

from arenalab.graph.elements import Shape
from arenalab.graph.model import Kind, Model, TensorId
from arenalab.packing.problem import NEVER
from arenalab.platforms import Platform
from arenalab.trace.recorder import Step
from arenalab.trace.values import Value


@dataclass(slots=True)
class TensorState:
    name: str = ""
    type: str = "uint8"
    shape: Shape = ()
    bytes: int = 0
    kind: Kind = Kind.ARENA
    is_sized: bool = True  # False while it has only the file's guess, until Prepare or a run gives its size
    owner: int | None = None  # the node whose temporary or scratch buffer it is
    refs: int = 0
    first: int | None = None  # Lite counts nodes; Micro counts planner steps
    last: int = NEVER
    root: TensorId | None = None  # whose bytes it uses, if it is an alias
    offset: int | None = None  # of its own bytes; see State.offset
    is_offline: bool = False  # whether that offset comes from a plan stored in the model
    value: Value | None = None  # as last computed, whatever has become of its bytes since


@dataclass(slots=True)
class ArenaState:
    high_water: int = 0  # Micro: the head
    persistent: int = 0  # Lite's second arena
    committed: int = 0
    capacity: int = 0  # this and the rest are Micro's
    tail: int = 0
    temp: int = 0  # where the temporary section ends


class State:
    def __init__(self, model: Model, platform: Platform) -> None:
        self._one_arena = platform.has_one_arena
        self.arenas: defaultdict[int, ArenaState] = defaultdict(ArenaState)
        self.tensors: defaultdict[TensorId, TensorState] = defaultdict(TensorState)
        for number, graph in enumerate(model.subgraphs):
            guessed = set() if platform.trusts_stored_shapes else {i for node in graph.nodes for i in node.outputs}
            for index, spec in enumerate(graph.tensors):
                is_sized = (kind := spec.kind) is not Kind.DYNAMIC and index not in guessed
                state = TensorState(spec.name, spec.type, spec.shape, spec.bytes, kind, is_sized)
                self.tensors[TensorId(number, index)] = state

    def arena_of(self, subgraph: int) -> int:
        """Lite gives each subgraph an arena; Micro has one for all."""
        return 0 if self._one_arena else subgraph

    def apply(self, step: Step) -> None:
        tensors = self.tensors
        for tensor, name, value in step.event.changes():
            setattr(self.arenas[self.arena_of(step.subgraph)] if tensor is None else tensors[tensor], name, value)

    def holder(self, tensor: TensorId) -> TensorId:
        """The tensor whose allocation holds this one's bytes: its root, or itself."""
        root = self.tensors[tensor].root
        return root if root and self.tensors[root].kind is self.tensors[tensor].kind is Kind.ARENA else tensor

    def offset(self, tensor: TensorId) -> int | None:
        held = self.tensors[self.holder(tensor)]
        return held.offset if held.kind in (Kind.ARENA, Kind.PERSISTENT, Kind.WORKSPACE) else None
