"""The C++ that loads models on a board, with arenas of the size that this very code needs."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import jinja2
from typing_extensions import Unpack

from arenalab.analysis.plans.card import BAD, NEUTRAL, card
from arenalab.analysis.plans.micro_plan import MicroPlan
from arenalab.analysis.plans.several import Models, SeveralPlans, plan_several
from arenalab.analysis.plans.verdict import Outcome, Verdict
from arenalab.common.arguments import checked
from arenalab.common.errors import UnsupportedError, UsageError
from arenalab.common.obstacle import Obstacle, Weight, weighing
from arenalab.common.wording import printable
from arenalab.firmware import cpp
from arenalab.firmware.folder import Generated, write_generated
from arenalab.firmware.resolver import registrations
from arenalab.graph.c_writer import c_array_pieces
from arenalab.graph.flatbuffer.writer import flatbuffer
from arenalab.graph.loading import ModelLike
from arenalab.options import FirmwareOptions

OPTIONS = tuple(FirmwareOptions.__annotations__)

TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("arenalab.firmware"),
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    keep_trailing_newline=True,
)
TEMPLATES.filters |= {"comment": cpp.comment, "string": cpp.string, "float32": cpp.float32, "element": cpp.element}


class DoesNotRun(UnsupportedError):
    """No source could make this model run there."""


@dataclass(frozen=True, repr=False)
class Firmware:
    plan: MicroPlan | SeveralPlans
    files: Sequence[Path]
    steps: Sequence[str]  # what is left for the user to do

    @property
    def verdict(self) -> Verdict:
        return self.plan.verdict

    def __repr__(self) -> str:
        files = "\n".join(["Wrote:", *(f"  {printable(str(path))}" for path in self.files)])
        head = self.plan if isinstance(self.plan, SeveralPlans) else self.verdict
        return "\n\n".join([repr(head), files, "\n".join(self.steps)])

    def _repr_html_(self) -> str:
        return card(repr(self), [], NEUTRAL if self.verdict else BAD)


@checked
def to_firmware(
    models: ModelLike | Models,
    folder: str | os.PathLike[str],
    *,
    name: str | None = None,
    shared: bool = False,
    overwrite: bool = False,
    **options: Unpack[FirmwareOptions],
) -> Firmware:
    """Write the source that loads a model, or a list of them, on a `target`.

    A model's files and namespace are called `NAME_model`, for its file or for `name`. With `shared`, all use one
    arena, which is called `NAME_arena`. A file that was edited, or that was not written here, needs `overwrite`.
    """
    _check(options)
    found = plan_several(models if isinstance(models, list | tuple) else [models], shared, **options)
    is_lone = len(found.plans) == 1 and not shared
    if name is not None and not (is_lone or shared):
        raise UsageError("One name cannot serve several models. Rename their files, or leave it out.")
    plan = found.plans[0] if is_lone else found
    if plan.verdict.outcome is Outcome.DOES_NOT_RUN:
        raise DoesNotRun(f"{plan.verdict}\nNothing was written.")

    wanted = [name] if name and is_lone else [_stem(each.trace.model.name) for each in found.plans]
    names = _names(wanted, "model")
    arena = _names([name or "shared"], "arena")[0] if shared else None
    texts = list(_shared_files(found, arena, names)) if arena else []
    for each, its_name, owner in zip(found.plans, names, wanted, strict=True):
        texts += [file._replace(owner=owner) for file in _model_files(each, its_name, arena)]
    sources = [source for each in found.plans for source in each.trace.model.origin.sources]
    files = write_generated(folder, texts, sources, overwrite)
    return Firmware(plan, list(files.values()), list(_steps(found, names, arena)))


def _check(options: FirmwareOptions) -> None:
    if unknown := sorted(options.keys() - OPTIONS):
        raise UsageError(f"Firmware does not take {unknown[0]!r}. Its options are {', '.join(OPTIONS)}.")
    if options.get("target") is None:
        raise UsageError(
            'The arena\'s size depends on the board. Give a target, such as target="cortex-m4" (--target).'
        )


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


def _model_files(plan: MicroPlan, name: str, shared: str | None) -> Iterator[Generated]:
    model = plan.trace.model
    facts = {
        **_arena(name, plan.smallest_arena_bytes, plan.holds_for, plan.obstacles),
        "shared": shared,
        "slots": plan.table_slots,
        "variable_arena_bytes": plan.variable_arena_bytes,
        "registrations": registrations(model),
        "inputs": [model.main.tensors[index] for index in model.main.inputs],
        "outputs": [model.main.tensors[index] for index in model.main.outputs],
        "elements": cpp.ELEMENTS,
    }
    yield from _rendered("model", name, facts)
    yield Generated(f"{name}_data.cpp", partial(c_array_pieces, flatbuffer(model), f"{name}_data"))


def _shared_files(found: SeveralPlans, name: str, members: list[str]) -> Iterator[Generated]:
    holds_for = f"{found.plans[0].holds_for} The sum for several models is derived, not measured."
    facts = _arena(name, found.shared_arena_bytes, holds_for, found.obstacles)
    return _rendered("shared", name, facts | {"members": members})


def _arena(name: str, bytes: int, holds_for: str, obstacles: list[Obstacle]) -> dict[str, Any]:
    unknown = [obstacle.text for obstacle in weighing(obstacles, Weight.UNSURE, Weight.UNCOUNTED)]
    holds_for = f"{'A lower bound' if unknown else 'The smallest arena that works'}. {' '.join(holds_for.split())}"
    return {"name": name, "arena_bytes": bytes, "holds_for": holds_for, "unknown": unknown}


def _rendered(template: str, name: str, facts: dict[str, Any]) -> Iterator[Generated]:
    for suffix in ("h", "cpp"):
        text = TEMPLATES.get_template(f"{template}.{suffix}.jinja").render(facts)
        yield Generated(f"{name}.{suffix}", partial(list, [text.encode()]))


def _steps(found: SeveralPlans, names: list[str], arena: str | None) -> Iterator[str]:
    entries = [arena] if arena else names
    yield "Add the .cpp files to your build. " + " ".join(f"Include {e}.h and call {e}::Setup()." for e in entries)
    for plan, name in zip(found.plans, names, strict=True):
        for each in registrations(plan.trace.model):
            if not each.method:
                yield f"Define {name}::{each.function}(), the kernel of the custom operator {printable(each.op)}."
        if weighing(plan.obstacles, Weight.UNSURE, Weight.UNCOUNTED):
            yield f"The arena's size is a lower bound: define {(arena or name).upper()}_EXTRA_BYTES as what it lacks."
