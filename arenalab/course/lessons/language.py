"""Lesson 11: one step of attention, the size of a KV cache, and the context that fits."""

from operator import index

import numpy as np

from arenalab.analysis.record.recording import record
from arenalab.builder.graph import Graph
from arenalab.common.wording import size
from arenalab.course.exercise import Exercise
from arenalab.course.feedback import Feedback, right, wrong
from arenalab.course.guard import Guarded
from arenalab.course.trials import mismatch, results, shown, verdict_on

CONTEXT, WIDTH = 5, 3  # of the cache on which `attend` is tried
SMOL_LAYERS, SMOL_WIDTH, COPIES, BUDGET = 30, 192, 4, 256 * 2**20


def attend(query: np.ndarray, keys: np.ndarray, values: np.ndarray, position: int) -> np.ndarray:
    scores = keys[: position + 1] @ query
    shares = np.exp(scores) / np.exp(scores).sum()
    return shares @ values[: position + 1]


def cache_bytes(layers: int, context: int, width: int, dtype: str) -> int:
    return layers * 2 * context * width * np.dtype(dtype).itemsize


def judge_attend(yours: Guarded) -> Feedback:
    random = np.random.default_rng(0)
    keys, values = random.standard_normal((2, CONTEXT, WIDTH), np.float32)

    def trial(position: int) -> Feedback | None:
        query = random.standard_normal(WIDTH, np.float32)
        g = Graph("attention")
        scores = g.batch_matmul(g.input("query", (1, WIDTH)), keys.T.copy(), name="scores")
        mask = np.where(np.arange(CONTEXT) <= position, 0, -1e9).astype(np.float32)
        g.output(g.batch_matmul(g.softmax(g.add(scores, mask, name="masked"), name="shares"), values, name="y"))
        if how := mismatch(
            yours(query.copy(), keys.copy(), values.copy(), position), results(record(g, query[None]))[0][0]
        ):
            return wrong(f"At position {position} your result {how}. Only the rows 0 to {position} are written.")
        return None

    text = "A graph cannot slice by position, so it reads every row and masks the unwritten ones. Its values are yours."
    return verdict_on(trial, range(CONTEXT), lambda: right(text))


def judge_cache_bytes(yours: Guarded) -> Feedback:
    def trial(case: tuple[int, int, int, str]) -> Feedback | None:
        if (answer := yours(*case)) == cache_bytes(*case):
            return None
        tensors = f"{2 * case[0]} tensors of {case[1]} × {case[2]} {case[3]}"
        return wrong(f"For `{case}` you give {shown(answer)}. It has {tensors}, which take {size(cache_bytes(*case))}.")

    cases = [(1, 4, 8, "int8"), (2, 48, 32, "float32"), (3, 100, 16, "float16")]
    real = size(cache_bytes(SMOL_LAYERS, 4096, SMOL_WIDTH, "float32"))
    return verdict_on(trial, cases, lambda: right(f"For SmolLM2-135M with a context of 4,096, that is {real}."))


def judge_longest_context(tokens: int) -> Feedback:
    per_token = COPIES * cache_bytes(SMOL_LAYERS, 1, SMOL_WIDTH, "float32")
    text = f"With {index(tokens):,} tokens, the {COPIES} copies take {size(tokens * per_token)}"
    if tokens * per_token > BUDGET:
        return wrong(f"{text}, which is over {size(BUDGET)}.")
    if (tokens + 1) * per_token <= BUDGET:
        return wrong(f"{text}, so there is room for more.")
    return right(f"{text}. With one copy, {BUDGET * COPIES // per_token:,} tokens would fit.")


EXERCISES = [
    Exercise(
        "attend",
        judge_attend,
        attend,
        (
            "Cut both arrays down to their first `position + 1` rows. `keys @ query` then gives a score for each row.",
            "The shares are `np.exp(scores)`, divided by its own sum. The result is `shares @ values`.",
        ),
        form="`query` is a vector, and `keys` and `values` have a row for each position. Return one vector.",
    ),
    Exercise(
        "cache_bytes",
        judge_cache_bytes,
        cache_bytes,
        (
            "Each layer has two tensors: its keys and its values.",
            "Each tensor has `context * width` elements, of `np.dtype(dtype).itemsize` bytes.",
        ),
        form='`dtype` is a name such as `"float32"`. Return one number of bytes.',
    ),
    Exercise(
        "longest_context",
        judge_longest_context,
        1456,
        (
            "One token takes `cache_bytes(30, 1, 192, 'float32')` in each copy, and `Interpreter` holds four copies.",
            "256 MiB is `256 * 2**20` bytes. Divide with `//`, since a part of a token is no use.",
        ),
        form="Give a whole number of tokens, such as `1024`.",
    ),
]
