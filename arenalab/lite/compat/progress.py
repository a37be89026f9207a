"""A progress bar for an invocation that turns out to be slow."""

from time import monotonic
from typing import Any

from arenalab.runtime.op import Op

PATIENCE = 2.0  # seconds before the bar appears


class Progress:
    """Called before each node, also those of subgraphs, which keep the bar's clock going during a long loop."""

    def __init__(self, subgraph: int, nodes: int) -> None:
        self.subgraph = subgraph
        self.nodes = nodes
        self.done = 0
        self.show_at = monotonic() + PATIENCE
        self.bar: Any = None

    def __call__(self, op: Op) -> None:
        if op.subgraph == self.subgraph:
            self.done = op.index
        if self.bar is not None:
            self.bar.update(self.done - self.bar.n)
        elif monotonic() >= self.show_at:
            from tqdm.auto import tqdm

            self.bar = tqdm(  # with disable=None, only in a terminal or a notebook
                desc="Invoke", total=self.nodes, initial=self.done, unit="node", leave=False, miniters=0, disable=None
            )

    def close(self) -> None:
        if self.bar is not None:
            self.bar.close()
