"""From arenas and their models to the files of a folder that drops into the SDK's build."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import jinja2

from arenalab.firmware import cpp
from arenalab.firmware.arena import IS_BUILT_WITH, Home, SourceArena, has_kernels_of
from arenalab.firmware.folder import Generated
from arenalab.firmware.resolver import NARROW, registrations
from arenalab.firmware.self_test import SelfTest, fingerprint
from arenalab.graph.c_writer import c_array_pieces
from arenalab.graph.flatbuffer.writer import flatbuffer
from arenalab.micro.planning.overlap import has_overlaps
from arenalab.micro.targets import esp_nn

FILTERS = (cpp.comment, cpp.message, cpp.string, cpp.float32, cpp.element, cpp.listed)
TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("arenalab.firmware"),
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    keep_trailing_newline=True,
)
TEMPLATES.filters |= {each.__name__: each for each in FILTERS}
TEMPLATES.globals |= {"Home": Home, "elements": cpp.ELEMENTS, "narrow": NARROW, "is_built_with": IS_BUILT_WITH}


def model_files(arena: SourceArena, name: str, test: SelfTest | None) -> Iterator[Generated]:
    plan, position = arena.members[name], list(arena.members).index(name)
    model = plan.trace.model
    facts = _about(arena) | {
        "name": name,
        "shared": arena.name != name,
        "slots": plan.table_slots,
        "variable_arena_bytes": max(each.variable_arenas[position] for each in arena.branches if not each.refusal),
        "registrations": registrations(model, by_type=plan.target.library == "cmsis-nn"),
        "inputs": [model.main.tensors[index] for index in model.main.inputs],
        "outputs": [model.main.tensors[index] for index in model.main.outputs],
        "kernels": has_kernels_of(plan.target) if has_overlaps(model) else "",
        "test": test,
        "fingerprint": fingerprint(model),
    }
    yield _rendered(f"{name}.h", "model.h", facts)
    yield _rendered(f"{name}.cpp", "model.cpp", facts)
    yield Generated(f"{name}_data.cpp", partial(c_array_pieces, flatbuffer(model), f"{name}_data"))
    yield _rendered(f"{name}_self_test.cpp", "self_test.cpp", facts)


def shared_files(arena: SourceArena) -> Iterator[Generated]:
    return (_rendered(f"{arena.name}.{suffix}", f"shared.{suffix}", _about(arena)) for suffix in ("h", "cpp"))


def build_files(arenas: Sequence[SourceArena], tested: Sequence[str]) -> Iterator[Generated]:
    """The sources stay at the top of the folder, which all these build systems allow."""
    target = arenas[0].target
    facts = {"arenas": arenas, "tested": tested, "esp_nn": esp_nn.VERSION}
    if target.sdk.name == "arduino":
        sketch = f"{arenas[0].name[:55]}_example"  # Arduino allows 63 characters
        files = [_rendered("library.properties", "library.properties", facts)]
        files.append(_rendered(f"examples/{sketch}/{sketch}.ino", "example.ino", facts))
    elif target.sdk.name == "esp-idf":
        names = ["CMakeLists.txt", "idf_component.yml"] if target.library else ["CMakeLists.txt"]
        files = [_rendered(name, name, facts) for name in names]
    else:
        files = [_rendered(f"{arena.name}.cmake", "target.cmake", _about(arena)) for arena in arenas]
    return (file._replace(is_optional=True) for file in files)


def _about(arena: SourceArena) -> dict[str, Any]:
    first = next(iter(arena.members.values()))
    sentences = [
        "A lower bound." if arena.is_lower_bound else "The smallest arena that works.",
        *first.holds_for.split(),
    ]
    if arena.name not in arena.members:
        sentences.append("The sum for several models is derived, not measured.")
    return {"arena": arena, "holds_for": " ".join(sentences)}


def _rendered(name: str, template: str, facts: dict[str, Any]) -> Generated:
    return Generated(name, lambda: map(str.encode, TEMPLATES.get_template(f"{template}.jinja").generate(facts)))
