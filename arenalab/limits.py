"""How much arenalab takes on before it refuses. To raise a limit, assign to it: `arenalab.limits.nodes = 500_000`."""

import sys
from math import inf
from types import ModuleType

from arenalab.common.arguments import byte_count, either, one_of, whole
from arenalab.common.errors import LimitError, UsageError

nodes = 100_000  # in a model, over all subgraphs
subgraph_depth = 32  # subgraphs calling subgraphs
committed_bytes = 2**31  # really allocated for one arena or tensor; planning alone allocates nothing
temporary_bytes = 2**26  # in a temporary that a built-in kernel fills; a larger one has its place but stays unwritten
loop_iterations = 1_000_000  # of one WHILE node in one invocation
trace_steps = 2_000_000  # in one trace
run_steps = 20_000  # recorded from the first Invoke on; `record` and `step` then end the run
user_seconds = 10  # of processor time for one call of your own function, in a stepper; it is then stopped at its line
value_bytes = 2**28  # of tensor values kept by one trace; later values keep only their statistics
random_weights = 2**26  # made up for one edited graph
upload_bytes = 2**28  # of a file brought in with the stepper's Open button

_NAMES = [name for name, value in globals().items() if type(value) is int]


def enforce(name: str, amount: int, what: str) -> None:
    """Refuse `amount` if it is past the limit called `name`."""
    limit = globals()[name]
    if amount > limit:
        raise LimitError(f"{what}: {amount:,} is past the limit of {limit:,}. To go on, {how_to_raise(name)}.")


def how_to_raise(name: str) -> str:
    return f"raise arenalab.limits.{name} (on the command line, --limit {name}=N)"


class _Limits(ModuleType):
    """This module, with a wrong or misspelt limit refused at the line that assigns it."""

    def __setattr__(self, name: str, value: object) -> None:
        if name in _NAMES:
            value = either(byte_count(0) if name.endswith("bytes") else whole(0), one_of(inf)).read(name, value)
        elif not (name.startswith("__") or hasattr(self, name)):
            raise UsageError(f"There is no limit {name!r}. Choose one of {', '.join(_NAMES)}.")
        super().__setattr__(name, value)


sys.modules[__name__].__class__ = _Limits
