"""A delegate is native code that takes over nodes and keeps memory of its own. None is ever run here."""

import os
import warnings
from collections.abc import Mapping
from typing import Any, NamedTuple

from arenalab.common.arguments import checked


class LoadedDelegate(NamedTuple):
    library: str
    options: Mapping[str, Any]


@checked
def load_delegate(library: str | os.PathLike[str], options: Mapping[str, Any] | None = None) -> LoadedDelegate:
    """Loads nothing, and warns of that. `Interpreter` takes the result, so that a script with a delegate still runs."""
    delegate = LoadedDelegate(os.fspath(library), options or {})
    warnings.warn(
        f"arenalab does not load the delegate {delegate.library!r}. Every node runs on the built-in kernels, so the "
        "arena and the outputs are those of LiteRT without it. To run the delegate, use ai_edge_litert itself.",
        stacklevel=3,
    )
    return delegate
