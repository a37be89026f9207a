"""The same problem put to OR-Tools' CP-SAT, which learns from its dead ends and can work around fixed offsets."""

from collections.abc import Mapping
from math import gcd
from threading import Lock
from time import monotonic

from ortools.sat.python import cp_model

from arenalab.packing.problem import round_up, sections
from arenalab.packing.record import BestSoFar

WORKERS = 4  # each runs another strategy, so several help even on one core


class Collector(cp_model.CpSolverSolutionCallback):
    """Passes on plans and bounds as the solver's threads find them, since it may be stopped at any moment."""

    def __init__(self, record: BestSoFar, offsets: Mapping[int, cp_model.LinearExprT]) -> None:
        super().__init__()
        self.record = record
        self.offsets = offsets
        self.lock = Lock()

    def on_solution_callback(self) -> None:
        with self.lock:
            self.record.offer({key: self.value(offset) for key, offset in self.offsets.items()})

    def on_bound(self, bound: float) -> None:
        """The model's height cannot go below the goal, so only a bound above the goal says something of the problem."""
        with self.lock:
            if self.record.goal < bound <= self.record.best.height:
                self.record.raise_bound(round(bound))


def improve(record: BestSoFar, alignment: int, fixed: Mapping[int, int], deadline: float) -> None:
    """Lower the record's plan and raise its bound until they meet or time is up."""
    model, offsets = build_model(record, alignment, fixed)
    solver, collector = cp_model.CpSolver(), Collector(record, offsets)
    solver.parameters.max_time_in_seconds = max(0.0, deadline - monotonic())
    solver.parameters.num_workers = WORKERS
    solver.best_bound_callback = collector.on_bound
    if solver.solve(model, collector) in (cp_model.OPTIMAL, cp_model.FEASIBLE):
        collector.on_bound(solver.best_objective_bound)


def build_model(
    record: BestSoFar, alignment: int, fixed: Mapping[int, int]
) -> tuple[cp_model.CpModel, dict[int, cp_model.LinearExprT]]:
    """Rectangles that may not overlap, under a height to be minimized, starting from the best plan so far."""
    buffers, best = [b for b in record.buffers if b.size], record.best
    grain = gcd(*(round_up(fixed.get(b.id, 0) + b.size, alignment) for b in buffers))
    model = cp_model.CpModel()
    top = model.new_int_var(record.goal, best.height, "height")
    model.add_hint(top, best.height)
    offsets: dict[int, cp_model.LinearExprT] = {}
    lives, extents = [], []
    for buffer, (first, end) in zip(buffers, sections(buffers), strict=True):
        if buffer.id in fixed:
            offsets[buffer.id] = fixed[buffer.id]
        else:
            grains = model.new_int_var(0, (best.height - buffer.size) // grain, "")
            model.add_hint(grains, best.offsets[buffer.id] // grain)
            offsets[buffer.id] = grains * grain
        model.add(offsets[buffer.id] + buffer.size <= top)
        lives.append(model.new_fixed_size_interval_var(first, end - first, ""))
        extents.append(model.new_fixed_size_interval_var(offsets[buffer.id], buffer.size, ""))
    model.add_no_overlap_2d(lives, extents)
    model.minimize(top)
    return model, offsets
