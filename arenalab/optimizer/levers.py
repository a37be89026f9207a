"""A smaller head for TFLite Micro, stored in the model as an offline plan.

Three levers are pulled, each on top of the last: better offsets, sharing, and another order of nodes.
"""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from math import ceil
from typing import Any

from arenalab.analysis.plans.micro_plan import MicroPlan
from arenalab.analysis.plans.planning import plan
from arenalab.analysis.sanitizer.audit import SCHEDULE_THEIR_OWN_MEMORY
from arenalab.analysis.sanitizer.check import check, find_faults
from arenalab.common.arguments import Bytes
from arenalab.common.bulk import in_bulk
from arenalab.common.errors import KernelError, ModelError
from arenalab.common.wording import printable, size
from arenalab.graph.flatbuffer.patching import Patched, patch
from arenalab.graph.flatbuffer.writer import write
from arenalab.graph.model import Model, TensorId
from arenalab.micro.offline import METADATA_NAME, encode_offline_plan
from arenalab.micro.runtime import rehearse
from arenalab.micro.targets.target import Target
from arenalab.optimizer.countdown import Countdown
from arenalab.optimizer.head_problem import HeadProblem, Orders
from arenalab.optimizer.optimized import Optimized, bottleneck_of
from arenalab.packing.solve import INTERRUPTED
from arenalab.runtime.registry import builtin_kernels
from arenalab.settings import Settings
from arenalab.trace.trace import Trace

NUMBERS_NODES = "model_control_dependencies"  # metadata that another order would make untrue

# Shares of the time that is left
QUICK_SHARE = 0.25
ORDER_SHARE = 0.3
FULL_SHARE = 0.9

# Work that cannot be cut short, in multiples of the time that Micro's plan took. It starts only if it will fit.
GRACE_SECONDS = 1.0  # how long after the limit it may end
QUICK_COST = 0.25  # of the first packing
ORDER_COST = 1.25  # of planning another order
LITERT_COST = 2  # of checking that order and the old one on LiteRT
CHECKING_COST = 2  # of a result: its plan, its faults, and two 32-bit arenas

NO_PRESERVING = "Micro refuses a stored plan when it preserves all tensors. Keep the original for that."
ONE_TARGET = "The plan is made for this target's kernels. Optimize the original again for another."
NO_TARGET = "The plan leaves no gaps for a vendor's scratch. For a board, give target= (--target)."
UNUSED_ROWS = (
    "The detector's rows past its count of detections may be left unwritten. They then show what the arena held, "
    "which now differs. Read only the counted rows."
)

Scratch = Mapping[Any, Bytes]
Faults = set[tuple[str, TensorId]]  # the kind of each, and the tensor that is read


