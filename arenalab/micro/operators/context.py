"""What a node may ask of Micro while it is prepared. Upstream: MicroContext."""

from typing import NamedTuple

from arenalab.common.obstacle import Obstacle
from arenalab.graph.model import Kind, Model
from arenalab.micro.allocator import Allocator, Demand, Request
from arenalab.micro.operators.resource_variables import ResourceVariables
from arenalab.micro.operators.row import UNKNOWN, Row
from arenalab.micro.planning import what_if
from arenalab.micro.targets.catalog import target_of
from arenalab.runtime.op import Op
from arenalab.runtime.subgraph import Runtime
from arenalab.runtime.tensor import Tensor
from arenalab.settings import Settings
from arenalab.trace.marks import caller
from arenalab.trace.micro_events import Warned
from arenalab.trace.recorder import Recorder
from arenalab.trace.trace import Column

ENDLESS = 2**80


class Rehearsal(NamedTuple):
    """What allocating in an endless arena shows."""

    smallest: int
    decided_by: str
    slots: int  # in the table of resource variables
    chosen: dict[int, int] | None = None  # another planner's answer, kept so that it is asked only once
    timeline: tuple[Column, ...] = ()
    obstacles: tuple[Obstacle, ...] = ()
    is_complete: bool = True  # False if allocation failed although the arena was endless
    demands: tuple[Demand, ...] = ()


class MicroContext(Runtime):
    def __init__(
        self, model: Model, settings: Settings, recorder: Recorder | None, backed: bool, rehearsal: Rehearsal
    ) -> None:
        super().__init__(model, settings, recorder, backed)
        self.rehearsal = rehearsal
        self.is_rehearsal = rehearsal.smallest == ENDLESS
        self.timeline = rehearsal.timeline
        self.target = target_of(settings)
        self.not_in_place = self.target.not_in_place
        self.records, self.operators = self.target.records, self.target.operators
        capacity = ENDLESS if self.is_rehearsal else settings.arena_size or rehearsal.smallest
        self.allocator = Allocator(capacity, self.recorder, backed, rehearsal.smallest)
        self.resources = ResourceVariables(rehearsal.slots)
        self.handles: dict[Tensor, int] = {}  # the id in each VAR_HANDLE's output
        self.vendor_scratch = what_if.vendor_scratch(model, settings)
        self.obstacles: dict[str, Obstacle] = {}  # by topic

    def row(self, op: Op) -> Row:
        return self.operators.get(op.name, UNKNOWN)

    def keep_in_tail(self, tensor: Tensor, what: str, op: Op | None = None) -> None:
        tensor.kind = Kind.PERSISTENT
        offset = self.allocator.allocate_persistent_buffer(Request(what, tensor.bytes), op, tensor.id)
        tensor.bind(offset, self.allocator.buffer)

    def warn(self, obstacle: Obstacle, op: Op | None = None) -> None:
        if (topic := obstacle.topic or obstacle.text) not in self.obstacles:
            self.obstacles[topic] = obstacle
            subgraph, node = (op.subgraph, op.index) if op else (0, None)
            self.subgraphs[subgraph].record(Warned(obstacle, node), caller())
