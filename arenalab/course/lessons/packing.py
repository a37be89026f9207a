"""Lessons 10 and 16: checking a plan, finding a lower one, and guarding a budget."""

from itertools import combinations
from random import Random

import arenalab
from arenalab.analysis.plans.planning import plan_of
from arenalab.analysis.record.recording import record
from arenalab.api.planning import plan
from arenalab.builder.graph import Graph
from arenalab.common.wording import size
from arenalab.course import sketches
from arenalab.course.examples import alias_overwrite, chain
from arenalab.course.exercise import Exercise, Puzzle
from arenalab.course.feedback import Feedback, right, wrong
from arenalab.course.graphs import tangle
from arenalab.course.guard import Guarded
from arenalab.course.trials import buffers_of, harm, on_the_floor, overlap, placing, unsound, verdict_on
from arenalab.packing.planners import best_fit, lowest_gap, place
from arenalab.packing.problem import Buffer, height
from arenalab.trace.trace import Trace


def is_sound(buffers: list[Buffer], offsets: dict[int, int]) -> bool:
    for a, b in combinations(buffers, 2):
        same_bytes = offsets[a.id] < offsets[b.id] + b.size and offsets[b.id] < offsets[a.id] + a.size
        if same_bytes and a.meets(b):
            return False
    return True


def better_planner(buffers: list[Buffer], alignment: int) -> dict[int, int]:
    plans = [best_fit(buffers, alignment)]  # LiteRT's, so the result is never worse
    random = Random(0)
    for _ in range(50):
        order = random.sample(buffers, len(buffers))
        plans.append(place(order, lowest_gap, alignment))
    return min(plans, key=lambda offsets: height(buffers, offsets))


def ready_to_ship(model: Graph, budget: int) -> bool:
    fits = arenalab.verdict(model, budget).outcome == "fits"
    return fits and not arenalab.check(model).faults


def judge_is_sound(yours: Guarded) -> Feedback:
    def trial(graph: Graph) -> Feedback | None:
        blocks = plan(graph).layout.blocks
        nudges = [{b.tensor: b.offset + by} for b in blocks for by in (-64, 64) if b.offset + by >= 0]
        for moved in [{}, *nudges]:
            trace = plan(graph, offsets=moved).trace
            buffers, offsets = buffers_of(trace), {b.tensor.index: b.offset for b in plan_of(trace).layout.blocks}
            clash = overlap(trace)
            if bool(yours(list(buffers), dict(offsets))) == (clash is None):
                continue
            if clash is None:
                return wrong("You reject this plan, but no two of its boxes overlap. Touching is allowed.", trace)
            return wrong(f"You accept this plan, but {clash.text}", trace)
        return None

    praise = "Now you can trust a plan from anywhere, without trusting whatever made it."
    return verdict_on(trial, sketches.sized(8, nodes=range(3, 7)), lambda: right(praise))


def judge_better_planner(yours: Guarded) -> Feedback:
    graphs = [s for s in sketches.sized(60, nodes=range(4, 9)) if _waste(plan(s.graph()).trace)]
    runs: list[tuple[int, Trace]] = []  # LiteRT's waste and the learner's run, for each graph

    def trial(graph: Graph) -> Feedback | None:
        trace, litert = record(graph, planner=yours), plan(graph)
        if (failure := unsound(trace)) is not None:
            return failure
        if (yours_takes := plan_of(trace).arena_bytes) > litert.arena_bytes:
            top = max(plan_of(trace).layout.blocks, key=lambda block: block.offset + block.bytes)
            text = f"Your plan takes {size(yours_takes)}, which is more than LiteRT's {size(litert.arena_bytes)}."
            return wrong(text, trace, placing(trace, top.tensor.index))
        runs.append((_waste(litert.trace), trace))
        return None

    def tally() -> Feedback:
        theirs, ours = sum(waste for waste, _ in runs), sum(_waste(trace) for _, trace in runs)
        text = f"On {len(runs)} graphs, LiteRT's plans are {size(theirs)} above their floors, and yours {size(ours)}."
        if 2 * ours > theirs:
            worst = max((trace for _, trace in runs), key=_waste)
            return wrong(f"{text} Get that down to {size(theirs // 2)}. Here is the one with most to gain.", worst)
        return right(f"{text} Here is your best win.", max(runs, key=lambda run: run[0] - _waste(run[1]))[1])

    return verdict_on(trial, graphs, tally)


def _waste(trace: Trace) -> int:
    return plan_of(trace).arena_bytes - plan_of(trace).floor_bytes


def judge_ready_to_ship(yours: Guarded) -> Feedback:
    """The answers are the same with XNNPACK and without: it does not take `counts`, and no other budget is close."""
    counts = Graph("counts")
    x = counts.input("x", (1, 64), "int32")
    counts.output(counts.mul(x, x))
    exactly = plan_of(record(counts)).arena_bytes

    def trial(case: tuple[Graph, int]) -> Feedback | None:
        graph, budget = case
        trace = record(graph)
        needs, failure = plan_of(trace).arena_bytes, harm(trace)
        ready = needs <= budget and failure is None
        if bool(yours(graph, budget)) == ready:
            return None
        text = f"You say {not ready} for `{graph.name}`, which takes {size(needs)} of a budget of {size(budget)}"
        if failure is None:
            return wrong(f"{text} and has no faults.", trace)
        return wrong(f"{text} but has a fault. {failure.text}", trace, failure.step)

    cases = [(chain(), 2**20), (counts, exactly), (counts, exactly - 1), (tangle(), 100), (alias_overwrite(), 2**20)]
    return verdict_on(trial, cases, lambda: right("Put it in a test, and neither surprise will reach a device."))


EXERCISES = [
    Puzzle(
        "tangle_puzzle",
        on_the_floor(tangle),
        {"b": 64, "f": 64, "y": 64, "a": 192, "d": 192, "c": 320, "e": 576, "g": 576},
        (
            "Find the nodes that are as full as the floor. At those, the boxes must stack with no gap at all.",
            "b is small, but it lives long. Put it directly on x, where it splits no free space in two.",
            "With b on x, put d on b and c on d. Then f can lie on x, with e and g above it.",
        ),
    ),
    Exercise(
        "is_sound",
        judge_is_sound,
        is_sound,
        (
            "Try every pair, with two loops. A pair is bad if it overlaps in time and in bytes.",
            "A buffer holds the bytes from its offset up to, but not including, offset + size. So compare with `<`.",
        ),
        form="A buffer's offset is `offsets[buffer.id]`. Return True or False.",
    ),
    Exercise(
        "better_planner",
        judge_better_planner,
        better_planner,
        (
            "Offline, you can afford many plans. Make several, and return the one with the least `height`.",
            "Start the list with `best_fit(buffers, alignment)`, and you can never lose to LiteRT.",
            "Add `place(order, lowest_gap, alignment)` for some dozens of shuffled orders.",
        ),
        form="`best_fit(buffers, alignment)` and `place(order, lowest_gap, alignment)` each give a whole plan, where "
        "`order` is a list of the buffers. Return one such plan.",
    ),
    Exercise(
        "ready_to_ship",
        judge_ready_to_ship,
        ready_to_ship,
        (
            "`arenalab.verdict(model, budget)` is true only if the model surely fits.",
            "`arenalab.check(model).faults` is a list, which is empty when every read is sound.",
        ),
        form="Call `arenalab.verdict(model, budget)` and `arenalab.check(model)`, and return True or False.",
    ),
]
