"""Signatures, the KV cache, what is derived from it, and generating."""

import pytest

import arenalab
from arenalab.analysis.plans.context import prompt_slope
from arenalab.analysis.record.prompt import Prompt, turns
from arenalab.api.generate import generate
from arenalab.common.errors import UsageError
from arenalab.course.decoder.network import decoder
from llama import llama

CACHE = 4 * 48 * 32 * 4  # the decoder's
ONE_COPY = {"external": "io", "same_buffer": "cache"}


@pytest.mark.parametrize("options", [{}, ONE_COPY, {"delegate": "xnnpack", **ONE_COPY}, {"signature": "decode"}])
def test_the_decoder_looks_back_however_it_is_called(options):
    found = generate(decoder(), "kim has a pink owl.", **options)
    assert found.text == "kim has a pink owl. kim's owl is pink."
    assert arenalab.check(found.trace)
    assert {turn.signature.key for turn in turns(found.trace)} == {"decode", options.get("signature", "prefill_16")}


def test_a_prompt_is_cut_into_prefills_that_stay_inside_the_context():
    calls = turns(arenalab.record(decoder(), Prompt([5] * 40, 100)))
    assert [(turn.position, len(turn.tokens)) for turn in calls[:4]] == [(0, 16), (16, 16), (32, 7), (39, 1)]
    assert calls[-1].position < 48


@pytest.mark.parametrize(("prompt", "said"), [("Ann", "no token for 'A'"), ("", "0 tokens"), ("a" * 49, "1 to 48")])
def test_a_bad_prompt_is_named(prompt, said):
    with pytest.raises(UsageError, match=said):
        generate(decoder(), prompt)


@pytest.mark.parametrize(
    ("options", "copies"), [({}, 4), ({"signature": "decode"}, 2), ({"external": "io"}, 2), (ONE_COPY, 1)]
)
def test_the_cache_is_named_with_its_copies(options, copies):
    plan = arenalab.plan(decoder(), **options)
    wanted = {"bytes": CACHE, "context": 48, "bytes_per_token": 512, "copies": copies, "longest_context": None}
    assert plan.to_dict()["kv_cache"] == wanted
    assert (plan.external_bytes or plan.needed_bytes) // CACHE == copies
    assert ("same_buffer" in str(plan)) == (copies > 1)


def test_a_signature_is_planned_as_the_real_one_plans_it():
    litert = pytest.importorskip("ai_edge_litert.interpreter", reason="ai-edge-litert has no wheel for this platform")
    g = arenalab.example("tour")
    g.signature("first")
    second = g.entry_point("second")
    second.output(second.dense(second.dense(second.input("x", (1, 2000)), 900, name="a"), 8, name="y"))
    whole, alone = arenalab.plan(g), arenalab.plan(g, signature="second")
    assert whole.arena_bytes == arenalab.plan(arenalab.example("tour")).arena_bytes
    assert f"an arena of {alone.arena_bytes:,} B for second" in str(whole) and "of subgraph 1, where" in str(whole)
    assert alone.needed_bytes == alone.arena_bytes == whole.needed_bytes - whole.arena_bytes
    resolver = litert.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    real = litert.Interpreter(model_content=g.to_bytes(), experimental_op_resolver_type=resolver)._interpreter
    real.AllocateTensors(1)
    rows = alone.to_dict()["tensors"]
    addresses = [real.tensor(real, row["index"], 1).ctypes.data for row in rows]
    assert [row["offset"] for row in rows] == [address - min(addresses) for address in addresses]


def test_xnnpack_packs_the_weights_of_a_signature_that_is_never_called():
    items = (arenalab.plan(decoder(), delegate="xnnpack", signature=key).bill.items for key in (None, "decode"))
    whole, alone = ([item for item in each if item.is_estimate] for each in items)
    assert whole == alone


@pytest.mark.parametrize("budget", [150_000, 2_000_000])
def test_the_longest_context_is_that_of_a_model_built_with_it(budget):
    options = {"budget": budget, "delegate": "none", **ONE_COPY}
    longest = arenalab.plan(llama(1, 256, 8), **options).longest_context
    assert arenalab.verdict(llama(1, longest, 8), **options)
    assert not arenalab.verdict(llama(1, int(longest * 1.03) + 1, 8), **options)


def test_no_context_may_be_short_enough():
    assert "no context is short enough" in str(arenalab.verdict(decoder(), 1000))


def test_a_longer_prompt_is_derived_closely():
    plan = arenalab.plan(llama(2, 512, 16), delegate="xnnpack", **ONE_COPY)
    length, slope = prompt_slope(plan)
    built = arenalab.plan(llama(2, 512, 32), delegate="xnnpack", **ONE_COPY)
    assert plan.needed_bytes + length * slope == pytest.approx(built.needed_bytes, rel=0.05)
    assert "derived" in arenalab.charts.context(plan).layout.title.text


def test_a_longer_prompt_is_never_derived_to_need_less():
    for options in ({}, ONE_COPY):
        assert prompt_slope(arenalab.plan(decoder(), **options))[1] > 0


def test_a_report_is_no_longer_for_more_layers():
    few, many = (str(arenalab.plan(llama(n, 256, 8), delegate="xnnpack")).splitlines() for n in (2, 8))
    assert len(many) <= len(few) <= 45


def test_a_cache_that_is_read_after_its_update_cannot_be_written_in_place():
    g = arenalab.Graph()
    old = g.input("kv_cache", (1, 16, 8))
    new = g.dynamic_update_slice(old, g.input("row", (1, 1, 8)), g.input("at", (3,), "int32"))
    g.output(new, g.sub(new, old))
    g.signature()
    assert "cache" not in {saving.lever for saving in arenalab.verdict(g, 100).savings}
    in_place = arenalab.verdict(g, "1M", same_buffer="cache")
    assert in_place == "does not run" and "longest context" not in repr(in_place)


def test_options_beside_a_finished_plan_are_refused():
    with pytest.raises(arenalab.ArenalabError, match="already planned"):
        arenalab.costs(arenalab.plan(arenalab.example("chain")), target="cortex-m4")
