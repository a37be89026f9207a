"""Micro's own errors, and those of the written source."""

import re

from arenalab.common.wording import count, listing, printable, size
from arenalab.firmware.logs.failures import first_to_fail
from arenalab.firmware.logs.reader import NUMBER, Diagnosis, Errors, Log
from arenalab.firmware.resolver import registrations
from arenalab.firmware.self_test import fingerprint
from arenalab.graph.model import TensorId
from arenalab.micro.allocator import ALIGNMENT
from arenalab.micro.targets.catalog import TARGETS, other_sdks
from arenalab.trace.micro_events import Demand, Use
from arenalab.trace.words import Section

FIGURES = rf"Requested:? {NUMBER},? available:? {NUMBER}"

# The arena is too small


def head(log: Log, requested: int, available: int) -> Diagnosis:
    return _failed(log, Section.HEAD, requested, available) or _other_head(log, requested, available)


def tail(log: Log, requested: int, available: int) -> Diagnosis:
    records = log.plan.target.records
    if log.given.variable_arena and requested == records.variable_slot * log.plan.table_slots:
        cause = f"The table of {count(log.plan.table_slots, 'slot')} for the variables does not fit in its own arena."
        return Diagnosis(cause, f"Give that arena {size(log.plan.variable_arena_bytes)}. {log.use().cure}")
    return _failed(log, Section.TAIL, requested, available) or _unmatched(log, f"{size(requested)} of the tail")


def too_small(log: Log) -> Diagnosis:
    return log.use("The arena is too small.")


def temporary(log: Log, *_: int) -> Diagnosis:
    what = "the descriptions of a node's tensors, or the table of lifetimes"
    return log.use(f"The request that failed is for {what}. They are needed only while allocating.")


def overwritten(log: Log) -> Diagnosis:
    cause = "The tail has grown into the descriptions of a node's tensors, which Micro does not check."
    return log.use(cause, note="If it has that much, a kernel of your own does not free a temporary tensor.")


def planner(log: Log, most: int) -> Diagnosis:
    row = size(log.plan.target.records.planner_row)
    what = f"the planner's own tables. They take {row} for each buffer, and there was room for only {most:,}"
    return log.use(f"The request that failed is for {what}. The model is fine: the arena is too small.")


def _failed(log: Log, region: Section, requested: int, available: int) -> Diagnosis | None:
    missing = (requested - available) % 2**32  # `available` wraps if padding takes it below 0
    found = first_to_fail(log.plan.created.demands, region, requested, missing)
    if (node := re.search(rf"\(number {NUMBER}f?\) failed to prepare", log.text)) and not log.given.arena_size:
        # Micro goes on after a failure in Init, and then blames whichever node fails to prepare.
        blamed = [request for request in found if request.node == int(node[1]) or request.what is Use.KERNEL_DATA]
        found = {request: found[request] for request in blamed} or found
    if not found or not missing:
        return None
    arenas = {request: max(sizes, key=lambda bytes: bytes & -bytes) for request, sizes in found.items()}  # roundest
    if yours := log.given.arena_size:
        nearest = min(arenas, key=lambda request: min(abs(yours - bytes) for bytes in found[request]))
        arenas = {nearest: min(found[nearest], key=lambda bytes: abs(yours - bytes))}
    if len(arenas) > 1:
        suspects = listing((f"the {_label(log, request)}" for request in arenas), most=3)
        cause = f"The request for {size(requested)} that failed is one of these: {suspects}."
        return log.use(f"{cause} To tell which, give the arena_size (--arena-size) that failed.")
    [(request, arena)] = arenas.items()
    cause = f"The request that failed is {size(requested)} in the {region} for the {_label(log, request)}."
    return _allowing_for_the_arena(log, f"{cause} It lacks {size(missing)}", arena)


