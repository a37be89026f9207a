"""Replaying a trace's reads and writes on shadow memory.

What the trace did not run, such as the other branch of an IF, is walked from the graph and the plan.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from arenalab.analysis.sanitizer.shadow import Hazard, Place, Shadow, Write
from arenalab.common.bulk import in_bulk
from arenalab.graph.in_place import may_overlap
from arenalab.graph.model import Kind, Node, SubgraphSpec, TensorId
from arenalab.kernels.control.control_flow import SAFE_SHARING
from arenalab.lite.delegates.xnnpack.in_place import bears_one_buffer
from arenalab.runtime.walk import Walk, callees, ids_in
from arenalab.trace import events
from arenalab.trace.trace import Trace

if TYPE_CHECKING:
    from arenalab.micro.planning.overlap import Overlaps

READ_ONLY_THE_SHAPE = ("RANK", "SHAPE", "ZEROS_LIKE")
HANDLES = ("resource", "variant")  # a subgraph gets its own copy of these
COMPUTED_ONCE = (Kind.FOLDED, Kind.PERSISTENT)  # in Prepare, or at the first invocation
# Vela's operator takes its working memory as operands that overlap the others, and orders the accesses itself.
SCHEDULE_THEIR_OWN_MEMORY = ("ethos-u",)


@dataclass
class _Call:
    """A control-flow node while its subgraphs run."""

    subgraph: int
    node: int
    entered: set[int] = field(default_factory=set)
    spoiled_by: Hazard | None = None


class Audit:
    def __init__(self, trace: Trace) -> None:
        self.trace = trace
        self._follows_a_run = any(trace.events(events.InvokeStarted))  # or else only the finished plan matters
        self.state = trace.initial_state() if self._follows_a_run else trace.final  # in the end, the last step's
        self.hazards: list[Hazard] = []
        self.latest: dict[TensorId, Write] = {}
        self.finished: set[int] = set()  # the subgraphs that were followed to their end
        self._variables = [
            [TensorId(number, index) for index, spec in enumerate(graph.tensors) if spec.is_variable]
            for number, graph in enumerate(trace.model.subgraphs)
        ]
        self._shadow = Shadow()
        self._step = 0
        self._decided: dict[TensorId, int] = {}
        self._buffers: dict[TensorId, int] = {}  # the caller's
        self._places: dict[TensorId, Place | None] = {}  # as of this step
        self._walk = Walk(trace.model, self._see)
        self._calls: dict[int, _Call] = {}  # by the caller's depth
        self._followed: set[tuple[int, int, int]] = set()  # caller, node and callee
        self._spoiled_resource: Hazard | None = None
        self._replay()

    @in_bulk()
    def _replay(self) -> None:
        for number, step in enumerate(self.trace.steps):
            self._step = number
            if self._follows_a_run:
                self.state.apply(step)
            self._places.clear()
            self._walk.learn(step)
            self._see(step.event, step.subgraph, step.depth)
        self._calls.clear()
        self._places.clear()
        entries = {step.subgraph for step in self.trace.steps if step.depth == 0 and type(step.event) is events.Started}
        for subgraph in sorted((entries or {self.trace.model.entry}) - self.finished):
            self._walk.through(subgraph)

    def _see(self, event: events.Event, subgraph: int, depth: int) -> None:
        if isinstance(event, events.Invoked):
            self._run(subgraph, depth, event)
        elif isinstance(event, events.Prepared):
            self._calls.pop(depth, None)
        elif isinstance(event, (events.Placed, events.Moved)):
            self._decided[event.tensor] = self._step
        elif isinstance(event, events.Borrowed) and event.buffer is not None:
            self._decided[event.tensor], self._buffers[event.tensor] = self._step, event.buffer
        elif isinstance(event, events.VariablesReset):
            self._write_all(event.tensors, None)
        elif isinstance(event, events.Calling):
            self._calls.setdefault(depth, _Call(subgraph, event.node))
        elif isinstance(event, events.InvokeStarted):
            self._start(subgraph, depth, event.inputs)
        elif isinstance(event, events.InvokeFinished):
            self._finish(subgraph, depth, event.outputs)

    def _start(self, subgraph: int, depth: int, inputs: Sequence[TensorId]) -> None:
        self._write_all([id for id in self._variables[subgraph] if id not in self.latest], None)
        written = self._write_all(dict.fromkeys(inputs), None)
        if call := self._calls.get(depth - 1):
            self._enter(call, subgraph)
            for write in written:
                write.spoiled_by = call.spoiled_by

    def _enter(self, call: _Call, callee: int) -> None:
        """The operands are copied one by one, so they must still be whole once all the copies are written."""
        node = self.trace.model.subgraphs[call.subgraph].nodes[call.node]
        if node.op == "WHILE" and not call.entered:  # its outputs carry the loop's values from one turn to the next
            self._write_all(ids_in(call.subgraph, node.outputs), call.node)
        if callee not in call.entered:
            call.spoiled_by = self._read_all(ids_in(call.subgraph, node.inputs), call.node) or call.spoiled_by
        call.entered.add(callee)
        self._followed.add((call.subgraph, call.node, callee))

    def _finish(self, subgraph: int, depth: int, outputs: Sequence[TensorId]) -> None:
        spoiled_by = self._read_all(outputs, None)
        if call := self._calls.get(depth - 1):
            call.spoiled_by = call.spoiled_by or spoiled_by
        if depth == 0:
            for variables in self._variables:
                self._read_all([id for id in variables if id in self.latest], None, "state lost")
        self.finished.add(subgraph)

    def _run(self, subgraph: int, depth: int, event: events.Invoked) -> None:
        number, writes, temporaries = event.node, event.writes, event.temporaries
        node = self.trace.model.subgraphs[subgraph].nodes[number]
        reads = () if node.op in READ_ONLY_THE_SHAPE else event.reads
        if node.op in SCHEDULE_THEIR_OWN_MEMORY:
            self._write_all(writes, number, self._read_all([id for id in reads if id in self.latest], number))
            return
        spoiled_by = self._return(subgraph, depth, number, node) if node.callees else self._read_all(reads, number)
        if node.op == "ASSIGN_VARIABLE":  # which variable is not followed: any later read of one is suspect
            self._spoiled_resource = self._spoiled_resource or spoiled_by
        elif node.op == "READ_VARIABLE":
            spoiled_by = self._spoiled_resource
        if self._only_renames(subgraph, node):
            self._rename(reads[0], writes[0], number)
            return
        whole = [(id, self.latest[id]) for id in reads if id in self.latest and not self.latest[id].overwritten_by]
        nested = self._nested_inputs(subgraph, node)
        written = self._write_all(dict.fromkeys([*temporaries, *writes]), number, spoiled_by, nested)
        for id, wanted in whole + [(write.tensor, write) for write in written]:
            writer = wanted.overwritten_by
            if writer and wanted.place and writer.tensor != id and not self._is_sound(node, id, writer.tensor):
                self.hazards.append(Hazard("overlap", id, self._step, number, wanted.place, wanted, writer))
                for write in written:
                    write.spoiled_by = write.spoiled_by or self.hazards[-1]

    def _return(self, subgraph: int, depth: int, number: int, node: Node) -> Hazard | None:
        """End a control-flow node, first walking whichever of its subgraphs it has never run."""
        call = self._calls.setdefault(depth, _Call(subgraph, number))
        ran, spoiled_by = set(call.entered), call.spoiled_by
        for callee, purpose in callees(node):
            if (subgraph, number, callee) not in self._followed:
                self._walk.call(subgraph, number, callee, purpose, depth)
        del self._calls[depth]
        if not call.entered:
            return self._read_all(ids_in(subgraph, node.inputs), number)
        carried = ids_in(subgraph, node.outputs) if node.op == "WHILE" else ()
        lost = self._lost_on_the_way_back(subgraph, node)
        self.hazards += lost
        suffered = next((hazard for hazard in lost if not ran or hazard.tensor.subgraph in ran), None)
        return self._read_all(carried, number) or (spoiled_by if ran else call.spoiled_by) or suffered

    def _lost_on_the_way_back(self, subgraph: int, node: Node) -> list[Hazard]:
        """The results that never reach the caller, though no offset is to blame."""
        if not self.trace.settings.platform.lends_to_subgraphs or self.trace.settings.sharing in SAFE_SHARING:
            return []
        find = self._passed_late if node.op == "WHILE" else self._not_passed
        return list(find(subgraph, node))

    def _loss(self, kind: str, result: TensorId, other: TensorId) -> Hazard:
        nowhere = Place(self.state.arena_of(result.subgraph), 0, 0, result, self._step)
        return Hazard(kind, result, self._step, None, nowhere, None, Write(other, self._step, None, None))

    def _passed_late(self, subgraph: int, node: Node) -> Iterator[Hazard]:
        """LiteRT copies a body's results over its inputs in order. One that is an earlier input is gone by its turn."""
        callee, graphs = node.options["body_subgraph_index"], self.trace.model.subgraphs
        body = graphs[callee]
        for later, result in enumerate(body.outputs):
            if result not in body.inputs[:later] or body.tensors[result].type in HANDLES:
                continue
            usurper = body.outputs[body.inputs.index(result)]
            is_wanted = _is_read(body, body.inputs[later]) or _is_read(graphs[subgraph], node.outputs[later])
            if usurper != result and is_wanted:
                yield self._loss("loop value lost", TensorId(callee, result), TensorId(callee, usurper))

    def _not_passed(self, subgraph: int, node: Node) -> Iterator[Hazard]:
        """A branch's nodes write straight into the caller's outputs: each into one, and only if it computes then."""
        graphs, tensors, outputs = self.trace.model.subgraphs, self.state.tensors, ids_in(subgraph, node.outputs)
        if any(tensors[id].kind is Kind.DYNAMIC for id in outputs):  # then all results are copied
            return
        for callee in node.callees:
            results = ids_in(callee, graphs[callee].outputs)
            computed = {id for each in graphs[callee].nodes for id in ids_in(callee, each.outputs)}
            for position, (result, output) in enumerate(zip(results, outputs, strict=False)):
                is_lost = result in results[position + 1 :] or tensors[result].kind in COMPUTED_ONCE
                if is_lost and result in computed and _is_read(graphs[subgraph], output.index):
                    yield self._loss("result lost", result, output)

    def _only_renames(self, subgraph: int, node: Node) -> bool:
        rule = self.trace.overlaps.get(node.op)
        if rule is None or rule.writes or not node.inputs or len(node.outputs) != 1:
            return False
        return self._is_sound(node, TensorId(subgraph, node.inputs[0]), TensorId(subgraph, node.outputs[0]))

    def _rename(self, input: TensorId, output: TensorId, node: int) -> None:
        write = self.latest.get(input)
        if write is None or write.overwritten_by:  # the bytes stay whoever's they are now
            write = Write(output, self._step, node, self._place(output), spoiled_by=self.hazards[-1])
        self.latest[output] = write

    def _is_sound(self, node: Node, input: TensorId, output: TensorId) -> bool:
        """Whether `output` lies exactly on `input`, or on Micro leads it, in an operator that can bear that."""
        here, there = self._place(input), self._place(output)
        if not (here and there and here.arena == there.arena):
            return False
        if isinstance(node.stored, tuple) and self.trace.settings.delegate == "xnnpack":
            graph, is_on_it = self.trace.model.stored.subgraphs[input.subgraph], here.offset == there.offset
            return is_on_it and bears_one_buffer(graph, node.stored, input.index, output.index)
        if node.outputs[:1] != (output.index,):
            return False
        states, rule, lead = self.state.tensors, self.trace.overlaps.get(node.op), here.offset - there.offset
        positions = [position for position, index in enumerate(node.inputs) if index == input.index]
        if not lead and positions and all(may_overlap(rule, at, states[input], states[output]) for at in positions):
            return True
        overlaps = overlaps_in(self.trace, output.subgraph)
        return bool(overlaps and positions and overlaps.leads_safely(node, input.index, lead))

    def _nested_inputs(self, subgraph: int, node: Node) -> list[Place]:
        """Those whose bytes a SLICE or a CONCATENATION copies onto themselves."""
        overlaps = node.outputs and overlaps_in(self.trace, subgraph)
        if not (overlaps and (y := self._place(TensorId(subgraph, node.outputs[0])))):
            return []
        places = {id.index: self._place(id) for id in ids_in(subgraph, node.inputs)}
        near = {index: x for index, x in places.items() if x and x.offset < y.end and y.offset < x.end}
        return [x for index, x in near.items() if overlaps.is_nested(node, index, x.offset - y.offset)]

    def _read_all(self, tensors: Iterable[TensorId], node: int | None, kind: str = "overwritten") -> Hazard | None:
        """Returns a bad read that any of these values suffers or descends from."""
        found = [hazard for id in dict.fromkeys(tensors) if (hazard := self._read(id, node, kind))]
        return min(found, key=lambda hazard: hazard.step) if found else None

    def _read(self, id: TensorId, node: int | None, kind: str) -> Hazard | None:
        place, wanted = self._place(id), self.latest.get(id)
        if place is None:
            return wanted.spoiled_by if wanted else None
        if wanted is None or wanted.place is None or wanted.place.offset != place.offset:
            self.hazards.append(Hazard("never written", id, self._step, node, place, None, None))
        elif wanted.overwritten_by:
            self.hazards.append(Hazard(kind, id, self._step, node, place, wanted, wanted.overwritten_by))
        else:
            return wanted.spoiled_by
        return self.hazards[-1]

    def _write_all(
        self,
        ids: Iterable[TensorId],
        node: int | None,
        spoiled_by: Hazard | None = None,
        unchanged: Sequence[Place] = (),
    ) -> list[Write]:
        writes = [Write(id, self._step, node, self._place(id), spoiled_by) for id in ids]
        for write in writes:
            self._shadow.store(write, unchanged if write is writes[-1] else ())
            self.latest[write.tensor] = write
        return writes

    def _place(self, id: TensorId) -> Place | None:
        if id not in self._places:
            self._places[id] = self._find_place(id)
        return self._places[id]

    def _find_place(self, id: TensorId) -> Place | None:
        tensor = self.state.tensors[id]
        if tensor.kind is Kind.CUSTOM and id in self._buffers and tensor.bytes:
            return Place(~self._buffers[id], 0, tensor.bytes, id, self._decided[id])
        if tensor.kind is not Kind.ARENA or not tensor.bytes:
            return None
        holder = self.state.holder(id)
        if (offset := self.state.tensors[holder].offset) is None:
            return None
        arena = self.state.arena_of(id.subgraph)
        return Place(arena, offset, offset + tensor.bytes, holder, self._decided.get(holder, self.trace.allocated))


def overlaps_in(trace: Trace, subgraph: int) -> "Overlaps | None":
    """Only Micro's kernels have a known order of reads."""
    if not trace.settings.platform.reads_offline_plan:
        return None
    from arenalab.micro.planning.overlap import Overlaps  # a plan for LiteRT loads none of Micro
    from arenalab.micro.targets.catalog import target_of

    return Overlaps(trace.model.subgraphs[subgraph].tensors, target_of(trace.settings))


def _is_read(graph: SubgraphSpec, index: int) -> bool:
    return index in graph.outputs or any(index in node.inputs for node in graph.nodes)
