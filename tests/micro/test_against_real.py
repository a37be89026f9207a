"""The same head, tail and outputs as the real Micro, which works in our smallest arena and not in one byte less."""

import json

import numpy as np
from flatbuffers import flexbuffers

import arenalab
from arenalab.graph.model import TensorId, TensorSpec
from arenalab.micro.offline import METADATA_NAME, encode_offline_plan
from arenalab.micro.operators.table import OPERATORS
from judges import SHARED, needs_shared
from micro_judge import Case, differences, judge, random_runs, run_ours
from micro_operators import RECIPES, Lone, lone

LAYERS = (
    lambda g, r, x, y: g.dense(x, int(r.integers(1, 40))),
    lambda g, r, x, y: g.tanh(x),
    lambda g, r, x, y: g.relu(x),
    lambda g, r, x, y: g.softmax(x),
    lambda g, r, x, y: g.add(x, y if y.shape == x.shape else x),
    lambda g, r, x, y: g.mul(g.logistic(x), x),
    lambda g, r, x, y: g.concatenation(x, y, axis=1),
    lambda g, r, x, y: g.mean(x, [1], keep_dims=True),
    lambda g, r, x, y: g.pad(x, [[0, 0], [1, int(r.integers(9))]]),
    lambda g, r, x, y: g.flatten(g.conv(g.reshape(x, [1, -1, 1, 1]), int(r.integers(1, 4)), padding="same")),
)


def grow(g, random, pool, nodes, depth=0, resources=()):
    """Add nodes on random tensors of the pool, and return the pool."""

    def same_shape(g, x):
        return g.dense(grow(g, random, [x], random.integers(3), depth - 1, resources)[-1], x.shape[1])

    for _ in range(nodes):
        x, y = (pool[i] for i in random.integers(len(pool), size=2))
        choice = random.random() if depth else 1
        if choice < 0.12:
            pool.append(g.if_(g.less(g.sum(x, [0, 1]), 0.3), same_shape, same_shape, x))
        elif choice < 0.24:
            body = lambda g, i, x: (g.add(i, 1), g.tanh(same_shape(g, x)))  # noqa: E731
            pool.append(g.while_(lambda g, i, x: g.less(i, 2), body, 0, x)[1])
        elif choice < 0.4 and resources:
            resource = resources[random.integers(len(resources))]
            pool.append(g.read(resource))
            g.assign(resource, g.dense(x, resource.spec.shape[1]))
        else:
            pool.append(LAYERS[random.integers(len(LAYERS))](g, random, x, y))
    return pool


def random_graph(seed):
    """By turns: float32, int8, with control flow, and with resource variables as well."""
    random, g, flavour = np.random.default_rng(seed), arenalab.Graph(seed=seed), seed % 4
    resources = [g.resource(f"state{n}", np.ones((1, 3 + n), np.float32)) for n in range(2 * (flavour == 3))]
    widest = random.choice([20, 400])  # so that the head decides some sizes, and the planner's tables others
    inputs = [g.input(f"x{n}", (1, int(random.integers(1, widest)))) for n in range(random.integers(1, 3))]
    pool = grow(g, random, inputs, random.integers(1, 12), 2 * (flavour >= 2), resources)
    g.output(*dict.fromkeys([pool[-1], pool[random.integers(len(pool))]]))
    return arenalab.quantize(g) if flavour == 1 else g


def with_offline_plan(g, seed):
    """Fix about half of the tensors where another planner puts them."""
    random = np.random.default_rng(seed)
    rows = arenalab.plan(g, runtime="micro", planner="first_fit").to_dict()["tensors"]
    offsets = {TensorId(row["subgraph"], row["index"]): row["offset"] for row in rows if random.random() < 0.5}
    g.metadata[METADATA_NAME] = encode_offline_plan(g.build(), offsets)
    return g


def assert_agree(models, **options):
    found = differences(models.values(), **options)
    assert {name: difference for name, difference in zip(models, found, strict=True) if difference} == {}


def test_random_graphs():
    assert_agree({seed: random_graph(seed) for seed in range(60)}, tolerance=1e-3)


def test_random_graphs_with_offline_plans():
    assert_agree({seed: with_offline_plan(random_graph(seed), seed) for seed in range(100, 120)}, tolerance=1e-3)


def test_random_graphs_with_the_linear_planner():
    assert_agree({seed: random_graph(seed) for seed in range(200, 212)}, tolerance=1e-3, linear=True)


def test_every_operator_alone_in_every_type_that_micro_has():
    pairs = [(op, type) for op in RECIPES for type in OPERATORS[op].types or ("float32", "int8") if type != "uint32"]
    assert_agree({pair: lone(*pair) for pair in pairs}, values=False)


