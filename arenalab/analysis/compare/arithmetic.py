"""Whose arithmetic a run stands for. arenalab computes as the reference kernels do, and others round differently."""

from typing import NamedTuple

from arenalab.common.wording import listing, printable
from arenalab.micro.targets.catalog import target_of
from arenalab.trace.delegate_events import SubsetReplaced
from arenalab.trace.trace import Trace


class KernelSet(NamedTuple):
    name: str
    is_modelled: bool


def kernels_of(trace: Trace) -> KernelSet:
    """Those that the real runtime would compute with."""
    settings = trace.settings
    if any(trace.events(SubsetReplaced)):
        return KernelSet("your delegate" if callable(settings.delegate) else "XNNPACK", is_modelled=False)
    name = settings.kernels if settings.platform.has_optimized_kernels else target_of(settings).kernels
    return KernelSet(f"{settings.platform.title}'s {printable(name)} kernels", is_modelled=name == "reference")


def why_incomparable(a: Trace, b: Trace) -> str:
    """Empty if the values of the two traces tell whether the real runs agree. One set of kernels agrees with itself."""
    sets = dict.fromkeys([kernels_of(a), kernels_of(b)])
    unknown = [kernels.name for kernels in sets if not kernels.is_modelled]
    if len(sets) == 1 or not unknown:
        return ""
    return f"The rounding of {listing(unknown)} is not modelled, so the real outputs may or may not agree."
