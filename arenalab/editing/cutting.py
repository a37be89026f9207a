"""Shrinking a model in which `check` finds a fault to the few nodes that still show it."""

from collections.abc import Callable, Mapping
from typing import Any

from typing_extensions import Unpack

from arenalab.analysis.sanitizer.check import check
from arenalab.common.errors import ArenalabError, UsageError
from arenalab.editing.draft import GraphDraft
from arenalab.editing.edits import Edit, applied
from arenalab.editing.flow import Flow
from arenalab.editing.options import by_key, for_model
from arenalab.graph.loading import ModelLike, load
from arenalab.graph.model import Model
from arenalab.options import Options


def cut_down(model: ModelLike, **options: Unpack[Options]) -> Model:
    """The nodes that show the first fault which `check` finds with these options. None of them can be left out.

    They keep their weights, their names and their offsets in a stored plan. What they read from others is an input.
    """
    flow = Flow(GraphDraft.of(load(model)))
    return Flow(applied(flow.draft, cutting_down(flow, by_key(flow, options)))).model


def cutting_down(flow: Flow, options: Mapping[str, Any]) -> Edit:
    """The same as an edit. The options name tensors by their keys."""
    draft, faults = flow.draft, _faults(flow, options)
    if not faults:
        raise UsageError("There is no fault to cut down to. Give the options with which check() finds one.")

    def shows_it(keys: list[str]) -> bool:
        try:
            return faults[0] in _faults(Flow(applied(draft, {"do": "cut_down", "nodes": keys})), options)
        except ArenalabError:
            return False

    return {"do": "cut_down", "nodes": _fewest([each.key for each in draft.nodes if not each.is_input], shows_it)}


def _faults(flow: Flow, options: Mapping[str, Any]) -> list[tuple[object, ...]]:
    """In terms that hold whatever else is cut away."""
    model, own = flow.model, {new: old for old, new in flow.numbers.items()}
    return [
        (fault.kind, *(id and (id if id.subgraph else own.get(id.index)) for id in (fault.tensor, fault.writer)))
        for fault in check(model, **for_model(flow, options)).faults
    ]


def _fewest(items: list[str], suffice: Callable[[list[str]], bool]) -> list[str]:
    """Leave out ever shorter runs, until no single item can go."""
    length = len(items)
    while True:
        length, before = max(length // 2, 1), len(items)
        for start in reversed(range(0, before, length)):
            if suffice(rest := items[:start] + items[start + length :]):
                items = rest
        if length == 1 and len(items) == before:
            return items
