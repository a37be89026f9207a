"""A variable as the stepper shows it: a short text, and for buffers, offsets, ranges and lives, what to draw."""

import re
from collections import defaultdict, deque
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import fields, is_dataclass
from enum import Enum
from itertools import islice
from numbers import Integral, Real
from textwrap import shorten
from typing import Any

import numpy as np

from arenalab.analysis.explain.inside import Passage
from arenalab.common.wording import count, printable, shape
from arenalab.graph.model import Node, SubgraphSpec, TensorId, TensorSpec
from arenalab.packing.problem import NEVER, Buffer, round_up
from arenalab.runtime.active import Allocation
from arenalab.trace.events import Ordered, Phase
from arenalab.trace.trace import Trace

MOST_ITEMS = (24, 4, 3)  # of a container, of one within it, and so on
OFFSET = re.compile(r"offset|cursor|address|(^|_)(start|end|top|base|best|at|pos|position)$")
ROOM = re.compile(r"^(room|gap|space|free)$")
NO_OFFSET = re.compile(r"size|bytes|room|gap|align|first|last|born|die|li[fv]e|node|step|count|ref|(^|_)(id|index|n)$")


def text_of(value: Any, labels: Mapping[TensorId, str], with_elements: bool, depth: int = 0) -> str:
    """It calls none of the value's own methods, which could be slow, or spell out a tensor."""

    def inner(item: Any) -> str:
        return text_of(item, labels, with_elements, depth + 1)

    def some(texts: Iterable[str], total: int) -> str:
        most = MOST_ITEMS[depth] if depth < len(MOST_ITEMS) else 0
        return ", ".join([*islice(texts, most), *[f"… {total - most:,} more"] * (total > most)])

    tensor = value if isinstance(value, TensorId) else getattr(value, "__dict__", {}).get("id")
    match value:
        case _ if isinstance(tensor, TensorId):
            return labels.get(tensor, f"tensor {tensor.index}")
        case Enum():
            return value.name
        case None | bool() | np.bool_() | range():
            return str(value)
        case Integral():
            return "NEVER" if value == NEVER else str(value) if abs(int(value)) < 2**128 else "a very large number"
        case Real():
            return f"{float(value):.6g}"
        case str():
            return repr(shorten(printable(value[:200]), 60, placeholder="…") if len(value) > 60 else value)
        case bytes() | bytearray() | memoryview():
            return count(len(value), "byte")
        case np.ndarray():
            elements = f": {some(map(inner, value.flat), value.size)}" if with_elements and not depth else ""
            return f"{shape(value.shape)} {value.dtype}{elements}"
        case Buffer() if depth:
            return f"Buffer {value.id}"
        case Allocation() if depth:
            return f"{inner(value.tensor)} at {value.offset}"
        case Mapping():
            return f"{{{some((f'{inner(key)}: {inner(item)}' for key, item in value.items()), len(value))}}}"
        case _ if named := _named_parts(value):
            parts = "…" if depth > 1 else ", ".join(f"{name}={inner(item)}" for name, item in named.items())
            return f"{type(value).__name__}({parts})"
        case tuple() | list() | set() | frozenset() | deque():
            brackets = "()" if isinstance(value, tuple) else "{}" if isinstance(value, set | frozenset) else "[]"
            return some(map(inner, value), len(value)).join(brackets)
    return f"<{type(value).__name__}>"


def _named_parts(value: Any) -> dict[str, Any]:
    """Of a model's parts only the first few, since the later ones are mostly defaults."""
    names = [each.name for each in fields(value)] if is_dataclass(value) else getattr(type(value), "_fields", ())
    return {
        name: getattr(value, name, None)
        for name in names[: 4 if isinstance(value, TensorSpec | Node | SubgraphSpec) else 12]
    }


