import pytest

from elementwise import check, check_each, check_on_micro, check_refused, every, floats, node, pairs, quantization, some

RELUS = ["RELU", "RELU6", "RELU_N1_TO_1", "RELU_0_TO_1"]
WITH_INT16 = ["RELU", "RELU6", "LEAKY_RELU", "PRELU"]
WITH_BYTES = [*RELUS, "LEAKY_RELU", "PRELU", "HARD_SWISH"]


@pytest.mark.parametrize("op", [*RELUS, "HARD_SWISH"])
@pytest.mark.parametrize("shape", [(), (3, 50)])
def test_floats(op, shape):
    check(op, floats(shape), tolerance=0)


@pytest.mark.parametrize("alpha", [0.0, 0.2, 1.5, -0.3])
def test_leaky_relu(alpha):
    check("LEAKY_RELU", floats(), alpha=alpha, tolerance=0)


@pytest.mark.parametrize("shape", [(), (5,), (3, 1, 5), (2, 3, 4, 5)])
def test_prelu(shape):
    check("PRELU", floats((2, 3, 4, 5)), floats(shape, seed=1), tolerance=0)


def quantized_cases(op, type):
    for seed, reach in enumerate([0.5, 1, 2, 3, 5, 8, 20, 100]):
        output = quantization(type, 1.1 * reach, seed)
        if op == "PRELU":
            alphas = pairs("uint8" if type == "uint8" else "int8", seed, (1, 1))[1]
            yield node(op, some((64, 256), type, reach, seed), alphas, **output)
        else:
            options = {"alpha": 0.3 * seed - 0.4} if op == "LEAKY_RELU" else {}
            yield node(op, every(type, reach, seed), **output, **options)


@pytest.mark.parametrize(
    ("op", "type"),
    [(op, type) for op in WITH_BYTES for type in ("int8", "uint8")] + [(op, "int16") for op in WITH_INT16],
)
def test_quantized(op, type):
    check_each(quantized_cases(op, type))


def test_quantized_on_micro():
    kinds = [(op, type) for op in WITH_INT16 for type in ("int8", "int16")] + [("HARD_SWISH", "int8")]
    check_on_micro(case for op, type in kinds for case in quantized_cases(op, type))


def test_refusals():
    check_refused(r"\[2, 3\] do not fit \[3\]", "PRELU", floats((3,)), floats((2, 3)))
    check_refused("over 1/128", "HARD_SWISH", every("int8", 100, 0), scale=1e-4)
