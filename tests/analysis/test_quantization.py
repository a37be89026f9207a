"""Each test spoils a quantized twin in one way, and expects that layer and that cause."""

import json
from dataclasses import replace

import numpy as np
import pytest

import arenalab
from arenalab.common.errors import UsageError
from arenalab.graph.model import Quantization
from arenalab.trace.events import Invoked
from judges import SHARED, needs_shared, real_lite, run_real

SAMPLES = np.random.default_rng(0).random((6, 1, 8, 8, 2), np.float32)


def network(seed=0, names="abcdy"):
    g = arenalab.Graph("net", seed)
    a = g.conv(g.input("x", (1, 8, 8, 2)), 4, activation="relu", name=names[0])
    b, c = g.conv(a, 4, name=names[1]), g.conv(a, 4, name=names[2])
    g.output(g.dense(g.add(b, c, name=names[3]), 5, name=names[4]))
    return g


def twin(**how):
    return arenalab.quantize(network(**how), list(SAMPLES))


def rescaled(name, factor):
    g = twin()
    index, spec = next(each for each in enumerate(g.specs) if each[1].name == name)
    g.specs[index] = replace(spec, quantization=Quantization((spec.quantization.scales[0] * factor,), (0,)))
    return g


def by_name(errors):
    return {layer.output: layer for layer in errors.layers}


def test_the_accumulated_error_is_that_between_the_real_runs():
    errors, quantized = arenalab.compare_quantized(network(), twin(), SAMPLES), real_lite(twin())
    (scale, zero), (last_scale, last_zero) = (
        details[0]["quantization"] for details in (quantized.get_input_details(), quantized.get_output_details())
    )
    wanted = np.array([run_real(real_lite(network()), [x])[0] for x in SAMPLES])
    got = np.array([run_real(quantized, [np.int8(np.round(x / scale) + zero)])[0] for x in SAMPLES], float)
    error = np.linalg.norm((got - last_zero) * last_scale - wanted) / np.linalg.norm(wanted)
    assert errors.output_error == pytest.approx(error, rel=1e-3) and 0 < error < 0.05
    assert errors.samples == 6 and max(layer.saturation for layer in errors.layers) < 0.01
    assert json.loads(json.dumps(errors.to_dict()))["layers"][-1]["accumulated_error"] == errors.output_error


@pytest.mark.parametrize(("factor", "cause", "words"), [(0.2, "clipping", "too narrow"), (30, "rounding", "too wide")])
def test_a_wrong_range_is_blamed_on_its_layer_alone(factor, cause, words):
    errors = arenalab.compare_quantized(network(), rescaled("b", factor), SAMPLES)
    layers = by_name(errors)
    assert (errors.worst.output, errors.worst.cause) == ("b", cause) and words in repr(errors)
    assert bool(layers["b"].saturation) == (cause == "clipping")
    assert layers["d"].accumulated_error > 3 * layers["d"].own_error
    assert layers["c"].accumulated_error < 0.03


def test_inputs_that_are_scaled_otherwise_are_blamed():
    worst = arenalab.compare_quantized(network(), twin(), SAMPLES * 2 - 1).worst
    assert (worst.node, worst.cause) == (None, "clipping") and worst.saturation == pytest.approx(0.5, abs=0.05)


def test_another_training_is_not_taken_for_a_twin():
    assert arenalab.compare_quantized(network(), twin(seed=1), SAMPLES).worst.cause == "other weights"


def test_tensors_are_paired_whatever_their_names():
    errors = arenalab.compare_quantized(network(), twin(names="pqrst"))
    assert set("pqrst") <= by_name(errors).keys() and "were random" in repr(errors)
    assert "other weights" not in {layer.cause for layer in errors.layers}


def test_names_stay_text_in_the_table():
    html = arenalab.compare_quantized(network(), twin(names=["<i>", *"bcdy"]))._repr_html_()
    assert "&lt;i&gt;" in html and "<i>" not in html


def test_a_twin_with_float_ends_and_coarse_weights():
    weights = np.random.default_rng(0).normal(size=(8, 32)).astype("float32")
    original, g = arenalab.Graph(), arenalab.Graph()
    original.output(original.fully_connected(original.input("x", (1, 32)), weights, None))
    x = g.quantize(g.input("x", (1, 32)), type="int8", scale=1 / 64)
    y = g.fully_connected(x, g.constant(np.round(weights / 0.8), "int8", scale=0.8), None, scale=0.2)
    g.output(g.dequantize(y, type="float32"))
    errors = arenalab.compare_quantized(original, g)
    assert [layer.op for layer in errors.layers] == ["input", "QUANTIZE", "FULLY_CONNECTED", "DEQUANTIZE"]
    assert (errors.worst.node, errors.worst.cause, errors.layers[-1].own_error) == (1, "weights", 0)


def test_a_layer_links_to_its_step():
    errors = arenalab.compare_quantized(network(), rescaled("b", 0.2), SAMPLES[0])
    stepper = arenalab.step(errors.trace, at=errors.worst)
    event = errors.trace.steps[stepper.step].event
    assert isinstance(event, Invoked) and errors.trace.labels[event.writes[0]] == "b"
    own, accumulated, saturated = arenalab.charts.quantization(errors).data
    assert list(zip(own.y, accumulated.y, saturated.y, strict=True)) == [layer[3:6] for layer in errors.layers]
    with pytest.raises(UsageError, match="another trace"):
        arenalab.charts.quantization(errors, arenalab.step(network()))


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (lambda: (twin(), network()), "float model first"),
        (lambda: (network(), arenalab.example("chain")), "two conversions of one network"),
        (lambda: (network(), twin(), []), "no inputs"),
        (lambda: (network(), twin(), SAMPLES * np.nan), "NaN"),
    ],
)
def test_mistakes_are_named(arguments, complaint):
    with pytest.raises(UsageError, match=complaint):
        arenalab.compare_quantized(*arguments())


@needs_shared
@pytest.mark.parametrize(("name", "are_twins"), [("vww_96", True), ("mnist", False)])
def test_published_pairs(name, are_twins):
    errors = arenalab.compare_quantized(*(SHARED / "models" / f"{name}_{type}.tflite" for type in ("float", "int8")))
    assert len(errors.layers) == len(errors.trace.model.main.nodes) + 1
    assert ("other weights" not in {layer.cause for layer in errors.layers}) == are_twins


@pytest.mark.parametrize(("extent", "is_told"), [(320, True), (1, False)])
def test_scores_that_share_the_boxes_scale(extent, is_told):
    g = arenalab.Graph()
    x = g.conv(g.input("image", (1, 8, 8, 3)), 8, activation="relu")
    boxes = g.mul(g.logistic(g.conv(x, 4, size=1)), np.float32(extent))
    g.output(g.concatenation(boxes, g.logistic(g.conv(x, 3, size=1), name="scores"), axis=3))
    images = list(np.random.default_rng(0).random((2, 1, 8, 8, 3), np.float32))
    errors = arenalab.compare_quantized(g, arenalab.quantize(g, images), images)
    assert (errors.worst.cause == "shared scale") == is_told
    assert ("(CONCATENATION) gives one scale" in repr(errors)) == is_told
