"""Lesson 12: a vendor's scratch, the choice of a board, the resolver, and an error in a log."""

from operator import index

import numpy as np

import arenalab
from arenalab.analysis.plans.micro_plan import MicroPlan
from arenalab.analysis.record.recording import record
from arenalab.api.quantize import quantize
from arenalab.builder.graph import Graph
from arenalab.common.wording import listing, size
from arenalab.course.digits.networks import digits_int8
from arenalab.course.examples import dynamic, loop
from arenalab.course.exercise import Exercise
from arenalab.course.feedback import Feedback, malformed, right, wrong
from arenalab.course.guard import Guarded
from arenalab.course.networks import wake_word
from arenalab.course.trials import shown, verdict_on
from arenalab.firmware.resolver import registrations
from arenalab.graph.loading import load
from arenalab.graph.model import Model
from arenalab.trace.trace import Trace

BOARDS = ["cortex-m4", "esp32-s3", "esp32"]


def conv_scratch(height: int, width: int, channels: int) -> int:
    if height == width == 1:
        return 0
    column = (height * width * channels + 3) // 4 * 4
    return 2 * column * np.dtype("int16").itemsize


def boards_that_fit(model: Graph, budget: int, targets: list[str]) -> list[str]:
    return [target for target in targets if arenalab.verdict(model, budget, target=target)]


def operators(model: Model) -> set[str]:
    return {node.op for graph in model.subgraphs for node in graph.nodes}


def judge_conv_scratch(yours: Guarded) -> Feedback:
    def on_the_m4(height: int, width: int, channels: int) -> Trace:
        g = Graph("test")
        g.output(g.conv(g.input("x", (1, 6, 6, channels)), 4, size=(height, width), name="y"))
        return record(quantize(g), target="cortex-m4")

    def trial(case: tuple[int, int, int]) -> Feedback | None:
        trace = on_the_m4(*case)
        asked = sum(row["bytes"] for row in MicroPlan(trace).to_dict()["scratch"])
        if (answer := yours(*case)) == asked:
            return None
        window = " × ".join(map(str, case))
        return wrong(
            f"For a window of {window} you give {shown(answer)}, and the kernel asks for {size(asked)}.", trace
        )

    def praise() -> Feedback:
        trace = record(digits_int8(), target="cortex-m4")
        return right("Those are CMSIS-NN's requests. Here they are, striped, in the digit reader's head.", trace)

    cases = [(3, 3, 8), (3, 3, 1), (3, 3, 2), (3, 3, 3), (1, 3, 4), (5, 1, 2), (2, 2, 5), (1, 1, 8)]
    return verdict_on(trial, cases, praise)


def judge_boards_that_fit(yours: Guarded) -> Feedback:
    yours.slack = 10  # a verdict of "does not fit" goes on to search for savings

    def trial(case: tuple[Graph, int]) -> Feedback | None:
        model, budget = case
        answer = list(yours(model, budget, list(BOARDS)))
        if not all(isinstance(name, str) and name in BOARDS for name in answer):
            return malformed(f"You give `{shown(answer)}`, which is not a choice among the targets.")
        for target in BOARDS:
            verdict = MicroPlan(record(model, invocations=0, target=target, budget=budget)).verdict
            if bool(verdict) != (target in answer):
                return wrong(f"You {'leave out' if verdict else 'list'} `{target}`, where {verdict.headline}")
        return None

    g = Graph("one_layer")
    g.output(g.conv(g.input("x", (1, 8, 8, 8)), 8))
    needs = arenalab.plan(layer := quantize(g), target="cortex-m4").needed_bytes
    cases = [(layer, 2**20), (layer, needs), (layer, needs - 1), (dynamic(), 2**20)]
    return verdict_on(trial, cases, lambda: right("Room is not enough: the board must have the kernels too."))


def judge_operators(yours: Guarded) -> Feedback:
    def trial(build: Graph) -> Feedback | None:
        model = load(build)
        answer, needed = list(yours(model)), {each.op for each in registrations(model)}
        if not all(isinstance(op, str) for op in answer) or not needed >= set(answer):
            return malformed(f"You give `{shown(answer)}`, and not all of those are operators of `{model.name}`.")
        if missing := sorted(needed.difference(answer)):
            where = "" if any(node.op in missing for node in model.main.nodes) else " Its loop's subgraphs use them."
            return wrong(f"Micro would not start `{model.name}`, as your resolver lacks {listing(missing)}.{where}")
        if len(answer) > len(needed):
            return wrong("You list an operator twice, and Micro refuses to register one again. Return a set.")
        return None

    def praise() -> Feedback:
        needed = sorted(yours(load(wake_word())))
        return right(f"For lesson 7's wake-word network, that is {listing(needed, len(needed))}.")

    return verdict_on(trial, [digits_int8(), loop()], praise)


def judge_arena_for_the_s3(bytes: int) -> Feedback:
    trace = record(digits_int8(), target="esp32-s3", arena_size=index(bytes))
    if trace.stopped:
        return wrong(f"The S3 fails in {size(bytes)} too. Here is the request that does.", trace, len(trace) - 1)
    if bytes > MicroPlan(trace).smallest_arena_bytes:
        return wrong(f"It starts in {size(bytes)}, but it starts in less too.", trace)
    return right("It starts. The log told of one request, and a few more records came after it.", trace)


EXERCISES = [
    Exercise(
        "conv_scratch",
        judge_conv_scratch,
        conv_scratch,
        (
            "A column has `height * width * channels` values. Round that up to a multiple of 4, as `align` did.",
            "There are two columns, and an int16 takes two bytes. Deal with the 1 × 1 window first.",
        ),
        form="Return one number of bytes.",
    ),
    Exercise(
        "boards_that_fit",
        judge_boards_that_fit,
        boards_that_fit,
        (
            "Do not compare sizes yourself: a model may be small and still not run.",
            'Keep a name if `arenalab.verdict(model, budget, target=name).outcome == "fits"`.',
        ),
        form="Return a list of some of the names in `targets`.",
    ),
    Exercise(
        "operators",
        judge_operators,
        operators,
        (
            "`model.main` is only the first of `model.subgraphs`.",
            "Loop over the subgraphs, and over each one's `nodes`. Put every `node.op` in a set.",
        ),
        form='Return a set of names, such as `{"ADD", "CONV_2D"}`. A node\'s is `node.op`.',
    ),
    Exercise(
        "arena_for_the_s3",
        judge_arena_for_the_s3,
        6756,
        (
            "Adding what is missing only gets Micro as far as its next request. Try it, and see.",
            '`arenalab.diagnose(model, log, target="esp32-s3")` works out every request, and gives the size.',
        ),
        form="Give a whole number of bytes, such as `8192`.",
    ),
]
