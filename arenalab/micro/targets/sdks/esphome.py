"""ESPHome, which pins an older esp-tflite-micro and ESP-NN."""

from dataclasses import replace

from arenalab.micro.targets.target import Sdk, Target


def adapt(target: Target) -> Target:
    return replace(target, versions="ESPHome 2026.6.5: esp-tflite-micro 1.3.3 with ESP-NN 1.1.2")


ESPHOME = Sdk(
    "esphome", "ESPHome", ("esp32-s3", "esp32"), "has other scratch, and only the operators of wake words", adapt
)
