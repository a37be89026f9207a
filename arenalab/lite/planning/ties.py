"""Who goes first when two tensors have the same size and are born at the same node?

LiteRT does not say. It takes each node's tensors out of a hash set and sorts them with an unstable sort, so its C++
library decides. That can change the arena's size, so this follows the library of LiteRT's Linux builds, libstdc++.
In a small graph it mostly comes to "the highest index first". Nothing else in the planner depends on this file.
"""

import heapq
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cmp_to_key

from arenalab.runtime.op import Op
from arenalab.runtime.subgraph import Subgraph
from arenalab.runtime.tensor import Tensor

Turn = Callable[[Tensor], tuple[int, ...]]

# Kernels that reserve a block of tensor indices, used or not. Any other takes one for each temporary that it asks for.
RESERVED_AT_INIT = {"ADD_N": 1, "LSTM": 21, "UNIDIRECTIONAL_SEQUENCE_LSTM": 12, "TFLite_Detection_PostProcess": 2}
RESERVED_AT_INIT |= dict.fromkeys(("RNN", "SVDF", "UNIDIRECTIONAL_SEQUENCE_RNN"), 6)
RESERVED_AT_PREPARE = {"BATCH_MATMUL": 7, "FULLY_CONNECTED": 6, "MEAN": 4, "SUM": 4}
RESERVED_AT_PREPARE |= {f"REDUCE_{how}": 4 for how in ("ALL", "ANY", "MAX", "MIN", "PROD")}

BUCKET_COUNTS = (13, 29, 59, 127, 257, 541, 1109, 2357, 5087, 10273, 20753, 42043, 85229)
SHORT_RUN = 16  # a run no longer than this is sorted stably


class Births:
    """The tensors born at each node, as LiteRT keeps them: in hash sets.

    A tensor's hash is its index in LiteRT, which for a temporary is not the one here.
    """

    def __init__(self, graph: Subgraph) -> None:
        self.ops = graph.execution_plan
        self.at_node: defaultdict[int, dict[Tensor, None]] = defaultdict(dict)
        self.indices: dict[Tensor, int] = {}  # of temporaries
        self.next_index = len(graph.spec.tensors)
        self.blocks = {op: self.reserve(RESERVED_AT_INIT[op.name]) for op in self.ops if op.name in RESERVED_AT_INIT}

    def add(self, node: int, tensor: Tensor) -> None:
        self.at_node[node][tensor] = None

    def between(self, first: int, last: int) -> list[Tensor]:
        for op in self.ops[first : last + 1]:
            self.number_temporaries(op)
        sets = [self.at_node[node] for node in range(first, last + 1)]
        return [tensor for born in sets for tensor in (self.order(list(born)) if len(born) > 1 else born)]

    def reserve(self, count: int) -> int:
        self.next_index += count
        return self.next_index - count

    def number_temporaries(self, op: Op) -> None:
        if op.name in RESERVED_AT_PREPARE and op not in self.blocks:
            self.blocks[op] = self.reserve(RESERVED_AT_PREPARE[op.name])
        for position, tensor in enumerate(op.temporaries):
            if tensor not in self.indices:
                self.indices[tensor] = self.blocks[op] + position if op in self.blocks else self.reserve(1)

    def order(self, tensors: list[Tensor]) -> list[Tensor]:
        """As they come out of a set that they were put into in this order. A full set moves into more buckets."""
        for buckets in BUCKET_COUNTS:
            tensors = self.newest_first(tensors[:buckets], buckets) + tensors[buckets:]
            if len(tensors) <= buckets:
                break
        return tensors

    def newest_first(self, tensors: Iterable[Tensor], buckets: int) -> list[Tensor]:
        """Except that the tensors of one bucket stay together."""
        chains: dict[int, list[Tensor]] = {}
        for tensor in tensors:
            chains.setdefault(self.indices.get(tensor, tensor.id.index) % buckets, []).append(tensor)
        return [tensor for chain in reversed(chains.values()) for tensor in reversed(chain)]


def sort(tensors: Iterable[Tensor], turn: Turn) -> list[Tensor]:
    """Introsort: split into short runs as quicksort does, which is what shuffles ties, and then finish stably."""
    turns = {tensor: turn(tensor) for tensor in tensors}
    queue, turn = list(turns), turns.__getitem__
    if len(set(turns.values())) < len(queue):
        queue = _split(queue, turn, patience=2 * (len(queue).bit_length() - 1))
    return sorted(queue, key=turn)


def _split(run: list[Tensor], turn: Turn, patience: int) -> list[Tensor]:
    if len(run) <= SHORT_RUN:
        return run
    if patience == 0:
        return _heapsort(run, turn)
    cut = _partition(run, turn)
    return _split(run[:cut], turn, patience - 1) + _split(run[cut:], turn, patience - 1)


def _partition(run: list[Tensor], turn: Turn) -> int:
    """Swap from both ends inwards around the median of three. Returns where the ends meet."""
    first, middle, last = 1, len(run) // 2, len(run) - 1
    lower, upper = (first, middle) if turn(run[first]) < turn(run[middle]) else (middle, first)
    median = upper
    if turn(run[last]) <= turn(run[upper]):
        median = last if turn(run[lower]) < turn(run[last]) else lower
    run[0], run[median] = run[median], run[0]
    pivot, left, right = turn(run[0]), first, last
    while True:
        while turn(run[left]) < pivot:
            left += 1
        while turn(run[right]) > pivot:
            right -= 1
        if left >= right:
            return left
        run[left], run[right] = run[right], run[left]
        left, right = left + 1, right - 1


def _heapsort(run: list[Tensor], turn: Turn) -> list[Tensor]:
    """For a run that keeps splitting unevenly."""

    def latest_first(a: Tensor, b: Tensor) -> int:
        return (turn(a) < turn(b)) - (turn(a) > turn(b))

    heap = list(map(cmp_to_key(latest_first), run))
    heapq.heapify(heap)
    return [heapq.heappop(heap).obj for _ in run][::-1]  # type: ignore[attr-defined]
