"""SelfTest(), with the stand-in interpreter playing back the layers that the real Micro computes."""

import re

import numpy as np
import pytest

import arenalab
from arenalab.cli import main
from arenalab.firmware.self_test import self_test
from arenalab.graph.flatbuffer.writer import flatbuffer

# Which byte of which node's output to spoil comes from FAIL, as -(1 + node).
BODY = """const int node = -1 - std::atoi(std::getenv("FAIL"));
if (node >= 0) script[node].output[{byte}] ^= 0x40;
if ({name}::SelfTest() == kTfLiteOk || {name}::Setup()) return 2;
const int status = {name}::SelfTest();
for (size_t i = 0; i < {name}::input0::kBytes; i++) std::printf("%02x", fed[i]);
return status;"""


def real_layers(model, x):
    micro = pytest.importorskip("tflite_micro.python.tflite_micro.runtime")
    config = micro.InterpreterConfig.kPreserveAllTensors
    interpreter = micro.Interpreter.from_bytes(flatbuffer(model), arena_size=2**20, intrepreter_config=config)
    interpreter.set_input(x, 0)
    interpreter.invoke()
    return [interpreter.GetTensor(node.outputs[0], 0)["tensor_data"].copy() for node in model.main.nodes]


def playing(build, model, layers, byte):
    name = f"{model.name}_model"
    rows = (
        f'script[{at}] = {{"{node.op}", {{{", ".join(map(str, layers[at].tobytes()))}}}}};'
        for at, node in enumerate(model.main.nodes)
    )
    return build(name, "".join(rows) + BODY.format(name=name, byte=byte))


def test_the_users_input_is_run_and_the_first_wrong_layer_is_named(spotter, counters, tmp_path, build):
    x = np.random.default_rng(1).integers(-128, 128, (1, 16, 16, 3), np.int8)
    np.save(tmp_path / "x.npy", x)
    (tmp_path / "spotter.tflite").write_bytes(flatbuffer(spotter))
    words = [
        "firmware",
        tmp_path / "spotter.tflite",
        "--target",
        "esp32",
        "--input",
        tmp_path / "x.npy",
        "-o",
        tmp_path,
    ]
    assert main(list(map(str, words))) == 0
    run = playing(build, spotter, real_layers(spotter, x), byte=2)
    status, lines = run()
    assert (status, lines[-1]) == (0, x.tobytes().hex())
    for number, node in enumerate(spotter.main.nodes):
        status, lines = run(fail=-1 - number)
        found = arenalab.diagnose(spotter, "\n".join(lines), target="esp32")
        assert (status, found.is_confirmed) == (1, True)
        assert f"first layer that differs is node {number} ({node.op})" in found.cause
    assert not arenalab.diagnose(counters, "\n".join(lines)).is_confirmed


def test_floats_may_differ_by_rounding_alone(tmp_path, build):
    g = arenalab.Graph("floats")
    g.output(g.dense(g.tanh(g.dense(g.input("x", (1, 8)), 8)), 4))
    model, x = arenalab.load(g), np.linspace(-1, 1, 8, dtype=np.float32)[None]
    arenalab.to_firmware(model, tmp_path, target="esp32", inputs=x)
    run = playing(build, model, [layer * np.float32(1.00001) for layer in real_layers(model, x)], byte=3)
    assert run()[0] == 0
    status, lines = run(fail=-3)
    assert status == 1
    assert "node 2 (FULLY_CONNECTED)" in arenalab.diagnose(model, "\n".join(lines), target="esp32").cause


def test_the_made_up_input_does_not_saturate_the_outputs():
    g = arenalab.Graph()
    g.output(g.softmax(g.mul(g.input("x", (1, 8)), np.float32(100))))
    plan = arenalab.plan(g, target="esp32")
    loud = self_test(plan, np.linspace(-1, 1, 8, dtype=np.float32)[None])
    counts = [
        (np.frombuffer(test.outputs[0].content, np.float32) > 0.002).sum() for test in (loud, self_test(plan, None))
    ]
    assert counts[0] == 1
    assert counts[1] >= 4


def test_a_model_with_state_runs_several_times(counters, tmp_path):
    test = self_test(arenalab.plan(counters, target="esp32"), None)
    x = np.array([np.frombuffer(each.content, np.float32) for each in test.inputs])
    found = [np.frombuffer(each.content, np.float32) for each in test.outputs]
    assert len(found) == 3
    np.testing.assert_allclose(found, x.cumsum(0).cumsum(0), atol=1e-5)
    arenalab.to_firmware(counters, tmp_path, target="esp32")
    assert len(re.findall(r"Invoke\(\)", (tmp_path / "counters_model_self_test.cpp").read_text())) == 3
