"""Whatever stands in the way of "it fits", whether a kernel table, a vendor's fault or the sanitizer found it."""

from collections.abc import Iterable
from enum import Enum
from typing import NamedTuple


class Weight(Enum):
    """What an obstacle does to the verdict, the heaviest first."""

    STOPS = "stops"  # the runtime refuses the model or crashes: it does not run
    WRONG = "wrong"  # the runtime runs on, and computes wrong bytes: it does not run either
    TOO_LARGE = "too large"  # it is over a budget: it does not fit
    UNSURE = "unsure"  # it may go wrong, and more memory would not help: cannot tell
    UNCOUNTED = "uncounted"  # it works, but may take more than was counted: cannot tell, unless a lower bound will do
    NOTE = "note"  # it works, and there is something to know


class Obstacle(NamedTuple):
    text: str
    cure: str = ""  # what to do about it
    weight: Weight = Weight.STOPS
    topic: str = ""  # of several with one topic, the first of the heaviest speaks for all
    overruns: bool = False  # a kernel writes outside its buffers, so what it spoils depends on the plan

    def __str__(self) -> str:
        return f"{self.text} {self.cure}".rstrip()

    def after(self, opening: str) -> "Obstacle":
        """A rule that does not know the node's place gives only clauses. This makes sentences of them."""
        return self._replace(text=f"{opening} {self.text}.", cure=f"{self.cure}.", topic=self.text)


def weighing(obstacles: Iterable[Obstacle], *weights: Weight) -> list[Obstacle]:
    return [obstacle for obstacle in obstacles if obstacle.weight in weights]
