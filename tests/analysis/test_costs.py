import json

import numpy as np
import pytest

import arenalab
from arenalab.cli import main
from arenalab.common.errors import UsageError
from convolutional import convolutional


def two_layers():
    g = arenalab.Graph()
    weights = g.constant(np.ones((8, 8)), "float32")
    hidden = g.op("FULLY_CONNECTED", g.input("x", (2, 8)), weights, None)
    g.output(g.op("FULLY_CONNECTED", hidden, weights, np.ones(8, "float32"), name="<b>$y$\x1b"))
    return g.to_bytes()


@pytest.mark.parametrize("runtime", ["lite", "micro"])
def test_shared_weights_count_once_and_the_total_is_the_file(runtime):
    costs = arenalab.costs(two_layers(), runtime=runtime)
    assert [(layer.flash_bytes, layer.multiply_accumulates) for layer in costs.layers] == [(256, 128), (32, 128)]
    assert (costs.flash_bytes, costs.multiply_accumulates) == (len(two_layers()), 256)
    assert max(layer.live_bytes for layer in costs.layers) == costs.plan.floor_bytes
    assert "\x1b" not in repr(costs)


def test_a_resize_changes_the_arithmetic():
    assert arenalab.costs(two_layers(), resize={"x": (6, 8)}).multiply_accumulates == 3 * 256


def test_the_chart_has_the_tables_figures_and_names_stay_text():
    _, flash, arithmetic = arenalab.charts.costs(two_layers()).data
    assert (flash.y, arithmetic.y) == ((256, 32), (128, 128))
    assert not set("<$\x1b") & set(flash.hovertext[1])


@pytest.mark.parametrize(
    ("spare", "budget", "outcome", "has_savings"),
    [
        (0, None, "fits", False),
        (-1, None, "does not fit", False),
        (-1, "1M", "does not fit", False),
        (0, 16, "does not fit", True),
        (-1, 16, "does not fit", True),
    ],
)
def test_both_budgets_must_be_met(spare, budget, outcome, has_savings):
    verdict = arenalab.verdict(two_layers(), budget, flash_budget=len(two_layers()) + spare)
    assert (verdict.outcome, bool(verdict.savings)) == (outcome, has_savings)
    assert ("1 B over the flash budget" in verdict.headline) == (spare < 0)


@pytest.mark.parametrize("command", ["plan", "costs"])
def test_the_flag_sets_the_exit_status(command, capsys):
    assert main([command, "example:keyword_spotter", "--flash-budget", "1k"]) == 1
    capsys.readouterr()
    assert main([command, "example:keyword_spotter", "--flash-budget", "1M", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["multiply_accumulates"] > 10**6


# Counted under QEMU, in a release build of tflite-micro 90b983c. The rates were not fitted to these graphs.
INSTRUCTIONS = {(0, "float32"): 5_275_725, (1, "int8"): 1_783_580, (2, "16x8"): 1_788_516, (3, "int8"): 832_051}
EXAMPLES = {"keyword_spotter": (7_701_400, 86_324), "resnet": (29_860_093, 81_312)}


@pytest.mark.parametrize("graph", INSTRUCTIONS)
def test_instructions_are_near_those_counted(graph):
    costs = arenalab.costs(convolutional(*graph), target="cortex-m4")
    assert costs.instructions == sum(layer.instructions for layer in costs.layers)
    assert costs.instructions == pytest.approx(INSTRUCTIONS[graph], rel=0.1)


@pytest.mark.parametrize("name", EXAMPLES)
def test_time_and_code_are_near_those_measured_and_are_called_estimates(name):
    costs = arenalab.costs(arenalab.example(name), target="cortex-m4", clock="64 MHz")
    assert (costs.instructions, costs.code_bytes) == pytest.approx(EXAMPLES[name], rel=0.1)
    assert costs.to_dict()["milliseconds"] == pytest.approx(costs.instructions / 64_000)
    assert "estimates" in repr(costs) and "at least" in repr(costs) and len(arenalab.charts.costs(costs).data) == 4


def test_the_flash_budget_counts_the_code_where_there_is_an_estimate():
    total = len(two_layers()) + arenalab.costs(two_layers(), target="cortex-m4").code_bytes
    assert arenalab.verdict(two_layers(), target="cortex-m4", flash_budget=total)
    assert not arenalab.verdict(two_layers(), target="cortex-m4", flash_budget=total - 1)
    assert "not counting code" in arenalab.verdict(two_layers(), target="esp32", flash_budget=total - 1).headline


def test_other_targets_say_that_they_have_no_estimate():
    costs = arenalab.costs(two_layers(), target="esp32")
    assert (costs.instructions, costs.code_bytes) == (None, None) and "no estimate" in repr(costs)
    for options in ({"target": "esp32", "clock": 240}, {"target": "cortex-m4", "clock": 64_000_000}):
        with pytest.raises(UsageError, match="clock"):
            arenalab.costs(two_layers(), **options)


def test_an_invoke_takes_the_longer_branch_and_says_that_a_loop_counts_once():
    g = arenalab.Graph()
    x = g.if_(g.input("flag", (), "bool"), lambda g, x: g.dense(x, 64), lambda g, x: g.tanh(x), g.input("x", (1, 64)))
    g.output(x)
    costs = arenalab.costs(g, target="cortex-m4")
    branching, dense, _ = (layer.instructions for layer in costs.layers)
    assert costs.instructions == branching + dense
    g.output(*g.while_(lambda g, i, x: g.less(i, 3), lambda g, i, x: (g.add(i, 1), g.tanh(x)), 0, x))
    assert "instructions, with one turn of each loop" in repr(arenalab.costs(g, target="cortex-m4"))
