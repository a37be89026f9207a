import pytest

import arenalab
from arenalab.common.errors import UsageError
from flawed import X, alias_hole, chain, residual


def test_a_plan_against_itself():
    same = arenalab.compare(arenalab.plan(chain()), arenalab.plan(chain()))
    assert (same.moves, same.first_difference, same.outputs_hold) == ([], None, None)
    assert "0 tensors moved" in str(same)


def test_a_resize_lists_what_moved():
    grown = arenalab.compare(arenalab.plan(chain(1)), arenalab.plan(chain(1), resize={"x": (2, 16)}))
    assert grown.sizes[:2] == [("total", 128, 256), ("arena", 128, 256)]
    assert [move[:5] for move in grown.moves] == [("x", 0, 0, 64, 128), ("t0", 64, 128, 64, 128)]
    assert "64 B at 64 → 128 B at 128" in str(grown)


def test_a_temporary_that_only_one_side_has():
    g = arenalab.Graph()
    g.output(g.conv(g.input("x", (1, 4, 4, 2)), 2))
    moves = arenalab.compare(arenalab.plan(g), arenalab.plan(g, kernels="reference")).moves
    assert [(move.bytes_before, move.bytes_after) for move in moves if move.label == "im2col@0"] == [(1152, None)]


def test_another_order_pairs_values_and_temporaries_by_name():
    g = arenalab.Graph()
    x = g.input("x", (1, 4, 4, 2))
    g.output(g.conv(x, 2, size=3), g.conv(x, 2, size=2))
    swapped = arenalab.compare(arenalab.record(g), arenalab.record(g, order=[1, 0]))
    assert swapped.outputs_hold and swapped.first_difference is None
    assert all(move.bytes_before == move.bytes_after for move in swapped.moves)


def test_the_first_value_to_differ():
    broken = arenalab.record(residual(), X, offsets={"a": 512, "c": 512})
    comparison = arenalab.compare(arenalab.record(residual(), X), broken)
    assert comparison.outputs_hold is False
    assert comparison.first_difference.node == broken.steps[comparison.first_difference.step_after].event.node == 3
    assert "by up to 17" in comparison.first_difference.text and "In the second: Node 3 (ADD) reads a" in str(
        comparison
    )


def test_an_output_spoiled_after_it_was_computed():
    g = arenalab.Graph()
    x = g.input("x", X.shape)
    g.output(g.neg(x, name="a"), g.abs(x, name="b"))
    comparison = arenalab.compare(arenalab.record(g, X), arenalab.record(g, X, offsets={"a": 512, "b": 512}))
    assert (comparison.outputs_hold, comparison.first_difference.node) == (False, None)


def test_other_inputs_are_not_blamed_on_the_planner():
    comparison = arenalab.compare(arenalab.record(chain(), X), arenalab.record(chain(), 2 * X))
    assert "differ is x" in comparison.first_difference.text and "not from the planner" in str(comparison)


def test_across_runtimes():
    comparison = arenalab.compare(arenalab.record(alias_hole()), arenalab.record(alias_hole(), runtime="micro"))
    assert comparison.outputs_hold is False and comparison.sizes[2].after > 0


def test_a_failed_side_is_named():
    failed = arenalab.record(alias_hole(), resize={"x": (1, 5)})
    assert "The second fails. Node 1 (RESHAPE)" in str(arenalab.compare(arenalab.record(alias_hole()), failed))


def test_a_model_is_not_a_plan():
    with pytest.raises(UsageError, match=r"arenalab\.plan"):
        arenalab.compare(chain(), chain())
