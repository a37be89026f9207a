from dataclasses import replace

import numpy as np
import pytest

import arenalab
from arenalab.builder.graph import Graph
from arenalab.common.errors import KernelError
from arenalab.graph.flatbuffer.writer import write
from arenalab.graph.model import Quantization, TensorSpec
from judges import assert_close, assert_like_litert, assert_same_outputs, our_lite, real_lite, run_ours, run_real
from micro_judge import differences
from operands import values

SEQUENCE = "UNIDIRECTIONAL_SEQUENCE_LSTM"
BATCH, STEPS, FEATURES = 3, 5, 7
FEATURE_SETS = [
    "",
    "coupled",
    "peephole",
    "projection",
    "norm",
    "peephole projection",
    "coupled peephole projection norm",
]
LAYOUTS = [("LSTM", {}), (SEQUENCE, {"time_major": True}), (SEQUENCE, {"time_major": False})]


def lstm(op, form, features="", cells=20, cell_power=-12, spread=1, **options):
    """`form` is float32, hybrid, int8 or int16."""
    g, random, has = Graph(), np.random.default_rng(0), features.split().__contains__
    is_integer = form.startswith("int")
    outputs = cells - 3 if has("projection") else cells

    def constant(shape, type, scale):
        real = random.uniform(-0.5, 0.5, shape) * spread
        if type == "float32":
            return g.constant(real)
        scale *= spread * random.uniform(1, 1.3)
        return g.constant(np.round(real / scale).astype(type), scale=scale)

    def matrix(*shape):
        return constant(shape, "float32" if form == "float32" else "int8", 0.004)

    def bias(size):
        return constant(size, {"int8": "int32", "int16": "int64"}.get(form, "float32"), 1e-4)

    def vector(type):
        return constant(cells, "int16", 2e-5) if is_integer else constant(cells, type, 0.004)

    def gates(make, present=True):
        return [make() if present and (n or not has("coupled")) else None for n in range(4)]

    steps = () if op == "LSTM" else (STEPS,)
    shape = (*steps, BATCH, FEATURES) if options.get("time_major") else (BATCH, *steps, FEATURES)
    type = form if is_integer else "float32"
    of_input = {"int8": {"scale": 0.02, "zero_point": -9}, "int16": {"scale": 1e-4}}.get(form, {})
    of_hidden = {"int8": {"scale": 0.009, "zero_point": 5}, "int16": {"scale": 4e-5}}.get(form, {})
    of_cell = {"type": "int16", "scale": 2.0**cell_power} if is_integer else {}
    peepholes = gates(lambda: vector("int8" if form == "hybrid" else "float32"), has("peephole"))
    operands = [
        g.input("x", shape, type, **of_input),
        *gates(lambda: matrix(cells, FEATURES)),
        *gates(lambda: constant(cells, "float32", 0) if has("diagonal") else matrix(cells, outputs)),
        *peepholes[:2],
        peepholes[3],
        *gates(lambda: bias(cells)),
        *([matrix(outputs, cells), bias(outputs)] if has("projection") else [None, None]),
        g.variable("hidden", (BATCH, outputs), type, **of_hidden),
        g.variable("cell", (BATCH, cells), **of_cell),
        *gates(lambda: vector("float32"), has("norm")),
    ]
    pairs = [(3e-4, 0), (2.6e-4, 0), (3.3e-4, 0), (2.9e-4, 0), (0.008, 3)] if form == "int8" else []
    intermediates = [g.tensor(TensorSpec("between", (0,), "int8", Quantization((s,), (z,)))) for s, z in pairs]
    options = {"activation": "tanh", "shape": (*shape[:-1], outputs), "intermediates": intermediates} | options
    g.output(g.op(op, *operands, **of_hidden, **options))
    return g


@pytest.mark.parametrize(("op", "options"), LAYOUTS)
@pytest.mark.parametrize("features", FEATURE_SETS)
@pytest.mark.parametrize("form", ["float32", "hybrid", "int8"])
def test_forms_and_features(form, features, op, options):
    assert_like_litert(lstm(op, form, features, **options))


@pytest.mark.parametrize("form", ["float32", "hybrid", "int8"])
def test_clipping(form):
    assert_like_litert(lstm(SEQUENCE, form, "projection", cell_clip=0.6, proj_clip=0.3))


@pytest.mark.parametrize("cell_power", range(-15, -8))
def test_cell_scales_and_saturation(cell_power):
    assert_like_litert(lstm(SEQUENCE, "int8", cells=64, cell_power=cell_power, spread=6))


