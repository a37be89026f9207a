"""What a delegate changes about a check. Inside a partition LiteRT plans nothing, so its faults cannot arise there."""

from collections.abc import Iterator

from arenalab.analysis.record.recording import record_with
from arenalab.analysis.sanitizer.audit import Audit
from arenalab.analysis.sanitizer.faults import symptom
from arenalab.common.wording import count
from arenalab.settings import HOW_IT_IS_CALLED, Settings
from arenalab.trace.delegate_events import SubsetReplaced

REAL_CHOICES = ("kernels", "num_threads", "resize", "delegate", *HOW_IT_IS_CALLED)  # any other makes a what-if


def delegate_notes(audit: Audit) -> Iterator[str]:
    trace, delegate = audit.trace, audit.trace.settings.delegate
    if partitions := len(list(trace.events(SubsetReplaced))):
        verb = "is" if partitions == 1 else "are"
        yield f"The delegate's {count(partitions, 'partition')} {verb} checked at the edges only."
    if delegate and not audit.hazards and (plain := _audit_with(audit, None)) and plain.hazards:
        yield f"It is wrong only without the delegate. {symptom(plain.trace, plain.hazards[0])}"
    elif not delegate and audit.hazards and (default := _audit_with(audit, "xnnpack")) and not default.hazards:
        yield (
            "It is wrong only without the delegate: under XNNPACK, which LiteRT applies by default, no read is bad. "
            'See delegate="xnnpack" (--delegate xnnpack).'
        )


def _audit_with(audit: Audit, delegate: str | None) -> Audit | None:
    """The same model with another delegate, if this is a real LiteRT's run and the other can be followed as far."""
    settings = audit.trace.settings
    chosen = {name: getattr(settings, name) for name in REAL_CHOICES}
    if settings != Settings(**chosen):
        return None
    other = Audit(record_with(audit.trace.model, settings.but(delegate=delegate), compute=False, inspects=False))
    return other if other.finished >= audit.finished else None
