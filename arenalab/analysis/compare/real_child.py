"""The process in which a real runtime runs, since one can crash or hang on an odd model.

It reads `request` in the folder that it is given and writes one file for each finished stage, so that a crash loses
only the stages after it. The functions that take an interpreter work on arenalab's own as well.
"""

import pickle
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from arenalab.common.files import write_atomically

Edges = tuple[list[int], list[int]]  # the tensors that a partition or subgraph reads, and those that it writes


class RealRun(NamedTuple):
    content: bytes
    inputs: list[np.ndarray]  # their shapes are the ones to plan for
    runtime: str
    kernels: str
    num_threads: int
    preserve_all_tensors: bool
    arena_size: int
    results: list[int]  # the tensors whose values are wanted
    unviewable: list[int]  # those whose address LiteRT crashes on being asked for
    edges: Edges  # of the subgraph that is invoked
    signature: str | None = None  # unless that is the first
    is_delegated: bool = False  # to XNNPACK
    is_modelled: bool = False  # whether arenalab rounds as the kernels asked for do, so that they can judge the outputs


class _BySignature:
    """The real interpreter's methods, for another subgraph than the first. Only its wrapper takes the number."""

    def __init__(self, interpreter: Any, key: str, edges: Edges) -> None:
        wrapper = interpreter._interpreter
        number = wrapper.GetSubgraphIndexFromSignature(key)
        self.resize_tensor_input = lambda i, shape: wrapper.ResizeInputTensor(i, np.int32(shape), False, number)
        self.allocate_tensors = lambda: wrapper.AllocateTensors(number)
        self.set_tensor = lambda index, array: wrapper.SetTensor(index, array, number)
        self.invoke = lambda: wrapper.Invoke(number)
        self.get_tensor = lambda index: wrapper.GetTensor(index, number)
        self.tensor = lambda index: lambda: wrapper.tensor(wrapper, index, number)
        self.get_tensor_details = lambda: interpreter.get_tensor_details(number)
        self.get_input_details = lambda: [interpreter._get_tensor_details(index, number) for index in edges[0]]
        self.get_output_details = lambda: [interpreter._get_tensor_details(index, number) for index in edges[1]]


def allocate(interpreter: Any, inputs: list[np.ndarray]) -> Any:
    for detail, array in zip(interpreter.get_input_details(), inputs, strict=True):
        if tuple(detail["shape"]) != array.shape:
            interpreter.resize_tensor_input(detail["index"], array.shape)
    interpreter.allocate_tensors()
    return interpreter


def run_lite(interpreter: Any, inputs: list[np.ndarray]) -> list[np.ndarray]:
    for detail, array in zip(allocate(interpreter, inputs).get_input_details(), inputs, strict=True):
        interpreter.set_tensor(detail["index"], array)
    interpreter.invoke()
    return [interpreter.get_tensor(detail["index"]) for detail in interpreter.get_output_details()]


def run_micro(interpreter: Any, inputs: list[np.ndarray], outputs: int) -> list[np.ndarray]:
    for position, array in enumerate(inputs):
        interpreter.set_input(array, position)
    interpreter.invoke()
    return [interpreter.get_output(position) for position in range(outputs)]


def tensor_values(interpreter: Any, indices: list[int]) -> dict[int, np.ndarray]:
    values = {}
    for index in indices:
        with suppress(ValueError):  # it has no data, or none that NumPy can hold
            values[index] = interpreter.get_tensor(index)
    return values


def _addresses(interpreter: Any, unviewable: list[int]) -> dict[int, tuple[int, int]]:
    """Address and bytes by tensor. LiteRT does not tell them for a scalar, a string or an empty tensor."""
    found = {}
    for index in {detail["index"] for detail in interpreter.get_tensor_details()}.difference(unviewable):
        with suppress(ValueError):
            view = interpreter.tensor(index)()
            if view.ndim and view.size:
                found[index] = (view.ctypes.data, view.nbytes)
    return found


def partitions(interpreter: Any) -> list[Edges]:
    """In the order of the execution plan."""
    nodes = [node for node in interpreter._get_ops_details() if node["op_name"] == "DELEGATE"]
    return [(sorted(node["inputs"].tolist()), sorted(node["outputs"].tolist())) for node in nodes]


def _lite(request: RealRun) -> Iterator[tuple[str, Any]]:
    from ai_edge_litert.interpreter import Interpreter, OpResolverType

    def real(kernels: str, preserve: bool) -> Any:
        resolvers = {
            "reference": OpResolverType.BUILTIN_REF,
            "optimized": OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
            "xnnpack": OpResolverType.AUTO,
        }
        interpreter = Interpreter(
            model_content=request.content,
            num_threads=request.num_threads,
            experimental_op_resolver_type=resolvers[kernels],
            experimental_preserve_all_tensors=preserve,
        )
        return _BySignature(interpreter, request.signature, request.edges) if request.signature else interpreter

    kernels = "xnnpack" if request.is_delegated else request.kernels
    planned = allocate(real(kernels, request.preserve_all_tensors), request.inputs)
    if request.is_delegated and not request.signature:
        yield "partitions", partitions(planned)
    yield "offsets", _addresses(planned, request.unviewable)
    try:
        run_lite(preserved := real("reference", preserve=True), request.inputs)
    except (RuntimeError, ValueError):  # some nodes have only an optimized kernel, or only XNNPACK's
        if kernels == "reference":
            raise
        yield "no reference", True
    else:
        yield "values", tensor_values(preserved, request.results)
        if not request.is_modelled:
            planned = real("reference", request.preserve_all_tensors)
    yield "outputs", run_lite(planned, request.inputs)


def _micro(request: RealRun) -> Iterator[tuple[str, Any]]:
    from tflite_micro.python.tflite_micro.runtime import Interpreter

    real = Interpreter.from_bytes(request.content, arena_size=request.arena_size)
    real.print_allocations()  # to the C library's stderr, where the parent finds the head
    yield "head", None
    yield "outputs", run_micro(real, request.inputs, len(request.edges[1]))


def main(folder: Path) -> None:
    request = RealRun(*pickle.loads((folder / "request").read_bytes()))
    try:
        for stage, found in _micro(request) if request.runtime == "micro" else _lite(request):
            write_atomically(folder / stage, pickle.dumps(found))
    except Exception as error:
        write_atomically(folder / "refusal", pickle.dumps(str(error)))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
