"""Several models on one board: an arena for each, or one allocator for all.

With one allocator the models take turns in the head, so it is as large as the largest of theirs. Their tails add up.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from arenalab.analysis.estimates.code import code_bytes
from arenalab.analysis.plans import by_target, report
from arenalab.analysis.plans.by_target import ByTarget, OnTarget
from arenalab.analysis.plans.card import BAD, NEUTRAL, card
from arenalab.analysis.plans.micro_plan import MicroPlan
from arenalab.analysis.plans.verdict import Verdict, judge
from arenalab.analysis.record.recording import record_with
from arenalab.common.arguments import checked
from arenalab.common.errors import UsageError
from arenalab.common.obstacle import Obstacle, Weight
from arenalab.common.wording import capitalized, count, printable, size
from arenalab.graph.loading import ModelLike, load
from arenalab.micro.operators.rules import NEEDS_ZEROS
from arenalab.micro.sizing.smallest import smallest_capacity
from arenalab.micro.targets.reference import PYTHON
from arenalab.settings import Settings
from arenalab.trace.micro_events import Demand, Use

FORMAT_VERSION = 1  # of `to_dict`
ABOUT_ONE_MODEL = ("arena_size", "scratch", "order", "keep", "offsets")
SHARING = (
    "The shared figure is derived from each model's own requests, in this order, and was not measured.\n"
    "In a shared arena, one model's run spoils the others' inputs and outputs: fill the inputs just before a run, "
    "read the outputs just after it, and never run two at once. Variables are in the tail, and are safe."
)

Models = list[Any] | tuple[ModelLike, ...]  # a list's type is invariant, so `list[ModelLike]` would refuse list[str]


@checked
def plan_several(models: Sequence[ModelLike], shared: bool = False, **options: Any) -> "SeveralPlans":
    """Only Micro has one allocator for several models, so it is implied. A budget is for all of them together."""
    settings = Settings().but(**{"runtime": "micro"} | options)
    if not models:
        raise UsageError("The list of models is empty. Give at least one.")
    if settings.runtime != "micro":
        raise UsageError("On LiteRT every interpreter has arenas of its own. Plan each model alone, or give a target.")
    if len(models) > 1 and (given := [name for name in ABOUT_ONE_MODEL if getattr(settings, name)]):
        raise UsageError(f"{given[0]} is about one model. Plan that one alone, or give all of them a budget.")
    traces = (record_with(load(model), settings, invocations=0, inspects=False) for model in models)
    return SeveralPlans([MicroPlan(trace) for trace in traces], shared)


@dataclass(frozen=True, repr=False)
class SeveralPlans:
    plans: Sequence[MicroPlan]
    is_shared: bool  # which figure the verdict is about

    @property
    def separate_bytes(self) -> int:
        return sum(plan.needed_bytes for plan in self.plans)

    @cached_property
    def shared_arena_bytes(self) -> int:
        return _in_one_arena([plan.created.demands for plan in self.plans])

    @property
    def shared_bytes(self) -> int:
        """With the arenas of any tables of variables."""
        return self.shared_arena_bytes + sum(plan.variable_arena_bytes for plan in self.plans)

    @property
    def needed_bytes(self) -> int:
        return self.shared_bytes if self.is_shared else self.separate_bytes

    @property
    def flash_bytes(self) -> int:
        return sum(plan.flash_bytes for plan in self.plans)

    @property
    def code_bytes(self) -> int | None:
        return code_bytes(self.plans[0].target, [plan.trace.model for plan in self.plans])

    @property
    def description(self) -> str:
        return f"{size(self.needed_bytes)} in {'one shared arena' if self.is_shared else 'separate arenas'}"

    @property
    def estimated_bytes(self) -> int:
        return 0

    @property
    def obstacles(self) -> list[Obstacle]:
        together = list(self.plans[0].target.beyond_its_memory(self.needed_bytes))
        alone = [_about(plan, each) for plan in self.plans for each in plan.obstacles if each not in together]
        return alone + together + (self._state_in_the_head + self._unzeroed if self.is_shared else [])

    @cached_property
    def verdict(self) -> Verdict:
        settings, name = self.plans[0].trace.settings, f"the set of {count(len(self.plans), 'model')}"
        budget = min(filter(None, [settings.budget, self.plans[0].target.chips_limit(self.needed_bytes)]), default=None)
        verdict = judge(name, self.plans[0].title, self, budget, settings)
        of_the_board = [] if self.plans[0].target is PYTHON else self.plans[0].notes()
        notes = list(dict.fromkeys([*of_the_board, *self.plans[0].holds_for.splitlines(), *verdict.notes]))
        if settings.budget and self._awaits_a_target:
            notes += by_target.against_budget(self.by_target, settings.budget)[1:]
        return replace(verdict, headline=capitalized(verdict.headline), notes=tuple(notes))

    @cached_property
    def by_target(self) -> ByTarget:
        """What all of them need on each board."""
        names = self.plans[0].by_target
        return ByTarget({name: self._together([plan.by_target[name] for plan in self.plans]) for name in names})

    def to_dict(self) -> dict[str, Any]:
        figures = ("needed_bytes", "separate_bytes", "shared_bytes", "is_shared", "flash_bytes")
        return {
            "format_version": FORMAT_VERSION,
            "verdict": self.verdict.to_dict(),
            **{name: getattr(self, name) for name in figures},
            "shared_is_derived": True,
            "models": [{"name": plan.trace.model.name, **plan.to_dict()} for plan in self.plans],
        }

    def __repr__(self) -> str:
        rows: list[tuple[str, ...]] = [("head", "tail", "needs", "flash", "")]
        rows += [_row(p.head_bytes, p.tail_bytes, p.needed_bytes, p.flash_bytes, name=_name(p)) for p in self.plans]
        heads, tails = [plan.head_bytes for plan in self.plans], sum(plan.tail_bytes for plan in self.plans)
        rows += [_row(sum(heads), tails, self.separate_bytes, self.flash_bytes, name="in separate arenas")]
        rows += [(f"{max(heads):,}", "", f"{self.shared_bytes:,}", f"{self.flash_bytes:,}", "in one shared arena")]
        warnings = [f"Warning: {obstacle}" for obstacle in self.verdict.untold(self.obstacles)]
        boards = [by_target.HOW_TO_ASK] if self._awaits_a_target else []
        sharing = f"{self._advice()}\n{SHARING}"
        return "\n\n".join([repr(self.verdict), report.table(rows, 4), sharing, *warnings, *boards])

    def _repr_html_(self) -> str:
        return card(repr(self), [], NEUTRAL if self.verdict else BAD)

    @property
    def _awaits_a_target(self) -> bool:
        return all(plan.awaits_a_target for plan in self.plans)

    def _together(self, figures: list[OnTarget]) -> OnTarget:
        apart = sum(each.smallest_arena_bytes for each in figures)
        return figures[0]._replace(
            smallest_arena_bytes=_in_one_arena([each.demands for each in figures]) if self.is_shared else apart,
            variable_arena_bytes=sum(each.variable_arena_bytes for each in figures),
            obstacles=[obstacle for each in figures for obstacle in each.obstacles],
        )

    def _advice(self) -> str:
        if self._state_in_the_head:
            return str(self._state_in_the_head[0])
        saved = size(self.separate_bytes - self.shared_bytes)
        how = "" if self.is_shared else " Ask for it with shared=True (--shared)."
        return f"Sharing one allocator saves {saved}, as the heads overlap and only the tails add up.{how}"

    @property
    def _state_in_the_head(self) -> list[Obstacle]:
        text = "Its offline plan puts variables in the head, where a run of another model would overwrite them."
        lost = Obstacle(text, "Give it an arena of its own, or use the model without that plan.", Weight.WRONG)
        exposed = [plan for plan in self.plans if plan.offline and plan.offline.variables]
        return [_about(plan, lost) for plan in exposed] if len(self.plans) > 1 else []

    @property
    def _unzeroed(self) -> list[Obstacle]:
        text = "It needs zeros in its tail, which may lie on bytes that an earlier model used while it was set up."
        used = Obstacle(text, "Put it first, or give it an arena of its own.", Weight.UNSURE)
        return [_about(plan, used) for plan in self.plans[1:] if NEEDS_ZEROS in {each.topic for each in plan.obstacles}]


def _in_one_arena(models: Sequence[Sequence[Demand]]) -> int:
    """A later model allocates as if the head were empty, and only then is the largest head so far reserved again."""
    demands, largest = [models[0][0]], 0  # each model's first demand is for the allocator, which is made once
    for _, *own in models:
        reserved = 0
        for demand in own:
            if demand.what is Use.PLAN:
                reserved = largest = max(largest, demand.above)
            demands.append(demand._replace(above=max(demand.above, reserved)))
    return smallest_capacity(demands)[0]


def _name(plan: MicroPlan) -> str:
    return printable(plan.trace.model.name)


def _about(plan: MicroPlan, obstacle: Obstacle) -> Obstacle:
    return obstacle._replace(text=f"{_name(plan)}: {obstacle.text}")


def _row(*figures: int, name: str) -> tuple[str, ...]:
    return (*(f"{figure:,}" for figure in figures), name)
