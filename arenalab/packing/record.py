"""The best plan and the best bound so far, which every method of `solve` tries to bring together."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from time import monotonic

from arenalab.packing.problem import Buffer, height

REPORT_SECONDS = 0.25  # progress is reported this often even when nothing improves, so that a clock can tick


@dataclass(frozen=True)
class Packing:
    """A sound plan, from the bottom up. No plan is lower than `lower_bound`; `note` says why a gap remains."""

    offsets: dict[int, int]
    height: int
    lower_bound: int
    note: str = ""

    @property
    def proven(self) -> bool:
        return self.height == self.lower_bound


@dataclass
class BestSoFar:
    buffers: list[Buffer]
    best: Packing  # replaced whole, so that Ctrl-C never finds it half changed
    capacity: int
    on_progress: Callable[[Packing], None] | None
    reported_at: float = 0.0

    @property
    def goal(self) -> int:
        """The height at which there is no reason to go on."""
        return max(self.capacity, self.best.lower_bound)

    @property
    def done(self) -> bool:
        return self.best.height <= self.goal

    def offer(self, offsets: Mapping[int, int]) -> None:
        """Keep this plan if it is the lowest yet. Buffers that it leaves out stay where they are."""
        merged = {**self.best.offsets, **offsets}
        reached = height(self.buffers, merged)
        if reached < self.best.height:
            self.best = Packing(bottom_up(merged), reached, self.best.lower_bound)
            self.report()

    def raise_bound(self, lower_bound: int) -> None:
        if lower_bound > self.best.lower_bound:
            self.best = Packing(self.best.offsets, self.best.height, lower_bound)
            self.report()

    def keep_going(self, deadline: float) -> bool:
        """Whether there is both time and something to gain."""
        if monotonic() > self.reported_at + REPORT_SECONDS:
            self.report()
        return not self.done and monotonic() < deadline

    def report(self) -> None:
        self.reported_at = monotonic()
        if self.on_progress:
            self.on_progress(self.best)


def bottom_up(offsets: Mapping[int, int]) -> dict[int, int]:
    return dict(sorted(offsets.items(), key=lambda item: (item[1], item[0])))