def test_what_we_say_micro_lacks_it_does_lack():
    hybrid = Lone("FULLY_CONNECTED", "int8")
    models = [
        hybrid.node(hybrid.g.input("x", (1, 3)), hybrid.weights((2, 3)), None),
        *(lone(op, type) for op, type in [("ADD", "uint8"), ("GATHER", "int32"), ("DIV", "int16"), ("NEG", "int32")]),
        *((node := Lone(op, "float32")).node(node.x()) for op in ("GELU", "RELU_N1_TO_1")),
    ]
    contents = [model.to_bytes() for model in models]
    for content, verdict in zip(contents, judge(Case(c, random_runs(c)) for c in contents), strict=True):
        [warning] = arenalab.plan(content, runtime="micro").warnings
        assert warning.startswith("Micro cannot run node 0")
        assert verdict.outputs is None, warning


def test_int4_weights_are_unpacked_into_scratch():
    dense, conv = Lone("FULLY_CONNECTED", "int8"), Lone("CONV_2D", "int8")
    dense.node(dense.x((1, 30)), dense.weights((40, 30), type="int4"), dense.bias(40, per_channel=False))
    conv.node(conv.x((1, 5, 5, 4)), conv.weights((8, 3, 3, 4), 0, type="int4"), conv.bias(8))
    assert [row["bytes"] for row in arenalab.plan(dense.g, runtime="micro").to_dict()["scratch"]] == [1200]
    assert_agree({"dense": dense.g, "conv": conv.g})


def test_detection_post_processing():
    g = arenalab.Graph()
    options = {"max_detections": 3, "max_classes_per_detection": 1, "num_classes": 2, "nms_score_threshold": 0.0}
    options |= {"nms_iou_threshold": 0.5, "y_scale": 10.0, "x_scale": 10.0, "h_scale": 5.0, "w_scale": 5.0}
    outputs = [TensorSpec(f"out{n}", shape) for n, shape in enumerate([(1, 3, 4), (1, 3), (1, 3), (1,)])]
    operands = g.input("boxes", (1, 50, 4)), g.input("scores", (1, 50, 3)), np.ones((50, 4), np.float32)
    stored = bytes(flexbuffers.Dumps(options))
    g.output(*g.op("TFLite_Detection_PostProcess", *operands, outputs=outputs, custom_options=stored))
    plan = arenalab.plan(g, runtime="micro")
    [verdict] = judge([Case(g.to_bytes(), sizes=(plan.smallest_arena_bytes,))])
    assert (plan.head_bytes, plan.tail_bytes, plan.is_lower_bound) == (verdict.head, verdict.tail, False)


def test_a_reset_loses_what_call_once_assigned_and_fills_bytes_with_the_zero_point(counter):
    g = arenalab.Graph()
    state = g.resource("state", np.array([5], np.int16), scale=1.0, zero_point=3)
    g.output(g.read(state))
    g.assign(state, g.input("x", (1,), "int16", scale=1.0, zero_point=3))
    cases = [Case(c, (*random_runs(c), None, *random_runs(c))) for c in (g.to_bytes(), counter.to_bytes())]
    verdicts = judge(cases)
    assert verdicts[0].outputs[2][0].tolist() == [0x0303]
    for case, verdict in zip(cases, verdicts, strict=True):
        np.testing.assert_array_equal(run_ours(case.content, case.runs), verdict.outputs)


def test_an_overlapping_offline_plan_gives_the_same_wrong_answer():
    g = arenalab.Graph()
    x = g.input("x", (8,))
    a = g.neg(x, name="a")
    g.output(g.sub(a, x))
    g.metadata[METADATA_NAME] = encode_offline_plan(g.build(), {TensorId(0, x.index): 35, TensorId(0, a.index): 35})
    assert not run_ours(g.to_bytes(), [[np.ones(8, np.float32)]])[0][0].any()
    assert_agree({"overlap": g})


def test_an_offline_plan_can_cost_a_variable_in_another_subgraph_its_memory():
    def add_state(g, x):
        return g.add(x, g.variable("state", (4,)))

    g = arenalab.Graph()
    x, flag = g.input("x", (4,)), g.input("flag", (), "bool")
    g.output(g.if_(flag, add_state, add_state, x))
    g.metadata[METADATA_NAME] = encode_offline_plan(g.build(), {TensorId(0, 1): 512})
    assert "variable 1 of subgraph 1 no memory" in arenalab.plan(g, runtime="micro").warnings[0]
    assert judge([Case(g.to_bytes(), random_runs(g.to_bytes()))])[0].outputs is None


@needs_shared
def test_recorded_plans_of_public_models():
    for path in sorted(SHARED.glob("truth/*.micro.json")):
        wanted = json.loads(path.read_text())
        got = arenalab.plan(SHARED / "models" / path.name.replace(".micro.json", ".tflite"), runtime="micro").to_dict()
        for key in ("tensors", "scratch"):
            got[key] = [{name: ours[name] for name in row} for ours, row in zip(got[key], wanted[key], strict=True)]
        assert {key: got[key] for key in wanted} == wanted | {"runtime": "micro"}, path.name
