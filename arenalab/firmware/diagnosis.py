"""What a line in a board's log means for this model, and what to change."""

import re
from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any

from typing_extensions import Unpack

from arenalab.analysis.plans.card import BAD, NEUTRAL, card
from arenalab.analysis.plans.micro_plan import MicroPlan
from arenalab.analysis.record.recording import record_with
from arenalab.common.arguments import checked
from arenalab.common.errors import UsageError
from arenalab.common.wording import count, listing, printable, size
from arenalab.firmware.failures import Asked, first_to_fail
from arenalab.firmware.resolver import registrations
from arenalab.graph.loading import ModelLike, load
from arenalab.graph.model import Model
from arenalab.micro.allocator import ALIGNMENT
from arenalab.micro.operators.resource_variables import slots_needed
from arenalab.micro.targets.catalog import TARGETS
from arenalab.micro.targets.reference import PYTHON
from arenalab.options import Options
from arenalab.settings import Settings
from arenalab.trace.words import Region

FORMAT_VERSION = 1  # of `to_dict`
NUMBER = r"(\d{1,20})"
FIGURES = rf"Requested:? {NUMBER},? available:? {NUMBER}"


@dataclass(frozen=True, repr=False)
class Diagnosis:
    cause: str
    cure: str
    arena_bytes: int | None = None  # the size to use, if that is the matter
    is_confirmed: bool = True  # whether this model fails so on this target

    def __repr__(self) -> str:
        return f"{self.cause}\n{self.cure}"

    def _repr_html_(self) -> str:
        return card(repr(self), [], NEUTRAL if self.is_confirmed else BAD)

    def to_dict(self) -> dict[str, Any]:
        return {"format_version": FORMAT_VERSION, **asdict(self)}


@checked
def diagnose(model: ModelLike, log: str, **options: Unpack[Options]) -> Diagnosis:
    """Explain the first of Micro's errors in `log`. Give the `target` and, if known, the `arena_size` that failed."""
    text = " ".join(log.split())  # a terminal may have wrapped it
    matches = [(match, explain) for pattern, explain in ERRORS.items() if (match := re.search(pattern, text, re.I))]
    if not matches:
        raise UsageError(
            'That holds no error of Micro\'s. Paste the lines above "AllocateTensors() failed", such as "Failed to '
            'resize buffer". If there are none, build without TF_LITE_STRIP_ERROR_STRINGS, and check DebugLog().'
        )
    match, explain = min(matches, key=lambda pair: pair[0].start())
    settings = Settings().but(**options | {"runtime": "micro"})
    return explain(_Reader(load(model), settings, text), *(int(g) if g.isdecimal() else g for g in match.groups()))


