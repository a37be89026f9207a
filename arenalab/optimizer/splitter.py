"""`optimize` with strips. The search only estimates, so its best covers are rewritten, planned in full and proved."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from math import inf
from typing import NamedTuple

from arenalab.analysis.sanitizer.check import find_faults
from arenalab.common.errors import KernelError, LimitError
from arenalab.common.wording import printable, size
from arenalab.graph.flatbuffer.grafting import graft
from arenalab.graph.loading import load
from arenalab.graph.model import Model, SubgraphSpec
from arenalab.graph.order import CONTROL_DEPENDENCIES
from arenalab.graph.pieces import read_pieces
from arenalab.optimizer.baseline import Loss, scratch_by_node
from arenalab.optimizer.countdown import OutOfTime
from arenalab.optimizer.head_problem import with_inputs_kept
from arenalab.optimizer.optimized import Optimized
from arenalab.optimizer.optimizer import FULL_SHARE, Optimizer, ScratchByNode
from arenalab.optimizer.overlap_problem import OverlapProblem
from arenalab.optimizer.strips.prices import Prices
from arenalab.optimizer.strips.proof import computes_the_same
from arenalab.optimizer.strips.reach import obstacle
from arenalab.optimizer.strips.report import Choice, Strips
from arenalab.optimizer.strips.rewrite import in_strips
from arenalab.optimizer.strips.search import Cover, CoverSearch
from arenalab.packing.solve import INTERRUPTED

# Shares of the time that is left
SEARCH_SHARE = 0.5
ATTEMPT_SHARE = 0.1
LAST_SHARE = 0.8
MOST_ATTEMPTS = 12
LEAST_GAIN = 0.01  # of the arena. Less is not worth a changed graph, unless it meets a budget

UNPROVEN = "A rewrite that needs {} gave other outputs or failed its check, and was not used."


class Goal(NamedTuple):
    budget: int | None
    extra_work: float  # the cap, as a share of the model's work
    splits: bool
    overlaps: bool

    def rank(self, arena: int, work: float) -> tuple[float, ...]:
        """Lowest is best: the cheapest that fits, or else the smallest."""
        return (0, work, arena) if self.budget and arena <= self.budget else (1, arena, work)


class Splitter:
    """`plain` is the best that a plan alone does. Its model, with its nodes in their new order, is the one to cut."""

    def __init__(self, optimizer: Optimizer, plain: Optimized, goal: Goal) -> None:
        self.optimizer, self.plain, self.goal = optimizer, plain, goal
        self.baseline, self.countdown = optimizer.baseline, optimizer.countdown
        self.settings = plain.after.trace.settings
        self.model = plain.before.trace.model
        if plain.orders:
            self.model = replace(load(plain.content), name=self.model.name)
        self.scratch = {
            node: bytes for (subgraph, node), bytes in scratch_by_node(self.settings).items() if not subgraph
        }
        self.prices = Prices(self.settings, self.scratch, goal.overlaps)
        self.work = max(self.prices.work(self.model.main, self.model.main.nodes), 1)
        self.best, self.best_work = plain, 0
        self.chosen: Cover | None = None
        self.errors: dict[Cover, int] = {}  # of the estimates, for those that were planned in full
        self.notes: list[str] = []
        self.timed_out = False
        self.refusal: Loss | None = None  # why the latest strips that would have been better were not used

    def run(self) -> Optimized:
        if self.goal.budget and self.plain.after.smallest_arena_bytes <= self.goal.budget:
            return self.plain
        if reason := self.why_not():
            return replace(self.plain, notes=(f"Nothing runs in strips: {reason}.", *self.plain.notes))
        self.search = self.new_search(self.goal.extra_work * self.work)
        try:
            self.timed_out = not self.search.run()
            self.attempt_the_best()
            self.notes[:0] = self.limits()
        except OutOfTime:
            self.timed_out = True
        except (KernelError, LimitError) as error:
            self.notes.append(f"The search for strips ended early. {error}")
        except KeyboardInterrupt:
            self.best = replace(self.best, interrupted=True)
            self.notes.append(INTERRUPTED)
        best = self.best
        if best is self.plain and best.timed_out and self.optimizer.left:
            self.optimizer.search_on(FULL_SHARE)
            best = min(self.optimizer.result(), best, key=lambda result: result.after.smallest_arena_bytes)
        time_note = self.countdown.ran_out() if self.timed_out else best.time_note
        notes = tuple(dict.fromkeys([*self.notes, *best.notes]))
        return replace(best, trade=tuple(self.trade()), notes=notes, time_note=time_note, work_unit=self.prices.unit)

    def why_not(self) -> str:
        if self.plain.interrupted:
            return "the search was stopped first"
        if CONTROL_DEPENDENCIES in self.model.metadata:
            return f"the model's {CONTROL_DEPENDENCIES} refer to its nodes"
        if not self.plain.after.runs or any(each.overruns for each in self.plain.before.runtimes_obstacles):
            return "Micro does not run the model as it is. See `arenalab plan`"
        return "" if self.model.main.nodes else "the model has no nodes"

    def new_search(self, most_work: float) -> CoverSearch:
        keep_going = self.countdown.keeps_going("Searching for strips", SEARCH_SHARE * self.optimizer.left)
        graph = with_inputs_kept(self.model.main, self.optimizer.kept)
        return CoverSearch(graph, self.live, self.prices, most_work, self.rank, keep_going)

    @cached_property
    def live(self) -> list[int]:
        problem = self.optimizer.problem(self.plain.after, True, {})
        return (OverlapProblem(problem, self.optimizer.kept) if self.goal.overlaps else problem).live_by_node()

    def estimate(self, cover: Cover) -> int:
        return cover.peak + cover.tail + self.plain.after.tail_bytes

    def rank(self, cover: Cover, error: int = 0) -> tuple[float, ...]:
        return self.goal.rank(self.estimate(cover) + error, cover.work)

    def error(self, cover: Cover) -> int:
        """The least by which the estimates for these regions were off, or else those for any."""
        alike = [error for other, error in self.errors.items() if other.spans == cover.spans]
        return self.errors.get(cover, min(alike or self.errors.values() or [0]))

    def attempt_the_best(self) -> None:
        slowest = 0.0
        for cover in self.candidates():
            if self.countdown.left <= slowest:
                raise OutOfTime
            started = self.countdown.elapsed
            self.attempt(cover, ATTEMPT_SHARE)
            slowest = max(slowest, self.countdown.elapsed - started)
        if self.chosen and self.best.timed_out and self.countdown.left > slowest:  # its packing was cut short
            self.attempt(self.chosen, LAST_SHARE)

    def candidates(self) -> Iterator[Cover]:
        """Each must be attempted before the next is asked for. One that cannot win at its best is passed over."""
        for _ in range(MOST_ATTEMPTS):
            to_beat, kindest = self.goal.rank(self.arena, self.best_work), min([0, *self.errors.values()])
            untried = (cover for cover in self.search.found.values() if cover not in self.errors)
            if not (hopeful := [cover for cover in untried if self.rank(cover, kindest) < to_beat]):
                break
            cover = min(hopeful, key=lambda cover: self.rank(cover, self.error(cover)))
            yield cover
            if self.goal.overlaps:
                yield from self.mirrorings(cover)

    def mirrorings(self, cover: Cover) -> Iterator[Cover]:
        """Each overlapped output lies below its input, so a chain sinks. A region that runs backwards climbs again."""
        graph, best = self.model.main, cover
        for at, cut in reversed(list(enumerate(cover.cuts))):
            if self.errors[best] > 0 and cut.release == 0:
                length = graph.tensors[graph.nodes[cut.style.last].outputs[0]].shape[cut.style.axis]
                other = best._replace(cuts=(*best.cuts[:at], cut.mirrored(length), *best.cuts[at + 1 :]))
                yield other
                best = min(best, other, key=self.errors.__getitem__)

    @property
    def arena(self) -> int:
        return self.best.after.smallest_arena_bytes

    def attempt(self, cover: Cover, share: float) -> None:
        """Keep it if it is the best so far."""
        regions = tuple(cut.region for cut in cover.cuts)
        new = replace(load(bytes(graft(self.model, in_strips(self.model, *regions)))), name=self.model.name)
        optimizer = Optimizer(new, self.settings.but(scratch=self.scratch_in(new)), self.baseline, self.optimizer.kept)
        if self.goal.overlaps:
            optimizer.overlap(share)
        if "overlap" not in optimizer.problems:
            optimizer.search(share)
        found, work = optimizer.result(everywhere=False), self.prices.work(new.main, new.main.nodes) - self.work
        self.errors[cover] = found.after.smallest_arena_bytes - self.estimate(cover)
        if self.is_better(found, work):
            found = optimizer.result() if self.baseline.others else found
            if found.after is found.before:  # no plan for it matches the baseline
                self.refusal, self.timed_out = optimizer.loss, self.timed_out or found.timed_out
            elif self.is_better(found, work):
                self.consider(found, cover, work)
        if found.interrupted:
            raise KeyboardInterrupt

    def consider(self, found: Optimized, cover: Cover, work: int) -> None:
        new, regions = found.before.trace.model, tuple(cut.region for cut in cover.cuts)
        arena = size(found.after.smallest_arena_bytes)
        self.countdown.require()
        self.countdown.show(f"Comparing outputs: arena {arena}")
        if self.is_sound(found) and computes_the_same(self.model, new, regions, self.countdown.require):
            self.best = self.joined(found, Strips(regions, work / self.work, self.prices.unit))
            self.chosen, self.best_work = cover, work
        else:
            self.notes.append(UNPROVEN.format(arena))

    def is_better(self, found: Optimized, work: int) -> bool:
        """Unless they meet a budget, strips must also beat what a plan alone might reach with more time."""
        arena, plain = found.after.smallest_arena_bytes, self.plain
        at_best = plain.after.smallest_arena_bytes - plain.gap_bytes * plain.timed_out
        is_worth_it = arena <= max((1 - LEAST_GAIN) * at_best, self.goal.budget or 0)
        is_allowed = work <= self.goal.extra_work * self.work
        return is_worth_it and is_allowed and self.goal.rank(arena, work) < self.goal.rank(self.arena, self.best_work)

    def is_sound(self, found: Optimized) -> bool:
        """The sanitizer finds nothing new."""
        faults = len(find_faults(found.after.trace))
        return not faults or faults <= len(find_faults(self.plain.after.trace))

    def scratch_in(self, new: Model) -> ScratchByNode:
        """The user's scratch goes to each copy of its node. Nodes outside the regions still write the same tensors."""
        numbers = {node.outputs[:1]: number for number, node in enumerate(self.model.main.nodes)}
        numbers |= {(index,): piece.copy_of for index, piece in read_pieces(new).items()}
        originals = enumerate(numbers.get(node.outputs[:1]) for node in new.main.nodes)
        copies = {(0, number): self.scratch[old] for number, old in originals if old in self.scratch}
        return {key: bytes for key, bytes in scratch_by_node(self.settings).items() if key[0]} | copies

    def joined(self, found: Optimized, strips: Strips) -> Optimized:
        """One result, from the user's model to the planned strips."""
        plain = self.plain
        savings = plain.savings | {"strips": plain.after.head_bytes - found.after.head_bytes}
        return replace(found, before=plain.before, savings=savings, orders=plain.orders, strips=strips, plain=plain)

    def trade(self) -> Iterator[Choice]:
        """A plan alone, then each way that is smaller than all that take less work."""
        lowest = self.plain.after.smallest_arena_bytes
        yield Choice(lowest, 0.0, True, bool(self.plain.overlaps))
        arenas = {
            cover: self.estimate(cover) + self.error(cover) for cover in (*self.search.found.values(), *self.errors)
        }
        for cover in sorted(arenas, key=lambda cover: (cover.work, arenas[cover])):
            if arenas[cover] < lowest:
                lowest = arenas[cover]
                yield Choice(lowest, cover.work / self.work, cover in self.errors, self.goal.overlaps)

    def limits(self) -> Iterator[str]:
        """What stands in the way, when there is no gain or not enough."""
        is_over = self.arena > (self.goal.budget or inf)
        if not is_over and self.best is not self.plain:
            return
        if self.refusal:
            yield f"Smaller strips were found, but that model {self.refusal.text}.{self.baseline.way_out}"
            return
        uncapped = self.new_search(most_work=inf)
        uncapped.run()
        cover = min(uncapped.found.values(), key=self.rank, default=None)
        enough = self.goal.budget or (1 - LEAST_GAIN) * self.arena
        if cover and cover.work > self.search.most_work and self.estimate(cover) <= enough:
            yield (
                f"The cap on extra work stands in the way: about {size(self.estimate(cover))} is possible with "
                f"{cover.work / self.work:.0%} more {self.prices.unit}. Allow them with extra_work= (--extra-work)."
            )
        elif self.best is not self.plain:
            yield f"No strips were found that fit. Each adds to the tail, now {size(self.best.after.tail_bytes)}."
        elif not (self.timed_out or self.plain.timed_out or self.notes):
            yield f"Nothing runs in strips: {_in_the_way(self.model.main, self.search)}."


def _in_the_way(graph: SubgraphSpec, search: CoverSearch) -> str:
    fullest = [number for number, live in enumerate(search.live) if live == max(search.live)]
    for number in fullest:
        if all(reasons := [obstacle(graph, graph.nodes[number], axis) for axis in (1, 2)]):
            return f"node {number} ({printable(graph.nodes[number].op)}) is at the peak, and {reasons[0]}"
    if search.found:
        return "the records of the copied nodes would add as much to the tail as the strips take from the head"
    return "the maps that must be whole, before the strips and when they are joined, are as large as the peak"
