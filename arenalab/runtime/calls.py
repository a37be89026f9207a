"""How a runtime calls a kernel, so that whatever goes wrong inside one comes out naming the node."""

import re
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from functools import cache
from inspect import isfunction, signature
from textwrap import shorten
from traceback import walk_tb
from typing import NoReturn

import numpy as np
from threadpoolctl import ThreadpoolController

from arenalab.common import wording
from arenalab.common.errors import ArenalabError, KernelError, UnsupportedError
from arenalab.runtime.op import Invoke, Kernel, Op, require, require_type
from arenalab.runtime.tensor import Tensor

_is_computing = ContextVar("is_computing", default=False)


def prepare(op: Op) -> None:
    """Run the kernel's Prepare. A node that no kernel computes keeps its stored shapes, and fails only when run."""
    op.temporaries, op.awaits_shape, op.obstacle, op.assumed = [], False, None, ""
    kernel = op.kernel
    try:
        if kernel is None:
            raise UnsupportedError("no kernel is registered for it")
        require_signatures(op, kernel)
        if kernel.types:
            require_type(op.input(kernel.operand), kernel.types)
        if kernel.init and op.state is None:
            op.state = kernel.init(op)
        invoke = kernel.prepare(op)
        require(callable(invoke), "its kernel has no invoke. End the kernel with `return invoke`")
        require(kernel.is_builtin or _takes(invoke), "its invoke must take no arguments: it sees the kernel's `op`")
    except UnsupportedError as error:
        op.temporaries, op.assumed, invoke = [], str(error), _refusal(str(error), op.name)
    except Exception as error:
        blame(op, "prepare", error)
    op.invoke = invoke


def require_signatures(op: Op, kernel: Kernel) -> None:
    """A call that does not fit never enters the user's code, so afterwards it would look like a fault of the model."""
    if not kernel.is_builtin:
        require(_takes(kernel.prepare, op), "its kernel must take one argument, `op`")
        require(_takes(kernel.init, op), "its init must take one argument, `op`")


def _takes(function: object, *arguments: object) -> bool:
    try:
        if isfunction(function):
            signature(function, follow_wrapped=False).bind(*arguments)
    except TypeError:
        return False
    return True


def computing() -> AbstractContextManager[None]:
    """Kernels run as C's reference ones do: on one thread, overflowing and dividing by zero without a word.

    BLAS's threads wait for each other after every product, which on a busy machine takes far longer than the product.
    """
    return nullcontext() if _is_computing.get() else _computing()  # a loop's body is invoked inside its caller


@contextmanager
def _computing() -> Iterator[None]:
    is_threaded = any(library.num_threads != 1 for library in _blas().lib_controllers)
    with np.errstate(all="ignore"), _blas().limit(limits=1) if is_threaded else nullcontext():
        token = _is_computing.set(True)
        try:
            yield
        finally:
            _is_computing.reset(token)


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


def blame(op: Op, action: str, error: Exception) -> NoReturn:
    """Raise a kernel's exception again as the package's own, with the node and its operands."""
    if isinstance(error, ArenalabError) and not isinstance(error, KernelError):
        raise error
    where = f" of subgraph {op.subgraph}" if op.subgraph else ""
    node = f"Node {op.index} ({wording.printable(op.name)}){where}"
    if isinstance(error, UnsupportedError):
        raise UnsupportedError(f"{node} cannot run: {error}") from None
    cause = str(error) if isinstance(error, KernelError) else _explain(op, error)
    cause = re.sub(r"(\[(?:-?\d+, ){8})(?:-?\d+, ){4,}", r"\1…, ", cause)  # a list can be as long as a tensor
    operands = wording.listing(map(_operand, op.inputs), most=6) or "nothing"
    raise KernelError(f"{node} failed to {action}: {cause.rstrip('. ')}. It reads {operands}.") from error


def _explain(op: Op, error: Exception) -> str:
    """A user's kernel fails in its own words. When a built-in one trips, the model broke a rule that it relies on."""
    packages = {frame.f_globals.get("__name__", "").partition(".")[0] for frame, _ in walk_tb(error.__traceback__)}
    if packages - {"arenalab", "numpy", "flatbuffers", *sys.stdlib_module_names}:
        return f"{type(error).__name__}: {error}"
    if isinstance(error, MemoryError):
        return "the machine ran out of memory. Use smaller inputs, or only plan the model"
    for tensor in op.outputs + op.inputs:
        if tensor.flaw:
            return tensor.flaw
    results = wording.listing(map(_operand, op.outputs)) or "nothing"
    detail = shorten(wording.printable(str(error)), 100, placeholder="…")
    return f"its operands and options do not fit together, or with {results} as output ({detail}). Export it again"


def _operand(tensor: Tensor) -> str:
    name = wording.short_name(tensor.name) or f"tensor {tensor.id.index}"
    if not tensor.is_constant:
        return f"{name} ({tensor.type} {list(tensor.shape)})"
    spelled_out = 0 < tensor.size <= 8 and tensor.type in ("int32", "int64") and not tensor.spec.unreadable
    detail = f"= {tensor.array.tolist()}" if spelled_out else f"({tensor.type} {list(tensor.shape)})"
    return f"the constant {name} {detail}"


def _refusal(reason: str, name: str) -> Invoke:
    def refuse() -> None:
        raise UnsupportedError(f"{reason}. Add one with @arenalab.kernel({name!r}); planning works without it.")

    return refuse
