"""Raspberry Pi's pico-tflmicro: Micro and CMSIS-NN of December 2024."""

from dataclasses import replace

from arenalab.micro.targets.target import Sdk, Target


def adapt(target: Target) -> Target:
    return replace(target, versions="pico-tflmicro dfea53b")


PICO = Sdk("pico", "pico-tflmicro", ("cortex-m0", "cortex-m4"), "lacks some operators", adapt)
