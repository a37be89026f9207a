"""The second budget. A model is read where it is stored, so all of its file takes flash and none of it RAM."""

from dataclasses import replace

from arenalab.analysis.plans.verdict import Outcome, Reason, Verdict
from arenalab.common.wording import size
from arenalab.graph.flatbuffer.writer import write
from arenalab.graph.model import Model

CODE_IS_EXTRA = "The code of the runtime and its kernels comes on top."
CURE = "Quantize the weights to int8, or narrow the layers that `arenalab costs` shows to be the largest."


def flatbuffer(model: Model) -> bytes:
    return model.content or write(model)


def with_flash(verdict: Verdict, name: str, flash_bytes: int, flash_budget: int) -> Verdict:
    """A file's size is never in doubt, so being over that budget settles all but a refusal."""
    if verdict.outcome is Outcome.DOES_NOT_RUN:
        return verdict
    if flash_bytes <= flash_budget:
        taken = f"In flash it takes {size(flash_bytes)} of {size(flash_budget)}, not counting code."
        return replace(verdict, headline=f"{verdict.headline} {taken}")
    excess = size(flash_bytes - flash_budget)
    over = f"takes {size(flash_bytes)} of flash, which is {excess} over the flash budget of {size(flash_budget)}."
    if verdict.outcome is Outcome.DOES_NOT_FIT:
        headline, reasons = f"{verdict.headline} It also {over}", verdict.reasons
    else:
        headline, reasons = f"{name} does not fit: it {over}", (Reason(f"As for RAM: {verdict.headline}"),)
    reasons = (Reason(f"The flash is {excess} short. {CODE_IS_EXTRA}", CURE), *reasons)
    return replace(verdict, outcome=Outcome.DOES_NOT_FIT, headline=headline, reasons=reasons)
