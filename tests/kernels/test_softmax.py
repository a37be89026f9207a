import pytest

from arenalab.builder.graph import Graph
from elementwise import check, check_each, check_on_micro, check_refused, floats, node, some
from judges import assert_like_litert, our_lite

OUTPUTS = {
    ("SOFTMAX", "int8", "int8"): {"scale": 1 / 256, "zero_point": -128},
    ("SOFTMAX", "uint8", "uint8"): {"scale": 1 / 256},
    ("SOFTMAX", "int8", "int16"): {"scale": 1 / 65536, "zero_point": -32768},
    ("SOFTMAX", "uint8", "int16"): {"scale": 1 / 65536, "zero_point": -32768},
    ("SOFTMAX", "int16", "int16"): {"scale": 1 / 32768},
    ("LOG_SOFTMAX", "int8", "int8"): {"scale": 1 / 16, "zero_point": 127},
    ("LOG_SOFTMAX", "uint8", "uint8"): {"scale": 1 / 16, "zero_point": 255},
}


@pytest.mark.parametrize("shape", [(1,), (7,), (3, 40), (2, 3, 4, 5)])
@pytest.mark.parametrize("spread", [1, 100])
def test_floats(shape, spread):
    for beta in (1.0, 0.3):
        check("SOFTMAX", floats(shape, spread=spread), beta=beta)
    check("LOG_SOFTMAX", floats(shape, spread=spread))


def test_float16():
    check("SOFTMAX", floats(type="float16"), tolerance=2e-3)


def quantized_cases(op, type, output_type):
    for seed, reach in enumerate([0.2, 1, 2, 4, 8, 15, 40, 300]):
        options = {"beta": (1.0, 0.7)[seed % 2]} if op == "SOFTMAX" else {}
        for shape in [(300, 2), (4, 50, 10), (20, 300)] if seed else [(1,)]:
            x = some(shape, type, reach, seed)
            yield node(op, x, type=output_type, **OUTPUTS[op, type, output_type], **options)


@pytest.mark.parametrize(("op", "type", "output_type"), OUTPUTS)
def test_quantized(op, type, output_type):
    check_each(quantized_cases(op, type, output_type))


def test_quantized_on_micro():
    check_on_micro(case for kind in OUTPUTS if "uint8" not in kind for case in quantized_cases(*kind))


@pytest.mark.parametrize("op", ["SOFTMAX", "LOG_SOFTMAX"])
def test_only_softmax_works_in_place(op):
    g = Graph()
    spent = g.neg(g.input("x", (4, 30)))
    result = g.op(op, spent)
    g.output(g.neg(result))
    assert_like_litert(g)
    tensors = our_lite(g).tensors
    assert (tensors[result.index].offset == tensors[spent.index].offset) == (op == "SOFTMAX")


def test_refusals():
    check_refused("at least one dimension", "SOFTMAX", floats(()))
    check_refused("needs the zero point -128, not 0", "SOFTMAX", some((4,), "int8", 4, 0), scale=1 / 256)
    check_refused("needs the scale 1/16", "LOG_SOFTMAX", some((4,), "int8", 4, 0))
