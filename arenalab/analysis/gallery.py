"""Every planner in the gallery, on one model."""

from time import monotonic

from typing_extensions import Unpack

from arenalab.analysis.plans.plan import Plan
from arenalab.analysis.plans.planning import plan_model
from arenalab.common.arguments import Seconds, checked
from arenalab.common.errors import UsageError
from arenalab.graph.loading import ModelLike, load
from arenalab.options import Options
from arenalab.packing.planners import PLANNERS
from arenalab.packing.problem import Buffer, Planner
from arenalab.packing.solve import solve


@checked
def rank_planners(model: ModelLike, *, seconds: Seconds = 3, **options: Unpack[Options]) -> dict[str, Plan]:
    """Each planner's plan by its name, the smallest arena first. The options are those of `plan`.

    The exact planner has `seconds`, and gives its best so far if they run out.
    """
    if "planner" in options:
        raise UsageError("Every planner in the gallery is tried, so none can be chosen. For one, use plan().")
    model = load(model)
    planners = PLANNERS | {"exact": _exact_within(seconds)}
    plans = {name: plan_model(model, **options | {"planner": planner}) for name, planner in planners.items()}
    return dict(sorted(plans.items(), key=lambda item: item[1].arena_bytes))


def _exact_within(seconds: float) -> Planner:
    """LiteRT asks once for each subgraph, so the time is shared among the calls."""

    def exact(buffers: list[Buffer], alignment: int) -> dict[int, int]:
        nonlocal seconds
        started = monotonic()
        offsets = solve(buffers, alignment, seconds=seconds).offsets
        seconds = max(0, seconds - (monotonic() - started))
        return offsets

    return exact
