"""A link's text: an example or a hand-built graph, with its options and its step. It is data from a stranger."""

import json
import zlib
from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import fields
from math import prod
from typing import Any, NamedTuple

from arenalab import limits
from arenalab.builder.graph import Graph
from arenalab.common.arguments import shown
from arenalab.common.errors import LimitError, UsageError
from arenalab.editing.draft import GraphDraft
from arenalab.editing.flow import Flow
from arenalab.editing.history import WHAT_IF, History
from arenalab.graph.arithmetic import multiply_accumulates
from arenalab.graph.loading import load
from arenalab.graph.model import Model, Node, SubgraphSpec
from arenalab.settings import Settings

LINK_VERSION = 1
MOST_LETTERS, MOST_UNPACKED, MOST_ENTRIES, MOST_OPERATIONS = 8000, 2**16, 300, 10**9
LOWERED = {"committed_bytes": 2**26, "random_weights": 2**22}
# Not `inputs`, which may be a path, nor what multiplies a run's work unseen by `_require_small`.
LINKABLE = {field.name for field in fields(Settings)} - {"resize", "num_threads", "resource_variables"}
DAMAGED = "The link is damaged or cut short. Ask for it again, and copy all of it."
TOO_MUCH = "That is more than a link may ask for. Share it as a page, or as Python."


class Link(NamedTuple):
    example: str  # its name, or "" for a graph that began empty
    options: dict[str, Any]
    history: dict[str, Any]
    step: int


def link_text(link: Link) -> str:
    """What follows the # of an address, which a browser sends to no server."""
    data = json.dumps({"version": LINK_VERSION, **link._asdict()}, separators=(",", ":"))
    return urlsafe_b64encode(zlib.compress(data.encode(), 9)).decode().rstrip("=")


def read_link(text: str) -> Link:
    if len(text) > MOST_LETTERS:
        raise UsageError(f"The link has over {MOST_LETTERS:,} characters. {TOO_MUCH}")
    try:
        data = json.loads(zlib.decompressobj().decompress(urlsafe_b64decode(f"{text}=="), MOST_UNPACKED))
    except (ValueError, zlib.error, RecursionError):
        raise UsageError(DAMAGED) from None
    match data:
        case {"version": int(version)} if version > LINK_VERSION:
            raise UsageError(f"The link has version {version}, which is newer than this arenalab. Upgrade it.")
        case {"version": 1, "example": str(name), "options": dict(options), "history": dict(history), "step": int(at)}:
            return Link(name, options, history, max(at, 0))
    raise UsageError(DAMAGED)


def source_of(name: str, example: Callable[[str], Graph]) -> Model:
    return load(example(name) if name else Graph())


@contextmanager
def within_bounds(link: Link, source: Model) -> Iterator[None]:
    """Refuse a link that asks for too much. In the block, an arena that is too large is refused too."""
    match link.history:
        case {"entries": list(entries)} if len(entries) > MOST_ENTRIES:
            raise UsageError(f"The history has over {MOST_ENTRIES} entries. {TOO_MUCH}")
    kept = {name: getattr(limits, name) for name in LOWERED}
    vars(limits).update({name: min(kept[name], LOWERED[name]) for name in LOWERED})
    try:
        history = History.restored(GraphDraft.of(source), link.history)
        what_ifs = (each.keys() - {"do", "also"} for each in history.stages[-1].entries if each.get("do") == WHAT_IF)
        for name in set(link.options).union(*what_ifs) - LINKABLE:
            raise UsageError(f"A link cannot carry the option {shown(name)}. Remove that what-if from the history.")
        _require_small(Flow(history.now.draft).model.main)
        yield
    except LimitError as error:
        raise UsageError(f"{str(error).partition(' To go on')[0]} {TOO_MUCH}") from None
    finally:
        vars(limits).update(kept)


def _require_small(graph: SubgraphSpec) -> None:
    if (operations := sum(_operations(graph, node) for node in graph.nodes)) > MOST_OPERATIONS:
        raise UsageError(f"A run takes {operations:,} operations, of at most {MOST_OPERATIONS:,}. {TOO_MUCH}")


def _operations(graph: SubgraphSpec, node: Node) -> int:
    """A pool multiplies nothing, but goes over its window for each result."""
    window = node.options.get("filter_height", 0) * node.options.get("filter_width", 0)
    return multiply_accumulates(graph, node) + window * sum(prod(graph.tensors[i].shape) for i in node.outputs)
