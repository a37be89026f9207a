"""The keywords that stand for `Settings`, as editors complete them and mypy checks them. `Settings` explains each."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, TypedDict

from arenalab.graph.lookup import TensorLike
from arenalab.packing.problem import Planner
from arenalab.settings import ChooseLifetimes, Partitioner

Size = int | str  # such as 98304 or "96k"


class CommonOptions(TypedDict, total=False):
    """Those that both interpreters take. A key is a tensor's name, index or id."""

    resize: Mapping[Any, Sequence[int]] | None
    preserve_all_tensors: bool
    alignment: int | None
    order: Sequence[int] | None
    planner: str | Planner | None
    lifetimes: ChooseLifetimes | None
    keep: Sequence[TensorLike] | TensorLike
    offsets: Mapping[Any, Size]


class LiteOptions(CommonOptions, total=False):
    kernels: Literal["optimized", "reference"]
    sharing: Literal["litert", "safe", "none"] | Callable[[Any], Any]
    delegate: Literal["xnnpack", "none"] | Callable[[Any], Any] | None
    partitioner: Partitioner | None
    signature: str | None
    external: Sequence[TensorLike] | TensorLike  # or "io"
    same_buffer: Literal["cache"] | Mapping[Any, TensorLike]


class MicroOptions(CommonOptions, total=False):
    target: Any
    sdk: str | None
    pointer_bits: Literal[64, 32]
    scratch: Mapping[int, Size]
    variable_arena: Size | None  # or "auto"


class VerdictOptions(LiteOptions, MicroOptions, total=False):
    """All but the budget, which `verdict` takes by position."""

    runtime: Literal["lite", "micro"]
    num_threads: int
    arena_size: Size | None
    resource_variables: int | None
    flash_budget: Size | None
    accept_lower_bound: bool


class Options(VerdictOptions, total=False):
    budget: Size | None


class FirmwareOptions(TypedDict, total=False):
    """The others are what-ifs, which the real Micro would not follow."""

    target: Any
    sdk: str | None
    budget: Size | None
    flash_budget: Size | None
    accept_lower_bound: bool
    resource_variables: int | None
    variable_arena: Size | None
    scratch: Mapping[int, Size]


class RunOptions(Options, total=False):
    """With those of `record`."""

    inputs: Any
    invocations: int
