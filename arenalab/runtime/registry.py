"""Which function computes which operator."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any, TypeVar

from arenalab.common.arguments import FLAG, Count, Rule, checked, list_of, whole
from arenalab.graph.in_place import IN_PLACE, InPlace
from arenalab.runtime.op import KERNEL_PACKAGES, Kernel, Op, Prepare
from arenalab.settings import RuntimeName

P = TypeVar("P", bound=Prepare)


_kernels: dict[tuple[str, str | None, bool], Kernel] = {}
_heeds_users = ContextVar("heeds_users", default=True)


def _in_place(given: InPlace) -> InPlace:
    inputs, writes = given
    return InPlace(list_of(whole(0)).convert(inputs), FLAG.convert(writes))


@checked
def kernel(
    *ops: str,
    types: Sequence[str] = (),
    operand: Count = 0,
    in_place: Annotated[InPlace, Rule("one such as InPlace((0,), writes=True)", _in_place)] | None = None,
    init: Callable[[Op], Any] | None = None,
    runtime: RuntimeName | None = None,
) -> Callable[[P], P]:
    """Register a kernel for the named operators, on both runtimes unless one is given. Yours overrules a built-in one.

    The function is the kernel's Prepare: it sizes the outputs, asks for temporaries and returns the Invoke.

        @arenalab.kernel("Sinh")
        def sinh(op):
            op.output.resize(op.input(0).shape)
            return lambda: op.output.write(np.sinh(op.input(0).array))
    """

    def register(prepare: P) -> P:
        module = prepare.__module__ or ""  # a function that `exec` made may have none
        is_builtin = module.startswith(KERNEL_PACKAGES)
        is_builtin &= not module.endswith(".memory_only")  # no real runtime has those
        for op in ops:
            _kernels[op, runtime, is_builtin] = Kernel(op, prepare, init, tuple(types), operand, in_place, is_builtin)
        return prepare

    return register


def unregister(op: str) -> None:
    """Forget a user's kernel."""
    for runtime in (None, "lite", "micro"):
        _kernels.pop((op, runtime, False), None)


def find_kernel(op: str, runtime: str) -> Kernel | None:
    builtin = builtin_kernel(op, runtime)  # first, since importing it may register a memory-only kernel
    users = _kernels.get((op, runtime, False)) or _kernels.get((op, None, False)) if _heeds_users.get() else None
    return users or builtin


def builtin_kernel(op: str, runtime: str = "lite") -> Kernel | None:
    _load(op)
    return _kernels.get((op, runtime, True)) or _kernels.get((op, None, True))


@contextmanager
def only_builtin_kernels() -> Iterator[None]:
    """For repeating what was done before a user's kernel was registered."""
    token = _heeds_users.set(False)
    try:
        yield
    finally:
        _heeds_users.reset(token)


def overlap_rule(op: str, kernel: Kernel | None) -> InPlace | None:
    """Which overlaps an operator bears. A built-in one is judged by the table; any other is taken at its word."""
    return IN_PLACE.get(op) if kernel is None or (kernel.is_builtin and op in IN_PLACE) else kernel.in_place


def builtin_kernels(runtime: str = "lite") -> dict[str, Kernel]:
    _load()
    return {
        op: _kernels.get((op, runtime, True), found)
        for (op, only_on, is_builtin), found in sorted(_kernels.items(), key=lambda item: item[0][0])
        if is_builtin and only_on in (None, runtime)
    }


@cache
def _families() -> dict[str, list[str]]:
    """Each module in `kernels/`, with the operators that a `@kernel(...)` there spells out. So none needs an entry."""
    package, found = Path(__file__).parents[1], {}
    for file in sorted(package.glob("kernels/**/[!_]*.py")):
        decorators = "".join(re.findall(r"@kernel\([^()=]*", file.read_text("utf-8")))
        found[".".join(file.relative_to(package.parent).with_suffix("").parts)] = decorators.split('"')[1::2]
    return found


@cache
def _load(op: str = "") -> None:
    """Kernels register themselves as they are imported. A name that no module spells out may be computed in any."""
    for module in [module for module, ops in _families().items() if op in ops] or _families():
        import_module(module)
