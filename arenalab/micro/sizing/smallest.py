"""The smallest arena in which a list of requests is met."""

from collections.abc import Sequence
from dataclasses import replace

from arenalab.micro.support.refusals import purpose
from arenalab.packing.problem import round_up
from arenalab.runtime.op import Op
from arenalab.trace.micro_events import ArenaCreated, Demand, Use
from arenalab.trace.words import Section


def smallest_capacity(demands: Sequence[Demand]) -> tuple[int, Demand | None]:
    """The least capacity that meets every demand, and the demand that decides it.

    Work backwards: how high must the tail be before a request, for that request and all later ones to fit?
    """
    tail, deciding = 0, None
    for demand in reversed(demands):
        if demand.above > tail:
            tail, deciding = demand.above, demand
        if demand.region is Section.TAIL:
            tail = round_up(tail, demand.alignment) + demand.bytes
    return tail, deciding


def with_hindsight(created: ArenaCreated, demands: Sequence[Demand], ops: Sequence[Sequence[Op]]) -> ArenaCreated:
    """An allocation's first event, with what only its end shows. `ops` are those of each subgraph."""
    smallest, deciding = smallest_capacity(demands)
    created = replace(created, smallest=smallest, demands=tuple(demands))
    if deciding is None:
        return created
    op = None if deciding.node is None else ops[deciding.subgraph][deciding.node]
    is_for_good = deciding.what in (Use.PLAN, Use.INPUTS, Use.OUTPUTS)
    return replace(created, decided_by=purpose(deciding.what, op), setup_decides=not is_for_good)
