"""Models whose weights anyone can have, such as the examples, so that an export need not keep them secret."""

from collections.abc import Callable

from arenalab.graph.loading import ModelLike, load
from arenalab.graph.model import Model

PUBLISHED: dict[str, Callable[[], ModelLike]] = {}  # how to build each, by the model's name


def has_secret_weights(model: Model) -> bool:
    """An example to which a constant was added has."""
    public = _constants(load(PUBLISHED[model.name]())) if model.name in PUBLISHED else set()
    return not _constants(model) <= public


def _constants(model: Model) -> set[bytes]:
    return {bytes(spec.data) for graph in model.subgraphs for spec in graph.tensors if spec.data}
