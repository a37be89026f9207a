"""What a language model would need if it were exported with another context or prompt length. All of it is derived.

For a context, the KV cache and the masks are resized and the model is planned again. A prompt's length is built into
the graph's constants, so for that the line through decode's figure and prefill's is extended.
"""

from dataclasses import replace

import numpy as np

from arenalab.analysis.plans.layout import layout
from arenalab.analysis.plans.lite_plan import LitePlan
from arenalab.analysis.plans.planning import plan_of
from arenalab.analysis.plans.verdict import MARGIN
from arenalab.analysis.record.prompt import prompt_lengths
from arenalab.analysis.record.recording import record_outline
from arenalab.graph.elements import Shape
from arenalab.graph.model import Model, TensorId, TensorSpec

MOST_TOKENS = 2**20
MOST_PLANS = 6
CLOSE_ENOUGH = 0.005


def with_context(plan: LitePlan, tokens: int) -> LitePlan | None:
    """None if the graph has its own context built in."""
    model, settings = _with_positions(plan.outline.model.stored, plan.cache.context, tokens), plan.outline.settings
    shapes = _resized_inputs(plan, tokens)
    found = plan_of(record_outline(model, settings.but(order=None, resize={**(settings.resize or {}), **shapes})))
    if not isinstance(found, LitePlan) or any(trace.has_failed for trace in found.traces):
        return None
    outputs = {
        id: trace.final.tensors[id].shape == shapes[input]
        for trace in found.traces
        for input, id in plan.cache.pairs.items()
        if input in shapes and id.subgraph == trace.model.entry
    }
    return found if all(outputs.values()) else None


def _resized_inputs(plan: LitePlan, tokens: int) -> dict[TensorId, Shape]:
    model, cache = plan.outline.model, plan.cache
    axes = {input: part.axis or 0 for part in cache.growing for input, _ in part.pairs.values()}
    for signature in model.signatures:
        for id in (TensorId(signature.subgraph, index) for name, index in signature.inputs.items() if "mask" in name):
            if (shape := model.tensor(id).shape)[-1:] == (cache.context,):
                axes[id] = len(shape) - 1
    return {id: (*model.tensor(id).shape[:at], tokens, *model.tensor(id).shape[at + 1 :]) for id, at in axes.items()}


def _with_positions(model: Model, context: int, tokens: int) -> Model:
    """A sliding window's mask is computed from a constant that lists every position."""
    old, new = (np.arange(length, dtype=np.int32).tobytes() for length in (context, tokens))

    def resized(spec: TensorSpec) -> TensorSpec:
        lists_them = spec.shape[-1:] == (context,) and spec.type == "int32" and spec.data == old
        return replace(spec, shape=(*spec.shape[:-1], tokens), data=new) if lists_them else spec

    return replace(model, subgraphs=tuple(replace(g, tensors=tuple(map(resized, g.tensors))) for g in model.subgraphs))


def shortest_context(plan: LitePlan) -> int:
    """It must hold a whole prompt."""
    return max(prompt_lengths(plan.outline.model), default=1)


def longest_context(plan: LitePlan, budget: int) -> int | None:
    """In tokens: 0 if none is short enough, and None if the graph has its own built in.

    Memory is nearly linear in the context, so the secant through two plans leads close to the answer.
    """
    tokens, shortest = plan.cache.context, shortest_context(plan)
    rooms = {tokens: _room(plan, budget)}
    slope = max(plan.cache_copies, 1) * plan.cache.bytes_per_token
    for _ in range(MOST_PLANS):
        guess = min(max(tokens + int(rooms[tokens] // slope), shortest), MOST_TOKENS)
        if guess in rooms or (rooms[tokens] >= 0 and guess - tokens < CLOSE_ENOUGH * tokens):
            break
        if (other := with_context(plan, guess)) is None:
            return None
        rooms[guess] = _room(other, budget)
        slope = max((rooms[tokens] - rooms[guess]) / (guess - tokens), plan.cache.bytes_per_token)
        tokens = guess
    return max((each for each, room in rooms.items() if room >= 0), default=0)


def _room(plan: LitePlan, budget: int) -> int:
    """As the verdict sees it, which leaves a margin for estimates."""
    return budget - plan.needed_bytes - int(MARGIN * plan.estimated_bytes)


def prompt_slope(plan: LitePlan) -> tuple[int, float]:
    """The longest prompt that the plan counts, and what each token more would add."""
    sizes = {each.key: each.total - _cache_at_the_peak(plan, each.subgraph) for each in plan.signatures}
    known = {n: sizes[each.key] for n, each in prompt_lengths(plan.outline.model).items() if each.key in sizes}
    low, high = min(known, default=1), max(known, default=1)
    return high, (known[high] - known[low]) / (high - low) if high > low else 0.0


def _cache_at_the_peak(plan: LitePlan, subgraph: int) -> int:
    """It does not grow with the prompt, and the signatures' peaks may have different parts of it alive."""
    arena, ids = layout(*plan.planned(subgraph), subgraph), {*plan.cache.pairs, *plan.cache.pairs.values()}
    return arena.floor - replace(arena, blocks=tuple(each for each in arena.blocks if each.tensor not in ids)).floor
