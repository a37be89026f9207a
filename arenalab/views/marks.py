"""A stepper's breakpoints, as the plain records that it shares with web/breakpoints.js."""

from collections.abc import Iterable
from typing import Any

from arenalab.analysis.explain import breakpoints
from arenalab.graph.model import TensorId
from arenalab.trace.trace import Trace
from arenalab.views.what_ifs import identities

Mark = dict[str, Any]  # a `kind` and a `value`; also `hits`, if the browser cannot work those out


class Breakpoints:
    """Keeps what a record cannot hold: users' functions, and which temporary a breakpoint is on."""

    def __init__(self) -> None:
        self._predicates: dict[str, breakpoints.Predicate] = {}
        self._absent: dict[str, object] = {}  # temporaries that the present trace lacks, by label

    def make(self, trace: Trace, kind: str, given: Any) -> Mark:
        value = breakpoints.normalized(trace, kind, given)
        if kind != "when":
            return {"kind": kind, "value": value}
        known = (name for name, predicate in self._predicates.items() if predicate is value)
        name = next(known, f"{getattr(value, '__name__', 'function')} #{len(self._predicates) + 1}")
        mark = {"kind": kind, "value": name, "hits": breakpoints.hits(trace, kind, value)}
        self._predicates[name] = value
        return mark

    def carried(self, marks: list[Mark], old: Trace, new: Trace) -> list[Mark]:
        """The same breakpoints in another trace. One on a temporary that is gone waits for it to come back."""
        if not marks:
            return []
        identity_of, id_of = identities(old), {identity: id for id, identity in identities(new).items()}

        def carry(mark: Mark) -> Mark:
            if mark["kind"] == "when":
                return mark | {"hits": breakpoints.hits(new, "when", self._predicates[mark["value"]])}
            if mark["kind"] not in ("tensor", "write"):
                return mark
            label = mark.get("label") or old.labels[TensorId(*mark["value"])]
            identity = self._absent[label] if "label" in mark else identity_of[TensorId(*mark["value"])]
            if identity in id_of:
                return {"kind": mark["kind"], "value": list(id_of[identity])}
            self._absent[label] = identity
            return {"kind": mark["kind"], "value": None, "label": label, "hits": []}

        return [carry(mark) for mark in marks]


def stops(trace: Trace, marks: Iterable[Mark]) -> set[int]:
    each = (mark["hits"] if "hits" in mark else breakpoints.hits(trace, mark["kind"], mark["value"]) for mark in marks)
    return set().union(*each)
