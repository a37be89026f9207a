"""Why the arena is as large as it is, and what it carries from one run to the next."""

from functools import cached_property
from math import prod

from arenalab.analysis.explain.decisions import Answer, Decisions
from arenalab.analysis.plans.layout import Block, Layout, layout
from arenalab.analysis.plans.lite_plan import LitePlan
from arenalab.analysis.plans.plan import Plan
from arenalab.analysis.plans.planning import plan_of
from arenalab.analysis.plans.usage import resource_variables
from arenalab.analysis.sanitizer.check import Report
from arenalab.analysis.sanitizer.faults import author
from arenalab.common import wording
from arenalab.common.wording import count, listing, size
from arenalab.graph.cache import kv_cache
from arenalab.graph.model import Kind, TensorId
from arenalab.micro.offline import METADATA_NAME
from arenalab.packing.problem import Buffer, aligned_floor, floor, round_up
from arenalab.trace.events import Placed, VariableAssigned

MOST_ALIVE = 200  # that are named


class ArenaQuestions:
    def __init__(self, report: Report, decisions: Decisions) -> None:
        self.report, self.decisions = report, decisions
        self.trace, self.state, self.labels = report.trace, report.audit.state, report.trace.labels
        self.platform = self.trace.settings.platform

    @cached_property
    def layout(self) -> Layout:
        return layout(self.trace, self.state)

    @cached_property
    def plan(self) -> Plan:
        return plan_of(self.trace)

    def size(self) -> Answer:
        verdict = self.plan.verdict
        faults = {fault.text for fault in self.report.faults}  # which have an answer of their own
        reasons = [obstacle.text for obstacle in verdict.obstacles if obstacle.text not in faults]
        text = " ".join([verdict.headline, *reasons[:1], *self._beyond_this_arena()])
        return Answer("How large is it?", text, self.decisions.planned)

    def _beyond_this_arena(self) -> list[str]:
        """The other answers are about the arena that is stepped, which may be a small part of the total."""
        plan, found = self.plan, []
        if isinstance(plan, LitePlan) and plan.neediest != self.trace.model.entry:
            found.append("The other answers are about the first signature. Choose another with signature=.")
        if isinstance(plan, LitePlan) and self.trace.settings.delegate and plan.bill.items:
            largest = max(plan.bill.items, key=lambda item: item.bytes)
            found.append(f"The largest part is {largest.name}, with {size(largest.bytes)}.")
        return found

    def peak(self, brief: bool = False) -> Answer:
        question, alive = "What sets the peak?", self.layout.alive_at(self.layout.peak)
        if not alive:
            return Answer(question, "Nothing is placed in the arena.")
        subgraph, node = self.layout.columns[self.layout.peak]
        where = "the inputs' arrival" if node is None else self.trace.node_label(subgraph, node)
        names = listing((f"{block.label} ({size(block.bytes)})" for block in alive), most=3 if brief else MOST_ALIVE)
        text = f"The peak is at {where}, with {size(self.layout.floor)} alive: {names}."
        if not brief:
            text = " ".join([text, *(self._temporary(block) for block in alive[:3] if block.is_temporary)])
        step = self.decisions.invoked.get((subgraph, node or 0), self.decisions.planned)
        return Answer(question, text, step, alive[0].tensor)

    def _temporary(self, block: Block) -> str:
        tensor = self.state.tensors[block.tensor]
        node = self.trace.model.subgraphs[block.tensor.subgraph].nodes[tensor.owner or 0]
        if purpose := self.trace.purposes.get(block.tensor):
            return f"{block.label} is the kernel's scratch, for {purpose}."
        if node.op != "CONV_2D" or "im2col" not in tensor.name:
            return f"{block.label} is the kernel's working memory: {wording.shape(tensor.shape)} {tensor.type}."
        *positions, patch = tensor.shape
        _, height, width, _ = self.state.tensors[TensorId(block.tensor.subgraph, node.inputs[1])].shape
        return (
            f"{block.label} holds a copy of every input patch: {wording.shape(positions)} output positions × "
            f"{height}×{width} window × {count(patch // (height * width), 'channel')} × "
            f'{size(block.bytes // prod(tensor.shape))}. kernels="reference" does without it, more slowly.'
        )

    def floor(self, brief: bool = False) -> Answer:
        question, plan = "How far above the floor?", self.layout
        top = max(plan.blocks, key=lambda block: block.offset + block.bytes, default=None)
        if top is None:
            return Answer(question, "Nothing is placed in the arena.")
        name, gap = self.platform.words.arena, plan.high_water - plan.floor
        packable = plan.high_water - self._aligned_floor()
        above = f"The {name} is {size(gap)} ({gap / max(plan.floor, 1):.0%}) above the floor of {size(plan.floor)}"
        if gap < 0:
            text = f"The {name} is {size(-gap)} below the floor of {size(plan.floor)}, because live tensors overlap."
        elif gap == 0:
            text = f"The {name} is at the floor, so repacking cannot help: less must be alive at the peak."
        elif packable <= 0:
            text = f"{above}, all of it alignment, so repacking cannot help: less must be alive at the peak."
        else:
            text = f"{above}; repacking could save up to {size(packable)}."
            tool = self.platform.words.repacking
            text += "" if brief else f" {top.label} lies highest, at offset {top.offset:,}. Try {tool}."
        return Answer(question, text, self.decisions.placed[top.tensor][0], top.tensor)

    def _aligned_floor(self) -> int:
        buffers = [Buffer(i, b.bytes, b.first, b.last) for i, b in enumerate(self.layout.blocks)]
        alignment = self.trace.settings.offset_alignment
        if self.platform.pads_sizes:
            return floor(buffer._replace(size=round_up(buffer.size, alignment)) for buffer in buffers)
        return aligned_floor(buffers, alignment)

    def second_run(self) -> Answer:
        question = "Why does a second run differ?"
        faults = [fault for fault in self.report.faults if fault.kind in ("never written", "state lost")]
        found = [Answer(question, fault.text, fault.step, fault.tensor) for fault in faults[:3]]
        found += self._lost_inputs(question)
        if (state := self.carried_state()).tensor:
            found.append(state)
        if not found:
            text = "It does not: the inputs survive the run, no state is carried, and no unwritten byte is read."
            return Answer(question, text)
        return Answer(question, " ".join(answer.text for answer in found), found[0].step, found[0].tensor)

    def _lost_inputs(self, question: str) -> list[Answer]:
        model, latest = self.trace.model, self.report.audit.latest
        ends = (TensorId(model.entry, index) for index in model.subgraphs[model.entry].outputs)
        outputs = [latest[id] for id in ends if id in latest]
        found = []
        for id in model.input_ids:
            write = latest.get(id)
            if not (write and write.place and (later := write.overwritten_by)):
                continue
            text = f"The input {self.labels[id]} does not survive: {author(self.trace, later)} writes "
            text += f"{self.labels[later.tensor]} over it, so set it again before every invoke."
            here = write.place
            shared = [o.tensor for o in outputs if o.place and o.place.offset < here.end and here.offset < o.place.end]
            if shared:
                text += f" Setting it overwrites the output {listing(self.labels[o] for o in shared)}: copy that first."
            found.append(Answer(question, text, later.step, id))
        return found

    def carried_state(self) -> Answer:
        question, sentences = "What state does it carry?", []
        graphs = list(enumerate(self.trace.model.subgraphs))
        variables = [TensorId(n, i) for n, graph in graphs for i, spec in enumerate(graph.tensors) if spec.is_variable]
        for kind in (Kind.PERSISTENT, Kind.ARENA):
            if ids := [id for id in variables if self.state.tensors[id].kind is kind]:
                home = "the head" if kind is Kind.ARENA else self.platform.words.persistent
                sizes = [(self.labels[id], self.state.tensors[id].bytes) for id in ids]
                sentences.append(_inventory("variable tensor", sizes, home))
        resources = resource_variables(self.trace, self.state)
        if resources:
            home = self.platform.words.resources
            sentences.append(_inventory("resource variable", [entry[1:] for entry in resources], home))
        if not sentences and (cache := kv_cache(self.trace.model)):
            text = f"The caller carries a KV cache of {size(cache.bytes)}, which each call takes and returns."
            return Answer(question, text)
        if not sentences:
            return Answer(question, "The model carries no state from one invocation to the next.")
        first = [*variables, *(entry[0] for entry in resources)][0]
        write = self.report.audit.latest.get(first)
        step = write.step if variables and write else next((n for n, _ in self.trace.events(VariableAssigned)), None)
        return Answer(question, " ".join(sentences), step, first)

    def offline_plan(self) -> Answer:
        question = "What does its offline plan fix?"
        if METADATA_NAME not in self.trace.model.metadata:
            return Answer(question, "The model has no offline plan: the planner chooses every offset.")
        if not self.platform.reads_offline_plan:
            return Answer(question, 'The model has an offline plan, which only Micro reads. Try runtime="micro".')
        placed = [entry for entry in self.decisions.placed.values() if entry[1].how != "persistent"]
        fixed = [(step, event) for step, event in placed if event.how == "offline"]
        free = [event for _, event in placed if event.how != "offline"]
        text = f"The offline plan fixes {self._offsets([event for _, event in fixed])}"
        text += f" and leaves {self._offsets(free)} to the planner."
        if faults := self.report.faults:
            text += f" Live tensors collide, with {count(len(faults), 'fault')}. {faults[0].text}"
            return Answer(question, text, faults[0].cause_step, faults[0].tensor)
        return Answer(question, f"{text} No live tensors collide.", fixed[0][0] if fixed else None)

    def _offsets(self, placements: list[Placed]) -> str:
        names = listing(f"{self.labels[event.tensor]} at {event.offset:,}" for event in placements)
        return f"{count(len(placements), 'offset')} ({names})" if placements else "none"


def _inventory(noun: str, sizes: list[tuple[str, int]], home: str) -> str:
    names = listing(f"{name} ({size(bytes)})" for name, bytes in sizes)
    total = size(sum(bytes for _, bytes in sizes))
    return f"State is carried between invocations in {count(len(sizes), noun)}, {total} in {home}: {names}."
