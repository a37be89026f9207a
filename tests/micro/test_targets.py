"""Micro on boards. No 32-bit build runs here, so the judges are recorded builds and sizes worked out from the C."""

import json
from dataclasses import replace

import numpy as np
import pytest

import arenalab
from arenalab.analysis.explain.sentences import narrate
from arenalab.cli import main
from arenalab.common.errors import KernelError, UsageError
from arenalab.graph.model import TensorId
from arenalab.micro.offline import METADATA_NAME, encode_offline_plan
from arenalab.micro.targets.catalog import SDKS, TARGETS
from micro_operators import lone

CMSIS = ["cortex-m0", "cortex-m4", "cortex-m55", "cortex-m55-size"]
ESP_NN = ["esp32", "esp32-s3"]


def layer(method, shape, *arguments, **options):
    g = arenalab.Graph()
    g.output(getattr(g, method)(g.input("x", shape), *arguments, **options))
    return arenalab.quantize(g)


def node(method, shape, *operands, type="int8", **options):
    g = arenalab.Graph()
    x = g.input("x", shape, type, **({} if type == "float32" else {"scale": 0.1, "zero_point": 0}))
    g.output(
        getattr(g, method)(x, *(operand(g, x) if callable(operand) else operand for operand in operands), **options)
    )
    return g


def weights(shape, scales=1):
    return lambda g, x: g.constant(np.ones(shape, np.int8), scale=[0.1] * scales, zero_point=[0] * scales, axis=0)


def bias(size):
    return lambda g, x: g.constant(np.zeros(size, np.int32), scale=0.01, zero_point=0)


def scratch(model, target):
    return [row["bytes"] for row in arenalab.plan(model, target=target).to_dict()["scratch"]]


@pytest.fixture(scope="module")
def network():
    g = arenalab.Graph()
    x = g.conv(g.input("x", (1, 24, 24, 3)), 16, activation="relu")
    x = g.conv(g.add(x, g.depthwise(x)), 16, stride=2)
    g.output(g.softmax(g.dense(g.flatten(g.average_pool(x)), 10)))
    return arenalab.load(arenalab.quantize(g))


# Names


@pytest.mark.parametrize(
    ("name", "meant"),
    [
        *((name.upper(), name) for name in TARGETS),
        *((name, "cortex-m0") for name in ("rp2040", "Cortex-M0+", "cortex_m3", "Pico W", "STM32F103C8")),
        *((name, "cortex-m4") for name in ("nano33ble", "Nano 33 BLE Sense", "stm32f4", "cortex-m7", "STM32H743")),
        ("cortex-m85", "cortex-m55"),
        ("ESP32S3", "esp32-s3"),
        ("esp32-c3", "esp32"),
        ("ESP32-S3-WROOM-1-N16R8", "esp32-s3"),
        ("stm32f4-reference", "cortex-m-reference"),
        ("esp32-p4-reference", "esp32-reference"),
        ("Python", "python"),
    ],
)
def test_names_that_people_know(name, meant):
    assert arenalab.target(name).name == meant


@pytest.mark.parametrize("name", ["esp32-s3x", "stm32f4-discovery-kit", "cortex-m4-size", "esp8266", "cortex-m", "", 4])
def test_an_unknown_target_lists_the_choices(network, name):
    with pytest.raises(UsageError, match="There is no target") as error:
        arenalab.plan(network, target=name)
    assert all(choice in str(error.value) for choice in TARGETS)


@pytest.mark.parametrize("name", ["esp32-p4", "ESP32-S31"])
def test_a_chip_that_is_not_modelled_gets_no_answer(network, name):
    verdict = arenalab.verdict(network, "1M", target=name, accept_lower_bound=True)
    assert verdict.outcome == "cannot tell"
    assert f"{name.lower()}-reference" in verdict.cure


