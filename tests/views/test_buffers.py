"""The caller's buffers and the KV cache, beside the arena."""

import json
from base64 import b64decode

from playwright.sync_api import expect

import arenalab
from arenalab.analysis.record.prompt import Prompt, turns
from arenalab.views.drawing import drawing
from arenalab.views.previews import Previews

GENERATING = {"inputs": Prompt("ann has a red cat.", 3), "external": "io", "same_buffer": "cache"}


def test_the_cache_fills_row_by_row(exported):
    decoder = arenalab.example("decoder")
    page = exported(decoder, step=turns(arenalab.record(decoder, **GENERATING))[-1].finished, **GENERATING)
    expect(page.locator(".al-tokens code")).to_have_text("ann has a red cat. an")
    expect(page.locator(".al-tokens")).to_contain_text("decode · 20 of 48 rows")
    expect(page.locator(".al-rows").first.locator("canvas")).to_have_count(5)  # a prefill and four decodes
    expect(page.locator(".al-buffer b")).to_have_text(["tokens", "input_pos", "mask", "logits"])
    page.keyboard.press("Home")
    expect(page.locator(".al-rows canvas")).to_have_count(0)


def test_only_a_model_with_external_tensors_has_the_pane(exported):
    expect(exported(arenalab.example("tour")).locator(".al-buffers")).to_be_hidden()
    page = exported(arenalab.example("tour"), step=-1, external="io")
    expect(page.locator(".al-buffer b")).to_have_text(["x", "y"])


def test_a_page_that_withholds_values_gives_away_none_of_the_cache():
    trace = arenalab.record(arenalab.example("decoder"), **GENERATING)
    data = json.loads(drawing(trace, previews=Previews(trace, "unweighted")))
    cache = data["callers"]["cache"]
    assert (
        len({level for part in cache["parts"] for rows in part["writes"] for level in b64decode(rows["levels"])}) == 1
    )
    assert {token for call in cache["calls"] for token in call["tokens"]} == {"·"}
    assert not {value["tensor"] for value in data["values"]} & {n for part in cache["parts"] for n in part["tensors"]}
