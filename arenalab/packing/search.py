"""Many short attempts at `descend`, each with its own target height, rule and priorities."""

from collections.abc import Callable, Iterator
from inspect import getmembers, isfunction
from math import gcd, inf
from types import FunctionType
from typing import NamedTuple

import numpy as np

from arenalab.packing import descent
from arenalab.packing.descent import EXHAUSTED, RULES, Path, Question, Survey
from arenalab.packing.problem import Buffer, height, round_up, sections
from arenalab.packing.record import BestSoFar

MOST_BUFFERS = 4000  # in one part, whose path takes 9 bytes times the square of this
SPARE_STEPS = 300  # what the shortest attempt may spend on mistakes
NOISE = 0.25  # the spread of the random factor on priorities, as a logarithm
SNUGNESS = (0.5, 2.0)  # how much a good fit with the skyline counts beside a buffer's priority
MEMORY = 0.6  # how much of a section's trouble carries over to the next attempt


class Engine(NamedTuple):
    descend: Callable[[Question, Path, Survey, int, int], int]
    stride: int  # the pairs of buffer and section that it may visit between two looks at the clock
    most_pairs: float  # in a part. One step visits them all, and the clock is not read inside a step


PYTHON = Engine(descent.descend, 10_000, 100_000)


class Part:
    """Buffers that meet none outside the part, and so can be packed on their own."""

    def __init__(self, buffers: list[Buffer], alignment: int, offsets: dict[int, int]) -> None:
        self.buffers = buffers
        self.offsets = {b.id: offsets[b.id] for b in buffers}
        self.height = height(buffers, offsets)
        self.first, self.end = np.array(sections(buffers), np.int64).T.copy()
        self.size = np.array([b.size for b in buffers], np.int64)
        self.padded = np.array([round_up(b.size, alignment) for b in buffers], np.int64)
        self.grain = gcd(*self.padded.tolist())  # every offset in a stack is a multiple of this
        self.pairs = int((self.end - self.first).sum())
        self.trouble = np.ones(self.end.max())
        self.attempts = 0

    def question(self, target: int, random: np.random.Generator) -> Question:
        ceiling = (target - self.size) // self.grain * self.grain + self.padded
        self.trouble = 1 + (self.trouble - 1) * MEMORY
        rule, snugness = int(random.choice(RULES)), float(random.choice(SNUGNESS))
        return Question(self.first, self.end, self.padded, ceiling, self.priority(random), self.trouble, rule, snugness)

    def priority(self, random: np.random.Generator) -> np.ndarray:
        """Awkward buffers first: the longest lived, the largest in area or the largest, a little shuffled."""
        life, size = np.log(self.end - self.first), np.log(self.padded)
        weight_of_life = (0.95, 0.5, 0.5, 0.05)[random.integers(4)]
        return weight_of_life * life + (1 - weight_of_life) * size + random.normal(0, NOISE, len(size))

    def next_height(self, target: int) -> int:
        """The lowest height above `target` that a stack of these buffers can have."""
        return int((((target - self.size) // self.grain + 1) * self.grain + self.size).min())

    def blank(self) -> tuple[Path, Survey]:
        count, section_count = len(self.buffers), len(self.trouble)
        rows = (count + 1, count)
        path = Path(np.zeros(rows, np.int64), np.zeros(rows, np.int8), *np.zeros((3, count), np.int64))
        level, load, roof, choices = np.zeros((4, section_count), np.int64)
        unsettled, ready = np.zeros(section_count, bool), np.zeros(count, bool)
        return path, Survey(np.zeros(count, np.int64), level, load, roof, choices, unsettled, ready)


class Search:
    """Lowers a record's plan and raises its bound, always working on the highest part."""

    def __init__(self, record: BestSoFar, alignment: int) -> None:
        self.record = record
        self.parts = [Part(buffers, alignment, record.best.offsets) for buffers in split(record.buffers)]
        self.random = np.random.default_rng(0)

    def run(self, engine: Engine, deadline: float, gives_way: Callable[[], bool] = lambda: False) -> None:
        def keep_going() -> bool:
            return not gives_way() and self.record.keep_going(deadline)

        while keep_going():
            part = max(self.parts, key=lambda part: part.height)
            if len(part.buffers) > MOST_BUFFERS or part.pairs > engine.most_pairs:
                return
            self.attempt(part, engine, keep_going)

    def target(self, part: Part) -> int:
        """Mostly the goal. Modest targets in between improve the plan, or prove it best, if the goal is too low."""
        goal, just_lower = self.record.goal, part.height - 1
        between = just_lower - int((just_lower - goal) * self.random.random() ** 2)
        return (goal, between, goal, just_lower)[part.attempts % 4]

    def attempt(self, part: Part, engine: Engine, keep_going: Callable[[], bool]) -> None:
        count, target = len(part.buffers), self.target(part)
        question, (path, survey) = part.question(target, self.random), part.blank()
        steps = count + SPARE_STEPS * luby(part.attempts // 8 + 1)
        part.attempts += 1
        stride = max(1, engine.stride // part.pairs)
        depth = 0
        while steps > 0 and EXHAUSTED < depth < count and keep_going():
            depth = engine.descend(question, path, survey, depth, min(stride, steps))
            steps -= stride
        if depth == EXHAUSTED:
            self.record.raise_bound(part.next_height(target))
        elif depth == count:
            part.offsets = {b.id: int(offset) for b, offset in zip(part.buffers, path.ground[count], strict=True)}
            part.height = height(part.buffers, part.offsets)
            self.record.offer({key: offset for each in self.parts for key, offset in each.offsets.items()})


def split(buffers: list[Buffer]) -> Iterator[list[Buffer]]:
    """Cut time wherever no buffer spans it. Each part is in order of birth."""
    part: list[Buffer] = []
    last = 0
    for buffer in sorted((b for b in buffers if b.size), key=lambda b: b.first):
        if part and buffer.first > last:
            yield part
            part = []
        last = max(last, buffer.last) if part else buffer.last
        part.append(buffer)
    yield part


def luby(n: int) -> int:
    """1, 1, 2, 1, 1, 2, 4, ...: attempts stay mostly short, yet grow without limit, which keeps the search complete."""
    half = 1 << (n.bit_length() - 1)
    return half if n == 2 * half - 1 else luby(n - half + 1)


def compile_engine() -> Engine:
    try:
        return _compiled(cache=True)
    except Exception:  # the cache has no writable folder, or is damaged. Any other fault will show again
        return _compiled(cache=False)


def _compiled(cache: bool) -> Engine:
    """Each function is cached on its own, so that a compile that is cut short goes on from there the next time."""
    import numba

    names = dict(vars(descent))  # in this copy of the module, the functions call each other's compiled forms
    for name, function in getmembers(descent, lambda f: isfunction(f) and f.__module__ == descent.__name__):
        names[name] = numba.njit(FunctionType(function.__code__, names), cache=cache)
    sample = Part([Buffer(0, 1, 0, 0)], 1, {0: 0})
    names["descend"](sample.question(1, np.random.default_rng(0)), *sample.blank(), 0, 0)  # the first call compiles
    return Engine(names["descend"], 10_000_000, inf)
