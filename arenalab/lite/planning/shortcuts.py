"""Less work for the same plan. None of this is in the real runtime, and no chapter depends on it."""

from collections.abc import Hashable
from typing import ClassVar, NamedTuple
from weakref import WeakKeyDictionary

from arenalab.graph.elements import Shape
from arenalab.graph.model import OPTIONAL, Kind, TensorId
from arenalab.lite.arena import Arena
from arenalab.lite.planner import ArenaPlanner
from arenalab.lite.support.nodes import note_obstacle
from arenalab.packing.problem import NEVER, round_up
from arenalab.runtime import calls
from arenalab.runtime.active import Allocation
from arenalab.runtime.op import Op
from arenalab.runtime.subgraph import Runtime
from arenalab.runtime.tensor import Tensor
from arenalab.trace.outline import Outlined
from arenalab.trace.words import Placement

_ORDINARY = (Kind.CONSTANT, Kind.ARENA, Kind.CUSTOM)
MOST_SIZE_BYTES = 32


class PilingArena(Arena):
    """When nothing dies, each tensor has all earlier ones in its way, with no gap between them to look for."""

    pile: list[Allocation] | None = None

    def in_the_way(self, first: int, last: int) -> list[Allocation]:
        self.pile = self.active.pile if last == NEVER else None
        return self.pile or super().in_the_way(first, last)

    def best_fit(self, tensor: TensorId, size: int, in_the_way: list[Allocation]) -> tuple[int, Placement]:
        if in_the_way is self.pile:
            return round_up(in_the_way[-1].end, self.alignment), Placement.TOP
        return super().best_fit(tensor, size, in_the_way)


class OutlinedArena(Arena):
    """No step names who is in the way, so the tensors that live throughout, piled at the bottom, can count as one."""

    def allocate(self, tensor: TensorId, size: int, first: int, last: int) -> Allocation:
        offset, _ = self.best_fit(tensor, size, self.in_the_way(first, last))
        claimed = allocation = Allocation(offset, offset + size, first, last, tensor)
        pile = self.active.pile if first == 0 and last == NEVER else None
        if pile and len(pile) == 1 and pile[0].first == 0:
            self.active.replace([])
            claimed = allocation._replace(offset=0)
        self.claim(claimed)
        return allocation


class OutlinedPlanner(ArenaPlanner):
    """For a recorder that leaves its decisions out, it reports their results."""

    def commit(self) -> bool:
        last, roots = self.lives.last, {alias: root.id for alias, root in self.lives.roots.items()}
        lives = {tensor.id: (first, last[tensor], roots.get(tensor)) for tensor, first in self.lives.first.items()}
        offsets = {tensor.id: allocation.offset for tensor, allocation in self.allocations.items()}
        self.record(Outlined(lives, offsets, self.arena.high_water, self.persistent_arena.high_water))
        return super().commit()


def prepare(op: Op) -> None:
    calls.prepare(op)
    note_obstacle(op)


class _Sizes(NamedTuple):
    outputs: list[Shape]
    temporaries: list[tuple[str, Shape, str, bool]]  # the arguments of `Op.temporary`


class Repeats:
    """A network repeats its blocks. If it will never run, a node just like an earlier one takes that one's sizes."""

    _by_runtime: ClassVar[WeakKeyDictionary[Runtime, dict[Hashable, _Sizes]]] = WeakKeyDictionary()

    def __init__(self, runtime: Runtime) -> None:
        self.known = self._by_runtime.setdefault(runtime, {})  # subgraphs repeat each other too

    def prepare(self, op: Op) -> None:
        form = _form(op)
        if sizes := self.known.get(form):
            op.temporaries, op.obstacle, op.assumed = [], None, ""
            for output, shape in zip(op.outputs, sizes.outputs, strict=True):
                output.resize(shape)
            for temporary in sizes.temporaries:
                op.temporary(*temporary)
            return
        prepare(op)
        if _followed_from_its_form(op):
            temporaries = [(t.name, t.shape, t.type, t.kind is Kind.PERSISTENT) for t in op.temporaries]
            self.known[form] = _Sizes([output.shape for output in op.outputs], temporaries)


def _form(op: Op) -> Hashable:
    """All that a built-in Prepare can see, but for names and the values of weights."""
    tensors = op.inputs + op.outputs + op.intermediates
    operands = [(t.type, t.shape, t.kind, t.quantization, t.spec.unreadable, t.spec.shape_signature) for t in tensors]
    sizes = [_sizes_in(t) for t in op.inputs if t.type == "int32"]
    gaps = [index == OPTIONAL for index in op.node.inputs] if OPTIONAL in op.node.inputs else ()
    return op.name, op.node.version, len(op.outputs), *op.options.items(), *gaps, *operands, *sizes


def _sizes_in(tensor: Tensor) -> bytes | None:
    """The values of a constant such as a RESHAPE's new shape."""
    is_short = tensor.type == "int32" and tensor.bytes <= MOST_SIZE_BYTES and not tensor.spec.sparsity
    return bytes(tensor.spec.data) if is_short and tensor.spec.data else None


def _followed_from_its_form(op: Op) -> bool:
    """Whether Prepare read no other constant, found nothing wrong, and did no more than size tensors."""
    if op.node.is_custom or op.node.callees or op.obstacle or op.assumed or op.awaits_shape:
        return False
    return all(t.kind is not Kind.DYNAMIC for t in op.temporaries) and all(
        t.kind in _ORDINARY and (t.data is None or _sizes_in(t)) and not t.spec.unreadable and t.type == t.spec.type
        for t in op.inputs + op.outputs
    )
