"""Lesson 15: how far below its input an output must begin, if the two are to share bytes."""

from operator import index

from arenalab.analysis.plans.micro_plan import MicroPlan
from arenalab.analysis.record.recording import record
from arenalab.builder.graph import Graph
from arenalab.common.wording import size
from arenalab.course.exercise import Exercise
from arenalab.course.feedback import Feedback, right, wrong
from arenalab.course.guard import Guarded
from arenalab.course.trials import harm, shown, verdict_on
from arenalab.platforms import MICRO
from arenalab.trace.trace import Trace


def safe_lead(pixels: int, stride: int, x_bytes: int, y_bytes: int) -> int:
    return max((p + 1) * y_bytes - p * stride * x_bytes for p in range(pixels))


def judge_safe_lead(yours: Guarded) -> Feedback:
    def trial(case: tuple[int, int, int, int]) -> Feedback | None:
        pixels, stride, x_bytes, y_bytes = case
        answer = yours(*case)
        room = [answer + p * stride * x_bytes - (p + 1) * y_bytes for p in range(pixels)]  # between write and read
        text, p = f"`safe_lead{case}` gives {shown(answer)}.", room.index(min(room))
        if room[p] < 0:
            return wrong(f"{text} Then output pixel {p} ends {-room[p]} B past the start of its own window.")
        return wrong(f"{text} That is safe, but so is a lead of {room[p]} B less.") if room[p] else None

    cases = [(1, 1, 4, 4), (6, 1, 4, 4), (6, 1, 4, 8), (6, 1, 8, 4), (5, 2, 4, 8), (5, 2, 4, 12), (7, 3, 2, 16)]
    text = "If the reading keeps up, the first pixel decides. If the writing is faster, the last one does."
    return verdict_on(trial, cases, lambda: right(text))


def _with_x_at(offset: int) -> Trace:
    g = Graph("widen")
    g.output(g.conv(g.input("x", (1, 1, 16, 4)), 8, size=(1, 3), padding="valid", name="y"))
    return record(g, runtime="micro", offsets={"y": 0, "x": offset})


def judge_x_offset(offset: int) -> Feedback:
    if index(offset) < 0 or offset % MICRO.alignment:
        return wrong(f"On Micro, an offset is 0 or a higher multiple of {MICRO.alignment}.")
    if (failure := harm(trace := _with_x_at(offset))) is not None:
        return failure
    if harm(_with_x_at(offset - MICRO.alignment)) is None:
        return wrong("The values are right, but `x` can go lower still.", trace)
    plan = MicroPlan(trace)
    return right(f"It is right, in {size(plan.head_bytes)}. The floor is {size(plan.floor_bytes)}.", trace)


EXERCISES = [
    Exercise(
        "safe_lead",
        judge_safe_lead,
        safe_lead,
        (
            "With y at 0, output pixel `p` ends at `(p + 1) * y_bytes`. Its window begins `p * stride` pixels into x.",
            "So pixel `p` needs a lead of `(p + 1) * y_bytes - p * stride * x_bytes`. Take the largest.",
        ),
        form="Return one number of bytes.",
    ),
    Exercise(
        "x_offset",
        judge_x_offset,
        240,
        (
            "A pixel of `x` is 4 channels of float32, and one of `y` is 8. `y` has 14 pixels.",
            "Since `y` is at 0, the offset of `x` is the lead: `safe_lead(14, 1, 16, 32)`.",
        ),
        form="Give a whole number of bytes, such as `448`.",
    ),
]