def _allowing_for_the_arena(log: Log, cause: str, arena: int) -> Diagnosis:
    """If the real arena was larger than the one that fails so, the firmware keeps more in it than is known here."""
    yours = log.given.arena_size
    more = "such as a larger table of variables (--resource-variables), another model or a recording allocator"
    if not yours:
        otherwise = f"If yours was larger, add the difference: the firmware keeps more in it, {more}."
        return log.use(f"{cause}, as it does in an arena of about {size(arena)}.", note=otherwise)
    if abs(yours - arena) < ALIGNMENT:
        return log.use(f"{cause}, as it does in your arena of {size(yours)}.", extra=max(yours - arena, 0))
    cause = f"{cause}, as it would in an arena of about {size(arena)}, but yours has {size(yours)}."
    if yours < arena:
        return log.use(f"{cause} So the firmware keeps less in the tail than is counted here.", is_confirmed=False)
    return log.use(f"{cause} So the firmware keeps more in it, {more}.", extra=yours - arena + ALIGNMENT)


def _other_head(log: Log, requested: int, available: int) -> Diagnosis:
    """The head's size tells one library of kernels from another."""
    if requested >= 2**31:
        cause = f"A request for {size(requested)} is a negative size that has wrapped."
        return Diagnosis(cause, "Convert the model with fixed shapes.", is_confirmed=False)
    plans = [log.planned(target=each, sdk=None) for each in (*other_sdks(log.plan.target), *TARGETS.values())]
    alike = [plan for plan in plans if plan.head_bytes == requested and plan.runs]
    cause = f"On {log.target} the head of this model takes {size(log.plan.head_bytes)}, not {size(requested)}."
    if alike and requested != log.plan.head_bytes:
        sizes = listing((f"{size(plan.smallest_arena_bytes)} on {plan.target.title}" for plan in alike), len(alike))
        most = max(plan.smallest_arena_bytes for plan in alike)
        return Diagnosis(
            f"{cause} The log matches another build.", f"Give the arena {sizes}.", most, is_confirmed=False
        )
    tail = max(log.plan.tail_bytes, (log.given.arena_size or 0) - available + _after_the_head(log))
    cause = cause if requested != log.plan.head_bytes else "The head does not fit, but the tail is not as planned."
    cause += " The log is of another model, or of other kernels or versions."
    cure = f"Try {size(requested + tail + ALIGNMENT)}, which is that head and the tail. It is only an estimate."
    return Diagnosis(cause, cure, requested + tail + ALIGNMENT, is_confirmed=False)


def _unmatched(log: Log, request: str) -> Diagnosis:
    cause = f"On {log.target} no request for {request} would fail in that way. Check the target and the table"
    return log.use(f"{cause} of variables (--resource-variables).", is_confirmed=False)


# Something else is missing


def no_table(log: Log) -> Diagnosis:
    return _table(log, "The model has resource variables, and the interpreter was given no table for them.", 0)


def table_full(log: Log, slots: int) -> Diagnosis:
    return _table(log, f"The table of resource variables is full, with {count(slots, 'slot')}.", slots)


def _table(log: Log, cause: str, slots: int) -> Diagnosis:
    needed = log.plan.resource_variables
    if slots >= needed:
        cause += f" But this model has {count(needed, 'variable')}."
        return Diagnosis(cause, "Check the model, and give each model a table of its own.", is_confirmed=False)
    create = f"Pass MicroResourceVariables::Create(allocator, {log.plan.table_slots}) to the interpreter."
    sized = log.use()
    return Diagnosis(cause, f"{create} {sized.cure}", sized.arena_bytes)


def no_kernel(log: Log, op: str = "") -> Diagnosis:
    wanted = registrations(log.model)
    calls = [f"{each.method}()" if each.method else f"AddCustom() for {printable(each.op)}" for each in wanted]
    lacking = {"": "The resolver is too small.", "CUSTOM": "The resolver lacks a custom operator."}
    cause = lacking.get(op, f"The resolver lacks {op}.")
    if op not in lacking and op not in (each.op for each in wanted):
        return Diagnosis(f"{cause} But this model does not use it.", "Check the model.", is_confirmed=False)
    if not log.plan.runs:
        return Diagnosis(cause, repr(log.plan.verdict))
    resolver = f"Declare a MicroMutableOpResolver<{len(calls)}> and call {listing(calls, len(calls))}."
    return Diagnosis(cause, f"{resolver} `arenalab firmware` writes that.")


