"""What the builder infers, and how it refuses."""

import numpy as np
import pytest

import arenalab
from arenalab import Graph
from arenalab.analysis.plans.layout import layout
from arenalab.common.errors import ArenalabError, UsageError
from judges import assert_like_litert, assert_same_outputs


def layered(seed=0):
    g = Graph(seed=seed)
    x = g.conv(g.input("x", (1, 8, 6, 3)), 4, size=(3, 2), stride=2, activation="relu6")
    x = g.upsample(g.max_pool(g.deconv(g.depthwise(x, multiplier=2), 5)))
    g.output(x, g.dense(x, 7), g.dense(g.flatten(g.average_pool(x)), 3))
    return g


def test_layers_infer_their_shapes_and_run_on_litert():
    g = layered()
    assert [g.specs[index].shape for index in g.outputs] == [(1, 8, 6, 5), (1, 8, 6, 7), (1, 3)]
    assert_same_outputs(g)


def test_weights_follow_the_seed_and_are_marked_as_random(tmp_path):
    assert layered().to_bytes() == layered().to_bytes() != layered(seed=1).to_bytes()
    assert "random" in arenalab.load(layered().save(tmp_path / "layered.tflite")).description


@pytest.mark.parametrize(("type", "number"), [("float32", 2), ("int64", 2), ("int32", 2), ("float32", 0.5)])
def test_a_python_number_takes_its_partners_type(type, number):
    g = Graph()
    g.output(g.mul(number, g.input("x", (3,), type)))
    assert {spec.type for spec in g.specs} == {type}


DYNAMIC = {
    "where": (lambda g, x, n: g.where(g.greater(x, 0)), (12, 2), (-1, 2)),
    "topk": (lambda g, x, n: g.topk_v2(x, g.sum(n, [0]))[0], (3, 2), (3, -1)),
    "tile": (lambda g, x, n: g.tile(x, n), (3, 4), (-1, -1)),
    "fill": (lambda g, x, n: g.fill(n, 0.5), (1, 1), (-1, -1)),
    "range": (lambda g, x, n: g.range(0, g.sum(n, [0]), 1), (1,), (-1,)),
    "reshape": (lambda g, x, n: g.reshape(x, n), (1, 12), (-1, -1)),
    "stated": (lambda g, x, n: g.tile(x, n, shape=(6, 8)), (6, 8), None),
}


@pytest.mark.parametrize("case", DYNAMIC)
def test_a_dynamic_output_is_stored_with_its_rank_and_fixed_sizes(case):
    build, shape, signature = DYNAMIC[case]
    g = Graph()
    y = build(g, g.input("x", (3, 4)), g.input("n", (2,), "int32"))
    assert (len(y.shape), y.spec.shape_signature) == (len(shape), signature)
    assert all(a == b or (signature[i] == -1 and a > 0) for i, (a, b) in enumerate(zip(y.shape, shape, strict=True)))


def test_a_guessed_shape_does_not_forbid_what_the_true_one_allows():
    g = Graph()
    g.output(g.add(g.tile(g.input("x", (2,)), g.input("n", (1,), "int32")), np.ones(6), shape=(6,)))
    assert_like_litert(g, {"n": [3]})


def same(g, x):
    return x


