"""The targets by name: their own, and those of the cores, chips and boards that people know."""

import re
from difflib import get_close_matches

from arenalab.common.arguments import shown
from arenalab.common.errors import UsageError
from arenalab.micro.targets import cmsis_nn, esp_nn, reference
from arenalab.micro.targets.target import Target
from arenalab.settings import Settings

# Each with a pattern for its other names, in lower case and without punctuation. They follow from the vendors' build
# rules: a core gets the widest kernels that its instructions allow. The M33 is taken to have the optional DSP.
_CORE = "(arm)?(cortex)?"
_OTHER_NAMES = {
    reference.CORTEX_M: "cortexmreference",
    cmsis_nn.CORTEX_M0: rf"{_CORE}m(0(plus)?|1|3|23)|rp2040|(raspberrypi|rpi)?picow?|samd21\w*|nrf51\w*"
    r"|stm32(f[012]|g0|c0|l[01]|u0)\w*",
    cmsis_nn.CORTEX_M4: rf"{_CORE}m(4f?|7f?|33f?)|(arduino)?nano33ble\w*|nrf5(28(32|33|40)|340)|samd51\w*|rp2350"
    r"|(raspberrypi|rpi)?pico2w?|stm32(f[347]|g4|h[57]|l[45]|u5)\w*|teensy4[01]?|portentah7|apollo[34]",
    cmsis_nn.CORTEX_M55: rf"{_CORE}m(55|85)|stm32n6\w*|corstone3[01]0",
    cmsis_nn.CORTEX_M55_SIZE: rf"{_CORE}m(55|85)size",
    reference.ESP32: r"esp32(s[23]|c[36])?reference",
    esp_nn.ESP32: "esp32(s2|c[36]|cam)?",
    esp_nn.ESP32_S3: r"(xiao)?esp32s3\w*",
}
TARGETS = {target.name: target for target in _OTHER_NAMES}
CHOICES = f"one of {', '.join(TARGETS)}, or a core, chip or board, such as cortex-m7, stm32f4, rp2040 or nano33ble"


def target(name: str | Target) -> Target:
    """A build of Micro, by its own name or that of a core, chip or board, in any case."""
    if isinstance(name, Target):
        return name
    plain = re.sub(r"[\s_.-]", "", name.lower().replace("+", "plus")) if isinstance(name, str) else ""
    for found, pattern in _OTHER_NAMES.items():
        if re.fullmatch(pattern, plain):
            return found
    near = get_close_matches(plain, TARGETS, n=1, cutoff=0.75)
    guess = f" The nearest name is {near[0]}." if near else ""
    raise UsageError(f"There is no target {shown(name)}.{guess} Give {CHOICES}.")


def target_of(settings: Settings) -> Target:
    """With none chosen, the Python package."""
    if settings.target is not None:
        return target(settings.target)
    return reference.CORTEX_M if settings.pointer_bits == 32 else reference.PYTHON
