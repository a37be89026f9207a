"""What one model needs on each of the boards, for a user who has not yet named one."""

from collections.abc import Sequence
from typing import NamedTuple

from arenalab.analysis.plans import report
from arenalab.common.bulk import in_bulk
from arenalab.common.obstacle import Obstacle, Weight, weighing
from arenalab.common.wording import listing, size
from arenalab.graph.accelerators import compiled_for
from arenalab.graph.model import Model
from arenalab.graph.order import PLANNED_FOR
from arenalab.micro.offline import LEFT_TO_THE_SANITIZER, STATE
from arenalab.micro.sizing import variable_table
from arenalab.micro.sizing.arena import rehearse
from arenalab.micro.targets.catalog import TARGETS
from arenalab.micro.targets.target import Target
from arenalab.runtime.active import Allocation
from arenalab.settings import Settings
from arenalab.trace.micro_events import Demand

HOW_TO_ASK = (
    'For a board, give its name, as in target="cortex-m4" (--target). '
    "The plan's by_target (--by-target) compares all of them."
)
SDKS_DIFFER = "An SDK's own copy of Micro, such as Arduino's, can need more."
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
    head: Sequence[Allocation]  # where each tensor and scratch buffer lies, and when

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


class ByTarget(dict[str, OnTarget]):
    def __repr__(self) -> str:
        rows = [
            (f"{each.needed_bytes:,}" if each.runs else "-", name, each.target.boards, each.remark)
            for name, each in self.items()
        ]
        groups: dict[str, dict[str, None]] = {}
        for each in self.values():
            groups.setdefault(each.target.evidence, {})[each.target.versions] = None
        return "\n".join(
            [
                'On a board it needs (choose one with target="cortex-m4" or --target):',
                report.table([("bytes", "target", "for", ""), *rows], numeric=1),
                *(f"For {max(versions, key=len)}: {evidence}." for evidence, versions in groups.items()),
                SDKS_DIFFER,
            ]
        )


def by_target(model: Model, settings: Settings, obstacles: Sequence[Obstacle]) -> ByTarget:
    """`obstacles` are those of the plan for `settings`. What its own rehearsal finds holds for its target alone."""
    its_own = {each.topic or each.text for each in on_target(model, settings).obstacles}
    known = [each for each in obstacles if (each.topic or each.text) not in its_own]
    found = {name: settings.but(target=target, sdk=None) for name, target in TARGETS.items()}
    return ByTarget({name: on_target(model, each, known) for name, each in found.items()})


@in_bulk()
def on_target(model: Model, settings: Settings, known: Sequence[Obstacle] = ()) -> OnTarget:
    """A rehearsal, which records nothing and prepares no arithmetic.

    What only those show is the same on every target, and is `known` from a plan for any.
    """
    rehearsal = rehearse(model, settings)
    target, found = rehearsal.target, rehearsal.obstacles
    is_settled = weighing(known, Weight.WRONG) or compiled_for(model)  # an accelerator orders its own accesses
    judged = LEFT_TO_THE_SANITIZER if is_settled else (STATE,)  # a safe lead is not so everywhere
    obstacles = [each for topic, each in found.items() if topic not in judged]
    obstacles += [each for each in known if (each.topic or each.text) not in (*found, PLANNED_FOR)]
    own = variable_table.own_arena(settings, target.records, rehearsal.resources.capacity)
    if not rehearsal.is_complete:
        obstacles.append(Obstacle(f"It cannot be allocated on {target.title}."))
    obstacles += target.beyond_its_memory(rehearsal.smallest + own)
    return OnTarget(target, rehearsal.smallest, obstacles, own, rehearsal.allocator.demands, rehearsal.head)


def against_budget(figures: ByTarget, budget: int) -> list[str]:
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
    return ["That is on the Python package. Name your board with target= (--target).", f"{on_boards} {SDKS_DIFFER}"]
