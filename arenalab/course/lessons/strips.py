"""Lesson 14: the rows that a strip needs, its halo, and two layers split by hand."""

from collections.abc import Callable

import numpy as np

from arenalab.analysis.plans.micro_plan import MicroPlan
from arenalab.analysis.record.recording import record
from arenalab.builder.core import Handle
from arenalab.builder.graph import Graph
from arenalab.common.wording import count, size
from arenalab.course.exercise import Exercise
from arenalab.course.feedback import Feedback, right, wrong
from arenalab.course.graphs import FUNNEL_INPUT, funnel, funnel_layers
from arenalab.course.guard import Guarded
from arenalab.course.trials import built_by, harm, mismatch, results, shown, verdict_on
from arenalab.optimizer.strips.reach import Reach
from arenalab.optimizer.strips.region import Region
from arenalab.optimizer.strips.rewrite import in_strips

HALVED_HEAD = 28 * 1024
BUDGET = 18 * 1024
TALL = 1000  # rows, so that no case reaches the edge


def rows_needed(start: int, stop: int, size: int, stride: int) -> tuple[int, int]:
    return start * stride, (stop - 1) * stride + size


def halo(layers: list[tuple[int, int]]) -> int:
    shared = 0
    for window, stride in reversed(layers):
        shared = (shared - 1) * stride + window
    return shared


def in_two(g: Graph, x: Handle, layers: Callable[[Handle], Handle]) -> Handle:
    upper = layers(g.slice(x, [0, 0, 0, 0], [1, 19, 35, 1], name="top"))
    lower = layers(g.slice(x, [0, 16, 0, 0], [1, 19, 35, 1], name="bottom"))
    return g.concatenation(upper, lower, axis=1, name="y")


def judge_rows_needed(yours: Guarded) -> Feedback:
    def trial(case: tuple[int, int, int, int]) -> Feedback | None:
        start, stop, span, stride = case
        first, last = (Reach(TALL, span, stride).needs(range(row, row + 1)) for row in (start, stop - 1))
        if (answer := _pair(yours(*case))) == (first.start, last.stop):
            return None
        text = f"`rows_needed{case}` gives {shown(answer)}, where {first.start, last.stop} is right."
        return wrong(f"{text} The last output row is {stop - 1}, and its window covers the rows {list(last)}.")

    cases = [(0, 1, 3, 1), (0, 4, 3, 1), (4, 8, 3, 1), (0, 4, 3, 2), (4, 8, 3, 2), (2, 3, 1, 1), (3, 7, 5, 3)]
    return verdict_on(trial, cases, lambda: right("Apply it again to its own result, and you go back another layer."))


def _pair(rows: range | tuple[int, int]) -> tuple[int, ...]:
    return (rows.start, rows.stop) if isinstance(rows, range) else tuple(np.asarray(rows).tolist())


def judge_halo(yours: Guarded) -> Feedback:
    def trial(layers: list[tuple[int, int]]) -> Feedback | None:
        upper, lower = range(4), range(4, 8)
        for span, stride in reversed(layers):
            upper, lower = map(Reach(TALL, span, stride).needs, (upper, lower))
        if (answer := yours(list(layers))) == (shared := upper.stop - lower.start):
            return None
        needs = f"Cut at output row 4, one strip needs input rows up to {upper[-1]}, and one from {lower[0]}"
        return wrong(f"For {layers} you give {shown(answer)}. {needs}: they share {count(shared, 'row')}.")

    cases = [
        [(3, 1)],
        [(1, 1)],
        [(3, 2)],
        [(3, 1), (3, 1)],
        [(3, 1), (3, 2)],
        [(3, 2), (3, 1)],
        [(5, 2), (2, 2), (3, 1)],
    ]
    text = "A stride multiplies the halo of every layer after it, so a long run of layers has a large one."
    return verdict_on(trial, cases, lambda: right(text))


def judge_in_two(yours: Guarded) -> Feedback:
    graph = built_by(yours.inside(lambda g, x: yours.function(g, x, funnel_layers(g))), FUNNEL_INPUT)
    whole, trace = (record(model, runtime="micro") for model in (funnel(), graph))
    if (failure := harm(trace)) is not None:
        return failure
    if how := mismatch(results(trace)[0], results(whole)[0]):
        return wrong(f"Your result {how}. Which rows of `x` does each strip need? Rows are the second axis.", trace)
    floor, head = MicroPlan(whole).floor_bytes, MicroPlan(trace).head_bytes
    if head > HALVED_HEAD:
        text = f"The values are right, but the head is {size(head)}. Even strips take under {size(HALVED_HEAD)}."
        return wrong(text, trace)
    return right(f"The same values in a head of {size(head)}, where the floor was {size(floor)}.", trace)


def judge_cuts(rows: list[int]) -> Feedback:
    plan = MicroPlan(record(in_strips(funnel(), Region(0, 1, list(rows))), runtime="micro"))
    parts = f"a head of {size(plan.head_bytes)} and a tail of {size(plan.tail_bytes)}"
    text = f"{count(len(rows) + 1, 'strip')} take {size(plan.smallest_arena_bytes)}, with {parts}."
    if plan.smallest_arena_bytes > BUDGET:
        return wrong(f"{text} That is over {size(BUDGET)}.", plan.trace)
    return right(f"{text} That fits in {size(BUDGET)}.", plan.trace)


EXERCISES = [
    Exercise(
        "rows_needed",
        judge_rows_needed,
        rows_needed,
        (
            "The window of output row `r` begins at input row `r * stride`, and is `size` rows tall.",
            "You need the beginning of the first row's window, and the end of the last row's. That row is `stop - 1`.",
        ),
        form="Return a pair of row numbers, such as `(4, 10)`.",
    ),
    Exercise(
        "halo",
        judge_halo,
        halo,
        (
            "Take two strips that touch, such as `(0, 4)` and `(4, 8)`. Carry each back through `reversed(layers)`.",
            "At the input, the halo is the upper strip's `stop` less the lower strip's `start`.",
        ),
        form="Each of `layers` is a pair `(size, stride)`. Return one number of rows.",
    ),
    Exercise(
        "in_two",
        judge_in_two,
        in_two,
        (
            "The strips are the output rows `(0, 8)` and `(8, 16)`. Use `rows_needed` twice on each, last layer first.",
            "`g.slice` takes the first row and the number of rows, not the last. Each strip needs 19.",
        ),
        form="Give `layers` a slice of `x` with all 35 columns, and return the two results joined with `axis=1`.",
    ),
    Exercise(
        "cuts",
        judge_cuts,
        [2, 4, 6, 8, 10, 12, 14],
        (
            "The tallest strip sets the head, so cut evenly.",
            "Thinner strips lower the head but raise the tail. `[4, 8, 12]` makes strips 4 rows tall: try 2, and 1.",
        ),
        form="Give a rising list of rows between 1 and 15, such as `[5, 10]`.",
    ),
]
