"""Several models on a board, and the table of variables wherever firmware keeps it."""

import json

import pytest

import arenalab
from arenalab.cli import main
from arenalab.common.errors import UsageError


def test_heads_overlap_and_tails_add_up(spotter, counters):
    both = arenalab.plan([spotter, counters], target="esp32")
    alone = [arenalab.plan(model, target="esp32") for model in (spotter, counters)]
    assert both.needed_bytes == both.separate_bytes == sum(plan.needed_bytes for plan in alone)
    one_allocator = (
        max(p.head_bytes for p in alone) + sum(p.tail_bytes for p in alone) - both.plans[0].target.records.allocator
    )
    assert both.shared_bytes == pytest.approx(one_allocator, abs=32)
    assert all(words in repr(both) for words in ("derived", "spoils", "ESP-NN"))
    assert not arenalab.verdict([spotter, counters], both.shared_bytes, target="esp32")
    assert arenalab.verdict([spotter, counters], both.shared_bytes, target="esp32", shared=True)
    assert not arenalab.verdict([spotter, counters], target="esp32", flash_budget=both.flash_bytes - 1)


def test_one_model_that_does_not_run_is_named(spotter):
    g = arenalab.Graph("smooth")
    g.output(g.gelu(g.input("x", (2,))))
    verdict = arenalab.verdict([spotter, g], "1M", target="esp32")
    assert verdict.outcome == "does not run"
    assert verdict.reason.startswith("smooth: ")


@pytest.mark.parametrize("options", [{"runtime": "lite"}, {"arena_size": 9999}, {"run": True}])
def test_what_is_about_one_model_is_refused(spotter, options):
    with pytest.raises(UsageError):
        arenalab.plan([spotter, spotter], **options)


def test_the_command(capsys):
    words = ["plan", "example:keyword_spotter", "--target", "rp2040", "example:chain", "--json"]
    assert main(words) == 0
    found = json.loads(capsys.readouterr().out)
    assert (len(found["models"]), found["shared_is_derived"]) == (2, True)
    assert main([*words, "--budget", str(found["shared_bytes"])]) == 1
    assert main([*words, "--budget", str(found["shared_bytes"]), "--shared"]) == 0


# The table of variables


def test_each_place_for_the_table_is_sized(counters):
    least, twenty = (arenalab.plan(counters, target="esp32", resource_variables=slots) for slots in (None, 20))
    apart = arenalab.plan(counters, target="esp32", resource_variables=20, variable_arena=1024)
    assert (least.table_slots, twenty.table_slots, twenty.resource_variables) == (2, 20, 2)
    assert twenty.needed_bytes - least.needed_bytes == 400 - 48  # slots of 20 B, aligned to 16
    assert twenty.needed_bytes - apart.smallest_arena_bytes == pytest.approx(16 + 400, abs=15)
    assert apart.needed_bytes == apart.smallest_arena_bytes + 1024
    assert not arenalab.verdict(counters, apart.needed_bytes - 1, target="esp32", variable_arena=1024)
    assert "20 slots, in 1,024 B of its own" in repr(apart)


def test_each_failure_is_told_apart(counters):
    def verdict(**options):
        return arenalab.verdict(counters, target="esp32", **options)

    own = arenalab.plan(counters, target="esp32", variable_arena="auto").variable_arena_bytes
    assert verdict(variable_arena=own)
    assert "there is no table" in verdict(resource_variables=0).reason
    assert "is full: it has 1 slot" in verdict(resource_variables=1).reason
    assert f"at least {own} B. A larger main arena does not help" in verdict(variable_arena=own - 1).reason
    assert verdict(variable_arena=own, arena_size=1000).outcome == "does not fit"


def test_state_that_is_copied_back_points_to_resource_variables(spotter):
    g = arenalab.Graph()
    state = g.tanh(g.add(g.dense(g.input("x", (1, 3)), 8), g.input("state", (1, 8))))
    g.output(g.dense(state, 2))
    g.output(state)
    assert "copies outputs back to state, it needs 32 B" in repr(arenalab.plan(g, target="esp32"))
    assert "copies outputs" not in repr(arenalab.plan(spotter, target="esp32"))


def test_a_refusal_is_not_told_again_as_a_warning():
    g = arenalab.Graph()
    g.output(g.neg(g.input("x", (4,), "int64")))
    report = repr(arenalab.plan([g, arenalab.example("chain")]))
    assert report.count("Micro cannot run node 0") == 1


def test_a_set_is_told_of_other_sdks_and_of_the_chips_ram():
    g = arenalab.Graph()
    g.output(g.relu(g.input("x", (1, 15_000))))
    assert "arduino" in repr(arenalab.verdict([g, g], target="cortex-m4"))
    assert "PSRAM" not in repr(arenalab.verdict([g, g], target="esp32", shared=True))
    assert repr(arenalab.verdict([g, g], target="esp32")).count("PSRAM") == 1


def test_only_the_first_model_in_a_shared_arena_can_count_on_zeros(spotter):
    g = arenalab.Graph("padded")
    g.output(g.space_to_batch_nd(g.input("x", (1, 3, 3, 1)), [2, 2], [[1, 0], [1, 0]]))
    assert arenalab.verdict([spotter, g], "1M", target="esp32")
    assert arenalab.verdict([g, spotter], "1M", target="esp32", shared=True)
    assert arenalab.verdict([spotter, g], "1M", target="esp32", shared=True) == "cannot tell"
