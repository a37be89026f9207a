"""The targets by name: their own, or that of a core, chip or board; and each as an SDK ships it."""

import re
from dataclasses import replace
from difflib import get_close_matches
from functools import cache

from arenalab.common.arguments import shown
from arenalab.common.errors import UsageError
from arenalab.common.obstacle import Obstacle, Weight
from arenalab.common.wording import listing
from arenalab.micro.targets import cmsis_nn, esp_nn, reference
from arenalab.micro.targets.boards import BOARDS, Board
from arenalab.micro.targets.sdks.arduino import ARDUINO
from arenalab.micro.targets.sdks.esphome import ESPHOME
from arenalab.micro.targets.sdks.pico import PICO
from arenalab.micro.targets.sdks.zephyr import ZEPHYR
from arenalab.micro.targets.target import ESP_IDF, UPSTREAM, Sdk, Target
from arenalab.settings import Settings

_ARM = (reference.CORTEX_M, cmsis_nn.CORTEX_M0, cmsis_nn.CORTEX_M4, cmsis_nn.CORTEX_M55, cmsis_nn.CORTEX_M55_SIZE)
TARGETS = {target.name: target for target in (*_ARM, reference.ESP32, esp_nn.ESP32, esp_nn.ESP32_S3)}
SDKS = {sdk.name: sdk for sdk in (UPSTREAM, ARDUINO, ZEPHYR, PICO, ESP_IDF, ESPHOME)}
CHOICES = f"one of {', '.join(TARGETS)}, or a core, chip or board, such as cortex-m7, stm32f4, rp2040 or nano33ble"


def target(name: str | Target, sdk: str | None = None) -> Target:
    """A build of Micro, by its own name or that of a core, chip or board, in any case. A board implies its SDK."""
    if sdk is not None and not (isinstance(sdk, str) and sdk in SDKS):
        raise UsageError(f"There is no SDK {shown(sdk)}. Give one of {', '.join(SDKS)}.")
    if isinstance(name, Target):
        if sdk not in (None, name.sdk.name):
            how = f'arenalab.target(NAME, sdk="{sdk}")'
            raise UsageError(f"The target {name.title} is not built with {SDKS[sdk].title}. Start from {how}.")
        return name
    plain = re.sub(r"[\s_.-]", "", name.lower().replace("+", "plus")) if isinstance(name, str) else ""
    if found := _named(plain, sdk):
        return found
    near = get_close_matches(plain, TARGETS, n=1, cutoff=0.75)
    guess = f" The nearest name is {near[0]}." if near else ""
    raise UsageError(f"There is no target {shown(name)}.{guess} Give {CHOICES}.")


def target_of(settings: Settings) -> Target:
    """With none chosen, the Python package."""
    if settings.target is not None:
        return target(settings.target, settings.sdk)
    if settings.pointer_bits == 32:
        return target(reference.CORTEX_M.name, settings.sdk)
    if settings.sdk not in (None, UPSTREAM.name):
        example = SDKS[settings.sdk].builds[0]
        raise UsageError(f'An SDK is built for a board. Give a target too, such as target="{example}" (--target).')
    return reference.PYTHON


def other_sdks(target: Target) -> list[Target]:
    """The same build as each of the other SDKs ships it."""
    others = (sdk for sdk in SDKS.values() if target.name in sdk.builds and sdk is not target.sdk)
    return [_shipped_by(sdk, TARGETS[target.name]) for sdk in others]


@cache
def _named(plain: str, sdk_name: str | None) -> Target | None:
    """A name may end in "reference", for Micro's own kernels, and an M55's in "size"."""
    if plain == reference.PYTHON.name:
        return _shipped_by(SDKS[sdk_name or UPSTREAM.name], reference.PYTHON)
    stem, ending = re.fullmatch("(.*?)(reference|size|)", plain).groups()  # type: ignore[union-attr]
    board = next((board for board in BOARDS if re.fullmatch(board.names, stem)), None)
    if plain == "cortexmreference":
        board = Board(stem, reference.CORTEX_M.name)
    if board is None or (ending == "size" and board.build != cmsis_nn.CORTEX_M55.name):
        return None
    if ending == "reference":
        build = reference.ESP32 if board.sdk == ESP_IDF.name else reference.CORTEX_M
    elif board.build is None:
        return _unmodelled(f"esp32-{stem.removeprefix('esp32')}")
    else:
        build = cmsis_nn.CORTEX_M55_SIZE if ending else TARGETS[board.build]
    usual = SDKS[board.sdk] if build.name in SDKS[board.sdk].builds else build.sdk
    shipped = _shipped_by(SDKS[sdk_name] if sdk_name else usual, build)
    if board.chip is None:
        return shipped
    rows = {op: row for op, row in shipped.operators.items() if op != reference.ETHOS_U}  # none of these chips has one
    return replace(shipped, chip=board.chip, operators=rows)


@cache
def _shipped_by(sdk: Sdk, build: Target) -> Target:
    if build.name not in sdk.builds:
        others = listing([other.name for other in SDKS.values() if build.name in other.builds], most=len(SDKS))
        raise UsageError(
            f"There is no build of {sdk.title} as {build.name}. Its targets are "
            f"{listing(sdk.builds, most=len(sdk.builds))}, and the SDKs of {build.name} are {others}."
        )
    if sdk is build.sdk:
        return build
    return replace(sdk.adapt(build), sdk=sdk, evidence=build.evidence if build.name == sdk.builds[0] else "")


def _unmodelled(name: str) -> Target:
    unknown = Obstacle(
        f"What ESP-NN's kernels ask for and get wrong on the {name.upper()} is not modelled, so the figure is that of "
        "the reference kernels.",
        f'Build without ESP-NN and give target="{name}-reference", or read arena_used_bytes() on the device.',
        Weight.UNSURE,
    )
    return replace(reference.ESP32, name=name, evidence="", rules=(lambda model: [unknown],))
