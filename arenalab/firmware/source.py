"""The C++ that loads models on a board, with arenas of the size that this very code needs."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from typing_extensions import Unpack

from arenalab.analysis.plans.card import BAD, NEUTRAL, card
from arenalab.analysis.plans.micro_plan import MicroPlan
from arenalab.analysis.plans.several import Models, SeveralPlans, plan_several
from arenalab.analysis.plans.verdict import Outcome, Verdict
from arenalab.analysis.record.inputs import Inputs
from arenalab.common.arguments import Bytes, checked, shown
from arenalab.common.errors import UnsupportedError, UsageError
from arenalab.common.obstacle import Obstacle, Weight
from arenalab.common.wording import listing, printable, size
from arenalab.firmware import cpp, rendering
from arenalab.firmware.arena import PSRAM, Home, SourceArena, arenas_for, as_the_sdk_has_it, has_psram_heap
from arenalab.firmware.folder import write_generated
from arenalab.firmware.resolver import registrations
from arenalab.firmware.self_test import SelfTest, self_test
from arenalab.graph.edited import sizing_obstacles
from arenalab.graph.loading import ModelLike
from arenalab.micro.allocator import ALIGNMENT
from arenalab.micro.planning.overlap import has_overlaps
from arenalab.micro.targets import catalog, esp_nn
from arenalab.micro.targets.sdks.esphome import ESPHOME
from arenalab.micro.targets.target import Target
from arenalab.options import FirmwareOptions

OPTIONS = tuple(FirmwareOptions.__annotations__)


class DoesNotRun(UnsupportedError):
    """No source could make this model run there, or give the right outputs."""


@dataclass(frozen=True, repr=False)
class Firmware:
    plan: MicroPlan | SeveralPlans
    verdict: Verdict  # the plan's, unless the margin or the chip's RAM overturns it
    files: Sequence[Path]
    steps: Sequence[str]  # what is left for the user to do

    def __repr__(self) -> str:
        files = "\n".join(["Wrote:", *(f"  {printable(str(path))}" for path in self.files)]) if self.files else ""
        head = self.plan if isinstance(self.plan, SeveralPlans) and self.verdict == self.plan.verdict else self.verdict
        return "\n\n".join(filter(None, [repr(head), files, "\n".join(self.steps)]))

    def _repr_html_(self) -> str:
        return card(repr(self), [], NEUTRAL if self.verdict else BAD)


@checked
def to_firmware(
    models: ModelLike | Models,
    folder: str | os.PathLike[str],
    *,
    name: str | None = None,
    shared: bool = False,
    margin: Bytes = 0,
    section: str | None = None,
    inputs: Inputs = None,
    overwrite: bool = False,
    **options: Unpack[FirmwareOptions],
) -> Firmware:
    """Write the source that loads a model, or a list of them, on a `target`, with the build files of its SDK.

    A model's files and namespace are called `NAME_model`, for its file or for `name`. With `shared`, all use one
    arena, which is called `NAME_arena`. Each arena gets `margin` more bytes, and lies in the linker's `section`, or in
    "psram". `SelfTest()` runs `inputs`. A file that was edited, or that was not written here, needs `overwrite`.
    """
    target = _target(options, section)
    if section:  # which may lie in any RAM, on the chip or off it
        options["target"] = replace(target, chip=None)
    found = plan_several(models if isinstance(models, list | tuple) else [models], shared, **as_the_sdk_has_it(options))
    is_lone = len(found.plans) == 1 and not shared
    if name is not None and not (is_lone or shared):
        raise UsageError("One name cannot serve several models. Rename their files, or leave it out.")
    if inputs is not None and len(found.plans) > 1:
        raise UsageError("One input cannot serve several models. Write each alone, or leave it out.")
    plan = found.plans[0] if is_lone else found
    if plan.verdict.outcome is Outcome.DOES_NOT_RUN:
        raise DoesNotRun(f"{plan.verdict}\nNothing was written.")
    for model in (each.outline.model for each in found.plans):
        for obstacle in sizing_obstacles(model):
            raise DoesNotRun(f"{printable(model.name)} cannot go on a board. {obstacle}\nNothing was written.")
    if target.sdk is ESPHOME:
        return Firmware(plan, _verdict(plan, margin * len(found.plans), []), [], _manifests(found, margin))

    wanted = [name] if name and is_lone else [_stem(each.trace.model.name) for each in found.plans]
    plans = dict(zip(_names(wanted, "model"), found.plans, strict=True))
    groups = {_names([name or "shared"], "arena")[0]: plans} if shared else {n: {n: p} for n, p in plans.items()}
    arenas = list(arenas_for(groups, margin, section))
    tests, untested = _self_tests(plans, inputs)

    owners = dict(zip(plans, wanted, strict=True))
    files = [file._replace(owner=name or "shared") for file in rendering.shared_files(arenas[0])] if shared else []
    for arena in arenas:
        for member in arena.members:
            files += [f._replace(owner=owners[member]) for f in rendering.model_files(arena, member, tests.get(member))]
    files += rendering.build_files(arenas, list(tests))
    sources = [source for each in found.plans for source in each.trace.model.origin.sources]
    written = write_generated(folder, files, sources, overwrite)

    kept = [file.name for file in files if file not in written]
    steps = [*_building(arenas, kept), *(step for arena in arenas for step in _calling(arena, tests)), *untested]
    return Firmware(plan, _verdict(plan, margin * len(arenas), arenas), list(written.values()), steps)


def _target(options: FirmwareOptions, section: str | None) -> Target:
    if unknown := sorted(options.keys() - OPTIONS):
        raise UsageError(f"Firmware does not take {unknown[0]!r}. Its options are {', '.join(OPTIONS)}.")
    if options.get("target") is None:
        raise UsageError(
            'The arena\'s size depends on the board. Give a target, such as target="cortex-m4" (--target).'
        )
    target = catalog.target(options["target"], options.get("sdk"))
    if section is not None and not re.fullmatch(r"[\w.$-]+", section, re.ASCII):
        raise UsageError(f'{shown(section)} is not the name of a section. Give one such as ".dtcm", or "{PSRAM}".')
    if section == PSRAM and not has_psram_heap(target):
        raise UsageError(f"There is no heap in PSRAM on {target.title}. Give a section of your linker script.")
    return target


def _stem(name: str) -> str:
    """`kws` for kws.tflite and for bundle.task:kws.tflite."""
    return Path(name.rpartition(":")[2]).stem


def _names(wanted: Sequence[str], suffix: str) -> list[str]:
    """The suffix keeps a name from being a keyword or a macro. Some file systems ignore case."""
    names: list[str] = []
    for text in wanted:
        stem = cpp.identifier(text).lower().removesuffix(suffix).rstrip("_")
        stem = stem if stem[:1].isalpha() else f"my_{stem}".rstrip("_")
        numbered = (f"{stem}{number if number > 1 else ''}_{suffix}" for number in range(1, len(wanted) + 1))
        names.append(next(name for name in numbered if name not in names))
    return names


def _self_tests(plans: dict[str, MicroPlan], inputs: Inputs) -> tuple[dict[str, SelfTest], list[str]]:
    """By name, and why any model has none."""
    tests, reasons = {}, []
    for name, plan in plans.items():
        try:
            tests[name] = self_test(plan, inputs)
        except UnsupportedError as error:
            if inputs is not None:
                raise UsageError(f"SelfTest() cannot use those inputs, so nothing was written. {error}") from None
            reasons.append(f"{name} has no SelfTest(), as it was not run here. {error}")
    return tests, reasons


def _verdict(plan: MicroPlan | SeveralPlans, margins: int, arenas: Sequence[SourceArena]) -> Verdict:
    verdict, needed = plan.verdict, plan.needed_bytes + margins
    if verdict.outcome is Outcome.DOES_NOT_FIT:
        return verdict
    if verdict.budget_bytes and needed > verdict.budget_bytes:
        text = f"With the margin it takes {size(needed)}, which is over the budget of {size(verdict.budget_bytes)}."
        short = Obstacle(text, "Give a smaller margin.", Weight.TOO_LARGE)
    elif homeless := [arena for arena in arenas if arena.home is Home.CALLERS]:
        short = Obstacle(f"{_too_large(homeless[0])}.", "Shrink it with `arenalab optimize`.", Weight.TOO_LARGE)
    else:
        return verdict
    headline = f"The firmware does not fit: it needs {size(needed)}."
    return replace(verdict, outcome=Outcome.DOES_NOT_FIT, headline=headline, obstacles=(short,))


# What is left to do


def _manifests(found: SeveralPlans, margin: int) -> list[str]:
    lines = ["ESPHome loads a model itself, so nothing was written. It does not align the arena, which costs 16 B."]
    for plan in found.plans:
        entry = f'"tensor_arena_size": {plan.smallest_arena_bytes + margin + ALIGNMENT}'
        lines.append(f'In the manifest of {printable(plan.trace.model.name)}, under "micro", set {entry}.')
    return lines


def _building(arenas: Sequence[SourceArena], kept: Sequence[str]) -> Iterator[str]:
    target, scripts = arenas[0].target, listing([f"{arena.name}.cmake" for arena in arenas])
    if target.sdk.name == "arduino":
        yield "The folder is an Arduino library with an example. Put it in libraries/, beside Arduino_TensorFlowLite."
    elif target.sdk.name == "esp-idf":
        pin = f" It pins espressif/esp-nn to {esp_nn.VERSION}, as the size depends on that." * bool(target.library)
        yield f"The folder is an ESP-IDF component for your project's esp-tflite-micro. Put it in components/.{pin}"
    else:
        yield f"Include {scripts} in CMakeLists.txt and link the target of that name, or add the .cpp files to a build."
    if kept:
        yield f"The folder's own {listing(kept)} stayed. Write to an empty folder to see what to add there."
    free = [arena for arena in arenas if not any(has_overlaps(plan.trace.model) for plan in arena.members.values())]
    if len(free) < len(arenas):
        yield "The plan overlaps tensors for these kernels alone, so with another SDK or other kernels the build stops."
    for branch in dict.fromkeys(branch.refusal for arena in free for branch in arena.branches if branch.refusal):
        yield f"On another SDK, the build stops. {branch}"


def _calling(arena: SourceArena, tests: dict[str, SelfTest]) -> Iterator[str]:
    setup = f"{arena.name}::Setup({'buffer, size' if arena.home is Home.CALLERS else ''})"
    checks = listing([f"{name}::SelfTest()" for name in arena.members if name in tests])
    models = listing([printable(plan.trace.model.name) for plan in arena.members.values()])
    yield f"For {models}, include {arena.name}.h and call {setup}." + f" At first boot, call {checks}." * bool(checks)
    if arena.home is Home.PSRAM:
        why = "As asked" if arena.section else f"{_too_large(arena)}, so"
        yield f"{why} Setup() takes the arena from PSRAM. That needs a module that has some, and CONFIG_SPIRAM=y."
    if arena.home is Home.CALLERS:
        yield "No static array is written. For one in external RAM, name its section (--section)."
    for name, plan in arena.members.items():
        for each in registrations(plan.trace.model):
            if not each.method:
                yield f"Define {name}::{each.function}(), the kernel of the custom operator {printable(each.op)}."
    if arena.is_lower_bound:
        yield f"The arena's size is a lower bound: define {arena.name.upper()}_EXTRA_BYTES as what it lacks."


def _too_large(arena: SourceArena) -> str:
    chip = arena.target.chip
    assert chip
    room = f"the {size(chip.block_bytes)} that static arrays can take on the {chip.name}"
    return f"An arena of {size(arena.bytes)} has no room in {room}"
