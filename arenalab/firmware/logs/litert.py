"""LiteRT's own errors, as Python, Java and C++ report them."""

import re

from arenalab.analysis.plans.plan import Plan
from arenalab.analysis.plans.planning import plan_of
from arenalab.analysis.record.recording import record_with
from arenalab.common.wording import listing, printable, quoted, shape, size
from arenalab.firmware.logs import micro
from arenalab.firmware.logs.reader import NUMBER, Diagnosis, Errors, Log
from arenalab.graph.accelerators import ACCELERATORS
from arenalab.graph.model import Node, TensorSpec
from arenalab.graph.versions import oldest_runtime, operator_versions
from arenalab.runtime import cures
from arenalab.settings import Settings

_ONLY_MICRO_SAYS = r"registration from op code|AllocateTensors\(\) failed"
_ONLY_LITERT_SAYS = "Cannot create interpreter|Registration failed|ValueError"
_CHECK = "Check that this is the model that failed."


def no_such_version(log: Log, op: str, version: int) -> Diagnosis:
    """Micro said the same until 2023, as Arduino's library still does. It has no versions, and means the resolver."""
    is_micros = log.is_of_micro or re.search(_ONLY_MICRO_SAYS, log.text)
    if is_micros and not re.search(_ONLY_LITERT_SAYS, log.text):
        return micro.no_kernel(log, op)
    cause = f"That LiteRT has no version {version} of {op}: it is older than the converter, or was built without it."
    used = {(node.op, node.version) for node in _nodes(log)} | {
        (c.op, c.version) for c in log.model.header.operator_codes
    }
    if (op, version) not in used:
        has = operator_versions(log.model).get(op)
        other = f"has version {has}" if has else "does not use it"
        return Diagnosis(f"{cause} But this model {other}.", _CHECK, is_confirmed=False)
    return Diagnosis(cause, _newer_runtime(log))


def unknown_code(log: Log, code: int) -> Diagnosis:
    cause = f"That runtime is older than the operator with the code {code}."
    return Diagnosis(cause, _newer_runtime(log))


def unresolved(log: Log, op: str) -> Diagnosis:
    """Python runs the name on into the next message, as in "Enter.Node number 8"."""
    custom = dict.fromkeys(node.op for node in _nodes(log) if node.is_custom)
    named = [each for each in custom if str(op).startswith(each) or op == "%s"]
    if not named:
        others = f"Its own are {listing(map(printable, custom))}." if custom else "It has none."
        cause = f"The runtime lacks a custom operator that this model does not use. {others}"
        return Diagnosis(cause, _CHECK, is_confirmed=False)
    op = max(named, key=len)
    if cures.is_flex(op):
        return no_flex(log)
    if log.is_of_micro:
        return micro.no_kernel(log, "CUSTOM")
    cause = f"The runtime has no kernel for the custom operator {printable(op)}."
    if found := next((each for each in ACCELERATORS if each.op == op), None):
        cure = f"It needs {found.needs}. For a processor, use the file from before {found.compiler}."
        return Diagnosis(f"{cause} The file was compiled for {found.name}.", cure)
    register = "Register it with the resolver's AddCustom(), or in Python with InterpreterWithCustomOps"
    return Diagnosis(cause, f"{register}. Or convert without allow_custom_ops, and rewrite the layers that it names.")


def no_flex(log: Log) -> Diagnosis:
    flex = dict.fromkeys(printable(node.op) for node in _nodes(log) if node.is_custom and cures.is_flex(node.op))
    if not flex:
        return Diagnosis("The runtime lacks Flex, but this model does not use it.", _CHECK, is_confirmed=False)
    cause = f"Only the Flex delegate runs TensorFlow's own operators, and the model has {listing(flex)}."
    return Diagnosis(cause, f"{cures.NO_FLEX}. Or link that delegate: on Android, tensorflow-lite-select-tf-ops.")


def node_failed(log: Log, node: int, op: str) -> Diagnosis:
    if cures.is_flex(str(op)):
        return no_flex(log)
    cause, plan = f"LiteRT's kernel of node {node} ({op}) gave up.", _planned(log)
    if not plan.runs:
        return Diagnosis(cause, repr(plan.verdict))
    cure = "If you resize an input, try that with `arenalab plan --resize`. Otherwise, check the inputs' values."
    return Diagnosis(f"{cause} With these shapes, it is prepared without fault.", cure, is_confirmed=False)


def other_bytes(log: Log, tensors: int, buffers: int) -> Diagnosis:
    cause = f"The tensor holds {size(tensors)}, and the buffer {size(buffers)}."
    main = log.model.main
    alike = [main.tensors[index] for index in (*main.inputs, *main.outputs) if main.tensors[index].bytes == tensors]
    if not alike:
        return Diagnosis(f"{cause} This model has no input or output of that size.", _CHECK, is_confirmed=False)
    hint = {
        4 * buffers: " The buffer seems to have one byte for each element, where the tensor has four.",
        buffers / 4: " The buffer seems to have floats, where the tensor has one byte for each element.",
    }.get(tensors, "")
    return Diagnosis(f"{cause}{hint}", f"Make the buffer match {listing(map(_described, alike))}.")


def other_input(log: Log) -> Diagnosis:
    inputs = listing((_described(log.model.main.tensors[index]) for index in log.model.main.inputs), most=8)
    cure = f"The model takes {inputs}. Give each that type and shape, the batch dimension included."
    return Diagnosis("The array's type or shape is not that of the input.", cure)


def not_a_model(log: Log) -> Diagnosis:
    cause = f"What the runtime read is no model, though this file of {size(log.plan.flash_bytes)} is one."
    return Diagnosis(cause, "Compare the sizes. Its copy may be cut short, compressed, a Git LFS pointer or a bundle.")


def _planned(log: Log) -> Plan:
    return plan_of(record_with(log.model, Settings(), invocations=0, inspects=False))


def _newer_runtime(log: Log) -> str:
    if not (plan := _planned(log)).runs:
        return repr(plan.verdict)
    oldest = oldest_runtime(log.model)
    return f"Update the runtime{f' to {oldest} or later' if oldest else ''}, or use an equally old converter."


def _nodes(log: Log) -> list[Node]:
    return [node for graph in log.model.subgraphs for node in graph.nodes]


def _described(tensor: TensorSpec) -> str:
    found = tensor.quantization
    is_plain = not found or len(found.scales) != 1 or not found.zero_points
    steps = "" if not found or is_plain else f", scale {found.scales[0]:.6g}, zero point {found.zero_points[0]}"
    return f"{quoted(tensor.name)} ({tensor.type}, {shape(tensor.shape)}{steps})"


ERRORS: Errors = {
    rf"find op for builtin opcode '(\w{{1,60}})' version '{NUMBER}": no_such_version,
    rf"Op builtin_code out of range: {NUMBER}": unknown_code,
    r"unresolved custom op: ?(\S{1,200})": unresolved,
    r"(?:Select TensorFlow op\(s\)|Regular TensorFlow ops).{0,60} not supported": no_flex,
    rf"Node number {NUMBER} \(([\w-]{{1,60}})\) failed to": node_failed,
    rf"TensorFlowLite \w+ (?:\S+ )?with {NUMBER} bytes \w+ a (?:Java |Byte)Buffer with {NUMBER}": other_bytes,
    r"Cannot set tensor: (?:Got|Dimension)|Cannot convert between a TensorFlowLite tensor with type": other_input,
    r"has model identifier '.{0,16}', should be|not a valid Flatbuffer|does not encode a valid TensorFlow": not_a_model,
}
