"""The caller's buffers: `external`, `same_buffer`, and the stand-in for CompiledModel against the real one."""

import numpy as np
import pytest

import arenalab
from arenalab.common.errors import UsageError
from arenalab.course.decoder.network import decoder
from arenalab.lite.compat.compiled import CompiledModel, TensorBuffer
from arenalab.trace.events import InvokeFinished
from random_graphs import MODES, random_graph


def both(graph):
    real = pytest.importorskip("ai_edge_litert.compiled_model", reason="ai-edge-litert has no wheel for this platform")
    content = graph.to_bytes()
    return real.CompiledModel.from_buffer(content), CompiledModel.from_buffer(content)


def described(model):
    keys, numbers = list(model.get_signature_list()), range(model.get_num_signatures())
    return [
        model.get_signature_list(),
        [model.get_signature_by_index(number) for number in numbers],
        [model.get_signature_index(key) for key in [*keys, "other"]],
        [(model.get_input_tensor_details(key), model.get_output_tensor_details(key)) for key in keys],
        [(model.get_input_buffer_requirements(0, n), model.get_output_buffer_requirements(0, n)) for n in numbers],
        [buffer.get_tensor_details() for buffer in model.create_output_buffers(0)],
        model.is_fully_accelerated(),
    ]


@pytest.mark.parametrize("build", [decoder, lambda: arenalab.example("chain")])
def test_it_describes_a_model_as_the_real_one_does(build):
    real, ours = both(build())
    assert described(ours) == described(real)


def decoded(model, in_place):
    """Three tokens, with the cache written in place or in two sets of buffers that swap."""
    sides = model.get_signature_list()["decode"]
    inputs = {name: model.create_input_buffer_by_name("decode", name) for name in sides["inputs"]}
    outputs = {name: model.create_output_buffer_by_name("decode", name) for name in sides["outputs"]}
    cache, found = [name for name in outputs if name in inputs], []
    for name in cache:
        inputs[name].write(np.zeros(48 * 32, np.float32))
        outputs[name] = inputs[name] if in_place else outputs[name]
    for position, token in enumerate([4, 17, 17]):
        inputs["tokens"].write(np.array([token], np.int32))
        inputs["input_pos"].write(np.array([position], np.int32))
        inputs["mask"].write(np.where(np.arange(48) <= position, 0, -1e9).astype(np.float32))
        model.run_by_name("decode", inputs, outputs)
        found.append(outputs["logits"].read(30, np.float32))
        for name in cache:
            inputs[name], outputs[name] = outputs[name], inputs[name]
    return found


@pytest.mark.parametrize("in_place", [False, True])
def test_it_decodes_as_the_real_one_does(in_place):
    real, ours = both(decoder())
    np.testing.assert_allclose(decoded(ours, in_place), decoded(real, in_place), atol=1e-3)


def test_it_resizes_as_the_real_one_does():
    models = both(arenalab.example("chain"))
    found = []
    for model in models:
        model.run_by_index(0, model.create_input_buffers(0), model.create_output_buffers(0))
        with pytest.raises(RuntimeError):
            model.resize_input_tensor(0, [3, 64])
        model.resize_input_tensor(0, [3, 64], strict=False)
        inputs, outputs = model.create_input_buffers(0), model.create_output_buffers(0)
        inputs[0].write(np.linspace(-1, 1, 192, dtype=np.float32))
        model.run_by_index(0, inputs, outputs)
        found.append(outputs[0].read(96, np.float32))
    np.testing.assert_allclose(*found, atol=1e-4)


def test_a_bad_buffer_is_refused_and_the_model_stays_usable():
    model = CompiledModel.from_buffer(arenalab.example("chain"))
    x, y = np.ones(64, np.float32), np.zeros(32, np.float32)
    inputs, outputs = ([TensorBuffer.create_from_host_memory(array)] for array in (x, y))
    for bad in ([], outputs, [x]):
        with pytest.raises(arenalab.ArenalabError):
            model.run_by_index(0, bad, outputs)
    model.run_by_index(0, inputs, outputs)
    assert y.any()


def state_is_read_late():
    """The new state is written before the old one's last reader has run."""
    g = arenalab.Graph("late")
    state = g.input("state", (1, 16))
    g.output(g.neg(state, name="next"), g.cumsum(state, 1, name="y"))
    return g


def test_external_tensors_leave_the_arena_and_are_counted_apart():
    plan = arenalab.plan(arenalab.example("chain"), external="io")
    assert (plan.offset("x"), plan.offset("y"), plan.external_bytes) == (None, None, 256 + 128)
    assert plan.arena_bytes == arenalab.plan(arenalab.example("chain")).arena_bytes - 256
    assert plan.to_dict()["total_bytes"] == plan.arena_bytes + 384


def test_nothing_shares_the_bytes_of_an_external_tensor():
    shared, apart = (arenalab.plan(arenalab.example("residual"), external=names) for names in ([], ["narrow"]))
    assert shared.offset("sum") == shared.offset("narrow")
    assert apart.offset("narrow") is None and apart.offset("sum") is not None


