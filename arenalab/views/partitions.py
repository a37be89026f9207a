"""What web/partitions.js draws: the file's own nodes with a delegate's answers, and each plan of its workspace."""

from collections import defaultdict
from typing import Any

from arenalab.analysis.explain.delegate_sentences import delegate_name
from arenalab.common.wording import printable
from arenalab.graph.model import OPTIONAL, TensorId
from arenalab.trace import delegate_events as e
from arenalab.trace.recorder import Step
from arenalab.trace.trace import Trace


def delegation(trace: Trace, numbers: dict[TensorId, int]) -> dict[str, Any] | None:
    """Each fact carries the step from which it holds. `numbers` are the browser's names for tensors."""
    if not trace.settings.delegate:
        return None
    found = _Delegation(trace, numbers)
    for number, step in enumerate(trace.steps):
        found.note_partitions(number, step)
        found.note_workspace(number, step)
    op = next((event.delegate for _, event in trace.events(e.DelegationStarted)), None)
    return {"name": delegate_name(trace), "op": op, "nodes": found.nodes, "plans": found.plans, "steps": found.steps}


class _Delegation:
    def __init__(self, trace: Trace, numbers: dict[TensorId, int]) -> None:
        self.numbers = numbers
        self.nodes: list[list[dict[str, Any]]] = [  # by subgraph
            [
                {"op": printable(node.op), "inputs": self.each(n, node.inputs), "outputs": self.each(n, node.outputs)}
                for node in graph.nodes
            ]
            for n, graph in enumerate(trace.model.stored.subgraphs)
        ]
        self.plans: list[dict[str, Any]] = []
        self.latest: dict[tuple[int, int], int] = {}  # the plan in force, by subgraph and delegate node
        self.steps: dict[int, dict[str, int]] = defaultdict(dict)  # the node and the plan that each shows

    def each(self, subgraph: int, indices: tuple[int, ...]) -> list[int]:
        return [self.numbers[TensorId(subgraph, index)] for index in indices if index != OPTIONAL]

    def note_partitions(self, number: int, step: Step) -> None:
        event, nodes = step.event, self.nodes[step.subgraph]
        if isinstance(event, e.NodeTaken | e.NodeRefused | e.NodeGrouped | e.RanInside):
            self.steps[number]["node"] = event.stored
        match event:
            case e.NodeTaken():
                nodes[event.stored] |= {"asked": number, "taken": True}
            case e.NodeRefused():
                nodes[event.stored] |= {"asked": number, "reason": f"{event.reason}. {event.cure}".rstrip()}
            case e.NodeGrouped():
                nodes[event.stored] |= {"grouped": number, "subset": event.subset}
            case e.SubsetReplaced():
                self.steps[number]["node"] = event.nodes[0]
                for stored in event.nodes:
                    nodes[stored] |= {"replaced": number, "place": event.place}

    def note_workspace(self, number: int, step: Step) -> None:
        event = step.event
        if isinstance(event, e.ValuesListed):
            self.latest[step.subgraph, event.node] = len(self.plans)
            self.plans.append({"operators": event.operators, "values": [], "reuses": [], "bytes": 0})
        if not isinstance(event, e.ValuesListed | e.ValueReused | e.ValuePlaced | e.WorkspacePlanned | e.RanInside):
            return
        self.steps[number]["plan"] = self.latest[step.subgraph, event.node]
        plan = self.plans[self.steps[number]["plan"]]
        match event:
            case e.ValueReused():
                plan["reuses"].append(self.held(number, event.value) | {"root": self.held(number, event.root)["key"]})
            case e.ValuePlaced():
                plan["values"].append(self.held(number, event.value) | {"offset": event.offset})
            case e.WorkspacePlanned():
                plan |= {"bytes": event.bytes, "planned": number}

    def held(self, number: int, held: e.Held) -> dict[str, Any]:
        tensor, name = (self.numbers[held.tensor], None) if held.tensor else (None, printable(held.name))
        life = {"first": held.first, "last": held.last}
        return {"key": name or f"tensor {tensor}", "tensor": tensor, "bytes": held.bytes, **life, "step": number}