class _Reader:
    def __init__(self, model: Model, settings: Settings, log: str) -> None:
        self.model, self.given, self.log = model, settings, log
        slots = max(settings.resource_variables or 0, slots_needed(model))
        self.plan = self.planned(resource_variables=slots)

    def planned(self, **changes: Any) -> MicroPlan:
        """With room for everything."""
        roomy = {"arena_size": None, "budget": None, "variable_arena": self.given.variable_arena and "auto"}
        return MicroPlan(record_with(self.model, self.given.but(**roomy | changes), invocations=0, inspects=False))

    # The arena is too small

    def head(self, requested: int, available: int) -> Diagnosis:
        return self.failed(Region.HEAD, requested, available) or self.other_head(requested, available)

    def tail(self, requested: int, available: int) -> Diagnosis:
        records = self.plan.target.records
        if self.given.variable_arena and requested == records.variable_slot * self.plan.table_slots:
            cause = (
                f"The table of {count(self.plan.table_slots, 'slot')} for the variables does not fit in its own arena."
            )
            return Diagnosis(cause, f"Give that arena {size(self.plan.variable_arena_bytes)}. {self.use().cure}")
        return self.failed(Region.TAIL, requested, available) or self.unmatched(f"{size(requested)} of the tail")

    def temporary(self, *_: int) -> Diagnosis:
        what = "the descriptions of a node's tensors, or the table of lifetimes"
        return self.use(f"The request that failed is for {what}. They are needed only while allocating.")

    def overwritten(self) -> Diagnosis:
        cause = "The tail has grown into the descriptions of a node's tensors, which Micro does not check."
        return self.use(cause, note="If it has that much, a kernel of your own does not free a temporary tensor.")

    def planner(self, most: int) -> Diagnosis:
        row = size(self.plan.target.records.planner_row)
        what = f"the planner's own tables. They take {row} for each buffer, and there was room for only {most:,}"
        return self.use(f"The request that failed is for {what}. The model is fine: the arena is too small.")

    def failed(self, region: Region, requested: int, available: int) -> Diagnosis | None:
        missing = (requested - available) % 2**32  # `available` wraps if padding takes it below 0
        found = first_to_fail(self.plan.trace, region, requested, missing)
        if (node := re.search(rf"\(number {NUMBER}f?\) failed to prepare", self.log)) and not self.given.arena_size:
            # Micro goes on after a failure in Init, and then blames whichever node fails to prepare.
            blamed = [request for request in found if request.node == int(node[1]) or request.what == "kernel data"]
            found = {request: found[request] for request in blamed} or found
        if not found or not missing:
            return None
        arenas = {request: max(sizes, key=lambda bytes: bytes & -bytes) for request, sizes in found.items()}  # roundest
        if yours := self.given.arena_size:
            nearest = min(arenas, key=lambda request: min(abs(yours - bytes) for bytes in found[request]))
            arenas = {nearest: min(found[nearest], key=lambda bytes: abs(yours - bytes))}
        if len(arenas) > 1:
            suspects = listing((f"the {self.label(request)}" for request in arenas), most=3)
            cause = f"The request for {size(requested)} that failed is one of these: {suspects}."
            return self.use(f"{cause} To tell which, give the arena_size (--arena-size) that failed.")
        [(request, arena)] = arenas.items()
        cause = f"The request that failed is {size(requested)} in the {region} for the {self.label(request)}."
        return self.allowing_for_the_arena(f"{cause} It lacks {size(missing)}", arena)

    def allowing_for_the_arena(self, cause: str, arena: int) -> Diagnosis:
        """If the real arena was larger than the one that fails so, the firmware keeps more in it than is known here."""
        yours = self.given.arena_size
        more = "such as a larger table of variables (--resource-variables), another model or a recording allocator"
        if not yours:
            otherwise = f"If yours was larger, add the difference: the firmware keeps more in it, {more}."
            return self.use(f"{cause}, as it does in an arena of about {size(arena)}.", note=otherwise)
        if abs(yours - arena) < ALIGNMENT:
            return self.use(f"{cause}, as it does in your arena of {size(yours)}.", extra=max(yours - arena, 0))
        cause = f"{cause}, as it would in an arena of about {size(arena)}, but yours has {size(yours)}."
        if yours < arena:
            return self.use(f"{cause} So the firmware keeps less in the tail than is counted here.", is_confirmed=False)
        return self.use(f"{cause} So the firmware keeps more in it, {more}.", extra=yours - arena + ALIGNMENT)

    def other_head(self, requested: int, available: int) -> Diagnosis:
        """The head's size tells one library of kernels from another."""
        if requested >= 2**31:
            cause = f"A request for {size(requested)} is a negative size that has wrapped."
            return Diagnosis(cause, "Convert the model with fixed shapes.", is_confirmed=False)
        slots = self.plan.table_slots
        plans = [self.planned(target=name, resource_variables=slots) for name in TARGETS]
        alike = [plan for plan in plans if plan.head_bytes == requested and plan.runs]
        cause = f"On {self.target} the head of this model takes {size(self.plan.head_bytes)}, not {size(requested)}."
        if alike and requested != self.plan.head_bytes:
            sizes = listing((f"{size(plan.smallest_arena_bytes)} on {plan.target.name}" for plan in alike), len(alike))
            most = max(plan.smallest_arena_bytes for plan in alike)
            return Diagnosis(
                f"{cause} It does on another target.", f"Give the arena {sizes}.", most, is_confirmed=False
            )
        tail = max(self.plan.tail_bytes, (self.given.arena_size or 0) - available + self.after_the_head)
        cause = cause if requested != self.plan.head_bytes else "The head does not fit, but the tail is not as planned."
        cause += " The log is of another model, or of other kernels or versions."
        cure = f"Try {size(requested + tail + ALIGNMENT)}, which is that head and the tail. It is only an estimate."
        return Diagnosis(cause, cure, requested + tail + ALIGNMENT, is_confirmed=False)

    def unmatched(self, request: str) -> Diagnosis:
        cause = f"On {self.target} no request of this model's for {request} fails so. Check the target and the table"
        return self.use(f"{cause} of variables (--resource-variables).", is_confirmed=False)

    def use(self, cause: str = "", note: str = "", extra: int = 0, is_confirmed: bool = True) -> Diagnosis:
        if not self.plan.runs:
            return Diagnosis(cause, f"A larger arena will not help. {self.plan.verdict}", None, is_confirmed)
        bytes = self.plan.smallest_arena_bytes + extra
        cure = f"Give the arena {'at least ' if self.plan.is_lower_bound else ''}{size(bytes)}, aligned to 16."
        lines = [f"{cure} {note}".rstrip(), *(obstacle.text for obstacle in self.plan.obstacles), self.plan.holds_for]
        return Diagnosis(cause, "\n".join(lines), bytes, is_confirmed)

    # Something else is missing

    def no_table(self) -> Diagnosis:
        return self.table("The model has resource variables, and the interpreter was given no table for them.", 0)

    def table_full(self, slots: int) -> Diagnosis:
        return self.table(f"The table of resource variables is full, with {count(slots, 'slot')}.", slots)

    def table(self, cause: str, slots: int) -> Diagnosis:
        needed = self.plan.resource_variables
        if slots >= needed:
            cause += f" But this model has {count(needed, 'variable')}."
            return Diagnosis(cause, "Check the model, and give each model a table of its own.", is_confirmed=False)
        create = f"Pass MicroResourceVariables::Create(allocator, {self.plan.table_slots}) to the interpreter."
        sized = self.use()
        return Diagnosis(cause, f"{create} {sized.cure}", sized.arena_bytes)

    def no_kernel(self, op: str = "") -> Diagnosis:
        wanted = registrations(self.model)
        calls = [f"{each.method}()" if each.method else f"AddCustom() for {printable(each.op)}" for each in wanted]
        lacking = {"": "The resolver is too small.", "CUSTOM": "The resolver lacks a custom operator."}
        cause = lacking.get(op, f"The resolver lacks {op}.")
        if op not in lacking and op not in (each.op for each in wanted):
            return Diagnosis(f"{cause} But this model does not use it.", "Check the model.", is_confirmed=False)
        if not self.plan.runs:
            return Diagnosis(cause, repr(self.plan.verdict))
        resolver = f"Declare a MicroMutableOpResolver<{len(calls)}> and call {listing(calls, len(calls))}."
        return Diagnosis(cause, f"{resolver} `arenalab firmware` writes that.")

    def node_failed(self, op: str, node: int) -> Diagnosis:
        cause = f"The kernel of node {node} ({op}) gave up."
        if not self.plan.runs:
            return Diagnosis(cause, repr(self.plan.verdict))
        return self.use(f"{cause} On {self.target} it should not, unless its memory ran out.", is_confirmed=False)

    @property
    def target(self) -> str:
        return "the Python package" if self.plan.target is PYTHON else printable(self.plan.target.name)

    @property
    def after_the_head(self) -> int:
        """At most this much goes to the tail once the head is reserved."""
        records = (item for item in self.plan.tail if item.what in ("input records", "output records"))
        return sum(item.bytes for item in records) + 2 * ALIGNMENT

    def label(self, request: Asked) -> str:
        if request.node is None:
            return request.what
        return f"{request.what} of {self.plan.trace.node_label(request.subgraph, request.node)}"


ERRORS: dict[str, Callable[..., Diagnosis]] = {
    rf"Failed to resize buffer\.? {FIGURES}": _Reader.head,
    rf"Arena size is too small for \w+ buffers\.? Needed {NUMBER} but only {NUMBER}": _Reader.head,  # older versions
    rf"Failed to allocate (?:tail )?memory\.? {FIGURES}": _Reader.tail,
    r"Failed to allocate temp\.? memory": _Reader.temporary,
    r"All temp buffers must be freed": _Reader.overwritten,
    rf"Too many buffers \(max is {NUMBER}": _Reader.planner,
    r"requires resource variables": _Reader.no_table,
    rf"Maximum resource variable count \({NUMBER}": _Reader.table_full,
    r"(?:find op for builtin opcode '|registration from op code )([A-Z]\w{0,60})": _Reader.no_kernel,
    r"resolver size is too ?small": _Reader.no_kernel,
    rf"Node ([A-Z][\w-]{{0,60}}) \(number {NUMBER}f?\) failed to": _Reader.node_failed,
}
