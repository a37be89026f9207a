"""LiteRT's plan with a delegate: who runs which node, and the whole bill."""

from collections import Counter, defaultdict
from functools import cached_property
from typing import Any, NamedTuple

from arenalab.analysis.plans.bill import Item, workspace_bytes
from arenalab.analysis.plans.lite_plan import LitePlan
from arenalab.common.obstacle import Obstacle, Weight
from arenalab.common.wording import capitalized, count, listing, printable, size
from arenalab.trace.delegate_events import NodeRefused, SubsetReplaced

REASONS_SHOWN = 8


class LeftOut(NamedTuple):
    """A node that stays with LiteRT, by its number in the file."""

    subgraph: int
    node: int
    op: str
    reason: str
    cure: str


class DelegatedPlan(LitePlan):
    @property
    def is_own(self) -> bool:
        return callable(self.outline.settings.delegate)

    @property
    def execution_plan(self) -> list[int | list[int]]:
        """The invoked subgraph's steps: a node of the file, or a list of those that one delegate node replaces."""
        graph = self.outline.model.subgraphs[self.outline.model.entry]
        return [step if isinstance(step, int) else list(step) for step in graph.execution_plan]

    @cached_property
    def left_out(self) -> list[LeftOut]:
        trace, graphs = self.outline, self.outline.model.stored.subgraphs
        refused = ((trace.steps[number].subgraph, event) for number, event in trace.events(NodeRefused))
        return [LeftOut(n, e.stored, graphs[n].nodes[e.stored].op, e.reason, e.cure) for n, e in refused]

    @property
    def workspace_bytes(self) -> int:
        return workspace_bytes(self.outline, until=self.outline.allocated)

    @property
    def needed_bytes(self) -> int:
        return self.bill.total

    @property
    def mapped_bytes(self) -> int:
        """The file, or for a graph that has none, its constants."""
        model = self.outline.model
        constants = (len(spec.data or b"") for graph in model.subgraphs for spec in graph.tensors)
        return len(model.content) if model.content else sum(constants)

    @property
    def description(self) -> str:
        about = "about " * bool(self.bill.estimated)
        return f"{about}{size(self.needed_bytes)} in all, with {self._largest_arena}"

    @property
    def estimated_bytes(self) -> int:
        return self.bill.estimated

    @cached_property
    def runtimes_obstacles(self) -> list[Obstacle]:
        text, cure = "What your delegate keeps for itself is not known.", "Leave room for its copy of the weights."
        is_unknown = self.is_own and any(self.outline.events(SubsetReplaced))
        return super().runtimes_obstacles + [Obstacle(text, cure, Weight.UNCOUNTED)] * is_unknown

    def figures(self) -> dict[str, Any]:
        return {
            "delegate": "own" if self.is_own else "xnnpack",
            "execution_plan": self.execution_plan,
            "left_out": [node._asdict() for node in self.left_out],
            "workspace_bytes": self.workspace_bytes,
            "mapped_bytes": self.mapped_bytes,
            "bill": [item._asdict() for item in self.bill.items],
        } | super().figures()

    def sections(self) -> list[str]:
        bill, cache, *rest = super().sections()
        return [bill, cache, self._partitions(), *rest]

    def summary(self) -> list[str]:
        file = Item("the file (not counted)", self.mapped_bytes, "mapped, so the system may drop its pages")
        note = "" if self.is_own else "Estimates are for x86-64 with AVX2. "
        when = "At the peak of the run, on" if self.outline.has_run else "On"
        return [
            f"{when} LiteRT with {self._who}, the total is made of:",
            self.bill.table(self.bill.sum, file),
            f"{note}LiteRT's code and its own description of the model come on top.",
        ]

    @property
    def _who(self) -> str:
        return "your delegate" if self.is_own else "XNNPACK"

    def _partitions(self) -> str:
        nodes = sum(len(graph.nodes) for graph in self.outline.model.stored.subgraphs)
        taken, partitions = nodes - len(self.left_out), len(list(self.outline.events(SubsetReplaced)))
        share = f"{taken:,} of the {count(nodes, 'node')}, in {count(partitions, 'partition')}"
        lines = [f"{capitalized(self._who)} takes {share if taken else 'no node'}."]
        groups = defaultdict(list)
        for node in self.left_out:
            groups[node.subgraph, node.op, node.cure].append(node)
        if len(groups) > REASONS_SHOWN:
            ops = Counter(printable(node.op) for node in self.left_out).most_common()
            left = listing(f"{op} ({number:,})" for op, number in ops)
            return f"{lines[0]} For the reasons, see .left_out (--json).\nLiteRT keeps {left}."
        lines[0] += " These stay with LiteRT, by their numbers in the file:" * bool(self.left_out)
        for (subgraph, op, cure), alike in groups.items():
            where = f" of subgraph {subgraph}" if subgraph else ""
            first = "" if len({node.reason for node in alike}) == 1 else f"at {alike[0].node}, "
            numbers = listing(str(node.node) for node in alike)
            lines.append(f"  {printable(op)} {numbers}{where}: {first}{alike[0].reason}. {cure}".rstrip())
        return "\n".join(lines)
