import pytest

import arenalab
from judges import SHARED, needs_shared


def assert_adds_up(comparison):
    assert sum(item.lite for item in comparison.items) == comparison.lite_bytes
    assert sum(item.micro for item in comparison.items) == comparison.micro_bytes
    assert sum(item["difference"] for item in comparison.to_dict()["items"]) == comparison.difference


def test_each_rule_has_its_own_item():
    g = arenalab.Graph()
    a = g.memory(g.input("x", bytes=100), bytes=1000)
    b = g.memory(a, bytes=1000, in_place="overwrite", temporaries=500)
    g.output(g.memory(b, bytes=10))
    comparison = arenalab.compare_runtimes(g)
    items = {item.what: (item.lite, item.micro) for item in comparison.items}
    assert items["tensors"] == (2000, 2000)
    assert items["input lifetimes"] == (100, 0)
    assert items["sharing"] == (-990, 0)
    assert items["temporaries"] == (490, 500)
    assert items["alignment"] == (36, 28)
    assert items["bookkeeping"] == (0, comparison.micro.tail_bytes)
    assert_adds_up(comparison)
    assert "LiteRT lets some operators work in place" in repr(comparison)


def test_variables_and_subgraphs(counter):
    comparison = arenalab.compare_runtimes(counter, pointer_bits=32)
    assert {item.what: item.micro for item in comparison.items}["variables"] == 8
    assert comparison.micro_bytes == arenalab.plan(counter, runtime="micro", pointer_bits=32).smallest_arena_bytes
    assert_adds_up(comparison)


@needs_shared
@pytest.mark.parametrize("name", ["kws_ref_model", "nested_while", "trained_lstm", "multi_signatures", "rope"])
def test_public_models(name):
    assert_adds_up(arenalab.compare_runtimes(SHARED / "models" / f"{name}.tflite"))


@pytest.mark.parametrize("options", [{"budget": "1M"}, {"external": "io"}, {"delegate": "xnnpack", "external": "io"}])
def test_a_delegate_and_the_callers_buffers_are_items_of_their_own(options):
    g = arenalab.Graph()
    g.output(g.conv(g.conv(g.conv(g.input("x", (1, 8, 8, 2)), 16), 16), 2))
    bare, called = arenalab.compare_runtimes(g), arenalab.compare_runtimes(g, **options)
    assert called.items[:-2] == bare.items[:-2]
    assert called.lite_bytes == arenalab.plan(g, **options).needed_bytes != bare.lite_bytes
    assert_adds_up(called)
