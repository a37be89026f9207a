import pytest

from elementwise import Operand, check, check_each, check_on_micro, check_refused, every, floats, node, quantization
from judges import our_lite, real_lite, run_ours, run_real

OUTPUTS = {
    ("LOGISTIC", "int8"): {"scale": 1 / 256, "zero_point": -128},
    ("LOGISTIC", "uint8"): {"scale": 1 / 256},
    ("LOGISTIC", "int16"): {"scale": 1 / 32768},
    ("TANH", "int8"): {"scale": 1 / 128},
    ("TANH", "uint8"): {"scale": 1 / 128, "zero_point": 128},
    ("TANH", "int16"): {"scale": 1 / 32768},
}
CURVES = [("LOGISTIC", {}), ("TANH", {}), ("GELU", {"approximate": False}), ("GELU", {"approximate": True})]


@pytest.mark.parametrize(("op", "options"), [*CURVES, ("ELU", {})])
def test_floats(op, options):
    for shape, spread in [((), 1), ((9, 50), 1), ((500,), 60)]:
        check(op, floats(shape, spread=spread), **options)


@pytest.mark.parametrize(("op", "options"), CURVES)
def test_float16(op, options):
    check(op, floats(type="float16"), tolerance=2e-3, **options)


def quantized_cases(op, type, **options):
    for seed, reach in enumerate([0.3, 1, 2, 4, 7, 12, 30]):
        output = OUTPUTS.get((op, type)) or quantization(type, 1.1 * reach, seed)
        yield node(op, every(type, reach, seed), **output, **options)
    if type == "int16" and (op, type) in OUTPUTS:
        for scale in (2**-13, 2**-12, 2**-11, 2**-10, 0.9997 * 2**-12, 0.9997 * 2**-11):
            yield node(op, Operand(every(type, 1, 0).array, {"scale": scale}), **OUTPUTS[op, type])


@pytest.mark.parametrize(("op", "options"), CURVES)
@pytest.mark.parametrize("type", ["int8", "uint8", "int16"])
def test_every_quantized_value(op, type, options):
    if type == "int16" and options.get("approximate"):  # a knot can turn on the last bit of the C library's tanhf
        for graph, arrays in quantized_cases(op, type, **options):
            gaps = run_ours(our_lite(graph), arrays)[0].astype(int) - run_real(real_lite(graph), arrays)[0]
            assert abs(gaps).max() <= 1 and (gaps != 0).mean() < 0.01
    else:
        check_each(quantized_cases(op, type, **options))


def test_every_quantized_elu():
    check_each(quantized_cases("ELU", "int8"))


def test_every_quantized_value_on_micro():
    kinds = [(op, type) for op, type in OUTPUTS if type != "uint8"] + [("ELU", "int8")]
    check_on_micro(case for op, type in kinds for case in quantized_cases(op, type))


def test_refusals():
    check_refused("needs the scale 1/256, not 0.5", "LOGISTIC", every("int8", 4, 0), scale=0.5)
    check_refused("needs the scale 1/32768", "TANH", every("int16", 4, 0))
