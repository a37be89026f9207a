"""Asking, partitioning and replacing: against the real LiteRT, and with a delegate or a partitioner of the user's."""

import numpy as np
import pytest

import arenalab
from arenalab.analysis.explain.sentences import narrate
from arenalab.common.errors import UsageError
from delegate_graphs import delegate_graph
from delegate_judge import assert_delegated_like_litert
from judges import assert_close


def diamond():
    """0 ABS, then 1 SIGN beside 2 NEG, then 3 ADD. XNNPACK has no SIGN."""
    g = arenalab.Graph("diamond")
    a = g.abs(g.input("x", (1, 64)), name="a")
    g.output(g.add(g.sign(a, name="b"), g.neg(a, name="c"), name="y"))
    return g


def outputs(model, **options):
    interpreter = arenalab.Interpreter(model_content=model.to_bytes(), **options)
    interpreter.allocate_tensors()
    [input] = interpreter.get_input_details()
    interpreter.set_tensor(input["index"], np.random.default_rng(0).normal(size=input["shape"]).astype("float32"))
    interpreter.invoke()
    return [interpreter.get_tensor(detail["index"]) for detail in interpreter.get_output_details()]


@pytest.mark.parametrize("seed", range(120))
def test_random_graphs_are_partitioned_and_planned_like_litert(seed):
    assert_delegated_like_litert(delegate_graph(seed))


@pytest.mark.parametrize("seed", range(20))
def test_delegating_keeps_the_values_and_each_step_has_a_sentence(seed):
    model = delegate_graph(seed)
    delegated = outputs(model, delegate=lambda node: node.index % 4 != 3)  # it has no rounding of its own
    for got, wanted in zip(delegated, outputs(model, sharing="none"), strict=True):
        assert_close(got, wanted, tolerance=0)
    assert all(text for _, _, text in narrate(arenalab.record(model, delegate="xnnpack")))


def test_a_refused_node_splits_its_neighbours():
    plan = assert_delegated_like_litert(diamond())
    assert plan.execution_plan == [[0, 2], 1, [3]]
    assert [(node.node, node.reason) for node in plan.left_out] == [(1, "XNNPACK has no SIGN")]


def test_a_predicate_stands_for_any_delegate():
    plan = arenalab.plan(diamond(), delegate=lambda node: node.op != "ABS")
    assert plan.execution_plan == [0, [1, 2, 3]]
    assert plan.workspace_bytes == 2 * 256
    assert plan.is_lower_bound


def test_a_partitioner_of_ones_own_is_followed():
    plan = arenalab.plan(diamond(), delegate="xnnpack", partitioner=lambda graph, supported: [[0], [1], [2, 3]])
    assert plan.execution_plan == [[0], 1, [2, 3]]


@pytest.mark.parametrize(
    ("subsets", "complaint"),
    [
        ([[0, 2, 3], [1]], "runs node 3 before node 1"),
        ([[0, 1], [2, 3]], "nodes 0 and 1 in one subset"),
        ([[0], [1]], "leaves out 2 and 3"),
        (None, "lists of nodes"),
    ],
)
def test_a_wrong_partitioning_is_named(subsets, complaint):
    with pytest.raises(UsageError, match=complaint):
        arenalab.plan(diamond(), delegate="xnnpack", partitioner=lambda graph, supported: subsets)


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"delegate": "gpu"}, "xnnpack"),
        ({"delegate": "xnnpack", "runtime": "micro"}, "Only LiteRT has delegates"),
        ({"delegate": lambda node: None}, "True or False"),
        ({"partitioner": lambda graph, supported: []}, "Add one"),
    ],
)
def test_wrong_options_are_named(options, complaint):
    with pytest.raises(UsageError, match=complaint):
        arenalab.plan(diamond(), **options)
