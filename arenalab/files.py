"""Writing files so that a failure leaves nothing half-written."""

import os
from pathlib import Path
from uuid import uuid4

from arenalab.errors import UsageError


def write_atomically(path: str | os.PathLike[str], content: bytes | str) -> Path:
    """Replace `path` with `content` in one step, or leave it as it was."""
    if not isinstance(path, str | os.PathLike):
        raise UsageError(f"The output is a path, not {type(path).__name__}.")
    target = Path(os.path.expanduser(path))
    if os.path.isdir(target):
        raise UsageError(f"Cannot write {target}: it is a folder. Add a file's name.")
    draft = target.parent / f".{uuid4().hex}.draft"
    try:
        try:
            draft.write_bytes(content.encode() if isinstance(content, str) else content)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise UsageError(f"Cannot write {target}: {error.strerror}. Choose a file in a writable folder.") from None
    return target


def make_folder(path: str | os.PathLike[str]) -> Path:
    """The absolute path of a folder that now exists."""
    folder = Path(path).expanduser().absolute()
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UsageError(f"Cannot use {folder} as a folder: {error.strerror}. Choose another.") from None
    return folder
