"""A smaller head for TFLite Micro, stored in the model as an offline plan.

Each method builds on the last: better offsets, sharing, another order of nodes, and on request overlap.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

from arenalab.analysis.plans.micro_plan import MicroPlan
from arenalab.analysis.plans.planning import unless_failed
from arenalab.analysis.sanitizer.check import check, find_faults
from arenalab.common.arguments import Bytes
from arenalab.common.errors import KernelError, ModelError
from arenalab.common.wording import size
from arenalab.graph.flatbuffer.patching import Patched, patch
from arenalab.graph.model import OFFLINE_PLAN, Model, TensorId
from arenalab.graph.order import CONTROL_DEPENDENCIES, PLANNED_FOR, without
from arenalab.micro.offline import encode_offline_plan
from arenalab.micro.planning.overlap import encode_planned_for, has_overlaps, overlapping_nodes
from arenalab.micro.targets.reference import PYTHON
from arenalab.micro.targets.target import Target
from arenalab.optimizer.baseline import Baseline, Loss, micro_plan, scratch_by_node
from arenalab.optimizer.countdown import OutOfTime
from arenalab.optimizer.head_problem import HeadProblem, Orders
from arenalab.optimizer.optimized import Optimized, bottleneck_of
from arenalab.optimizer.overlap_problem import OverlapProblem
from arenalab.packing.solve import INTERRUPTED
from arenalab.settings import Settings
from arenalab.trace.trace import Trace

# Shares of the time that is left
QUICK_SHARE = 0.25
ORDER_SHARE = 0.3
FULL_SHARE = 0.9
REPAIR_SHARE = 0.1
MOST_FOR_OTHERS = 0.5  # to set aside for the check on every build

# Work that cannot be cut short, in multiples of the time that Micro's plan took. It starts only if it will fit.
QUICK_COST = 0.25  # of the first packing
ORDER_COST = 3.25  # of planning another order, and checking it and the old one on LiteRT
CHECKING_COST = 2.5  # of a result
BUILD_COST = 1  # and of comparing it with the original on one more build

MOST_REPAIRS = 3

KEEP_THE_ORIGINAL = (
    "Keep the original for Vela, which must not compile a model with a stored plan, and for preserving all tensors, "
    "which Micro then refuses."
)
ONE_TARGET = "The plan is made for this target's kernels. Optimize the original again for another."
NO_TARGET = "No known target or SDK is worse off. For the best plan for yours, give target= (--target)."
UNUSED_ROWS = (
    "The detector's rows past its count of detections may be left unwritten. They then show what the arena held, "
    "which now differs. Read only the counted rows."
)

ScratchByNode = Mapping[Any, Bytes]
Faults = set[tuple[str, TensorId]]  # the kind of each, and the tensor that is read


class Optimizer:
    """For the baseline's model, or one that was rewritten from it. `settings` name the build to pack for."""

    def __init__(self, model: Model, settings: Settings, baseline: Baseline, kept: frozenset[int]) -> None:
        self.model, self.settings, self.baseline, self.kept = model, settings, baseline, kept
        self.countdown, self.plan_seconds = baseline.countdown, baseline.plan_seconds
        self.notes: list[str] = []
        self.loss: Loss | None = None  # of the latest plan that had one
        self.interrupted = self.is_cut_short = False
        self.is_rewritten = model is not baseline.model
        self.before = self.plan(model, {}) if self.is_rewritten else baseline.plan
        self.greedy = self.plan(self.bare({}), {}) if OFFLINE_PLAN in model.metadata else self.before
        self.problems = {"packing": self.problem(self.greedy, False, {})}  # by the last method that each uses

    def bare(self, orders: Orders) -> Model:
        """With its nodes in these orders, and no stored plan."""
        graphs = [
            replace(graph, nodes=tuple(graph.nodes[node] for node in orders[number])) if number in orders else graph
            for number, graph in enumerate(self.model.subgraphs)
        ]
        metadata = without(self.model.metadata, OFFLINE_PLAN, PLANNED_FOR)
        return replace(self.model, subgraphs=tuple(graphs), metadata=metadata, content=None)

    def plan(self, model: Model, orders: Orders) -> MicroPlan:
        """Of the model, whose nodes are in these orders. The user's scratch follows its nodes."""
        given = scratch_by_node(self.settings).items()
        scratch = {(at, orders[at].index(node) if at in orders else node): bytes for (at, node), bytes in given}
        found = micro_plan(model, self.settings.but(scratch=scratch) if orders else self.settings)
        unless_failed(found.trace)
        return found

    def problem(self, plan: MicroPlan, share: bool, orders: Orders) -> HeadProblem:
        return HeadProblem(plan, self.baseline.builds, self.kept, share, orders)

    # The search

    @property
    def left(self) -> float:
        """The seconds to search in, less those for checking the result."""
        for_others = min(self.seconds_for_others, MOST_FOR_OTHERS * self.countdown.seconds)
        return max(0.0, self.countdown.left - CHECKING_COST * self.plan_seconds - for_others)

    @property
    def seconds_for_others(self) -> float:
        return BUILD_COST * self.plan_seconds * len(self.baseline.others)

    @property
    def lowest(self) -> int:
        return min(problem.head for problem in self.problems.values())

    def search(self, share: float) -> None:
        """A quick plan for every method comes first, so that there is a good one whenever the search is stopped."""
        if any(obstacle.overruns for obstacle in self.greedy.runtimes_obstacles):
            self.notes.append("Nothing is moved: a kernel writes outside its buffers, and could then hit other data.")
            self.problems["packing"].is_settled = True
            return
        try:
            self.countdown.require((QUICK_COST + CHECKING_COST) * self.plan_seconds)
            shared = self.problem(self.greedy, True, {})
            if len(shared.buffers) < len(self.problems["packing"].buffers):
                self.problems["sharing"] = shared
            for problem in reversed(self.problems.values()):
                self.pack(problem)
            self.reorder(shared, min(share, ORDER_SHARE))
        except OutOfTime:
            self.is_cut_short = True
        except KeyboardInterrupt:
            self.interrupted = True
        self.search_on(share)

    def overlap(self, share: float) -> None:
        """On whichever of the orders so far leaves fewer bytes alive."""
        if self.interrupted or any(obstacle.overruns for obstacle in self.greedy.runtimes_obstacles):
            return
        try:
            self.countdown.require((QUICK_COST + CHECKING_COST) * self.plan_seconds)
            by_order = {bool(problem.orders): problem for problem in self.problems.values()}
            problems = [OverlapProblem(problem, self.kept) for problem in by_order.values()]
            if (problem := min(problems, key=lambda problem: problem.lower_bound)).has_choices:
                self.problems["overlap"] = problem
                self.pack(problem, share)
        except OutOfTime:
            self.is_cut_short = True
        except KeyboardInterrupt:
            self.interrupted = True

    def search_on(self, share: float) -> None:
        try:
            for problem in reversed(self.problems.values()):
                if self.is_open(problem) and self.left and not self.interrupted:
                    self.pack(problem, share, quick=False)
        except KeyboardInterrupt:
            self.interrupted = True

    def is_open(self, problem: HeadProblem) -> bool:
        return problem.lower_bound < self.lowest and not problem.is_settled

    def pack(self, problem: HeadProblem, share: float = QUICK_SHARE, quick: bool = True) -> None:
        problem.pack(share * self.left, lambda: self.countdown.show(f"Packing: head {size(self.lowest)}"), quick)

    def reorder(self, shared: HeadProblem, share: float) -> None:
        if CONTROL_DEPENDENCIES in self.model.metadata:
            self.notes.append(f"The order of nodes is kept, because the model's {CONTROL_DEPENDENCIES} refer to it.")
            return
        keep_going = self.countdown.keeps_going(f"Ordering nodes: head {size(self.lowest)}", share * self.left)
        orders, self.is_cut_short = shared.better_orders(keep_going)
        if not orders:
            return
        self.countdown.require((ORDER_COST + CHECKING_COST) * self.plan_seconds)
        model = self.bare(orders)
        problem = self.problem(self.plan(model, orders), True, orders)
        if problem.lower_bound >= self.lowest:
            return
        if (faults := _faults_on_litert(model)) and not faults <= _faults_on_litert(self.model):
            self.notes.append("A better order of nodes was found but not used: LiteRT would compute it wrongly.")
        else:
            self.problems["order"] = problem
            self.pack(problem)

    # The choice

    def result(self, everywhere: bool = True) -> Optimized:
        """Without `everywhere`, the plan is checked only on the build that it is made for."""
        notes, timed_out = list(self.notes), self.is_cut_short or any(map(self.is_open, self.problems.values()))
        method, after = None, self.before
        try:
            method, after = self.choose(notes, everywhere)
        except OutOfTime:
            timed_out = True
        if timed_out and self.seconds_for_others > MOST_FOR_OTHERS * self.countdown.seconds:
            self.countdown.suggest(self.seconds_for_others / MOST_FOR_OTHERS)
            notes.append("Checking every target takes much of the time. Name yours (--target) to search for longer.")
        patched, problem = Patched(self.model.content or b"", b"", {}), self.problems[method or "packing"]
        if method:
            entries = {name: after.trace.model.metadata.get(name) for name in (OFFLINE_PLAN, PLANNED_FOR)}
            patched = patch(patched.old, entries, problem.orders)
            notes += self.what_a_plan_changes(after)
        peers = [other for other in self.problems.values() if other.orders == problem.orders]
        tightest = min(reversed(peers), key=lambda other: other.lower_bound)
        if self.interrupted:
            notes.append(INTERRUPTED)
        elif tightest.lower_bound < after.head_bytes and tightest.note:
            notes.append(tightest.note)
        return Optimized(
            before=self.before,
            after=after,
            patched=patched,
            savings=self.savings(method, after),
            lower_bound=min(tightest.lower_bound, after.head_bytes),
            orders=problem.orders,
            bottleneck=bottleneck_of(peers[-1]),
            interrupted=self.interrupted,
            notes=(*dict.fromkeys(notes), *after.warnings),
            time_note=self.countdown.ran_out() if timed_out and not self.interrupted else "",
            kept_inputs=tuple(sorted(self.kept)),
            reusable_bytes=self.reusable_bytes(),
        )

    @cached_property
    def is_corrupt(self) -> bool:
        is_for_another = any(obstacle.topic == PLANNED_FOR for obstacle in self.before.runtimes_obstacles)
        return is_for_another or (self.before is not self.greedy and not self.is_sound(self.before))

    def choose(self, notes: list[str], everywhere: bool) -> tuple[str | None, MicroPlan]:
        """The lowest plan that passes its checks, by the fewest methods. None: the model is left as it is."""
        if self.is_corrupt:
            fault = "is for other kernels" if has_overlaps(self.model) else "corrupts tensors"
            notes.append(f"The model's own offline plan {fault}. It is replaced, even if the arena grows.")
        has_tried_others = False
        for method, problem in sorted(self.problems.items(), key=lambda item: item[1].head):
            if problem.head >= self.before.head_bytes and not (self.is_corrupt or self.is_rewritten):
                break
            self.countdown.show("Checking")
            after, possible = self.stored(problem), f"A head of {size(problem.head)} is possible, but"
            if after.head_bytes > problem.head or not self.is_sound(after):
                notes.append(f"A plan with a head of {size(problem.head)} failed its check and was not used.")
            elif self.is_corrupt:
                return method, after
            elif not self.gains(after):
                notes.append(f"{possible} the arena would be no smaller.")
            elif loss := self.baseline.loss(after) or (everywhere and self.baseline.loss_elsewhere(after)):
                self.loss = loss
                notes.append(f"{possible} {loss.text}.{self.baseline.way_out}")
                if self.baseline.others and not has_tried_others and (repaired := self.repaired(loss.build)):
                    return repaired
                has_tried_others = True
            else:
                return method, after
            if not self.is_corrupt:
                self.countdown.require(CHECKING_COST * self.plan_seconds)
        if self.is_corrupt:
            raise ModelError(f"No sound plan was found to replace the model's own. Remove its {OFFLINE_PLAN}.")
        return None, self.before

    def stored(self, problem: HeadProblem) -> MicroPlan:
        model = self.bare(problem.orders)
        metadata = {**model.metadata, OFFLINE_PLAN: encode_offline_plan(model, problem.offsets)}
        if overlapping_nodes(model.main, {id.index: at for id, at in problem.offsets.items() if not id.subgraph}):
            metadata[PLANNED_FOR] = encode_planned_for(problem.plan.target)
        return self.plan(replace(model, metadata=metadata), problem.orders)

    def gains(self, after: MicroPlan) -> bool:
        """A file is changed only for a smaller arena, unless the Python package's very lowest head is wanted."""
        saved, baseline = self.before.smallest_arena_bytes - after.smallest_arena_bytes, self.baseline
        wants_the_head = baseline.builds == [PYTHON] and baseline.reuse_inputs
        return self.is_rewritten or saved > 0 or (saved == 0 and wants_the_head)

    def repaired(self, build: Target) -> tuple[str, MicroPlan] | None:
        """Search again for a build that lost, round its scratch. Its plan often serves the others too."""
        kept = self.kept
        for _ in range(MOST_REPAIRS):
            kept |= self.baseline.kept_on(build)
            try:
                other = Optimizer(self.bare({}), self.settings.but(target=build), self.baseline, kept)
            except KernelError:  # it does not allocate there, whatever the plan
                break
            other.search(REPAIR_SHARE)
            method, problem = min(other.problems.items(), key=lambda item: item[1].head)
            after = self.stored(problem)
            if not self.gains(after) or not self.is_sound(after) or self.baseline.loss(after):
                break
            if not (loss := self.baseline.loss_elsewhere(after)):
                self.problems[method] = self.problem(
                    self.plan(self.bare(problem.orders), problem.orders), True, problem.orders
                )
                return method, after
            if loss.build is build:
                break
            build = loss.build
        return None

    def is_sound(self, plan: MicroPlan) -> bool:
        """A graph's own faults, such as reading what nothing writes, are beyond any plan."""
        faults = _faults(plan.trace)
        return not faults or faults <= _faults(self.greedy.trace)

    # The report

    def savings(self, chosen: str | None, after: MicroPlan) -> dict[str, int]:
        savings, head = {"packing": 0, "sharing": 0, "order": 0}, self.before.head_bytes
        for method, problem in self.problems.items() if chosen else ():
            reached = after.head_bytes if method == chosen else min(head, max(problem.head, after.head_bytes))
            savings[method], head = head - reached, reached
            if method == chosen:
                break
        return savings

    def what_a_plan_changes(self, after: MicroPlan) -> Iterator[str]:
        yield KEEP_THE_ORIGINAL
        if any(node.op == "TFLite_Detection_PostProcess" for graph in self.model.subgraphs for node in graph.nodes):
            yield UNUSED_ROWS
        if not (self.is_corrupt and self.baseline.others) and not has_overlaps(after.trace.model):
            yield NO_TARGET if self.baseline.others else ONE_TARGET

    def reusable_bytes(self) -> int:
        """What a quick search would take from the lowest head, if no input had to survive."""
        if not self.kept or self.interrupted:
            return 0
        latest = [*self.problems.values()][-1]
        problem = HeadProblem(latest.plan, self.baseline.builds, (), True, latest.orders)
        problem = OverlapProblem(problem, ()) if isinstance(latest, OverlapProblem) else problem
        self.pack(problem)
        return max(0, min(self.lowest, self.before.head_bytes) - problem.head)


def _faults(trace: Trace) -> Faults:
    return {(fault.kind, fault.tensor) for fault in find_faults(trace)}


def _faults_on_litert(model: Model) -> Faults:
    """LiteRT ignores the stored plan but follows the order, and its own sharing is unsound in some orders."""
    try:
        return _faults(check(model).trace)
    except KernelError:  # LiteRT cannot run it in any order
        return set()
