"""What a node may ask of Micro while it is prepared, and which kernel answers for it. Upstream: MicroContext."""

from collections.abc import Iterable, Sequence

from arenalab.common.errors import KernelError, UsageError
from arenalab.common.obstacle import Obstacle, Weight
from arenalab.graph.model import Kind, Model, TensorId
from arenalab.micro.allocator import Allocator, Request
from arenalab.micro.operators import kernels  # noqa: F401  (they register themselves)
from arenalab.micro.operators.needs import Scratch
from arenalab.micro.operators.resource_variables import ResourceVariables, slots_needed
from arenalab.micro.operators.row import UNKNOWN, Row
from arenalab.micro.operators.tensor import FixedTensor
from arenalab.micro.support import node_obstacles
from arenalab.micro.support.refusals import ArenaTooSmall
from arenalab.micro.targets.catalog import target_of
from arenalab.runtime import calls
from arenalab.runtime.op import Invoke, Op
from arenalab.runtime.subgraph import Runtime
from arenalab.runtime.tensor import Tensor
from arenalab.settings import Settings
from arenalab.trace.events import Sized
from arenalab.trace.marks import caller, line_of
from arenalab.trace.micro_events import ScratchExplained, Warned
from arenalab.trace.recorder import Recorder


class MicroContext(Runtime):
    def __init__(
        self, model: Model, settings: Settings, capacity: int, recorder: Recorder | None, backed: bool
    ) -> None:
        if settings.resize:
            raise UsageError(
                "Micro cannot resize: it takes every shape from the file. Export the model with that shape."
            )
        super().__init__(model, settings, recorder, backed)
        self.target = target_of(settings)
        self.not_in_place = self.target.not_in_place
        self.records, self.operators = self.target.records, self.target.operators
        self.allocator = Allocator(capacity, self.recorder, backed)
        slots = settings.resource_variables
        self.resources = ResourceVariables(slots_needed(model) if slots is None else slots)
        self.handles: dict[Tensor, int] = {}  # the id in each VAR_HANDLE's output
        self.obstacles: dict[str, Obstacle] = {}  # by topic

    def row(self, op: Op) -> Row:
        return self.operators.get(op.name, UNKNOWN)

    def tensor(self, id: TensorId) -> Tensor:
        return self.subgraphs[id.subgraph].tensors[id.index]

    def restated(self) -> tuple[Sized, ...]:
        """The tensors to which Micro gives another size or kind than the file does."""
        tensors = (tensor for subgraph in self.subgraphs for tensor in subgraph.tensors)
        return tuple(t.sized() for t in tensors if t.bytes != t.spec.bytes or t.kind is not t.spec.kind)

    def keep_in_tail(self, tensor: Tensor, what: str, op: Op | None = None) -> None:
        tensor.kind = Kind.PERSISTENT
        offset = self.allocator.allocate_persistent_buffer(Request(what, tensor.bytes), op, tensor.id)
        tensor.bind(offset, self.allocator.buffer)

    def prepare_kernel(self, op: Op) -> Sequence[Request | Scratch]:
        """What Micro's C kernel asks for, which is in the operator's row. A user's kernel asks `op` for itself."""
        if op.has_users_kernel:
            calls.prepare(op)
            return []
        self.fetch_invoke(op)
        return self.row(op).prepare_requests(op, self.records)

    def fetch_invoke(self, op: Op) -> None:
        """The arithmetic comes from the kernel that is shared with LiteRT.

        LiteRT's checks are not Micro's, so a node that fails them is still planned, and fails only when run.
        """
        row, tensors = self.row(op), self.subgraphs[op.subgraph].tensors
        count = len(tensors)
        try:
            calls.prepare(op)
        except KernelError as error:
            if isinstance(error.__cause__, ArenaTooSmall):
                raise error.__cause__ from None
            if row.needs_a_model:
                raise
            self.warn([node_obstacles.unprepared(row, error)], op)
            op.invoke, op.assumed = _raising(error.__cause__ or error), "its kernel refused its operands"
        op.temporaries = []  # LiteRT's
        del tensors[count:]

    def review(self, op: Op) -> None:
        """Say what a prepared node's scratch is for, and whether the real Micro would get the node right."""
        row, record = self.row(op), self.subgraphs[op.subgraph].record
        for tensor in op.temporaries:
            if isinstance(tensor, FixedTensor) and tensor.purpose:
                record(ScratchExplained(op.index, tensor.id, tensor.purpose), line_of(row.needs))
        self.warn(node_obstacles.about(op, row, op.has_users_kernel), op)

    def warn(self, obstacles: Iterable[Obstacle], op: Op | None = None) -> None:
        """A topic is told once, unless it gets worse."""
        heaviest_first = list(Weight)
        for obstacle in obstacles:
            earlier = self.obstacles.get(topic := obstacle.topic or obstacle.text)
            if not earlier or heaviest_first.index(obstacle.weight) < heaviest_first.index(earlier.weight):
                self.obstacles[topic] = obstacle
                subgraph, node = (op.subgraph, op.index) if op else (0, None)
                self.subgraphs[subgraph].record(Warned(obstacle, node), caller())


def _raising(error: BaseException) -> Invoke:
    def invoke() -> None:
        raise error

    return invoke
