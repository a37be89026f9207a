import numpy as np
import pytest

from arenalab.builder.graph import Graph
from judges import assert_like_litert, assert_same_outputs
from operands import assert_refused, values


@pytest.mark.parametrize("shape, lengths", [((3, 1, 64), (1, 64)), ((2, 5, 9), (4, 16)), ((8, 8), (16, 2))])
def test_a_spectrum_and_its_parts(shape, lengths):
    g = Graph()
    spectrum = g.op("RFFT2D", g.input("x", shape), np.array(lengths, np.int32))
    g.output(spectrum, *(g.op(part, spectrum) for part in ("REAL", "IMAG", "COMPLEX_ABS")))
    assert_like_litert(g)


def test_lengths_that_arrive_at_run_time():
    g = Graph()
    g.output(g.op("RFFT2D", g.input("x", (4, 8)), g.input("lengths", (2,), "int32")))
    assert_same_outputs(g, {"lengths": [2, 16]})


def test_a_length_must_be_a_power_of_two():
    assert_refused("powers of 2", "RFFT2D", values((4, 6)), [4, 6])
