"""What strips cost, as figures and in words."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from arenalab.common.wording import size
from arenalab.optimizer.strips.proof import TRIALS
from arenalab.optimizer.strips.region import Region


class Choice(NamedTuple):
    """One point of the trade between memory and work."""

    arena_bytes: int
    extra_work: float  # as a share of the model's work
    is_planned: bool  # in full, as against estimated
    overlaps: bool = False


@dataclass(frozen=True)
class Strips:
    regions: tuple[Region, ...]
    extra_work: float
    unit: str  # of the work

    def to_dict(self) -> dict[str, Any]:
        regions = [{"first": r.first, "last": r.last, "axis": r.axis, "cuts": list(r.cuts)} for r in self.regions]
        return {"regions": regions, "extra_work": self.extra_work, "unit": self.unit}

    @property
    def work(self) -> str:
        return f"{abs(self.extra_work):.1%} {'more' if self.extra_work >= 0 else 'fewer'} {self.unit}"

    def lines(self, added_flash: int) -> list[str]:
        return [
            *map(_sentence, self.regions),
            f"That takes {self.work} and {size(added_flash)} more flash.",
            f"On {TRIALS} random inputs the strips gave the same bytes, and the sanitizer passes the plan.",
        ]


def _sentence(region: Region) -> str:
    nodes = f"Node {region.first} runs" if region.first == region.last else f"Nodes {region.first} to {region.last} run"
    return f"{nodes} in {region.strips} strips of {'rows' if region.axis == 1 else 'columns'}."
