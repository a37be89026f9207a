"""Reading a public function's arguments by their annotations.

People pass `1e6` or `"2"` for a whole number, and an array, a range or a generator for a list. `@checked` turns each
into the plain value that the annotation names, or refuses it, so that the code behind sees nothing else.
"""

import inspect
import operator
import os
import reprlib
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from contextlib import suppress
from functools import wraps
from itertools import chain, islice, repeat
from math import inf, isnan
from types import NoneType, UnionType
from typing import Annotated, Any, NamedTuple, TypeVar, Union, get_args, get_origin

from arenalab.common.errors import UsageError
from arenalab.common.sizes import parse_shape, parse_size

F = TypeVar("F", bound=Callable[..., Any])

LONGEST_LIST = 2**20  # so that an endless generator is refused
_UNFIT = (TypeError, ValueError, OverflowError)


class Rule(NamedTuple):
    """To give an argument a rule of its own, annotate it as `Annotated[type, rule]`."""

    wanted: str  # completes "Give ..."
    convert: Callable[[Any], Any]  # raises TypeError or ValueError if it cannot

    def read(self, name: str, value: Any) -> Any:
        try:
            return self.convert(value)
        except _UNFIT:
            raise UsageError(f"{name} cannot be {shown(value)}. Give {self.wanted}.") from None

    def described(self, wanted: str) -> "Rule":
        return self._replace(wanted=wanted)


def checked(target: F) -> F:
    """Decorates a function, or a class for its constructor and public methods. None stands for a default."""
    if isinstance(target, type):
        for name, member in list(vars(target).items()):
            if inspect.isfunction(member) and (name == "__init__" or not name.startswith("_")):
                setattr(target, name, checked(member))
        return target
    parameters = inspect.signature(target).parameters.values()
    positional = [p.name for p in parameters if p.kind <= p.POSITIONAL_OR_KEYWORD]
    starred = next((p.name for p in parameters if p.kind is p.VAR_POSITIONAL), "")
    rules = {p.name: (rule, p.default) for p in parameters if (rule := rule_for(p.annotation))}

    def read(name: str, value: Any) -> Any:
        if name not in rules:
            return value
        rule, default = rules[name]
        is_left_out = value is None and default is not inspect.Parameter.empty and rule is not FLAG
        return default if is_left_out else rule.read(name, value)

    @wraps(target)
    def call(*values: Any, **named: Any) -> Any:
        names = chain(positional, repeat(starred))
        return target(*map(read, names, values), **{name: read(name, value) for name, value in named.items()})

    return call if rules else target  # type: ignore[return-value]


def rule_for(annotation: Any) -> Rule | None:
    """None for such things as a model or a tensor, which the code that looks them up checks for itself."""
    origin, parts = get_origin(annotation) or annotation, get_args(annotation)
    if origin is Annotated:
        return parts[-1]
    if origin in (Union, UnionType):
        rules = [rule_for(part) for part in parts if part is not NoneType]
        return either(*filter(None, rules), or_none=NoneType in parts) if all(rules) else None
    if origin is Sequence:
        return list_of(rule_for(parts[0]) or ANYTHING)
    if origin is Mapping:
        return dictionary_of(rule_for(parts[1]) or ANYTHING)
    return _BY_TYPE.get(origin)


def shown(value: Any) -> str:
    """A value of any size, on part of one line."""
    short = reprlib.Repr()
    short.maxstring = short.maxother = 60
    return " ".join(short.repr(value).split())


def whole(lowest: float = -inf, highest: float = inf) -> Rule:
    def convert(value: Any) -> int:
        try:
            number = operator.index(value)
        except TypeError:
            real = _real(value)
            number = int(real)
            _require(number == real)
        _require(lowest <= number <= highest)
        return int(number)

    bounds = f" from {lowest:,} to {highest:,}" if highest < inf else f", {lowest:,} or more" if lowest > -inf else ""
    return Rule(f"a whole number{bounds}", convert)