def test_a_board_implies_its_usual_sdk(network):
    usual = {"nano33ble": "arduino", "pico2": "pico", "nrf5340": "zephyr", "esp32-s3": "esp-idf", "m7": "upstream"}
    assert {name: arenalab.target(name).sdk.name for name in usual} == usual
    bare = arenalab.plan(network, target="cortex-m4").needed_bytes
    assert arenalab.plan(network, target="nano33ble", sdk="upstream").needed_bytes == bare
    assert arenalab.plan(network, target="nano33ble").needed_bytes > bare


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"sdk": "arduino"}, "Give a target too"),
        ({"sdk": "arduino", "target": "esp32"}, "are esp-idf and esphome"),
        ({"sdk": "mbed", "target": "m4"}, "zephyr"),
        ({"sdk": "pico", "target": TARGETS["cortex-m4"]}, "Start from"),
    ],
)
def test_an_sdk_that_the_target_cannot_have(network, options, words):
    with pytest.raises(UsageError, match=words):
        arenalab.plan(network, **options)


def test_a_target_implies_micro_and_32_bits_imply_a_target(network):
    narrow = arenalab.plan(network, runtime="micro", pointer_bits=32)
    assert narrow.to_dict() == arenalab.plan(network, target="cortex-m-reference").to_dict()
    with pytest.raises(UsageError, match="Only Micro takes target"):
        arenalab.plan(network, runtime="lite", target="esp32")


# Scratch


@pytest.mark.parametrize(
    ("model", "on_m0", "on_m4", "on_m55", "on_s3"),
    [
        (("conv", (1, 8, 8, 3), 4), [2 * 28 * 2], [2 * 28 * 2], [4 * 32], [16 + 16 + 4 * 32 + 16 + 32 + 64]),
        (("conv", (1, 8, 8, 12), 4, 1), [], [], [], [64 * 16 + 16 * 4 + 256 + 64]),
        (("conv", (1, 8, 8, 8), 4), [288], [288], [320], [800 + 576 + 384 + 800 + 64 + 16]),
        (("conv", (1, 1, 20, 4), 4, (1, 5)), [80], [80], [(2 + 5) * 4], [96 + 320 + 128 + 96 + 64 + 16]),
        (("depthwise", (1, 8, 8, 16)), [], [], [4 * 124 * 9], [144 + 1600 + 16]),
        (("depthwise", (1, 60, 60, 16)), [], [], [4 * 124 * 9], [144 + 62 * 3 * 16 + 16]),
        (("depthwise", (1, 8, 8, 24)), [], [], [4 * 124 * 9], [(9 + 144 + 64) * 32 + 64]),
        (("depthwise", (1, 8, 8, 8), 5), [], [400], [4 * 124 * 25], [2 * (200 + 512) + 32]),
        (("depthwise", (1, 8, 8, 5)), [], [], [4 * 124 * 9], [144 + 1024 + 512 + 96 + 16]),
        (("depthwise", (1, 8, 8, 1), 3, 4), [], [], [64 + 36], [2 * (36 + 64) + 32]),
        (("depthwise", (2, 8, 8, 2)), [], [], [], [32]),
        (("deconv", (1, 4, 4, 4), 3), [192], [192], [192], [4 * 192]),
        (("deconv", (1, 4, 4, 20), 3), [320, 240], [320, 240], [320, 240], [4 * 192]),
        (("average_pool", (1, 4, 4, 6)), [], [24], [], []),
        (("softmax", (1, 10)), [], [], [], [40]),
    ],
)
def test_each_routine_asks_for_its_own_scratch(model, on_m0, on_m4, on_m55, on_s3):
    built = arenalab.load(layer(*model))
    found = [scratch(built, name) for name in ("cortex-m0", "cortex-m4", "cortex-m55", "esp32-s3")]
    assert found == [on_m0, on_m4, on_m55, on_s3]


def test_sums_are_kept_for_speed_and_worked_out_again_for_size():
    model = layer("dense", (1, 8), 20)
    kept = {item.what: item.bytes for item in arenalab.plan(model, target="cortex-m55").tail}
    assert (kept["sums of weights"], scratch(model, "cortex-m55"), scratch(model, "cortex-m55-size")) == (80, [], [80])


def test_an_empty_request_takes_a_handle():
    tail = arenalab.plan(layer("deconv", (1, 4, 4, 4), 3), target="cortex-m4").tail
    assert [item.bytes for item in tail if item.what == "scratch handles"] == [8]


# What does not run


def twice(g, x):
    return x