MISUSE = {
    "shape cannot be 8": lambda g, x: g.input("z", 8),
    "whole numbers": lambda g, x: g.input("z", (1, 2.5)),
    "name cannot be 3": lambda g, x: g.input(3, (1,)),
    "not both": lambda g, x: g.input("z", (1,), bytes=4),
    "type cannot be 'float'": lambda g, x: g.add(x, [1.0], type="float"),
    "separate operands": lambda g, x: g.concatenation([x, x]),
    "no option 'strid'": lambda g, x: g.max_pool_2d(x, strid=2),
    "padding of MAX_POOL_2D cannot be 'full'": lambda g, x: g.max_pool(x, padding="full"),
    "stride of CONV_2D cannot be 'two'": lambda g, x: g.conv(x, 3, stride="two"),
    r"\(ADD\) failed to prepare": lambda g, x: g.add(x, np.ones(3)),
    "one for each channel": lambda g, x: g.constant([1, 2], scale=[1, 2], zero_point=[1, 2, 3]),
    "belongs to the graph": lambda g, x: g.add([1.0], Graph().input("z", (1,))),
    r"output\(a, b\)": lambda g, x: g.output(x, [x]),
    "no value until": lambda g, x: bool(x),
    "Reshape it first": lambda g, x: g.conv(Graph().input("z", (8,)), 4),
    "from 1 to": lambda g, x: g.dense(x, 0),
    "whole number of bytes": lambda g, x: g.memory(x, bytes=-1),
    "in_place cannot be": lambda g, x: g.memory(x, bytes=8, in_place=True),
    "a view has one output": lambda g, x: g.memory(x, bytes=8, in_place="view"),
    "must be one bool": lambda g, x: g.if_(x, same, same, x),
    "function of a graph and 1 tensors": lambda g, x: g.if_(True, same, lambda x: x, x),
    "agree in number and type": lambda g, x: g.if_(True, same, lambda g, x: (x, g.dense(x, 3)), x),
    "its body returns": lambda g, x: g.while_(lambda g, i: g.less(i, 3), lambda g, i: g.less(i, 3), 0),
    "pass this one as an operand": lambda g, x: g.composite("c", lambda inner, y: inner.add(x, y), x),
    "Use the graph that it is given": lambda g, x: g.composite("c", lambda inner, y: g.neg(x), x),
    "returns nothing": lambda g, x: g.call_once(lambda g: g.constant(1)),
    "called 'total' already": lambda g, x: g.resource("total", 1.0),
    "no resource of this model": lambda g, x: g.read(Graph().resource("other", 1.0)),
    "on the main graph": lambda g, x: g.call_once(lambda g: g.resource("inner", 1.0)),
    "empty or taken": lambda g, x: g.entry_point("serving_default"),
}


@pytest.mark.parametrize("complaint", MISUSE)
def test_misuse_is_explained_and_changes_nothing(complaint):
    g = Graph()
    x = g.input("x", (1, 4, 4, 2))
    g.resource("total", 0.0)
    g.signature()
    before = g.to_bytes()
    with pytest.raises(ArenalabError, match=complaint):
        MISUSE[complaint](g, x)
    assert g.to_bytes() == before
    g.output(g.neg(x))
    assert arenalab.plan(g).arena_bytes == 256


def test_an_unknown_operator_gets_suggestions():
    with pytest.raises(AttributeError, match="closest are conv_2d"):
        Graph().conv2d()


def test_a_resource_keeps_its_shape():
    g = Graph()
    with pytest.raises(UsageError, match=r"holds float32 \[2\]"):
        g.assign(g.resource("total", [0.0, 0.0]), [1.0])


def test_a_signature_needs_names_that_differ():
    g = Graph()
    g.output(g.add(g.input("x", (1,)), g.input("x", (1,))))
    g.signature()
    with pytest.raises(UsageError, match="Make them differ"):
        g.build()


def sizes_only():
    g = Graph()
    a = g.memory(g.input("x", bytes=64), bytes=1024, temporaries=[512, 128], name="a")
    b = g.memory(a, bytes=1024, in_place="overwrite", name="b")
    c, d = g.memory(g.memory(b, bytes=1024, in_place="view", name="view"), bytes=[256, 192], name="c")
    g.output(g.memory(c, d, bytes=64, name="y"))
    return g


@pytest.mark.parametrize(("runtime", "floor"), [("lite", 64 + 1024 + 512 + 128), ("micro", 2048)])
def test_memory_only_nodes_are_planned_and_sanitized(runtime, floor):
    content = sizes_only().to_bytes()
    trace = arenalab.record(content, runtime=runtime)
    planned = layout(trace, trace.state(trace.allocated))
    assert trace.stopped is None
    assert planned.floor == floor
    assert sorted(block.bytes for block in planned.blocks if block.is_temporary) == [128, 512]
    assert not arenalab.check(content, runtime=runtime).faults
    assert arenalab.check(content, runtime=runtime, offsets={"c:0": 0, "c:1": 0}).faults


def test_a_bad_plan_changes_a_memory_only_graphs_output():
    sound = [arenalab.record(sizes_only(), **options) for options in ({}, {"sharing": "none"}, {"runtime": "micro"})]
    spoiled = arenalab.record(sizes_only(), offsets={"c:0": 4096, "c:1": 4160})
    digests = [[value.digest for value in trace.steps[-1].event.values.values()] for trace in (*sound, spoiled)]
    assert digests[0] == digests[1] == digests[2] != digests[3]
