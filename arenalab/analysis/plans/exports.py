"""A plan as a file for other tools."""

import csv
import io
import json
import os
from collections.abc import Mapping
from typing import Any

from arenalab.common import wording
from arenalab.common.files import write_atomically
from arenalab.graph.model import Model

CSV_VERSION = 1  # in the last column
COLUMNS = ["subgraph", "index", "name", "type", "shape", "kind", "bytes", "offset"]
COLUMNS += ["first_node", "last_node", "alias_of", "temporary_of"]

Destination = str | os.PathLike[str] | None


def to_json(plan: Mapping[str, Any], model: Model, path: Destination = None) -> str:
    return _deliver(json.dumps(plan, indent=2) + "\n", model, path)


def to_csv(plan: Mapping[str, Any], model: Model, path: Destination = None) -> str:
    text = io.StringIO()
    table = csv.DictWriter(text, [*COLUMNS, "format_version"], extrasaction="ignore", lineterminator="\n")
    table.writeheader()
    for row in plan["tensors"] + plan.get("scratch", []):
        cells = {"name": _as_text(row["name"]), "shape": json.dumps(row["shape"]), "format_version": CSV_VERSION}
        table.writerow({**row, **cells})
    return _deliver(text.getvalue(), model, path)


def _as_text(name: str) -> str:
    """An apostrophe in front also keeps a spreadsheet from reading a name as a number or a date."""
    name = wording.printable(name)
    return wording.without_formulas(name if not name or name[0].isalpha() or name[0] == "_" else f"'{name}")


def _deliver(text: str, model: Model, path: Destination) -> str:
    if path is not None:
        write_atomically(path, text, model.origin.sources)
    return text
