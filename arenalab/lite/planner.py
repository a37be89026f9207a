"""ExecuteAllocations: from lifetimes and sizes to offsets. Upstream: ArenaPlanner.

Lifetimes are planned once. Offsets are worked out again whenever sizes change, for a range of nodes at a time.
"""

from arenalab.graph.model import Kind
from arenalab.lite.arena import Arena
from arenalab.lite.lifetimes import Lifetimes
from arenalab.lite.planning.ties import sort
from arenalab.packing.problem import NEVER
from arenalab.runtime.active import Allocation
from arenalab.runtime.subgraph import Subgraph, ids
from arenalab.runtime.tensor import Tensor
from arenalab.trace import events


class ArenaPlanner:
    def __init__(self, graph: Subgraph) -> None:
        self.graph = graph
        self.record = graph.record
        self.arena = Arena(graph.record, graph.settings.offset_alignment, graph.runtime.backed)
        self.persistent_arena = Arena(graph.record, graph.settings.offset_alignment, graph.runtime.backed)
        self.allocations: dict[Tensor, Allocation] = {}
        self.last_active_node = NEVER  # how far placement has come
        self.is_planned = False
        self.has_non_persistent_memory = False

    def plan_allocations(self) -> None:
        self.reset_allocations()
        self.lives = Lifetimes(self.graph)
        self.lives.plan()
        self.is_planned = True

    def execute_allocations(self, first: int, last: int) -> None:
        """Give an address to every tensor born from node `first` to node `last`."""
        self.add_temporaries(first, last)
        tensors = [tensor for tensor in self.lives.births.between(first, last) if self.needs_a_place(tensor)]
        if tensors:
            self.forget_the_dead(first)
            self.calculate_allocations(tensors, first, last)
        self.last_active_node = last
        moved = self.commit()
        for tensor in self.graph.tensors if moved else tensors:
            self.resolve_tensor_allocation(tensor)

    def add_temporaries(self, first: int, last: int) -> None:
        """A temporary is born and dies at its own node."""
        for op in self.graph.execution_plan[first : last + 1]:
            for tensor in op.temporaries:
                self.lives.births.add(op.index, tensor)
                dies = NEVER if self.graph.settings.preserve_all_tensors else op.index
                self.lives.first[tensor], self.lives.last[tensor] = op.index, dies
                self.record(events.TemporaryBorn(op.index, tensor.id, dies))

    def needs_a_place(self, tensor: Tensor) -> bool:
        """An empty tensor never gets one, and a tensor that shrank keeps the one that it has."""
        held = self.allocations[tensor].size if tensor in self.allocations else 0
        return (tensor.kind is Kind.ARENA and held < tensor.bytes) or tensor.kind is Kind.PERSISTENT

    def forget_the_dead(self, first: int) -> None:
        """What died before node `first` is in nobody's way. Going back to an earlier node starts afresh."""
        goes_on = first >= self.last_active_node
        self.arena.active.replace(a for a in self.arena.active if goes_on and a.last >= first)

    def calculate_allocations(self, tensors: list[Tensor], first: int, last: int) -> None:
        queue = self.create_tensor_allocation_vector(tensors)
        self.record(events.Ordered(first, last, ids(queue)))
        for tensor in queue:
            if not self.is_still_an_alias(tensor):
                self.place(tensor)

    def create_tensor_allocation_vector(self, tensors: list[Tensor]) -> list[Tensor]:
        """Tensors that live throughout go first, to the bottom. Then the largest, while there is most choice."""

        def turn(tensor: Tensor) -> tuple[int, ...]:
            if self.lives.first[tensor] == 0 and self.lives.last[tensor] == NEVER:
                return (0, tensor.id.index)
            return (1, -tensor.bytes, self.lives.first[tensor])

        return sort(tensors, turn)

    def is_still_an_alias(self, tensor: Tensor) -> bool:
        """Sharing was decided once, on the sizes of that moment. Check that it still holds."""
        root = self.lives.find_shared_tensor(tensor)
        if root is tensor:
            return False
        if root.kind is Kind.ARENA and root.bytes == tensor.bytes:
            self.record(events.Aliased(tensor.id, root.id))
            return True
        del self.lives.roots[tensor]
        self.record(events.Revoked(tensor.id, root.id))
        return False

    def place(self, tensor: Tensor) -> None:
        first, last = self.lives.first[tensor], self.lives.last[tensor]
        if tensor.kind is Kind.ARENA:
            self.allocations[tensor] = self.arena.allocate(tensor.id, tensor.bytes, first, last)
        elif tensor not in self.allocations and tensor.bytes:
            self.allocations[tensor] = self.persistent_arena.append(tensor.id, tensor.bytes, first, NEVER)

    def commit(self) -> bool:
        """Back both plans with memory. Returns whether either buffer moved."""
        before, self.has_non_persistent_memory = self.arena.committed, True
        moved = [self.arena.commit(), self.persistent_arena.commit()]
        self.record(events.Committed(before, self.arena.committed, self.persistent_arena.committed))
        return any(moved)

    def resolve_tensor_allocation(self, tensor: Tensor) -> None:
        """Turn an offset into a view of the buffer. An alias gets its root's offset."""
        root = self.lives.find_shared_tensor(tensor)
        allocation = self.allocations.get(root if root.kind is tensor.kind else tensor)
        if allocation and tensor.kind in (Kind.ARENA, Kind.PERSISTENT):
            arena = self.arena if tensor.kind is Kind.ARENA else self.persistent_arena
            if allocation.offset + tensor.bytes <= arena.committed:
                tensor.bind(allocation.offset, arena.buffer)

    def reset_allocations(self) -> None:
        self.arena.clear_plan()
        self.persistent_arena.clear_plan()
        self.allocations.clear()
        self.last_active_node = NEVER

    def reset_allocations_after(self, node: int) -> None:
        """Take back the places of tensors born after `node`, whose sizes are about to change."""
        later = [t for t, allocation in self.allocations.items() if allocation.first > node and t.kind is Kind.ARENA]
        self.record(events.Rewound(node, ids(later)))
        for tensor in later:
            del self.allocations[tensor]
            tensor.unbind()
        if self.last_active_node > node:
            self.arena.active.replace(a for a in self.allocations.values() if a.first <= node <= a.last)
        else:
            self.arena.active.replace(a for a in self.arena.active if a.first <= node)
        self.last_active_node = node

    def release_non_persistent_memory(self) -> None:
        """Free the main buffer between invocations. The plan stays."""
        released, self.has_non_persistent_memory = self.arena.committed, False
        for tensor in self.graph.tensors:
            if tensor.kind is Kind.ARENA:
                tensor.unbind()
        self.arena.release_buffer()
        self.record(events.MemoryReleased(released))

    def acquire_non_persistent_memory(self) -> None:
        self.has_non_persistent_memory = True
        self.arena.commit()
        self.record(events.MemoryAcquired(self.arena.committed))
        for tensor in self.graph.tensors:
            self.resolve_tensor_allocation(tensor)