@pytest.mark.parametrize(
    ("model", "targets", "words"),
    [
        (lambda: node("fully_connected", (1, 8), weights((4, 8), 4), type="int16"), CMSIS + ESP_NN, "for each channel"),
        (lambda: node("transpose", (2, 2, 2, 2, 2), [4, 3, 2, 1, 0]), CMSIS, "without transposing"),
        (lambda: node("pad", (2, 2, 2, 2, 2), [[0, 1]] * 5), CMSIS, "leaves out the first"),
        (lambda: node("maximum", (2, 2, 2, 2, 2), twice, type="float32"), CMSIS, "more than 4 dimensions"),
        (lambda: node("batch_matmul", (2, 2, 2, 2, 2), twice, type="float32"), CMSIS, "more than 4 dimensions"),
        (lambda: layer("conv", (1, 1, 20, 4), 4, (1, 5), stride=2), [*CMSIS[2:], "esp32-s3"], "wrong"),
        (lambda: layer("conv", (1, 1, 20, 4), 4, (1, 3), stride=2, padding="valid"), CMSIS[2:], "right edge"),
        (lambda: node("conv_2d", (1, 4, 4, 4), weights((4, 1, 1, 2)), bias(4)), ESP_NN, "with groups"),
        (lambda: node("conv_2d", (1, 4, 4, 4), weights((4, 1, 1, 4))), ESP_NN, "without a bias"),
        (lambda: node("fully_connected", (1, 2**16), weights((1, 2**16))), ESP_NN, "longer than 65,535"),
    ],
)
def test_what_a_library_does_not_run(model, targets, words):
    model = arenalab.load(model())
    for name in TARGETS:
        verdict = arenalab.verdict(model, "1M", target=name)
        if name in targets:
            assert verdict.outcome == "does not run"
            assert words in verdict.reason
        else:
            assert verdict, name
    figures = arenalab.plan(model, runtime="micro").by_target
    assert {name for name, each in figures.items() if not each.runs} == set(targets)


@pytest.mark.parametrize(
    "model",
    [
        lambda: node("transpose", (2, 2, 2, 2, 2), [4, 3, 2, 1, 0], type="int16"),
        lambda: node("pad", (1, 2, 2, 2, 2), [[0, 0]] + [[0, 1]] * 4),
        lambda: layer("conv", (1, 1, 20, 4), 4, (1, 3), stride=2),
        lambda: layer("conv", (1, 20, 1, 4), 4, (5, 1), stride=2),
        lambda: layer("deconv", (1, 4, 4, 4), 3, activation="relu"),
    ],
)
def test_their_neighbours_run(model):
    assert arenalab.verdict(model(), "1M", target="cortex-m55")


def test_an_activation_that_cmsis_nn_leaves_out():
    g = arenalab.Graph()
    x = g.input("x", (1, 2, 2, 4), "int8", scale=0.1, zero_point=0)
    g.output(g.transpose_conv([1, 2, 2, 4], weights((4, 1, 1, 4))(g, x), x, activation="relu"))
    assert "fused RELU" in arenalab.verdict(g, target="cortex-m4").reason
    assert arenalab.verdict(g, target="cortex-m-reference")


def test_unsteady_scratch_is_planned_at_its_larger_size_and_said():
    model = layer("depthwise", (1, 1, 20, 1), (1, 5), 4)
    verdict = arenalab.verdict(model, "1M", target="cortex-m55")
    assert verdict.outcome == "cannot tell"
    assert "differs from build to build" in repr(verdict)
    assert scratch(model, "cortex-m55") == [64 + 20]
    assert "differs" not in repr(arenalab.verdict(model, "1M", target="cortex-m4"))


def test_a_softmax_that_overruns_its_scratch_does_not_fit_until_it_is_rewritten():
    g = arenalab.Graph()
    g.output(g.softmax(g.tanh(g.input("x", (1, 1, 400)))))
    model = arenalab.quantize(g)
    verdict = arenalab.verdict(model, "1M", target="esp32")
    assert verdict.outcome == "does not run"
    assert "writes 1,600 B" in verdict.reason
    assert arenalab.verdict(arenalab.optimize(model, target="esp32", seconds=1).content, target="esp32")
    assert arenalab.optimize(model, target="cortex-m4", seconds=1).saved_bytes == 400


def test_no_board_has_four_gibibytes():
    model = node("neg", (2**15, 2**14 - 1), type="float32")
    model.output(model.neg(model.input("y", (2**14, 2**14))))
    assert "32-bit pointers" in arenalab.verdict(model, "64G", target="esp32").reason


