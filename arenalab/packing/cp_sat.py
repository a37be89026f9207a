"""The same problem put to OR-Tools' CP-SAT, which learns from its dead ends and can work around fixed offsets."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor, wait
from math import gcd
from queue import SimpleQueue
from time import monotonic

from ortools.sat.python import cp_model

from arenalab.packing.problem import round_up, sections
from arenalab.packing.record import Record

WORKERS = 4  # each runs another strategy, so several help even on one core
POLL_SECONDS = 0.02


class Collector(cp_model.CpSolverSolutionCallback):
    """Hands plans from the solver's threads to the caller's."""

    def __init__(self, offsets: Mapping[int, cp_model.LinearExprT]) -> None:
        super().__init__()
        self.offsets = offsets
        self.plans: SimpleQueue[dict[int, int]] = SimpleQueue()

    def on_solution_callback(self) -> None:
        self.plans.put({key: self.value(offset) for key, offset in self.offsets.items()})

    def offer_to(self, record: Record) -> None:
        while not self.plans.empty():
            record.offer(self.plans.get())


def improve(record: Record, alignment: int, fixed: Mapping[int, int], deadline: float) -> None:
    """Lower the record's plan and raise its bound until they meet or time is up."""
    model, offsets = build_model(record, alignment, fixed)
    solver, collector = cp_model.CpSolver(), Collector(offsets)
    solver.parameters.max_time_in_seconds = max(0.0, deadline - monotonic())
    solver.parameters.num_workers = WORKERS
    solver.parameters.catch_sigint_signal = False  # Ctrl-C stays Python's, so the solver gets a thread of its own
    with ThreadPoolExecutor(1) as thread:
        solving = thread.submit(solver.solve, model, collector)
        try:
            while not wait([solving], POLL_SECONDS).done and record.keep_going(deadline):
                collector.offer_to(record)
        finally:
            while not solving.done():  # a request to stop is lost if the solver has not started yet
                solver.stop_search()
                wait([solving], POLL_SECONDS)
    collector.offer_to(record)
    # The model's height cannot go below the goal, so only a bound above the goal says something about the problem.
    if solving.result() in (cp_model.OPTIMAL, cp_model.FEASIBLE) and solver.best_objective_bound > record.goal:
        record.raise_bound(round(solver.best_objective_bound))


def build_model(
    record: Record, alignment: int, fixed: Mapping[int, int]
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
