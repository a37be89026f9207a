"""The arena of the written source: its size on each SDK that may compile it, and where it lies."""

from collections.abc import Iterator, Mapping
from enum import Enum
from typing import Any, NamedTuple

from arenalab.analysis.plans.micro_plan import MicroPlan
from arenalab.analysis.plans.several import SeveralPlans
from arenalab.analysis.record.recording import record_with
from arenalab.common.obstacle import Obstacle, Weight, weighing
from arenalab.micro.targets import catalog, reference
from arenalab.micro.targets.sdks.esphome import ESPHOME
from arenalab.micro.targets.target import ESP_IDF, Target
from arenalab.settings import Settings

PSRAM = "psram"  # as a section's name

# How the preprocessor tells the copies of Micro apart. Exactly one of these holds. Pico's defines ARDUINO too, and any
# other that is built without TF_LITE_STATIC_MEMORY has the larger records of Zephyr's.
IS_BUILT_WITH = {
    "upstream": "!defined(ARDUINO) && !defined(__ZEPHYR__) && defined(TF_LITE_STATIC_MEMORY)",
    "arduino": "defined(ARDUINO) && !defined(TF_LITE_STATIC_MEMORY)",
    "pico": "defined(ARDUINO) && defined(TF_LITE_STATIC_MEMORY)",
    "zephyr": "!defined(ARDUINO) && (defined(__ZEPHYR__) || !defined(TF_LITE_STATIC_MEMORY))",
}
_ZEPHYRS_REFERENCE_KERNELS = "defined(__ZEPHYR__) && !defined(CONFIG_TENSORFLOW_LITE_MICRO_CMSIS_NN_KERNELS)"

# And the kernels. Arduino's and Pico's are always CMSIS-NN. A build with ESP-NN has CONFIG_NN_ in its sdkconfig.h.
_CMSIS_NN = "(defined(CMSIS_NN) || defined(ARDUINO) || defined(CONFIG_TENSORFLOW_LITE_MICRO_CMSIS_NN_KERNELS))"
_OTHERS = ("ESP_NN", "CONFIG_NN_OPTIMIZATIONS", "XTENSA", "ARC_MLI", "CEVA")
_BY_LIBRARY = {
    "": " && ".join([f"!{_CMSIS_NN}", *(f"!defined({macro})" for macro in _OTHERS)]),
    "cmsis-nn": _CMSIS_NN,
    "esp-nn": "defined(CONFIG_NN_OPTIMIZED) && !defined(CONFIG_IDF_TARGET_ESP32P4)",
}
_BY_CORE = {
    "cortex-m0": "!defined(__ARM_FEATURE_DSP)",
    "cortex-m4": "defined(__ARM_FEATURE_DSP) && !defined(__ARM_FEATURE_MVE)",
    "esp32": "!defined(CONFIG_IDF_TARGET_ESP32S3)",
}


def has_kernels_of(target: Target) -> str:
    """A condition for the preprocessor. The other cores overlap only where they keep the reference kernels."""
    return " && ".join(filter(None, [_BY_LIBRARY[target.library], _BY_CORE.get(target.name)]))


class Branch(NamedTuple):
    """Of the header's `#if`: a size, or the reason why the build stops."""

    condition: str
    title: str
    bytes: int = 0
    variable_arenas: tuple[int, ...] = ()  # of each model
    refusal: str = ""


class Home(Enum):
    STATIC = "a static array"
    PSRAM = "the heap in PSRAM"
    CALLERS = "the caller's buffer"


class SourceArena(NamedTuple):
    name: str  # of the namespace that has its Setup()
    members: dict[str, MicroPlan]
    branches: list[Branch]  # the first is the target's own
    margin: int
    home: Home
    section: str | None

    @property
    def bytes(self) -> int:
        return self.branches[0].bytes + self.margin

    @property
    def unsettled(self) -> list[Obstacle]:
        return [o for plan in self.members.values() for o in weighing(plan.obstacles, Weight.UNSURE, Weight.UNCOUNTED)]

    @property
    def is_lower_bound(self) -> bool:
        return any(plan.is_lower_bound for plan in self.members.values())

    @property
    def target(self) -> Target:
        return next(iter(self.members.values())).target


def arenas_for(groups: dict[str, dict[str, MicroPlan]], margin: int, section: str | None) -> Iterator[SourceArena]:
    """Each is static while the chip's RAM lasts."""
    taken = 0
    for name, members in groups.items():
        branches = _branches(SeveralPlans(list(members.values()), is_shared=name not in members))
        arena = SourceArena(name, members, branches, margin, Home.STATIC, section)
        chip = arena.target.chip
        if section == PSRAM:
            arena = arena._replace(home=Home.PSRAM)
        elif chip and taken + arena.bytes > chip.block_bytes:
            arena = arena._replace(home=Home.PSRAM if has_psram_heap(arena.target) else Home.CALLERS)
        else:
            taken += arena.bytes
        yield arena


def as_the_sdk_has_it(options: Mapping[str, Any]) -> dict[str, Any]:
    """ESPHome makes the same table of variables for every model, in an arena of its own."""
    is_esphome = catalog.target_of(Settings().but(**options)).sdk is ESPHOME
    return {**({"resource_variables": 20, "variable_arena": 1024} if is_esphome else {}), **options}


def has_psram_heap(target: Target) -> bool:
    return target.sdk is ESP_IDF and (target.chip is None or target.chip.takes_psram)


def _branches(found: SeveralPlans) -> list[Branch]:
    """Only the known builds for Arm have several SDKs that compile such source."""
    target = found.plans[0].target
    builds = {each.sdk.name: each for each in catalog.other_sdks(target)}
    if target.name not in catalog.TARGETS or target.name in ESP_IDF.builds:
        return [_branch("", found)]
    branches = [_branch(IS_BUILT_WITH[target.sdk.name], found)]
    for sdk, condition in IS_BUILT_WITH.items():
        if sdk in builds:
            branches.append(_branch(condition, _on(builds[sdk], found)))
        elif sdk != target.sdk.name:
            title = catalog.SDKS[sdk].title
            refusal = f"The arena's size on {target.name} is not known for {title}. Write this again with --sdk {sdk}."
            branches.append(Branch(condition, title, refusal=refusal))
    if target.library:  # on Zephyr, CMSIS-NN is an option
        plain = _branch(_ZEPHYRS_REFERENCE_KERNELS, _on(catalog.target(reference.CORTEX_M.name, "zephyr"), found))
        at = next(at for at, branch in enumerate(branches) if branch.condition == IS_BUILT_WITH["zephyr"])
        branches[at] = branches[at]._replace(condition=f"{IS_BUILT_WITH['zephyr']} && !({plain.condition})")
        branches.append(plain)
    return branches


def _on(target: Target, found: SeveralPlans) -> SeveralPlans:
    settings = found.plans[0].trace.settings.but(target=target, sdk=None)
    traces = (record_with(plan.trace.model, settings, invocations=0, inspects=False) for plan in found.plans)
    return SeveralPlans([MicroPlan(trace) for trace in traces], found.is_shared)


def _branch(condition: str, found: SeveralPlans) -> Branch:
    title = found.plans[0].target.title
    if fatal := weighing(found.obstacles, Weight.STOPS, Weight.WRONG):
        return Branch(condition, title, refusal=f"This does not run correctly on {title}. {fatal[0]}")
    bytes = found.shared_arena_bytes if found.is_shared else found.plans[0].smallest_arena_bytes
    return Branch(condition, title, bytes, tuple(plan.variable_arena_bytes for plan in found.plans))
