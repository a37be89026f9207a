"""The workspace: a second arena, for the values inside a partition. Upstream: xnn_plan_memory.

It is LiteRT's method again: lives, then sharing, then best fit from the largest down. But only one partition runs at
a time, and nothing in the workspace outlives it, so each is planned from offset 0 of the same block.
"""

from collections import defaultdict

from arenalab.graph.model import TensorId
from arenalab.lite.arena import Arena
from arenalab.lite.delegates.xnnpack.graph import Operator, XnnGraph, XnnValue
from arenalab.packing.problem import round_up
from arenalab.runtime.active import Allocation
from arenalab.trace.delegate_events import Held, ValuePlaced, ValueReused, ValuesListed, WorkspacePlanned

ALIGNMENT = 64  # on x86. It is 16 on Arm
IN_PLACE = ("unary", "binary", "copy", "softmax", "reshape")
Lives = dict[XnnValue | Operator, Held]  # an operator stands for its scratch


def rounded(size: int) -> int:
    return round_up(size, ALIGNMENT)


class Workspace:
    def __init__(self) -> None:
        self.size = 0

    def plan_memory(self, graph: XnnGraph) -> None:
        lives = populate_value_lifecycle(graph)
        graph.record(ValuesListed(graph.place, tuple(operator.stored for operator in graph.operators), len(lives)))
        aliases = optimize_for_in_place_operations(graph, lives)
        needed = plan_value_allocations(graph, lives, aliases)
        before, self.size = self.size, max(self.size, needed)
        graph.record(WorkspacePlanned(graph.place, needed, before))


def populate_value_lifecycle(graph: XnnGraph) -> Lives:
    """From the first operator that touches a value to the last. What nothing reads is not even written."""
    first: dict[XnnValue, int] = {}
    last: dict[XnnValue, int] = {}
    for time, operator in enumerate(graph.operators):
        for value in operator.inputs + operator.outputs:
            first.setdefault(value, time)
            last[value] = time
    lives: Lives = {}
    for value in graph.values:
        if value.is_internal and graph.readers(value) and value.bytes:
            size = rounded(value.bytes) + value.extra_bytes
            lives[value] = Held(value.id, value.name, size, first[value], last[value])
    for time, operator in enumerate(graph.operators):
        if operator.scratch:
            lives[operator] = Held(None, f"scratch@{operator.stored}", rounded(operator.scratch), time, time)
    return lives


def optimize_for_in_place_operations(graph: XnnGraph, lives: Lives) -> dict[XnnValue | Operator, list[TensorId]]:
    """An output takes over an input of its size if each has just one reader, so LiteRT's hole cannot arise here."""
    roots: dict[XnnValue, XnnValue] = {}
    aliases: dict[XnnValue | Operator, list[TensorId]] = defaultdict(list)
    for operator in graph.operators:
        output = operator.output
        if operator.type not in IN_PLACE or output not in lives or graph.readers(output) > 1:
            continue
        for input in operator.inputs:
            if input.is_internal and graph.readers(input) == 1 and input.bytes == output.bytes:
                root = roots[output] = roots.get(input, input)
                alias = lives.pop(output)
                aliases[root] += [alias.tensor] if alias.tensor else []
                lives[root] = lives[root]._replace(last=alias.last)
                graph.record(ValueReused(graph.place, alias, lives[root]))
                break
    return aliases


def plan_value_allocations(graph: XnnGraph, lives: Lives, aliases: dict[XnnValue | Operator, list[TensorId]]) -> int:
    arena = Arena(lambda event, where=None: None, ALIGNMENT, backed=False)
    for number, (owner, held) in enumerate(sorted(lives.items(), key=lambda life: -life[1].bytes)):
        id = TensorId(-1, number)
        offset, how = arena.best_fit(id, held.bytes, arena.in_the_way(held.first, held.last))
        arena.claim(Allocation(offset, offset + held.bytes, held.first, held.last, id))
        graph.record(ValuePlaced(graph.place, held, offset, how, arena.high_water, tuple(aliases[owner])))
    return arena.high_water
