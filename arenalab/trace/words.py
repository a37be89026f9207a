"""The choices that an event can report. Each equals its text, so `event.verdict == "too small"` holds too."""

from enum import Enum


class Word(str, Enum):
    def __str__(self) -> str:
        return self.value


class Role(Word):
    """What a tensor is to its subgraph, or to a node."""

    INPUT = "input"
    OUTPUT = "output"
    VARIABLE = "variable"
    KEPT = "kept"  # at the user's request
    RESULT = "result"
    OPERAND = "operand"
    SCRATCH = "scratch"


class Because(Word):
    """Why an output may not take over an input's bytes."""

    SIZES_DIFFER = "sizes differ"
    SCALAR = "scalar"
    OTHER_READERS = "other readers"
    GRAPH_INPUT = "graph input"
    GRAPH_OUTPUT = "graph output"
    KINDS_DIFFER = "kinds differ"
    PRESERVE_ALL = "preserve all"
    ROOT_HAS_OTHER_READERS = "root has other readers"
    ALIAS_READ_LATER = "alias read later"
    SHARING_OFF = "sharing off"
    YOUR_RULE = "your rule"


class Gap(Word):
    TOO_SMALL = "too small"
    BEST_SO_FAR = "best so far"
    NO_BETTER = "no better"
    FITS = "fits"  # and first fit looks no further


class Placement(Word):
    GAP = "gap"
    TOP = "top"
    PERSISTENT = "persistent"
    OFFLINE = "offline"
    CHOSEN = "chosen"  # by another planner


class Purpose(Word):
    """What a subgraph is to the node that calls it."""

    THEN = "then branch"
    ELSE = "else branch"
    BRANCH = "branch"
    CONDITION = "condition"
    BODY = "body"
    INITIALIZER = "initializer"
    DECOMPOSITION = "decomposition"


class Section(Word):
    """Of Micro's arena."""

    HEAD = "head"
    TEMPORARY = "temporary section"
    TAIL = "tail"