def test_an_assertion_that_halts_is_said():
    model = node("fully_connected", (1, 3, 8), weights((4, 8)), keep_num_dims=True)
    assert "NDEBUG" in repr(arenalab.verdict(model, target="cortex-m4"))
    outcomes = [arenalab.verdict(model, target="m4", sdk=sdk).outcome for sdk in ("upstream", "zephyr", "pico")]
    assert outcomes == ["cannot tell", "does not run", "fits"]
    assert scratch(model, "cortex-m4") == [2 * 4 * 4]


def test_a_stream_loses_its_state_on_cmsis_nn_but_a_whole_sequence_does_not():
    sequence = arenalab.load(lone("UNIDIRECTIONAL_SEQUENCE_LSTM", "int8"))
    ends = (*sequence.main.inputs, *sequence.main.outputs)
    tensors = [replace(t, shape=(1, 1, t.shape[2])) if i in ends else t for i, t in enumerate(sequence.main.tensors)]
    stream = replace(sequence, subgraphs=(replace(sequence.main, tensors=tuple(tensors)),))
    assert arenalab.verdict(sequence, target="cortex-m4")
    assert arenalab.verdict(stream, target="cortex-m-reference")
    assert "state of zeros" in arenalab.verdict(stream, target="cortex-m4").reason


def test_a_model_that_keeps_other_state_is_a_stream():
    g = lone("UNIDIRECTIONAL_SEQUENCE_LSTM", "int8")
    g.assign(g.resource("last", np.zeros(2, np.float32)), g.input("more", (2,)))
    assert arenalab.verdict(g, target="cortex-m-reference")
    assert "state of zeros" in arenalab.verdict(g, target="cortex-m4").reason


def test_a_harmless_layer_does_not_speak_for_a_wrong_one():
    g = arenalab.Graph()
    for zero_point in (0, 5):
        x = g.input(f"x{zero_point}", (1, 3, 3, 1), "int8", scale=0.5, zero_point=zero_point)
        g.output(g.space_to_batch_nd(x, [2, 2], [[1, 0], [1, 0]]))
    assert arenalab.verdict(g, target="cortex-m4") == "does not run"


@pytest.mark.parametrize("given", ["cortex-m4", "esp32-p4"])
def test_what_one_target_gets_wrong_is_not_held_against_the_others(given):
    g = arenalab.Graph()
    g.output(g.deconv(g.input("x", (1, 5, 5, 2)), 4, 4, stride=2))
    model = arenalab.quantize(g)
    assert not arenalab.verdict(model, target=given)
    assert repr(arenalab.plan(model, target=given).by_target) == repr(arenalab.plan(model, runtime="micro").by_target)


def test_a_large_strided_depthwise_overruns_on_the_s3():
    large, small = (layer("depthwise", (1, side, side, 16), stride=2) for side in (52, 48))
    assert "copies all of them" in arenalab.verdict(large, target="esp32-s3").reason
    assert arenalab.verdict(small, target="esp32-s3")


# SDKs


def by_channel(g, x):
    return g.constant(np.ones((2, 8), np.int8), scale=[0.1, 0.2], zero_point=[0, 0], axis=0)


def batches(g, x):
    return g.constant(np.ones((1, 3, 2), np.float32))


def centred(factor):
    return node("resize_nearest_neighbor", (1, 4, 4, 1), [int(4 * factor)] * 2, half_pixel_centers=True)


BUILT_AS = {"upstream": "cortex-m4", "esp-idf": "esp32-s3"}
OLD = ["arduino", "pico", "esphome"]


