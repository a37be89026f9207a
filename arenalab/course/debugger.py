"""A stepper that opens inside the learner's own function."""

from typing_extensions import Unpack

from arenalab.analysis.explain.replay import users_calls
from arenalab.graph.loading import ModelLike
from arenalab.options import Options
from arenalab.views.stepper import Stepper, step


def debug(model: ModelLike, **options: Unpack[Options]) -> Stepper:
    """At the first call of the function that an option such as `planner` gives, or at the line where it raises."""
    stepper = step(model, controls=False, **options)
    if not stepper.view.spot:
        stepper.go_to(min(users_calls(stepper.trace), default=0))
        stepper.step_into()
    return stepper
