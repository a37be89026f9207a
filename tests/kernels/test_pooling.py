import pytest

from arenalab.builder.graph import Graph
from arenalab.common.errors import KernelError
from judges import assert_like_litert
from layers import QUANTIZATION, assert_values_like_micro

WINDOWS = [
    {"size": 2, "stride": 2, "padding": "valid"},
    {"size": 3, "activation": "relu"},
    {"size": (2, 5), "stride": (3, 2), "activation": "relu_n1_to_1"},
    {"size": (9, 10), "padding": "valid"},
    {"size": 12, "stride": 4},
    {"size": 1, "stride": 2},
]
TYPES = ("float32", "int8", "uint8", "int16")
POOLS = [(op, type) for op in ("MAX_POOL_2D", "AVERAGE_POOL_2D") for type in TYPES] + [("L2_POOL_2D", "float32")]


def pool(op, type, options):
    g = Graph()
    g.output(g.op(op, g.input("x", (2, 9, 10, 3), type, **QUANTIZATION[type]), **options))
    return g


@pytest.mark.parametrize(("op", "type"), POOLS)
@pytest.mark.parametrize("options", WINDOWS)
def test_pools(op, type, options):
    assert_like_litert(pool(op, type, options))


def test_on_micro():
    assert_values_like_micro([pool(op, type, each) for op, type in POOLS if type != "uint8" for each in WINDOWS[1:3]])


def test_an_empty_window_is_refused():
    with pytest.raises(KernelError, match=r"window must be positive, not \[0, 2\]"):
        pool("MAX_POOL_2D", "float32", {"size": (0, 2)})