class Shapes:
    """Finds what a passage's variables stand for in the arena, by their types, their values and their names."""

    def __init__(self, trace: Trace, passage: Passage, numbers: Mapping[TensorId, int]) -> None:
        self._trace, self._numbers, self._step = trace, numbers, trace.steps[passage.steps[0]]
        call = passage.call
        self._result = call.result if call else None
        self._buffers: list[Buffer] = next(
            (each for each in (call.arguments if call else ()) if _all(each, Buffer)), []
        )
        self._ids = {buffer.id for buffer in self._buffers}
        self._is_placing = bool(self._buffers) or self._step.phase is Phase.PLACING or len(trace) == 1
        self._like_offsets = self._names_that_hold_edges(passage) if self._buffers else set()

    @property
    def buffers(self) -> list[dict[str, Any]]:
        """Those that a planner was given, if this is one."""
        is_planner = isinstance(self._step.event, Ordered) or self._step is self._trace.steps[-1]
        return [self._buffer(buffer) for buffer in self._buffers] if is_planner else []

    def of(self, name: str, value: Any) -> dict[str, Any] | None:
        """Its one key says what kind of thing it is."""
        tensor = value if isinstance(value, TensorId) else getattr(value, "tensor", None) or getattr(value, "id", None)
        if isinstance(value, Buffer):
            return {"buffer": self._buffer(value)}
        if isinstance(tensor, TensorId):
            return {"tensor": self._numbers[tensor]} if tensor in self._numbers else None
        if name == "return":
            return None
        return self._in_bytes(name, value) if self._is_placing else self._in_nodes(name, value)

    def _in_bytes(self, name: str, value: Any) -> dict[str, Any] | None:
        if _is_whole(value):
            is_offset = (OFFSET.search(name) or name in self._like_offsets) and not NO_OFFSET.search(name)
            return {"room": int(value)} if ROOM.match(name) else {"offset": int(value)} if is_offset else None
        if NO_OFFSET.search(name):
            return None
        if isinstance(value, dict):
            are_offsets = value.keys() <= self._ids and all(map(_is_whole, value.values()))
            return {"offsets": [[int(id), int(offset)] for id, offset in value.items()]} if are_offsets else None
        pairs = [_pair(each) for each in (value if isinstance(value, list) else [value])]
        return {"ranges": pairs} if pairs and all(pairs) else None

    def _in_nodes(self, name: str, value: Any) -> dict[str, Any] | None:
        """What a function that works out lifetimes has so far, as (tensor, first node, last node)."""
        if not (isinstance(value, dict) and value and self._step.phase is Phase.LIFETIMES):
            return None
        is_first, is_last = (bool(re.search(words, name)) for words in ("born|birth|first|start", "die|dea|last|end"))
        lives = []
        for index, held in value.items():
            life: Any = held if isinstance(held, tuple | list) else (held, None) if is_first else (None, held) * is_last
            number = self._numbers.get(TensorId(self._step.subgraph, index))
            if number is None or len(life) != 2:
                return None
            lives.append([number, *(int(end) if _is_whole(end) else None for end in life)])
        return {"lives": lives}

    def tensor_of(self, id: Any) -> TensorId | None:
        """LiteRT's buffers have their tensors' indices as ids. Micro numbers its own."""
        if isinstance(self._step.event, Ordered) and isinstance(self._result, dict):
            with suppress(ValueError, IndexError):
                return self._step.event.queue[list(self._result).index(id)]
        return None if self._trace.settings.platform.has_one_arena else TensorId(self._step.subgraph, id)

    def _buffer(self, buffer: Buffer) -> dict[str, Any]:
        figures = {name: int(figure) if _is_whole(figure) else 0 for name, figure in buffer._asdict().items()}
        return figures | {"last": min(buffer.last, NEVER), "tensor": self._numbers.get(self.tensor_of(buffer.id))}  # type: ignore[arg-type]

    def _names_that_hold_edges(self, passage: Passage) -> set[str]:
        """Variables whose every value is where some buffer ends up starting or ending, whatever they are called."""
        offsets = self._result if isinstance(self._result, dict) else {}
        edges = {0}
        for buffer in (each for each in self._buffers if _is_whole(offsets.get(each.id))):
            end = offsets[buffer.id] + buffer.size
            edges |= {offsets[buffer.id], end, round_up(end, self._trace.settings.offset_alignment)}
        held = defaultdict(set)
        for moment in passage.moments:
            for name, value in moment.scopes[-1].variables.items():
                if _is_whole(value):
                    held[name].add(value)
        return {name for name, values in held.items() if len(values) > 1 and values <= edges}


def _is_whole(value: Any) -> bool:
    return isinstance(value, int | np.integer) and not isinstance(value, bool) and 0 <= int(value) < NEVER


def _pair(value: Any) -> tuple[int, int] | None:
    ends = (value.start, value.stop) if isinstance(value, range) else value
    is_pair = (
        type(ends) is tuple
        and len(ends) == 2
        and _is_whole(ends[1])
        and isinstance(ends[0], Integral)
        and ends[0] < ends[1]
    )
    return (int(ends[0]), int(ends[1])) if is_pair else None


def _all(value: Any, kind: type) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(item, kind) for item in value)