@pytest.mark.parametrize("delegate", [None, "xnnpack"])
def test_external_tensors_change_no_result(delegate):
    graphs = [random_graph(seed, 15, mode) for mode in MODES for seed in range(3)]
    for graph in [*graphs, *map(arenalab.example, ["loop", "counter", "dynamic"])]:
        options = {"invocations": 2, "delegate": delegate, "sharing": "safe"}
        traces = [arenalab.record(graph, external=external, **options) for external in ((), "io")]
        ends = [[event for _, event in trace.events(InvokeFinished)][-1] for trace in traces]
        before, after = ([value.digest for value in end.values.values()] for end in ends)
        assert before == after and arenalab.check(traces[1])


def test_a_dynamic_output_is_copied_into_its_buffer():
    model, x = CompiledModel.from_buffer(arenalab.example("dynamic")), np.linspace(-1, 1, 128, dtype=np.float32)
    output = TensorBuffer.create_from_host_memory(np.zeros(128, np.float32))
    model.run_by_index(0, [TensorBuffer.create_from_host_memory(x)], [output])
    np.testing.assert_allclose(output.read(64, np.float32), x[64:] * np.tanh(x[64:]), atol=1e-6)


def test_one_buffer_is_a_fault_where_the_real_one_goes_wrong():
    graph, x = state_is_read_late(), np.arange(16, dtype=np.float32)
    real, _ = both(graph)
    inputs, outputs = real.create_input_buffers(0), real.create_output_buffers(0)
    inputs[0].write(x)
    real.run_by_index(0, inputs, [inputs[0], outputs[1]])
    trace = arenalab.record(graph, x[None], same_buffer={"state": "next"})
    ours = trace.final.tensors[0, graph.outputs[1]].value.array
    assert ours.ravel().tolist() == outputs[1].read(16, np.float32).tolist() == (-x.cumsum()).tolist()
    [fault] = arenalab.check(trace).faults
    assert "state and next are one buffer" in fault.text
    assert arenalab.verdict(graph, same_buffer={"state": "next"}).outcome == "does not run"
    assert arenalab.check(graph, external="io")


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"same_buffer": "cache"}, "no KV cache"),
        ({"same_buffer": {"x": "y"}}, "cannot be one buffer"),
        ({"same_buffer": {"y": "x"}}, "maps inputs to outputs"),
        ({"external": "a/weights"}, "cannot be external"),
        ({"external": "io", "runtime": "micro"}, "Only LiteRT"),
        ({"signature": "decode"}, "no signature 'decode'"),
    ],
)
def test_bad_options_are_named(options, said):
    with pytest.raises(UsageError, match=said):
        arenalab.plan(arenalab.example("chain"), **options)


def recurrence(seed):
    """A few random layers on x and the state. One of them is the next state, and the last is the result."""
    g, random = arenalab.Graph(), np.random.default_rng(seed)
    values = [g.input("x", (3, 40)), g.input("state", (3, 40))]
    binary = [g.add, g.mul, g.sub, lambda a, b: g.add(g.dense(a, 40), g.dense(b, 40))]
    unary = [g.tanh, g.logistic, g.relu, lambda a: g.dense(a, 40), lambda a: g.reshape(a, [3, 40])]
    unary += [lambda a: g.mul(a, 1.0), lambda a: g.add(a, 0.0)]
    for _ in range(4):
        a, b = (values[i] for i in random.integers(1, len(values), 2))
        layer = random.integers(len(binary) + len(unary))
        values.append(binary[layer](a, b) if layer < len(binary) else unary[layer - len(binary)](a))
    g.output(values[random.integers(2, 6)], g.add(g.add(values[0], values[-1]), values[random.integers(1, 6)]))
    g.signature()
    return g


def stepped(model, in_place):
    key = next(iter(model.get_signature_list()))
    inputs, outputs = (
        {name: create(key, name) for name in model.get_signature_list()[key][side]}
        for side, create in (
            ("inputs", model.create_input_buffer_by_name),
            ("outputs", model.create_output_buffer_by_name),
        )
    )
    for seed, buffer in enumerate(inputs.values()):
        buffer.write(np.random.default_rng(seed).standard_normal(120, np.float32))
    model.run_by_name(key, inputs, outputs | dict.fromkeys(in_place, inputs["state"]))
    return [(inputs["state"] if name in in_place else buffer).read(120, np.float32) for name, buffer in outputs.items()]


def test_state_that_fits_in_one_buffer_under_xnnpack_is_right_there():
    found = []
    for seed in range(60):
        graph = recurrence(seed)
        model, real = arenalab.load(graph.to_bytes()), both(graph)[0]
        name = next(name for name, index in model.signatures[0].outputs.items() if index == model.main.outputs[0])
        is_right = np.array_equal(stepped(real, [name]), stepped(real, []))
        found.append((bool(arenalab.verdict(model, "1M", same_buffer={"state": name})), is_right))
    assert (True, False) not in found
    assert found.count((True, True)) > 5 and (False, False) in found