class Optimizer:
    def __init__(
        self, model: Model, scratch: Scratch, countdown: Countdown, target: str | Target | None = None
    ) -> None:
        for node in (node for graph in model.subgraphs for node in graph.nodes):
            if node.op in SCHEDULE_THEIR_OWN_MEMORY:
                raise ModelError(
                    f"The {node.op} operator of {printable(model.name)} has its tensors' offsets compiled in, so they "
                    "cannot move. Use its compiler's own options to save memory."
                )
        self.content = model.content or write(model)
        self.model = replace(model, content=self.content)
        self.scratch = scratch
        self.target = target
        self.countdown = countdown
        self.notes: list[str] = []
        self.interrupted = False
        countdown.show("Planning as Micro does")
        reading = countdown.elapsed  # writing takes no longer
        builtin_kernels()  # they load on first use, which is no part of a plan's cost
        self.plan_seconds = 0.0  # of the slowest plan so far
        self.before = self.plan(self.model, {})
        self.greedy = self.plan(_without_plan(model), {}) if METADATA_NAME in model.metadata else self.before
        countdown.reserved = CHECKING_COST * self.plan_seconds + reading
        self.problems = {"packing": HeadProblem(self.greedy, share=False)}  # by the last lever that each pulls

    def run(self) -> Optimized:
        self.search()
        return self.result()

    def plan(self, model: Model, orders: Orders) -> MicroPlan:
        """Of the model, whose nodes are in these orders."""
        start = self.countdown.elapsed
        found = MicroPlan(plan(model, runtime="micro", target=self.target, scratch=self.scratch_in(orders)).trace)
        found.layout  # noqa: B018  # worked out now, so that it is counted
        self.plan_seconds = max(self.plan_seconds, self.countdown.elapsed - start)
        return found

    def scratch_in(self, orders: Orders) -> Scratch:
        """The user's scratch follows its nodes."""
        return {_renumbered(key, orders): bytes for key, bytes in self.scratch.items()} if orders else self.scratch

    def has_time_for(self, cost: float, what: str) -> bool:
        """Whether work of this many plans will fit, besides checking the result. If not, a note says so."""
        needed = self.countdown.elapsed + cost * self.plan_seconds + self.countdown.reserved
        if needed <= self.countdown.seconds + GRACE_SECONDS:
            return True
        self.notes.append(
            f"There was no time to {what}, as one plan of this model takes {self.plan_seconds:.1f} s. "
            f"Give {ceil(2 * needed)} seconds or more."
        )
        return False

    @property
    def lowest(self) -> int:
        return min(problem.head for problem in self.problems.values())

    def show(self, doing: str) -> None:
        self.countdown.show(f"{doing}: head {size(self.lowest)}")

    def search(self) -> None:
        """A quick plan for every lever comes first, so that there is a good one whenever the search is stopped."""
        if any(obstacle.overruns for obstacle in self.greedy.runtimes_obstacles):
            self.notes.append("Nothing is moved, because what a kernel spoils outside its buffers depends on the plan.")
            return
        if not self.has_time_for(QUICK_COST, "search"):
            return
        try:
            shared = HeadProblem(self.greedy, share=True)
            if len(shared.buffers) < len(self.problems["packing"].buffers):
                self.problems["sharing"] = shared
            for problem in reversed(self.problems.values()):
                self.pack(problem, QUICK_SHARE, quick=True)
                if not self.countdown.left:
                    return
            self.reorder(shared)
            for problem in reversed(self.problems.values()):
                if problem.lower_bound < self.lowest and self.countdown.left:
                    self.pack(problem, FULL_SHARE, quick=False)
        except KeyboardInterrupt:
            self.interrupted = True

    def pack(self, problem: HeadProblem, share: float, quick: bool) -> None:
        problem.pack(share * self.countdown.left, lambda: self.show("Packing"), quick)

    def reorder(self, shared: HeadProblem) -> None:
        if NUMBERS_NODES in self.model.metadata:
            self.notes.append(f"The order of nodes is kept, because the model's {NUMBERS_NODES} refer to it.")
            return
        until = self.countdown.elapsed + ORDER_SHARE * self.countdown.left

        def keep_going() -> bool:
            self.show("Ordering nodes")
            return self.countdown.elapsed < until

        orders = shared.better_orders(keep_going)
        if not orders or not self.has_time_for(ORDER_COST + LITERT_COST, "try another order"):
            return
        model = _in_order(_without_plan(self.model), orders)
        problem = HeadProblem(self.plan(model, orders), share=True, orders=orders)
        if problem.lower_bound >= self.lowest:
            return
        if (faults := _faults_on_litert(model)) and not faults <= _faults_on_litert(self.model):
            self.notes.append("A better order of nodes was found but not used: LiteRT would compute it wrongly.")
        else:
            self.problems["order"] = problem
            self.pack(problem, QUICK_SHARE, quick=True)

    def result(self) -> Optimized:
        lever, after = self.choose()
        patched = Patched(self.content, b"", {})
        problem = self.problems[lever or "packing"]
        if lever:
            stored = after.trace.model.metadata[METADATA_NAME]
            patched = patch(self.content, (METADATA_NAME, stored), problem.orders)
            self.notes += _caveats(self.model)
            self.notes += [ONE_TARGET] if self.target else [] if self.scratch else [NO_TARGET]
        peers = [other for other in self.problems.values() if other.orders == problem.orders]
        tightest = min(reversed(peers), key=lambda other: other.lower_bound)
        lower_bound = min(tightest.lower_bound, after.head_bytes)
        if self.interrupted:
            self.notes.append(INTERRUPTED)
        elif lower_bound < after.head_bytes and tightest.note:
            self.notes.append(tightest.note)
        return Optimized(
            before=self.before,
            after=after,
            patched=patched,
            savings=self.savings(lever, after),
            lower_bound=lower_bound,
            orders=problem.orders,
            bottleneck=bottleneck_of(peers[-1]),
            interrupted=self.interrupted,
            notes=(*self.notes, *after.warnings),
            path=None,
        )

    def choose(self) -> tuple[str | None, MicroPlan]:
        """The lowest plan that passes its checks, with the fewest levers. None: the model is best left as it is."""
        before = self.before
        must_replace = before is not self.greedy and not self.is_sound(before)
        if must_replace:
            self.notes.append("The model's own offline plan corrupts tensors. It is replaced, whatever that costs.")
        for tried, (lever, problem) in enumerate(sorted(self.problems.items(), key=lambda item: item[1].head)):
            if not must_replace and problem.head >= before.head_bytes:
                break
            if not must_replace and tried and not self.has_time_for(0, "check another plan"):
                break
            self.show("Checking")
            stored = {METADATA_NAME: encode_offline_plan(self.model, problem.offsets)}
            model = replace(_in_order(self.model, problem.orders), metadata={**self.model.metadata, **stored})
            after = self.plan(model, problem.orders)
            if after.head_bytes > problem.head or not self.is_sound(after):
                self.notes.append(f"A plan with a head of {size(problem.head)} failed its check and was not used.")
            elif not must_replace and (worse := self.where_worse(after, problem.orders)):
                self.notes.append(f"A head of {size(problem.head)} is possible, but needs a larger arena {worse}.")
            else:
                return lever, after
        if must_replace:
            raise ModelError(f"No sound plan was found to replace the model's own. Remove its {METADATA_NAME}.")
        return None, before

    def where_worse(self, after: MicroPlan, orders: Orders) -> str:
        """Where it needs a larger arena than before, if anywhere. Padding and scratch depend on a pointer's size."""
        if after.smallest_arena_bytes > self.before.smallest_arena_bytes:
            return "in all"
        if self.target is None and self.arena_32(after.trace.model, orders) > self.arena_32_before:
            return "on a 32-bit target"
        return ""

    @cached_property
    def arena_32_before(self) -> int:
        return self.arena_32(self.model, {})

    @in_bulk()
    def arena_32(self, model: Model, orders: Orders) -> int:
        return rehearse(model, Settings(runtime="micro", pointer_bits=32, scratch=self.scratch_in(orders))).smallest

    def is_sound(self, plan: MicroPlan) -> bool:
        """A graph's own faults, such as reading what nothing writes, are beyond any plan."""
        faults = _faults(plan.trace)
        return not faults or faults <= _faults(self.greedy.trace)

    def savings(self, chosen: str | None, after: MicroPlan) -> dict[str, int]:
        savings, head = {"packing": 0, "sharing": 0, "order": 0}, self.before.head_bytes
        for lever, problem in self.problems.items() if chosen else ():
            reached = after.head_bytes if lever == chosen else min(head, max(problem.head, after.head_bytes))
            savings[lever], head = head - reached, reached
            if lever == chosen:
                break
        return savings