@pytest.mark.parametrize(("op", "options"), LAYOUTS)
def test_asymmetric_inputs(op, options):
    assert_like_litert(lstm(op, "hybrid", "projection", asymmetric_quantize_inputs=True, **options))


@pytest.mark.parametrize("activation", ["relu", "relu6", "relu_n1_to_1"])
def test_activations(activation):
    assert_like_litert(lstm(SEQUENCE, "float32", activation=activation))


@pytest.mark.parametrize("features", ["peephole", "peephole projection norm"])
def test_rounding_stays_exact_over_many_steps(features):
    assert_same_outputs(lstm(SEQUENCE, "int8", features, cells=100, cell_power=-9, time_major=True), runs=6)


def test_diagonal_recurrent_weights():
    assert_like_litert(lstm(SEQUENCE, "float32", "diagonal", diagonal_recurrent_tensors=True))


def test_on_micro():
    graphs = [
        lstm(SEQUENCE, form, time_major=time_major, cell_clip=0.9 * time_major)
        for form in ("float32", "int8", "int16")
        for time_major in (False, True)
    ]
    graphs += [lstm(SEQUENCE, "int8", cell_power=power, spread=6) for power in (-15, -13, -11, -9)]
    assert differences(graphs) == [None] * len(graphs)


def test_litert_multiplies_scales_in_float32_and_micro_in_float64():
    """Scales whose products are nearly powers of two make ties, which show the precision."""
    model, models = arenalab.load(lstm(SEQUENCE, "int8", cells=64)), []
    for factor in (0.3, 0.7, 0.9, 1.1):
        tensors = [
            replace(t, quantization=Quantization((factor / 128 if t.data else 1 / factor / 512,), (0,)))
            if t.name == "x" or (t.data and t.type == "int8")
            else t
            for t in model.main.tensors
        ]
        models.append(write(replace(model, subgraphs=(replace(model.main, tensors=tuple(tensors)),))))
        assert_same_outputs(models[-1])
    assert differences(models) == [None] * len(models)


def test_a_wrong_count_of_inputs_is_refused():
    g = Graph()
    with pytest.raises(KernelError, match="1 inputs where 20 or 24"):
        g.lstm(g.input("x", (1, 2)))


def basic(type, cells=20, cell_power=-11):
    """As the first converter wrote it: the states are graph inputs, which the kernel overwrites."""
    g, random, is_float = Graph(), np.random.default_rng(0), type == "float32"
    byte, word = ({}, {}) if is_float else ({"scale": 1 / 128, "zero_point": 128}, {"scale": 2.0**cell_power})
    x, hidden = g.input("x", (BATCH, FEATURES), type, **byte), g.input("hidden", (BATCH, cells), type, **byte)
    cell = g.input("cell", (BATCH, cells), type if is_float else "int16", **word)
    weights, bias = random.integers(0, 256, (4 * cells, FEATURES + cells)), random.integers(-9000, 9000, 4 * cells)
    if is_float:
        constants = g.constant(weights / 256 - 0.5), g.constant(bias / 9000)
    else:
        constants = g.constant(weights, type, scale=0.011, zero_point=120), g.constant(bias, "int32", scale=0.011 / 128)
    specs = [replace(like.spec, name=f"output{n}") for n, like in enumerate([hidden, cell] * 2)]
    g.output(*g.lstm(x, hidden, *constants, cell, kernel_type="BASIC", activation="tanh", outputs=specs))
    return g


@pytest.mark.parametrize("type", ["float32", "uint8"])
def test_the_basic_form(type):
    assert_like_litert(basic(type))


@pytest.mark.parametrize("type", ["float32", "uint8"])
def test_the_basic_form_carries_its_states(type):
    ours, real = our_lite(basic(type)), real_lite(basic(type))
    arrays = [values(tensor.shape, tensor.type) for tensor in ours.inputs]
    run_ours(ours, arrays), run_real(real, arrays)
    for _ in range(5):
        ours.invoke(), real.invoke()
    for tensor in ours.inputs + ours.outputs:
        assert_close(tensor.array, real.get_tensor(tensor.id.index))
    assert not arenalab.check(basic(type)).faults


def test_the_basic_form_has_one_scale_for_its_cells():
    with pytest.raises(KernelError, match=r"scale must be 2\^-11"):
        basic("uint8", cell_power=-12)