def percentage() -> Rule:
    def convert(value: Any) -> float:
        is_percentage = isinstance(value, str) and value.strip().endswith("%")
        share = _real(value.strip()[:-1]) / 100 if is_percentage else _real(value)
        _require(0 <= share < (inf if is_percentage else 4))  # a bare 25 is more likely meant as 25%
        return share

    return Rule("a share such as 0.25, or a percentage such as '25%'", convert)


def byte_count(lowest: int) -> Rule:
    count = whole(lowest, 2**63 - 1).convert
    wanted = f"a whole number of bytes, {lowest} or more, such as 98304 or '96k'"
    return Rule(wanted, lambda value: count(parse_size(value, lowest) if isinstance(value, str) else value))


def dimensions(lowest: int = 0) -> Rule:
    sizes = list_of(whole(lowest, 2**31 - 1)).convert

    def convert(value: Any) -> tuple[int, ...]:
        _require(not isinstance(value, Set))  # it has no order
        return sizes(parse_shape(value) if isinstance(value, str) and value else value)

    return Rule(f"a list of whole numbers from {lowest} to 2**31 - 1, such as [1, 96, 96, 3]", convert)


def one_of(*choices: Any) -> Rule:
    return Rule(f"one of {', '.join(map(repr, choices))}", lambda value: choices[choices.index(value)])


def instance(kind: Any, wanted: str) -> Rule:
    def convert(value: Any) -> Any:
        _require(isinstance(value, kind))
        return value

    return Rule(wanted, convert)


def list_of(item: Rule, length: int | None = None) -> Rule:
    def convert(value: Iterable[Any]) -> tuple[Any, ...]:
        _require(not isinstance(value, str | bytes | Mapping))
        items = list(islice(value, LONGEST_LIST + 1))
        _require(len(items) <= LONGEST_LIST and length in (None, len(items)))
        return tuple(map(item.convert, items))

    return Rule("a list" + (f" of {length}" if length else "") + (item.wanted and f", each {item.wanted}"), convert)


def dictionary_of(item: Rule) -> Rule:
    def convert(value: Any) -> dict[Any, Any]:
        _require(isinstance(value, Mapping))
        return {key: item.convert(each) for key, each in value.items()}

    return Rule("a dictionary" + (item.wanted and f", each value {item.wanted}"), convert)


def either(*rules: Rule, or_none: bool = False) -> Rule:
    """The first that fits."""

    def convert(value: Any) -> Any:
        if or_none and value is None:
            return None
        for rule in rules[:-1]:
            with suppress(*_UNFIT):
                return rule.convert(value)
        return rules[-1].convert(value)

    return Rule(", or ".join(rule.wanted for rule in rules), convert)


def _real(value: Any) -> float:
    _require(not getattr(value, "ndim", 0) and not getattr(value, "imag", 0) and not isnan(float(value)))
    return float(value)


def _seconds(value: Any) -> float:
    _require(_real(value) >= 0)
    return _real(value)


def _flag(value: Any) -> bool:
    _require(not isinstance(value, str | bytes))  # "False" would be true
    return value is not None and bool(whole().convert(value))


def _require(condition: object) -> None:
    if not condition:
        raise ValueError


ANYTHING = Rule("", lambda value: value)
FLAG = Rule("True or False", _flag)
FUNCTION = instance(Callable, "a function")
_BY_TYPE: dict[Any, Rule] = {
    bool: FLAG,
    int: whole(),
    float: Rule("a number", _real),
    str: instance(str, "text"),
    bytes: Rule("bytes", lambda value: bytes(memoryview(value))),
    os.PathLike: instance(os.PathLike, "a path"),
    Callable: FUNCTION,
}

Count = Annotated[int, whole(0)]
Positive = Annotated[int, whole(1)]
Bytes = Annotated[int, byte_count(0)]
Room = Annotated[int, byte_count(1)]
Seconds = Annotated[float, Rule("a number of seconds, 0 or more", _seconds)]
Dimensions = Annotated[Sequence[int], dimensions()]
