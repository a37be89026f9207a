"""ExecuteAllocations: from lifetimes and sizes to offsets. Upstream: ArenaPlanner.

Lifetimes are planned once. Offsets are worked out again whenever sizes change, for a range of nodes at a time.
"""

from arenalab.graph.model import Kind
from arenalab.kernels.tensor import Tensor
from arenalab.lite.active import ActiveList, Allocation
from arenalab.lite.arena import ALIGNMENT, Arena
from arenalab.lite.lifetimes import GraphInfo, Lifetimes
from arenalab.lite.ties import HashSets, unstable_sort
from arenalab.packing.problem import NEVER
from arenalab.trace.events import (
    Aliased,
    Committed,
    MemoryAcquired,
    MemoryReleased,
    Ordered,
    Revoked,
    Rewound,
    TemporaryBorn,
)
from arenalab.wording import short_name


class ArenaPlanner:
    def __init__(self, graph: GraphInfo, backed: bool = True) -> None:
        self.graph = graph
        self.record = graph.record
        alignment = graph.settings.alignment or ALIGNMENT
        self.arena = Arena(graph.record, alignment, backed)
        self.persistent_arena = Arena(graph.record, alignment, backed)
        self.lives = Lifetimes(graph)
        self.sets = HashSets(graph.tensors, graph.ops)
        self.planned = False
        self.allocations: dict[Tensor, Allocation] = {}
        self.last_active_node = NEVER  # how far placement has come
        self.has_non_persistent_memory = False

    def plan_allocations(self) -> None:
        self.reset_allocations()
        self.lives = Lifetimes(self.graph)
        self.lives.plan()
        self.planned = True

    def execute_allocations(self, first: int, last: int) -> None:
        """Give an address to every tensor born from node `first` to node `last`."""
        self.add_temporaries(first, last)
        born = [tensor for node in range(first, last + 1) for tensor in self.sets.order(self.lives.born_at[node])]
        queue = unstable_sort(filter(self.needs_a_place, born), self.turn)
        if queue:
            self.forget_the_dead(first)
            self.place_all(queue, first, last)
        self.last_active_node = last
        moved = self.commit()
        for tensor in self.graph.tensors if moved else queue:
            self.resolve(tensor)

    def add_temporaries(self, first: int, last: int) -> None:
        """A temporary is born and dies at its own node."""
        for op in self.graph.ops[first : last + 1]:
            self.sets.number_temporaries(op)
            for tensor in op.temporaries:
                if tensor not in self.lives.first:
                    self.lives.born_at[op.index].append(tensor)
                self.lives.first[tensor] = op.index
                if not self.graph.settings.preserve_all_tensors:
                    self.lives.last[tensor] = op.index
                self.record(TemporaryBorn(op.index, tensor.id, self.lives.last[tensor]))

    def needs_a_place(self, tensor: Tensor) -> bool:
        """An empty tensor never gets one, and a tensor that shrank keeps the one that it has."""
        held = self.allocations[tensor].size if tensor in self.allocations else 0
        return tensor.kind is Kind.PERSISTENT or (tensor.kind is Kind.ARENA and held < tensor.bytes)

    def turn(self, tensor: Tensor) -> tuple[int, ...]:
        """Tensors that live throughout go first, to the bottom. Then the largest, while there is most choice."""
        if self.lives.first[tensor] == 0 and self.lives.last[tensor] == NEVER:
            return (0, tensor.id.index)
        return (1, -tensor.bytes, self.lives.first[tensor])  # ties.py settles what is still equal

    def forget_the_dead(self, first: int) -> None:
        if first < self.last_active_node:  # starting over
            self.arena.active = ActiveList()
        else:
            self.arena.keep_active(lambda allocation: allocation.last >= first)

    def place_all(self, queue: list[Tensor], first: int, last: int) -> None:
        self.record(Ordered(first, last, tuple(tensor.id for tensor in queue)))
        for tensor in queue:
            if not self.still_an_alias(tensor):
                self.place(tensor)

    def still_an_alias(self, tensor: Tensor) -> bool:
        """Sharing was decided once, on the sizes of that moment. Check that it still holds."""
        root = self.lives.root(tensor)
        if root is tensor:
            return False
        if root.kind is Kind.ARENA and root.bytes == tensor.bytes:
            self.record(Aliased(tensor.id, root.id))
            return True
        del self.lives.roots[tensor]
        self.record(Revoked(tensor.id, root.id))
        return False

    def place(self, tensor: Tensor) -> None:
        first, last = self.lives.first[tensor], self.lives.last[tensor]
        if tensor.kind is Kind.ARENA:
            self.allocations[tensor] = self.arena.allocate(tensor.id, tensor.bytes, first, last)
        elif tensor not in self.allocations and tensor.bytes:
            self.allocations[tensor] = self.persistent_arena.append(tensor.id, tensor.bytes, first, NEVER)

    def commit(self) -> bool:
        """Back both plans with memory. Returns whether either buffer moved."""
        before = self.arena.committed
        moved = [self.arena.commit(), self.persistent_arena.commit()]
        self.has_non_persistent_memory = True
        self.record(Committed(before, self.arena.committed, self.persistent_arena.committed))
        return any(moved)

    def resolve(self, tensor: Tensor) -> None:
        """Turn an offset into a view of the buffer. An alias gets its root's offset."""
        if tensor.kind not in (Kind.ARENA, Kind.PERSISTENT):
            return
        root = self.lives.root(tensor)
        allocation = self.allocations.get(root if root.kind is tensor.kind else tensor)
        arena = self.arena if tensor.kind is Kind.ARENA else self.persistent_arena
        if allocation and allocation.offset + tensor.bytes <= arena.committed:
            tensor.bind(allocation.offset, arena.buffer)

    def reset_allocations(self) -> None:
        self.arena.clear_plan()
        self.persistent_arena.clear_plan()
        self.allocations.clear()
        self.last_active_node = NEVER

    def reset_allocations_after(self, node: int) -> None:
        """Take back the places of tensors born after `node`, whose sizes are about to change."""
        later = [t for t, allocation in self.allocations.items() if allocation.first > node and t.kind is Kind.ARENA]
        for tensor in later:
            del self.allocations[tensor]
            tensor.unbind()
        if self.last_active_node > node:
            self.arena.active = ActiveList(a for a in self.allocations.values() if a.first <= node <= a.last)
        else:
            self.arena.keep_active(lambda allocation: allocation.first <= node)
        self.last_active_node = node
        self.record(Rewound(node, tuple(tensor.id for tensor in later)))

    def release_non_persistent_memory(self) -> None:
        """Free the main buffer between invocations. The plan stays."""
        self.record(MemoryReleased(self.arena.committed))
        self.arena.release_buffer()
        self.has_non_persistent_memory = False
        for tensor in self.graph.tensors:
            if tensor.kind is Kind.ARENA:
                tensor.unbind()

    def acquire_non_persistent_memory(self) -> None:
        self.arena.commit()
        self.has_non_persistent_memory = True
        for tensor in self.graph.tensors:
            self.resolve(tensor)
        self.record(MemoryAcquired(self.arena.committed))

    def base_pointer(self, kind: Kind) -> int:
        return {Kind.ARENA: self.arena.base_pointer, Kind.PERSISTENT: self.persistent_arena.base_pointer}.get(kind, 0)

    def get_alloc_info(self) -> tuple[int, int]:
        """The bytes committed for the main arena and for the persistent one."""
        return self.arena.committed, self.persistent_arena.committed

    def dump_debug_info(self) -> str:
        lines = []
        for kind, committed in zip((Kind.ARENA, Kind.PERSISTENT), self.get_alloc_info(), strict=True):
            lines.append(f"{kind.value}: {committed} bytes")
            for a, name in sorted((a, t.name) for t, a in self.allocations.items() if t.kind is kind):
                life = f"nodes {a.first} to {'the end' if a.last == NEVER else a.last}"
                lines.append(f"  {a.offset:>10} to {a.end:<10} {life:<24} tensor {a.tensor.index} {short_name(name)}")
        return "\n".join(lines)
