"""What the page's list of boards offers, and the options that each choice stands for."""

from typing import Any

from arenalab.common.wording import printable
from arenalab.micro.targets.catalog import target_of
from arenalab.micro.targets.reference import PYTHON
from arenalab.settings import Settings

LITERT = "litert"
OFFERED = {  # under each heading, titles by name
    "LiteRT": {LITERT: "Phone or computer"},
    "Micro on a board": {
        "nano33ble": "Arduino Nano 33 BLE",
        "portentah7": "Arduino Portenta H7",
        "esp32": "ESP32",
        "esp32-c3": "ESP32-C3",
        "esp32-s3": "ESP32-S3",
        "nrf52840": "nRF52840",
        "nrf5340": "nRF5340",
        "rp2040": "Raspberry Pi Pico",
        "rp2350": "Raspberry Pi Pico 2",
        "stm32f411": "STM32F411",
        "stm32f407": "STM32F407",
        "teensy4": "Teensy 4",
    },
    "Micro on any other chip": {
        "cortex-m0": "Cortex-M0, M0+, M3 or M23",
        "cortex-m4": "Cortex-M4, M7 or M33",
        "cortex-m55": "Cortex-M55 or M85",
        PYTHON.name: "Micro's Python package",
    },
}


def options_for(board: str) -> dict[str, Any]:
    if board == LITERT:
        return {"runtime": "lite"}
    return {"target": board, "sdk": None, "arena_size": None, "runtime": "micro"}


def board_of(settings: Settings) -> str:
    if settings.runtime == "lite":
        return LITERT
    return printable(settings.target if isinstance(settings.target, str) else target_of(settings).name)
