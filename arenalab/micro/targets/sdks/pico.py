"""Raspberry Pi's pico-tflmicro: Micro and CMSIS-NN of December 2024."""

from dataclasses import replace

from arenalab.micro.operators.row import changed
from arenalab.micro.targets.sdks import older
from arenalab.micro.targets.target import Sdk, Target


def adapt(target: Target) -> Target:
    rows = changed(older.of_december_2024(target), {"FULLY_CONNECTED": {"obstacles": ()}})  # it has no assertions
    return replace(target, operators=rows, versions="pico-tflmicro dfea53b")


PICO = Sdk("pico", "pico-tflmicro", ("cortex-m0", "cortex-m4"), "lacks some operators", adapt)