@pytest.mark.parametrize(
    ("model", "sdks", "words"),
    [
        (lambda: node("fully_connected", (1, 8), by_channel), ["arduino", "esphome"], "first channel's scale"),
        (lambda: node("slice", (2, 2), [0, 0], [1, 1]), ["esphome"], "no SLICE in this SDK"),
        (lambda: node("reduce_min", (2, 2), [1]), OLD, "no REDUCE_MIN in this SDK"),
        (lambda: node("mean", (2, 2, 2, 2), [1, 2, 3]), OLD, "2 axes"),
        (lambda: centred(1.5), OLD, ""),
        (lambda: centred(2), ["esphome"], ""),
        (lambda: layer("max_pool", (2, 4, 4, 1)), ["arduino", "pico", "zephyr"], "only the first batch"),
        (lambda: node("batch_matmul", (2, 3, 4), batches, type="float32", adj_x=True), [*OLD, "zephyr"], ""),
        (lambda: node("pad", (2, 2), [[0, 1]] * 2), ["zephyr"], "fewer than 4"),
        (lambda: node("maximum", (4,), twice), ["zephyr", "esphome"], ""),
        (lambda: layer("conv", (1, 8, 8, 8), 4, stride=2), ["esphome"], "pads as much"),
    ],
)
def test_what_an_older_copy_does_not_run(model, sdks, words):
    model = arenalab.load(model())
    verdicts = {
        name: arenalab.verdict(model, target=BUILT_AS.get(name, sdk.builds[0]), sdk=name) for name, sdk in SDKS.items()
    }
    assert {name for name, verdict in verdicts.items() if not verdict} == set(sdks)
    assert all(words in verdicts[name].reason and verdicts[name].cure for name in sdks)


def test_a_bare_core_names_the_sdks_that_differ(network):
    assert all(name in repr(arenalab.verdict(network, target="cortex-m4")) for name in ("arduino", "zephyr", "pico"))
    assert "zephyr" not in repr(arenalab.verdict(network, target="cortex-m4", sdk="upstream"))


def test_arduino_reads_a_stored_plan_from_its_start_in_every_subgraph():
    g = arenalab.Graph()
    x, condition = g.input("x", (64,)), g.input("condition", (1,), "bool")
    g.output(g.if_(condition, lambda g, x: g.dense(g.tanh(x), 64), lambda g, x: g.neg(x), x))
    offsets = {id: 0 if id.subgraph == 0 and id.index < 3 else 1024 * n for n, id in enumerate(planned(g))}
    offsets[TensorId(0, 1)], offsets[TensorId(0, 2)] = 256, 512
    g.metadata[METADATA_NAME] = encode_offline_plan(g.build(), offsets)
    assert arenalab.verdict(g, target="cortex-m4")
    assert "from its start in every subgraph" in repr(arenalab.verdict(g, target="nano33ble"))


def planned(g):
    rows = arenalab.plan(g, runtime="micro").to_dict()["tensors"]
    return [TensorId(row["subgraph"], row["index"]) for row in rows]


def test_a_file_from_vela_needs_its_npu():
    g = arenalab.Graph()
    g.output(g.op("ethos-u", g.input("x", (1, 8), "int8"), shape=(1, 2), type="int8"))
    outcomes = {name: arenalab.verdict(g, "1M", target=name) for name in ("cortex-m55", "esp32-s3", "nrf5340")}
    assert [verdict.outcome for verdict in outcomes.values()] == ["cannot tell", "does not run", "does not run"]
    assert all("Ethos-U" in verdict.reason for verdict in outcomes.values())


# Everywhere


def test_a_figure_names_its_versions_and_its_evidence(network):
    arm, esp = (repr(arenalab.verdict(network, target=name)) for name in ("m0", "esp32-s3"))
    assert all(words in arm for words in ("cortex-m0", "90b983c", "CMSIS-NN 4ab83cc", "under emulation"))
    assert all(words in esp for words in ("1.4.0", "ESP-NN 1.2.3", "under emulation on a stand-in"))


def test_with_no_target_a_plan_compares_them_on_request(network):
    plan = arenalab.plan(network, runtime="micro")
    assert "by_target" in str(plan)
    last = str(plan.by_target)
    for name in TARGETS:
        assert f"{arenalab.plan(network, target=name).needed_bytes:,}  {name} " in last
    assert "stand-in" in last
    assert "by_target" not in str(arenalab.plan(network, target="esp32"))


def test_a_budget_names_the_targets_that_exceed_it(network):
    verdict = arenalab.verdict(network, arenalab.plan(network, runtime="micro").needed_bytes, runtime="micro")
    assert verdict
    assert "over the budget on" in repr(verdict)
    assert "esp32-s3 (" in repr(verdict)
    assert "cortex-m4" not in repr(verdict)
    assert "fits on every target" in repr(arenalab.verdict(network, "1M", runtime="micro"))


