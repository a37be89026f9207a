"""The caller's buffers, and the KV cache as a prompt fills it, as data for web/buffers.js."""

from base64 import b64encode
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np

from arenalab.analysis.record.prompt import alphabet_of, turns
from arenalab.common.wording import printable
from arenalab.graph.cache import CachePart, kv_cache
from arenalab.graph.model import TensorId
from arenalab.trace.events import Invoked
from arenalab.trace.trace import Trace
from arenalab.views.previews import HIGHEST, Disclosure

MOST_PARTS, MOST_COLUMNS = 4, 32  # that are drawn
FEWEST_ROWS = 48  # of a long context, only these and the others that are reached


def callers_side(trace: Trace, numbers: Mapping[TensorId, int], values: Disclosure) -> dict[str, Any]:
    buffers = defaultdict(list)
    for id, buffer in trace.buffers.items():
        buffers[buffer].append(numbers[id])
    return {"buffers": list(buffers.values()), "cache": _cache(trace, numbers, values in ("all", "of the inputs"))}


def _cache(trace: Trace, numbers: Mapping[TensorId, int], reveals: bool) -> dict[str, Any] | None:
    """Only for calls that go on from one another, as those of a prompt do."""
    cache, calls, alphabet = kv_cache(trace.model), turns(trace), alphabet_of(trace.model)
    ends = [call.position + len(call.tokens) for call in calls]
    if not (cache.context and calls and [call.position for call in calls] == [0, *ends[:-1]]):
        return None

    def spelled(token: int) -> str:
        if not reveals:
            return "·"
        return printable(alphabet[token].replace("\n", "↵")) if 0 <= token < len(alphabet) else f"{token} "

    parts = sorted(cache.growing, key=lambda part: next(iter(part.pairs.values())))[:MOST_PARTS]
    drawn = [_part(trace, part, numbers, reveals) for part in parts]
    reached = (write["row"] + write["rows"] for part in drawn for write in part["writes"])
    return {
        "context": cache.context,
        "bytesPerToken": cache.bytes_per_token,
        "rows": min(max([FEWEST_ROWS, *reached]), cache.context),
        "parts": drawn,
        "partCount": len(cache.parts),
        "calls": [
            {
                "key": printable(call.signature.key),
                "started": call.started,
                "finished": call.finished,
                "position": call.position,
                "tokens": list(map(spelled, call.tokens)),
                "predicted": None if call.predicted is None else spelled(call.predicted),
            }
            for call in calls
        ],
    }


def _part(trace: Trace, part: CachePart, numbers: Mapping[TensorId, int], reveals: bool) -> dict[str, Any]:
    """Each write is the run of rows that a node changed. All are on one scale of colours."""
    outputs, writes = {output for _, output in part.pairs.values()}, []
    before: np.ndarray = np.zeros(1)
    for step, event in trace.events(Invoked):
        for id in outputs & event.values.keys():
            if (array := event.values[id].array) is not None:
                rows = np.moveaxis(array, part.axis or 0, 0).reshape(array.shape[part.axis or 0], -1)
                changed, before = np.flatnonzero((rows != before).any(axis=1)), rows
                if changed.size:
                    block = rows[changed[0] : changed[-1] + 1, :MOST_COLUMNS].astype(float)
                    writes.append((step, int(changed[0]), np.nan_to_num(block) * reveals))
    reach = max((2.5 * block.std() for _, _, block in writes), default=0) or 1
    return {
        "name": printable(part.name.removeprefix("kv_cache_")),
        "tensors": [numbers[id] for pair in part.pairs.values() for id in pair],
        "writes": [
            {"step": step, "row": row, "rows": len(block), "width": block.shape[1], "levels": _levels(block / reach)}
            for step, row, block in writes
        ],
    }


def _levels(block: np.ndarray) -> str:
    return b64encode(((block.clip(-1, 1) + 1) / 2 * HIGHEST).astype(np.uint8).tobytes()).decode()
