"""One build of Micro, as a value: the sizes of its records, and a row for each of its operators."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

from arenalab.common.arguments import Bytes, byte_count, checked
from arenalab.common.errors import UsageError
from arenalab.common.obstacle import Obstacle, Weight
from arenalab.common.wording import listing, printable, size
from arenalab.graph.model import Model
from arenalab.micro.allocator import Request
from arenalab.micro.operators.needs import Needs, Scratch
from arenalab.micro.operators.row import NO_OVERLAP, Row
from arenalab.micro.support.refusals import node_name
from arenalab.micro.targets.records import Records
from arenalab.runtime import cures
from arenalab.runtime.op import Op

Formula = Callable[[Op], int]  # the bytes that a node asks for
ModelRule = Callable[[Model], Iterable[Obstacle]]


class Chip(NamedTuple):
    """What is known of a chip that was named, or of that on a named board."""

    name: str
    ram_bytes: int  # all that is on the chip
    block_bytes: int  # the most of it that one array can take
    takes_psram: bool = False  # whether boards commonly add external RAM


@dataclass(frozen=True)
class Sdk:
    """One copy of Micro, and what source that is compiled against it must know."""

    name: str  # as the option `sdk` has it
    title: str
    builds: tuple[str, ...]  # the names of the targets that it can be built as. The first was measured
    difference: str = ""  # from upstream's, for a user who has not said which SDK
    adapt: Callable[["Target"], "Target"] = lambda target: target  # says how it differs from each of those
    has_static_memory: bool = True  # is built with TF_LITE_STATIC_MEMORY, which makes the records smaller
    cpp_standard: int = 17
    registration: str = "TFLMRegistration"  # the type that a Register_...() function returns
    reads_plan_by_subgraph: bool = True  # as against reading a stored plan from its start in every subgraph


_CORTEX_M = ("cortex-m-reference", "cortex-m0", "cortex-m4", "cortex-m55", "cortex-m55-size")
UPSTREAM = Sdk("upstream", "upstream's Micro", ("python", *_CORTEX_M, "esp32-reference"))
ESP_IDF = Sdk("esp-idf", "ESP-IDF's component", ("esp32-reference", "esp32", "esp32-s3"))


@checked
@dataclass(frozen=True, eq=False, repr=False)
class Target:
    name: str
    records: Records
    operators: Mapping[str, Row]
    kernels: str = "reference"  # whose they are, and how they were built
    versions: str = ""  # of the sources that the figures hold for
    evidence: str = ""  # how the figures were confirmed; empty if they were not
    boards: str = ""
    library: str = ""  # "cmsis-nn" or "esp-nn", if its kernels are a vendor's
    sdk: Sdk = UPSTREAM
    chip: Chip | None = None
    rules: tuple[ModelRule, ...] = ()  # what it refuses or gets wrong in a model as a whole

    def __repr__(self) -> str:
        return f"<Target {self.title}: {printable(self.kernels)} kernels>"

    @property
    def title(self) -> str:
        """Its name, and its SDK where that is not the one that goes without saying."""
        return printable(self.name) + ("" if self.sdk in (UPSTREAM, ESP_IDF) else f" with {self.sdk.title}")

    @property
    def pointer_bits(self) -> int:
        return 8 * self.records.pointer

    def beyond_its_memory(self, needed: int) -> Iterator[Obstacle]:
        if needed >= 1 << self.pointer_bits:
            yield Obstacle(f"It needs {size(needed)}, more than {self.pointer_bits}-bit pointers can reach.")
        elif self.chip and needed > self.chip.block_bytes:
            text = f"One array in the {self.chip.name}'s own RAM can take {size(self.chip.block_bytes)} at most."
            cure = "The arena must go in PSRAM, which your board must have."
            if not self.chip.takes_psram:
                cure = f'If the board has external RAM, give target="{self.name}" with sdk="{self.sdk.name}".'
            yield Obstacle(text, cure, Weight.NOTE)

    def chips_limit(self, needed: int) -> int | None:
        """A chip with no external RAM is a budget in itself, if the arena is larger."""
        chip = self.chip
        return chip.block_bytes if chip and not chip.takes_psram and needed > chip.block_bytes else None

    @cached_property
    def not_in_place(self) -> frozenset[str]:
        return frozenset(op for op, row in self.operators.items() if not row.in_place)

    @property
    def provenance(self) -> str:
        """What a figure for this target holds for, and how far it can be trusted."""
        evidence = self.evidence or "derived from rules that no real build has confirmed"
        return ", ".join(filter(None, [self.versions, evidence]))

    def derive(
        self,
        name: str,
        *,
        scratch: Mapping[str, Formula] = {},
        kernel_data: Mapping[str, Bytes] = {},
        refuses: Mapping[str, Callable[[Op], str | None]] = {},
        not_in_place: Sequence[str] = (),
    ) -> "Target":
        """A target of your own, which differs from this one in the kernels of some operators.

        `scratch` gives the bytes that a node asks for, in place of this target's scratch. `kernel_data` is what Init
        takes. `refuses` gives the reason why a node does not run, or None. `not_in_place` lists the kernels whose
        output must not lie on an input.
        """
        rows, own = dict(self.operators), sorted({*scratch, *kernel_data, *refuses, *not_in_place})
        if unknown := [printable(str(op)) for op in own if op not in rows]:
            raise UsageError(
                f"{printable(self.name)} has no {listing(unknown)}. Spell an operator as a model does, such as "
                "'CONV_2D'. For a custom one, register a kernel with @arenalab.kernel."
            )
        for op in own:
            row = rows[op]
            fields: dict[str, Any] = {"kernel_data": kernel_data.get(op, row.kernel_data)}
            if op in scratch or op in kernel_data:  # another kernel, whose order of reads is not known
                fields["order"] = lambda node, tensors: NO_OVERLAP
            if op in scratch:
                fields["needs"] = _with_scratch(row, scratch[op], printable(name))
            if op in refuses:
                fields["accepts"] = row.accepts._replace(rules=(*row.accepts.rules, _refusing(refuses[op])))
            rows[op] = row._replace(in_place=row.in_place and op not in not_in_place, **fields)
        kernels = f"{self.kernels} and your own {listing(own)}" if own else self.kernels
        return replace(self, name=name, operators=rows, kernels=kernels, evidence="", boards="")


def _with_scratch(row: Row, formula: Formula, name: str) -> Callable[[Op, Records], Needs]:
    def needs(op: Op, records: Records) -> Needs:
        yield from (need for need in row.needs(op, records) if isinstance(need, Request))
        if bytes := byte_count(0).read(f"The scratch of {node_name(op)} on {name}", formula(op)):
            yield Scratch("scratch", bytes, "uint8", f"whatever its kernel on {name} works in")

    return needs


def _refusing(reason: Callable[[Op], str | None]) -> Callable[[Op], Any]:
    def rule(op: Op) -> Any:
        if text := reason(op):
            yield Obstacle(f"no such {op.name}. {str(text).rstrip('.')}", cures.REWRITE)

    return rule