def _renumbered(key: int | tuple[int, int], orders: Orders) -> tuple[int, int]:
    subgraph, node = key if isinstance(key, tuple) else (0, key)
    return subgraph, orders[subgraph].index(node) if subgraph in orders else node


def _in_order(model: Model, orders: Orders) -> Model:
    graphs = [
        replace(graph, nodes=tuple(graph.nodes[node] for node in orders[number])) if number in orders else graph
        for number, graph in enumerate(model.subgraphs)
    ]
    return replace(model, subgraphs=tuple(graphs), content=None)


def _caveats(model: Model) -> list[str]:
    """What any stored plan changes besides the head."""
    detects = any(node.op == "TFLite_Detection_PostProcess" for graph in model.subgraphs for node in graph.nodes)
    return [NO_PRESERVING, UNUSED_ROWS] if detects else [NO_PRESERVING]


def _without_plan(model: Model) -> Model:
    return replace(model, metadata={name: data for name, data in model.metadata.items() if name != METADATA_NAME})


def _faults(trace: Trace) -> Faults:
    return {(fault.kind, fault.tensor) for fault in find_faults(trace)}


def _faults_on_litert(model: Model) -> Faults:
    """LiteRT ignores the stored plan but follows the order, and its own sharing is unsound in some orders."""
    try:
        return _faults(check(model).trace)
    except KernelError:  # LiteRT cannot run it in any order
        return set()
