"""Where a refused function goes wrong: the line that raises, or at which its result parts from the right one."""

import io
from collections.abc import Callable, Mapping
from contextlib import redirect_stdout
from functools import partial
from numbers import Number
from typing import Any

import numpy as np

from arenalab.analysis.explain.inside import Passage, deciding_moment
from arenalab.analysis.explain.replay import remember, watching
from arenalab.graph.model import Model, SubgraphSpec, TensorId
from arenalab.settings import Settings
from arenalab.trace.events import Phase, Stopped
from arenalab.trace.lines import UsersCall, UsersTracer
from arenalab.trace.recorder import Step
from arenalab.trace.trace import Trace
from arenalab.views.depths import Spot
from arenalab.views.stepper import Stepper, step
from arenalab.views.variables import text_of

PATIENCE = 1.0  # seconds, now that the function is known to be wrong
RESULTS = (
    Number,
    np.bool_,
    np.ndarray,
    tuple,
    list,
    set,
    dict,
)  # a function that returns another kind does its work itself


def stepper_at_the_parting(
    name: str, again: Callable[[], Any], is_crash: bool, solution: Callable[..., Any] | None, at: int
) -> Stepper | None:
    """`again` tries the case that failed, and may return a verdict with a trace. That is opened at step `at`."""
    with watching(tracer := UsersTracer(seconds=PATIENCE)) as found, redirect_stdout(io.StringIO()):
        verdict = again()
    trace = getattr(verdict, "trace", None)
    crashes = ((call, len(call.moments) - 1, "") for call in tracer.calls if call.has_failed and is_crash)
    partings = (_parting(call, solution, trace.labels if trace else {}) for call in tracer.calls if solution)
    call, line, note = next(crashes, None) or next(filter(None, partings), (None, 0, ""))
    if trace:
        remember(trace, found.during(trace))
    elif call:
        trace, at = _bare_trace(name, call), 0
        remember(trace, {0: [call]})
    else:
        return None
    stepper = step(trace, at=at, controls=False, diagnosis=len(trace) > 1)
    depths = stepper.view.depths
    if call and call.moments:
        own = depths.inside.users_lines(at)
        depths.show(Passage(own.steps if own and own.call is call else range(at, at + 1), call.moments, call))
        stepper.view.stand_at(Spot(at, None, line, note))
    elif depths.inside.users_lines(at):
        stepper.step_into()
    return stepper


def _parting(
    call: UsersCall, solution: Callable[..., Any], labels: Mapping[TensorId, str]
) -> tuple[UsersCall, int, str] | None:
    """None if the call is right. Of a result with many entries, the wrong one that was settled first counts."""
    yours, text = call.result, partial(text_of, labels=labels, with_elements=True)
    if not (isinstance(call.result, RESULTS) and call.moments and not call.has_failed):
        return None
    try:
        if _is_same(yours, right := solution(*call.arguments)):
            return None
        shared = [key for key in yours if key in right] if isinstance(yours, dict) else []
        keys = [key for key in shared if not _is_same(yours[key], right[key])]
    except Exception:  # its result has another form altogether, which the verdict tells of
        return None
    if isinstance(right, np.ndarray) and np.shape(yours) == right.shape:
        at = tuple(np.argwhere(~np.isclose(yours, right, atol=1e-4))[0].tolist())
        note = f"Here the result becomes {text(np.asarray(yours)[at])} at {list(at)}, where {text(right[at])} is right."
        return call, deciding_moment(call.moments, yours), note
    if not keys:
        note = f"Here the result becomes {text(yours)}, where {text(right)} is right."
        return call, deciding_moment(call.moments, yours), note
    key = min(keys, key=partial(deciding_moment, call.moments, yours))
    note = f"Here the entry for {text(key)} becomes {text(yours[key])}, where {text(right[key])} is right."
    return call, deciding_moment(call.moments, yours, key), note


def _is_same(yours: Any, right: Any) -> bool:
    if isinstance(right, np.ndarray):
        return np.shape(yours) == right.shape and np.allclose(yours, right, atol=1e-4)
    if isinstance(right, bool | np.bool_):
        return bool(yours) == right
    return bool(type(right)(yours) == right if isinstance(right, list | set | tuple) else yours == right)


def _bare_trace(name: str, call: UsersCall) -> Trace:
    """One step and no graph, for a function that was tried by itself."""
    only = Step(Stopped(f"{call.function} was called.", failed=call.has_failed), Phase.PLACING, 0, 0, call.line)
    return Trace(Model(name, (SubgraphSpec(name, (), (), (), ()),)), Settings(), (only,), 0)
