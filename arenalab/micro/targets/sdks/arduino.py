"""Arduino's library, Arduino_TensorFlowLite: Micro and CMSIS-NN as they were in February 2023."""

from dataclasses import replace

from arenalab.micro.targets.target import Sdk, Target


def adapt(target: Target) -> Target:
    records = target.records._replace(node=44, full_tensor=64)
    return replace(target, records=records, versions="tflite-micro-arduino-examples 7948b85")


ARDUINO = Sdk(
    "arduino",
    "Arduino's library",
    ("cortex-m4", "cortex-m0"),
    "needs a larger arena, lacks operators and gets some layers wrong",
    adapt,
    has_static_memory=False,
    cpp_standard=14,
    registration="TfLiteRegistration",
    reads_plan_by_subgraph=False,
)
