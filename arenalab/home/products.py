"""The files that the page offers to download, each with the report that the command line would print."""

import os
from base64 import b64encode
from collections.abc import Callable
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import ZIP_DEFLATED, ZipFile

from arenalab.common.errors import UsageError
from arenalab.graph.model import Model
from arenalab.options import FirmwareOptions
from arenalab.settings import Settings

Product = dict[str, str]  # a `report`, and perhaps a file's `name` and its `content` in base 64


def product(model: Model, ending: str, content: bytes, report: str = "") -> Product:
    return {"name": f"{_stem(model)}{ending}", "content": b64encode(content).decode(), "report": report}


def optimized_model(model: Model, settings: Settings, tell: Callable[[str], None]) -> Product:
    from arenalab.optimizer.optimize import optimize  # slow to import, and the first verdict does not wait for it

    _require_micro(settings, "Only Micro follows a plan that is stored in the model.")
    options = {name: getattr(settings, name) for name in ("target", "sdk", "budget")}
    result = optimize(model, on_progress=tell, **options)
    return product(model, "_optimized.tflite", result.content, str(result))


def firmware_folder(model: Model, settings: Settings) -> Product:
    """Zipped. The what-ifs that a real Micro would not follow are left out, so its report has its own verdict."""
    from arenalab.firmware.source import to_firmware

    _require_micro(settings, "Firmware is written for a microcontroller.")
    options = {name: value for name, value in vars(settings).items() if name in FirmwareOptions.__annotations__}
    with TemporaryDirectory(prefix="arenalab-") as scratch, ZipFile(packed := BytesIO(), "w", ZIP_DEFLATED) as archive:
        written = to_firmware(model, Path(scratch, f"{_stem(model)}_firmware"), **options)
        for path in written.files:
            archive.write(path, path.relative_to(scratch))
    report = str(written).replace(f"{scratch}{os.sep}", "")
    return product(model, "_firmware.zip", packed.getvalue(), report) if written.files else {"report": report}


def _require_micro(settings: Settings, reason: str) -> None:
    if settings.runtime != "micro":
        raise UsageError(f"{reason} Choose a board first.")


def _stem(model: Model) -> str:
    """Of a name that came with a file, only what any file system takes."""
    stem = Path(model.name.rpartition(":")[2]).stem[:100]
    return "".join(letter if letter.isalnum() or letter in "-_" else "_" for letter in stem) or "model"
