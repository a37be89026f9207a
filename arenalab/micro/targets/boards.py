"""The cores, chips and boards that people know, and what each name says about a build of Micro.

A core gets the widest kernels that its instructions allow. The M33 is taken to have the optional DSP extension.
"""

from typing import NamedTuple

from arenalab.micro.targets.target import Chip

KIB = 1024


class Board(NamedTuple):
    names: str  # a pattern, in lower case and without punctuation
    build: str | None  # a target's name, or None if its vendor's kernels are not modelled
    sdk: str = "upstream"  # the usual one
    chip: Chip | None = None  # none for a core, or a family whose members differ


def _chip(name: str, kib: int, block_bytes: int = 0, takes_psram: bool = False) -> Chip:
    return Chip(name, kib * KIB, block_bytes or kib * KIB, takes_psram)


_CORE = "(arm)?(cortex)?"
_PACKAGE = r"([a-z][\da-z]([a-z]\d)?)?"  # what follows an STM32's number, as in STM32F103C8T6
_PART = rf"(xx|[\da-z]\d{_PACKAGE})?"  # and what follows its family
_PICO = "(raspberrypi|rpi)?pico"
_MODULE = r"((wroom|wrover|mini|devkit[cm]?)(\d\d?)?[a-z]?)?(n\d+(r\d+)?)?"
_NRF52840 = _chip("nRF52840", 256)

BOARDS = (  # the first that matches
    Board(rf"{_CORE}m(0(plus)?|1|3|23)", "cortex-m0"),
    Board(rf"{_CORE}m(4f?|7f?|33f?)", "cortex-m4"),
    Board(rf"{_CORE}m(55|85)|stm32n6{_PART}|corstone3[01]0", "cortex-m55"),
    Board("(arduino)?nano33ble(sense)?(rev2)?", "cortex-m4", "arduino", _NRF52840),
    Board("(arduino)?portentah7", "cortex-m4", "arduino", _chip("STM32H747", 1024, 512 * KIB, takes_psram=True)),
    Board("teensy4[01]?", "cortex-m4", "arduino", _chip("i.MX RT1062", 1024, 512 * KIB)),
    Board(f"rp2040|{_PICO}w?", "cortex-m0", "pico", _chip("RP2040", 264, 256 * KIB)),
    Board(f"rp2350[ab]?|{_PICO}2w?", "cortex-m4", "pico", _chip("RP2350", 520, 512 * KIB)),
    Board("nrf52832", "cortex-m4", "zephyr", _chip("nRF52832", 64)),
    Board("nrf52833", "cortex-m4", "zephyr", _chip("nRF52833", 128)),
    Board("nrf52840", "cortex-m4", "zephyr", _NRF52840),
    Board("nrf5340", "cortex-m4", "zephyr", _chip("nRF5340", 512)),
    Board(f"stm32f401{_PACKAGE}", "cortex-m4", chip=_chip("STM32F401", 96)),
    Board(f"stm32f411{_PACKAGE}", "cortex-m4", chip=_chip("STM32F411", 128)),
    Board(f"stm32f446{_PACKAGE}", "cortex-m4", chip=_chip("STM32F446", 128)),
    Board(f"stm32f407{_PACKAGE}", "cortex-m4", chip=_chip("STM32F407", 192, 128 * KIB)),
    Board(rf"stm32(f[012]|g0|c0|l[01]|u0){_PART}|samd21([egj]1\da?)?|nrf51(\d22)?", "cortex-m0"),
    Board(rf"stm32(f[347]|g4|h[57]|l[45]|u5){_PART}|samd51([gjnp]\d\da?)?|apollo[34]", "cortex-m4"),
    Board(f"esp32(cam|{_MODULE})", "esp32", "esp-idf", _chip("ESP32", 520, 160 * KIB, takes_psram=True)),
    Board("esp32s2", "esp32", "esp-idf", _chip("ESP32-S2", 320, takes_psram=True)),
    Board("esp32c3", "esp32", "esp-idf", _chip("ESP32-C3", 400)),
    Board("esp32c6", "esp32", "esp-idf", _chip("ESP32-C6", 512)),
    Board(
        f"(xiao)?esp32s3(sense|eye|box3?|{_MODULE})",
        "esp32-s3",
        "esp-idf",
        _chip("ESP32-S3", 512, 341_760, takes_psram=True),
    ),
    Board(r"esp32(p4|s31|[ch]\d\d?)", None, "esp-idf"),
)
