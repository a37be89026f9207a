"""Options that name tensors. An edit renumbers those, so a history holds their keys."""

from collections.abc import Callable, Mapping
from typing import Any

from arenalab.editing.flow import Flow
from arenalab.graph.lookup import find_tensor
from arenalab.graph.model import TensorId
from arenalab.settings import Settings

BY_TENSOR = ("offsets", "resize", "keep")


def by_key(flow: Flow, options: Mapping[str, Any], labels: Mapping[TensorId, str] | None = None) -> dict[str, Any]:
    """With a trace's `labels`, a temporary goes by its label. A tensor of another subgraph goes by its name."""
    keys = {TensorId(0, new): flow.draft.keys[old] for old, new in flow.numbers.items() if old < len(flow.draft.keys)}

    def key(tensor: Any) -> str:
        id = find_tensor(flow.model, tensor, labels)
        return keys.get(id) or (labels[id] if labels else flow.model.tensor(id).name)

    return _renamed(options, key)


def for_model(flow: Flow, options: Mapping[str, Any]) -> dict[str, Any]:
    """The other way. What was asked for a tensor that is gone lapses."""
    keys = {key: old for old, key in enumerate(flow.draft.keys)}

    def tensor(key: str) -> Any:
        return flow.numbers.get(keys[key]) if key in keys else key

    return _renamed(options, tensor)


def _renamed(options: Mapping[str, Any], rename: Callable[[Any], Any]) -> dict[str, Any]:
    renamed = dict(options)
    for name in options.keys() & BY_TENSOR:
        value = getattr(Settings(**{name: options[name]}), name) or {}
        pairs = [(new, old) for old in value if (new := rename(old)) is not None]
        renamed[name] = [new for new, _ in pairs] if name == "keep" else {new: value[old] for new, old in pairs}
    return renamed