@pytest.mark.parametrize("name", ["cortex-m55", "esp32-s3"])
def test_it_runs_in_the_smallest_arena_and_no_less(network, name):
    smallest, x = arenalab.plan(network, target=name).needed_bytes, np.full((1, 24, 24, 3), 7, np.int8)
    outputs = []
    for micro in (arenalab.MicroInterpreter(network), arenalab.MicroInterpreter(network, target=name)):
        micro.set_input(x, 0)
        micro.invoke()
        outputs.append(micro.get_output(0))
    assert micro.arena.size == smallest
    np.testing.assert_array_equal(*outputs)
    assert not arenalab.check(network, target=name).faults
    with pytest.raises(KernelError, match="too small"):
        arenalab.MicroInterpreter(network, arena_size=smallest - 1, target=name)


def test_scratch_says_what_it_is_for(network):
    why = arenalab.why(network, target="esp32-s3")
    assert "scratch, for the weights and the whole input" in why.peak().text
    sentences = [sentence for _, _, sentence in narrate(why.trace)]
    assert any("wants im2col@0" in sentence and "one window of 27 input values" in sentence for sentence in sentences)


def test_optimize_plans_around_the_scratch(network):
    result = arenalab.optimize(network, target="esp32-s3", seconds=2)
    again = arenalab.plan(result.content, target="esp32-s3")
    assert again.needed_bytes == result.after.needed_bytes <= result.before.needed_bytes
    assert again.head_bytes == result.lower_bound > arenalab.optimize(network, seconds=2).after.head_bytes
    assert not arenalab.check(result.content, target="esp32-s3").faults


# A target of one's own


def test_derived_scratch_data_and_refusals(network):
    base = arenalab.target("cortex-m4")
    mine = base.derive(
        "npu",
        scratch={"CONV_2D": lambda op: op.output.size},
        kernel_data={"SOFTMAX": "1k"},
        refuses={"ADD": lambda op: "It adds at most 4 KiB" if op.output.bytes > 4096 else None},
    )
    found = arenalab.plan(network, target=mine)
    assert scratch(network, mine) == [9216, 2304, 64]
    assert found.tail_bytes - arenalab.plan(network, target=base).tail_bytes == pytest.approx(1024 - 64, abs=16)
    assert "It adds at most 4 KiB." in found.verdict.reason
    assert found.is_derived
    assert "measured" not in repr(found.verdict)


def test_a_kernel_that_is_not_in_place_is_not_shared_and_is_flagged():
    g = arenalab.Graph()
    g.output(g.tanh(g.input("x", (1, 4096))))
    mine = arenalab.target("esp32").derive("mine", not_in_place=["TANH"])
    shared = arenalab.optimize(g, target="esp32", reuse_inputs=True, seconds=1)
    assert (shared.saved_bytes, arenalab.optimize(g, target=mine, reuse_inputs=True, seconds=1).saved_bytes) == (
        16384,
        0,
    )
    assert not arenalab.check(shared.content, target="esp32").faults
    assert arenalab.check(shared.content, target=mine).faults
    assert "over x while still using it" in arenalab.plan(shared.content, target=mine).warnings[0]


def test_mistakes_in_a_target(network):
    base = arenalab.target("esp32")
    with pytest.raises(UsageError, match="has no conv2d"):
        base.derive("mine", scratch={"conv2d": len})
    with pytest.raises(UsageError, match="each value a function"):
        base.derive("mine", scratch={"CONV_2D": 4096})
    for formula in (lambda op: -1, lambda op: None, lambda op: 1 / 0):
        with pytest.raises(arenalab.ArenalabError, match=r"[Nn]ode 0"):
            arenalab.plan(network, target=base.derive("mine", scratch={"CONV_2D": formula}))


def test_the_command_line(tmp_path, capsys):
    board = tmp_path / "board.py"
    board.write_text("import arenalab\nTARGET = arenalab.target('esp32').derive('mine')\n")
    for given, name in (("ESP32S3", "esp32-s3"), (str(board), "mine")):
        assert main(["plan", "example:keyword_spotter", "--target", given, "--json"]) == 0
        assert json.loads(capsys.readouterr().out)["target"] == name
    assert main(["plan", "example:chain", "--target", "z80"]) == 2
    assert "cortex-m55-size" in capsys.readouterr().err
    board.write_text("target = 1\n")
    with pytest.raises(SystemExit, match="2"):
        main(["plan", "example:chain", "--target", str(board)])
    assert "Add TARGET" in capsys.readouterr().err
