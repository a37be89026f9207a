"""Moving a finished site into the user's folder. It replaces the last one, and no file that is anyone else's."""

import json
import os
import shutil
from collections.abc import Iterable, Iterator
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory

from arenalab.common.errors import UsageError
from arenalab.common.wording import printable

MANIFEST = ".arenalab-site.json"  # the hash of each file written, by which the next build knows it for its own


def publish(site: Path, folder: Path) -> None:
    hashes = {path.relative_to(site).as_posix(): _hash(path) for path in _files(site)}
    (site / MANIFEST).write_text(json.dumps({"version": 1, "files": hashes}), encoding="utf-8")
    names = os.listdir(site)
    require_free(folder, set(names) - {MANIFEST})
    try:
        with TemporaryDirectory(prefix=".drafts-", dir=folder) as drafts:
            new = shutil.copytree(site, Path(drafts, "new"))  # after this come only renames, which take no room
            for name in names:
                if os.path.lexists(folder / name):
                    (folder / name).rename(Path(drafts, name))
                (new / name).rename(folder / name)
    except OSError as error:
        raise UsageError(f"Cannot write in {folder}: {error.strerror or error}. Choose another folder.") from None


def require_free(folder: Path, names: Iterable[str]) -> None:
    """Whatever is under these names must be from the last build, and unedited."""
    try:
        written = dict(json.loads((folder / MANIFEST).read_bytes())["files"])
    except (OSError, ValueError, KeyError, TypeError):
        written = {}
    for path in (path for name in names for path in _files(folder / name)):
        if path.is_symlink() or written.get(path.relative_to(folder).as_posix()) != _hash(path):
            cause = "was not written by this command, or was edited since"
            raise UsageError(f"{printable(str(path))} {cause}. Move it, or choose another folder.")


def _files(top: Path) -> Iterator[Path]:
    return (path for path in (top, *top.rglob("*")) if path.is_file() or path.is_symlink())


def _hash(path: Path) -> str:
    return sha256(path.read_bytes()).hexdigest()
