"""Zephyr's module: Micro of February 2026, built without TF_LITE_STATIC_MEMORY."""

from dataclasses import replace

from arenalab.micro.targets.target import Sdk, Target


def adapt(target: Target) -> Target:
    records = target.records._replace(node=44, full_tensor=64)
    return replace(target, records=records, versions="Zephyr's tflite-micro module for v4.4.0")


BUILDS = ("cortex-m4", "cortex-m0", "cortex-m55", "cortex-m-reference", "esp32-reference")
ZEPHYR = Sdk("zephyr", "Zephyr's module", BUILDS, "needs a larger arena", adapt, has_static_memory=False)