def node_failed(log: Log, op: str, node: int) -> Diagnosis:
    cause = f"The kernel of node {node} ({op}) gave up."
    if not log.plan.runs:
        return Diagnosis(cause, repr(log.plan.verdict))
    return log.use(f"{cause} On {log.target} it should not, unless its memory ran out.", is_confirmed=False)


def refused(log: Log) -> Diagnosis:
    if not log.plan.runs:
        return Diagnosis("A kernel does not take its tensors' types.", repr(log.plan.verdict))
    cause = f"A kernel does not take its tensors' types, though on {log.target} all of this model's do."
    cure = "Check the target and the SDK, and that no operator is registered for another type alone."
    return Diagnosis(cause, cure, is_confirmed=False)


# The outputs are wrong


def self_test_failed(log: Log, whose: str) -> Diagnosis:
    line = rf"SelfTest of {fingerprint(log.model)} failed: (?:in run {NUMBER}, node {NUMBER})?"
    if not (found := re.search(line, log.text)):
        cause = f"That SelfTest() is of another model: its file's checksum is {whose}."
        return Diagnosis(cause, "Give the model that the source was written from.", is_confirmed=False)
    nodes, trace = log.model.main.nodes, log.plan.trace
    build = "\n".join(["Check that the board's build is the one that the source was written for.", *log.plan.notes()])
    if not found[2] or int(found[2]) >= len(nodes):
        return Diagnosis("No layer's checksum differs by much, but the outputs are not those expected.", build)
    run, node = int(found[1]), int(found[2])
    writes = listing(trace.labels[TensorId(0, index)] for index in nodes[node].outputs)
    cause = f"The first layer that differs is {trace.node_label(0, node)}, which writes {writes}."
    if run:
        cause += " The first run was right, so the fault is in the state that is carried over."
    if log.plan.obstacles:
        return Diagnosis(cause, "\n".join(map(str, log.plan.obstacles)))
    return Diagnosis(cause, f"Try that operator's reference kernel, to see if the library is at fault. {build}")


def _after_the_head(log: Log) -> int:
    """At most this much goes to the tail once the head is reserved."""
    records = (item for item in log.plan.tail if item.what in (Use.INPUTS, Use.OUTPUTS))
    return sum(item.bytes for item in records) + 2 * ALIGNMENT


def _label(log: Log, request: Demand) -> str:
    if request.node is None:
        return request.what
    return f"{request.what} of {log.plan.trace.node_label(request.subgraph, request.node)}"


ERRORS: Errors = {
    rf"Failed to resize buffer\.? {FIGURES}": head,
    rf"Arena size is too small for \w+ buffers\.? Needed {NUMBER} but only {NUMBER}": head,  # older versions
    rf"Failed to allocate (?:tail )?memory\.? {FIGURES}": tail,
    r"Failed to allocate temp\.? memory": temporary,
    r"All temp buffers must be freed": overwritten,
    rf"Too many buffers \(max is {NUMBER}": planner,
    r"requires resource variables": no_table,
    rf"Maximum resource variable count \({NUMBER}": table_full,
    r"(?:find op for builtin opcode '|registration from op code )([A-Z]\w{0,60})": no_kernel,
    r"resolver size is too ?small": no_kernel,
    r"Didn't find custom op for name": lambda log: no_kernel(log, "CUSTOM"),  # older versions
    rf"Node ([A-Z][\w-]{{0,60}}) \(number {NUMBER}f?\) failed to": node_failed,
    r"Hybrid models are not supported|Type \w+ \(\d+\) (?:is )?not (?:currently )?supported": refused,
    r"the buffer is smaller than kArenaSize|Failed to allocate tensors for the streaming model": too_small,
    r"SelfTest of (0x[0-9a-f]{8}) failed": self_test_failed,
}
