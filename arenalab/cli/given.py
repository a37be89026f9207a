"""From a command's arguments to its models and options, and from its result to the output."""

import json
from argparse import Namespace
from dataclasses import fields
from typing import Any

import arenalab
from arenalab.common.errors import UsageError
from arenalab.graph.model import Model
from arenalab.settings import Settings


def model_of(arguments: Namespace) -> Model:
    return _load(arguments.model)


def models_of(arguments: Namespace) -> list[Model]:
    return [_load(given) for given in (arguments.model, *arguments.others)]


def _load(given: str) -> Model:
    name = given.removeprefix("example:")
    return arenalab.load(name if name == given else arenalab.example(name))


def settings_of(arguments: Namespace) -> dict[str, Any]:
    given = {entry.name: getattr(arguments, entry.name, None) for entry in fields(Settings)}
    return {name: dict(each) if isinstance(each, list) else each for name, each in given.items() if each is not None}


def options_of(arguments: Namespace, model: Model) -> dict[str, Any]:
    """The settings, with a shape that names no input given to the model's only one."""
    options = settings_of(arguments)
    if None in options.get("resize", ()):
        inputs = model.entered(options.get("signature")).input_ids
        if len(inputs) != 1:
            raise UsageError(
                f"Say which input to resize, as INPUT=SHAPE. The inputs are {[id.index for id in inputs]}."
            )
        options["resize"][inputs[0]] = options["resize"].pop(None)
    return options


def show(result: Any, arguments: Namespace) -> None:
    print(json.dumps(result.to_dict(), indent=1) if arguments.json else result)
