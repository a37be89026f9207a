"""How much arenalab takes on before it refuses. To raise a limit, assign to it: `arenalab.limits.nodes = 500_000`."""

from arenalab.errors import LimitError

nodes = 100_000  # in a model, over all subgraphs
subgraph_depth = 32  # subgraphs calling subgraphs
committed_bytes = 2**31  # really allocated for one arena or tensor; planning alone allocates nothing
loop_iterations = 1_000_000  # of one WHILE node in one invocation
trace_steps = 2_000_000  # in one trace
run_steps = 20_000  # recorded from the first Invoke on; `record` and `step` then end the run
value_bytes = 2**28  # of tensor values kept by one trace; later values keep only their statistics


def enforce(name: str, amount: int, what: str) -> None:
    """Refuse `amount` if it is past the limit called `name`."""
    limit = globals()[name]
    if amount > limit:
        raise LimitError(f"{what}: {amount:,} is past the limit of {limit:,}. To go on, {how_to_raise(name)}.")


def how_to_raise(name: str) -> str:
    return f"raise arenalab.limits.{name} (on the command line, --limit {name}=N)"
