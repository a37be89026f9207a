"""Everything that can be chosen about a plan or a run. `plan`, `step`, `check` and the rest take these by keyword."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from difflib import get_close_matches
from typing import Annotated, Any, get_args

from arenalab.common.arguments import (
    ANYTHING,
    Bytes,
    Count,
    Dimensions,
    Positive,
    Room,
    Rule,
    checked,
    either,
    instance,
    list_of,
    one_of,
)
from arenalab.common.errors import UsageError
from arenalab.common.wording import listing
from arenalab.graph.lookup import TensorLike
from arenalab.graph.model import SubgraphSpec
from arenalab.packing.planners import PLANNERS
from arenalab.packing.problem import Planner
from arenalab.platforms import PLATFORMS, Platform

# Takes a subgraph; returns (first node, last node) by tensor index, with None as the last of one that never dies.
ChooseLifetimes = Callable[[SubgraphSpec], Mapping[int, tuple[int, int | None]]]
# Takes a subgraph and its supported nodes; returns all its nodes, in subsets, in the order that they run.
Partitioner = Callable[[SubgraphSpec, set[int]], Any]

# With the values that ask for nothing.
MICRO_ONLY = {"target": None, "sdk": None, "arena_size": None, "pointer_bits": 64, "scratch": None}
MICRO_ONLY |= {"resource_variables": None, "variable_arena": None}
HOW_IT_IS_CALLED = ("signature", "external", "same_buffer")
SDK_NAMES = ("upstream", "arduino", "zephyr", "pico", "esp-idf", "esphome")

RuntimeName = Annotated[str, one_of(*PLATFORMS)]
TargetLike = Annotated[Any, instance(Hashable, "a name such as 'cortex-m4', or a Target")]
Tensors = Annotated[Sequence[TensorLike], either(list_of(ANYTHING), Rule("one tensor", lambda tensor: (tensor,)))]
External = Annotated[Sequence[TensorLike] | str, either(one_of("io"), get_args(Tensors)[-1])]


@checked
@dataclass(frozen=True)
class Settings:
    runtime: RuntimeName = "lite"
    kernels: Annotated[str, one_of("optimized", "reference")] = "optimized"  # whose temporaries LiteRT's ask for
    num_threads: Positive = 1
    resize: Mapping[TensorLike, Dimensions] | None = None  # new shapes for inputs
    # A rule of your own is given a Candidate, and says whether it may share.
    sharing: Annotated[str, one_of("litert", "safe", "none")] | Callable[[Any], Any] = "litert"
    preserve_all_tensors: bool = False
    # A delegate of your own is given each node as an Offer, and says whether it takes it.
    delegate: Annotated[str, one_of("xnnpack", "none")] | Callable[[Any], Any] | None = None

    # How LiteRT is called
    signature: str | None = None  # the only one that is used. With none, the first is stepped and all are counted
    external: External = ()  # the tensors that lie in the caller's buffers, or "io" for all inputs and outputs
    # Inputs, each with the output that is written into its buffer, or "cache" for every part of the KV cache.
    same_buffer: Annotated[str, one_of("cache")] | Mapping[TensorLike, TensorLike] = field(default_factory=dict)

    # For the verdict
    budget: Room | None = None  # the bytes that there are for it
    flash_budget: Room | None = None  # and for its file
    accept_lower_bound: bool = False  # let it fit although a run may need more

    # What if...
    alignment: Positive | None = None  # ...offsets were multiples of this, not of 64 (Micro: 16)?
    order: Sequence[Count] | None = None  # ...the nodes ran in this order?
    planner: Annotated[str, one_of(*PLANNERS)] | Planner | None = None  # ...this planner chose the offsets?
    lifetimes: ChooseLifetimes | None = None  # ...this function chose the lifetimes?
    partitioner: Partitioner | None = None  # ...this function grouped the delegate's nodes?
    keep: Tensors = ()  # ...these tensors were pinned, like graph outputs?
    offsets: Mapping[TensorLike, Bytes] = field(default_factory=dict)  # ...these tensors were moved here?

    # Micro only
    target: TargetLike = None  # the build on a board: a name, or a Target. With none, the Python package
    sdk: Annotated[str, one_of(*SDK_NAMES)] | None = None  # whose copy of Micro it is, if not the board's usual one
    arena_size: Room | None = None
    pointer_bits: Annotated[int, one_of(64, 32)] = 64  # with no target, 32 stands for "cortex-m-reference"
    scratch: Mapping[int, Bytes] = field(default_factory=dict)  # a vendor kernel's scratch bytes, by node
    resource_variables: Count | None = None  # the slots in their table, if not just enough. With 0 there is no table
    variable_arena: Annotated[str, one_of("auto")] | Room | None = None  # to keep that table in an arena of its own

    def __post_init__(self) -> None:
        given = listing(name for name, default in MICRO_ONLY.items() if (getattr(self, name) or default) != default)
        if given and self.runtime == "lite":
            raise UsageError(f'Only Micro takes {given}. Add runtime="micro" (on the command line, --runtime micro).')
        if self.delegate and self.runtime != "lite":
            raise UsageError("Only LiteRT has delegates. Leave out the delegate, or choose LiteRT as the runtime.")
        if self.runtime != "lite" and (given := listing(name for name in HOW_IT_IS_CALLED if getattr(self, name))):
            raise UsageError(f"Only LiteRT takes {given}: Micro runs the first subgraph, with all of it in the arena.")
        if self.partitioner and not self.delegate:
            raise UsageError('A partitioner groups the nodes that a delegate takes. Add one, as in delegate="xnnpack".')

    def but(self, **changes: Any) -> "Settings":
        """These settings with some changed.

        A target or an SDK implies Micro. A budget must hold for what LiteRT does unless told otherwise, so it
        implies XNNPACK, which the reference kernels are without. `delegate="none"` declines that, and is kept as None.
        """
        known = [entry.name for entry in fields(self)]
        for name in changes.keys() - known:
            near = get_close_matches(name, known, n=1) or known
            raise UsageError(f"There is no option {name!r}. Try {listing(near, most=len(known))}.")
        if (changes.get("target") is not None or changes.get("sdk") is not None) and changes.get("runtime") is None:
            changes["runtime"] = "micro"
        if declines := isinstance(changes.get("delegate"), str) and changes["delegate"] == "none":
            changes["delegate"] = None
        changed = Settings(**(vars(self) | changes))
        is_default_litert = changed.runtime == "lite" and changed.kernels == "optimized" and not changed.delegate
        implies_xnnpack = changes.get("budget") and is_default_litert and not declines
        return replace(changed, delegate="xnnpack") if implies_xnnpack else changed

    @property
    def platform(self) -> Platform:
        return PLATFORMS[self.runtime]

    @property
    def offset_alignment(self) -> int:
        return int(self.alignment or self.platform.alignment)

    @property
    def planner_function(self) -> Planner | None:
        return PLANNERS[self.planner] if isinstance(self.planner, str) else self.planner
