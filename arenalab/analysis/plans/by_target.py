"""What one model needs on each of the boards, for a user who has not yet named one."""

from collections.abc import Sequence
from typing import NamedTuple

from arenalab.analysis.plans import report
from arenalab.common.bulk import in_bulk
from arenalab.common.obstacle import Obstacle, Weight, weighing
from arenalab.common.wording import listing, size
from arenalab.graph.model import Model
from arenalab.micro.allocator import Demand
from arenalab.micro.runtime import rehearse
from arenalab.micro.sizing import variable_table
from arenalab.micro.targets.catalog import TARGETS
from arenalab.micro.targets.target import Target
from arenalab.settings import Settings

REMARKS = {
    Weight.STOPS: "does not run",
    Weight.WRONG: "does not run correctly",
    Weight.UNSURE: "may not run correctly",
    Weight.UNCOUNTED: "a lower bound",
    Weight.NOTE: "with a warning",
}


class OnTarget(NamedTuple):
    target: Target
    smallest_arena_bytes: int
    obstacles: Sequence[Obstacle]
    variable_arena_bytes: int
    demands: Sequence[Demand]

    @property
    def needed_bytes(self) -> int:
        return self.smallest_arena_bytes + self.variable_arena_bytes

    @property
    def runs(self) -> bool:
        return not weighing(self.obstacles, Weight.STOPS, Weight.WRONG)

    @property
    def is_lower_bound(self) -> bool:
        return bool(weighing(self.obstacles, Weight.UNCOUNTED))

    @property
    def remark(self) -> str:
        return next((remark for weight, remark in REMARKS.items() if weighing(self.obstacles, weight)), "")


@in_bulk()
def by_target(model: Model, settings: Settings) -> dict[str, OnTarget]:
    """A rehearsal gives the size, so nothing is recorded and no kernel is prepared."""
    found = {}
    for name, target in TARGETS.items():
        rehearsal = rehearse(model, settings.but(target=target, sdk=None, arena_size=None))
        obstacles = list(rehearsal.obstacles)
        if not rehearsal.is_complete or rehearsal.smallest >= target.address_space:
            obstacles.append(Obstacle(f"It cannot be allocated on {name}."))
        own = variable_table.own_arena(settings, target.records, rehearsal.slots)
        found[name] = OnTarget(target, rehearsal.smallest, obstacles, own, rehearsal.demands)
    return found


def table(figures: dict[str, OnTarget]) -> str:
    rows = [
        (f"{each.needed_bytes:,}" if each.runs else "-", name, each.target.boards, each.remark)
        for name, each in figures.items()
    ]
    groups: dict[str, dict[str, None]] = {}
    for each in figures.values():
        groups.setdefault(each.target.evidence, {})[each.target.versions] = None
    return "\n".join(
        [
            'On a board it needs (choose one with target="cortex-m4" or --target):',
            report.table([("bytes", "target", "for", ""), *rows], numeric=1),
            *(f"For {max(versions, key=len)}: {evidence}." for evidence, versions in groups.items()),
        ]
    )


def against_budget(figures: dict[str, OnTarget], budget: int) -> list[str]:
    """The targets on which it would not fit."""
    running = {name: each.needed_bytes for name, each in figures.items() if each.runs}
    over = [f"{name} ({size(bytes)})" for name, bytes in running.items() if bytes > budget]
    refused = [name for name in figures if name not in running]
    unsure = [name for name, bytes in running.items() if bytes <= budget and figures[name].is_lower_bound]
    doubtful = [name for name in running if weighing(figures[name].obstacles, Weight.UNSURE)]
    findings = {"is over the budget on": over, "does not run on": refused, "may need more on": unsure}
    findings["may not run correctly on"] = doubtful
    clauses = [f"{what} {listing(names, most=len(names))}" for what, names in findings.items() if names]
    on_boards = f"It {'; it '.join(clauses)}." if clauses else "It fits on every target."
    return ["That is on the Python package. Name your board with target= (--target).", on_boards]
