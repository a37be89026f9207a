import runpy
from pathlib import Path

import arenalab.micro.runtime  # noqa: F401  (it registers the control-flow kernels)
from arenalab.graph.flatbuffer.schema import OPERATORS
from arenalab.micro.operators.table import OPERATORS as ON_MICRO
from arenalab.runtime.registry import builtin_kernels

SCRIPT = runpy.run_path(str(Path(__file__).resolve().parents[2] / "scripts" / "operators.py"))


def test_the_page_is_current():
    assert SCRIPT["PAGE"].read_text(encoding="utf-8") == SCRIPT["page"](), "run python scripts/operators.py"


def test_at_least_110_builtins_have_a_kernel():
    assert len(builtin_kernels().keys() & set(OPERATORS.values())) >= 110


def test_every_builtin_of_micros_has_a_kernel():
    assert (ON_MICRO.keys() & set(OPERATORS.values())) - builtin_kernels("micro").keys() == set()


def test_every_type_that_micro_takes_is_computed():
    kernels = builtin_kernels("micro")
    restricted = {op: kernels[op].types for op in ON_MICRO if op in kernels and kernels[op].types}
    lacking = {op: set(ON_MICRO[op].types) - set(types) for op, types in restricted.items()}
    assert {op: types for op, types in lacking.items() if types} == {}
