"""Writing files so that nothing is lost: not the input, not a link or a mode, and not the old file on a failure."""

import os
import signal
import stat
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple
from uuid import uuid4

from arenalab.common.errors import UsageError
from arenalab.common.wording import printable

Content = str | bytes | Iterable[bytes | memoryview]  # text, bytes, or bytes in pieces
OVERWRITE = ", or pass {}=True (on the command line, --overwrite)"

_FATAL_SIGNALS = [each for each in signal.Signals if each.name in ("SIGTERM", "SIGHUP")]  # these skip every `finally`


class Source(NamedTuple):
    """A file that was read. It is known again under any spelling, link or new name, and from any folder."""

    path: Path
    stamp: tuple[int, ...] | None

    @classmethod
    def at(cls, path: str | os.PathLike[str]) -> "Source":
        return cls(Path(os.path.realpath(path)), _stamp(path))

    def is_at(self, path: Path) -> bool:
        stamp = _stamp(path)
        return stamp is not None and stamp in (self.stamp, _stamp(self.path))


def _stamp(path: str | os.PathLike[str]) -> tuple[int, ...] | None:
    """What tells a regular file from all others. Its number alone will not do, as a deleted file's is used again."""
    if not os.path.isfile(path):
        return None
    status = os.stat(path)
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns


def destination(path: str | os.PathLike[str], sources: Iterable[Source] = (), other_cure: str = "") -> Path:
    """`path`, if it can name an output and is none of `sources`. Long work asks this before it starts."""
    if not isinstance(path, str | os.PathLike):
        raise UsageError(f"The output is a path, not {type(path).__name__}.")
    target = Path(os.path.expanduser(path))
    name = printable(str(target))
    if os.path.isdir(target):
        raise UsageError(f"Cannot write {name}: it is a folder. Add a file's name.")
    if "\0" in str(target) or not os.path.isdir(target.parent):
        raise UsageError(f"Cannot write {name}. Choose a file in a folder that exists.")
    if any(source.is_at(target) for source in sources):
        raise UsageError(f"{name} is the input. Choose another file for the output{other_cure}.")
    return target


def write_atomically(path: str | os.PathLike[str], content: Content, sources: Iterable[Source] = ()) -> Path:
    """Replace the file at `path` in one step, or leave it as it was. A link is followed; a pipe or device is fed."""
    target = destination(path, sources)
    with _blaming(target), _tidying() as tidy:
        if (old := _status(target)) is None or stat.S_ISREG(old.st_mode):
            file = Path(os.path.realpath(target))
            _draft(file, content, tidy).replace(file)
        else:
            with target.open("wb") as stream:
                stream.writelines(_pieces(content))
    return target


def write_together(contents: Mapping[Path, Content]) -> None:
    """Write all the files and make their folders, or leave everything as it was."""
    with _tidying() as tidy, ExitStack() as undo:
        drafts = {}
        for path, content in contents.items():
            with _blaming(path):
                for folder in reversed([folder for folder in path.parents if not folder.exists()]):
                    tidy.callback(_remove_if_empty, folder)
                    folder.mkdir(exist_ok=True)
                file = Path(os.path.realpath(path))
                drafts[file] = _draft(file, content, tidy)
        for file, draft in drafts.items():
            with _blaming(file):
                if file.exists():
                    old = _name_beside(file, tidy)
                    undo.callback(_put_back, old, file)
                    file.replace(old)
                else:
                    undo.callback(file.unlink, missing_ok=True)
                draft.replace(file)
        undo.pop_all()


def _put_back(old: Path, file: Path) -> None:
    with suppress(FileNotFoundError):  # it had not been moved yet
        old.replace(file)


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()


def _status(file: Path) -> os.stat_result | None:
    with suppress(FileNotFoundError):
        return file.stat()
    return None


def _pieces(content: Content) -> Iterable[bytes | memoryview]:
    content = content.encode() if isinstance(content, str) else content
    return [content] if isinstance(content, bytes) else content


def _name_beside(file: Path, tidy: ExitStack) -> Path:
    name = file.with_name(f".{uuid4().hex}.draft")
    tidy.callback(name.unlink, missing_ok=True)
    return name


def _draft(file: Path, content: Content, tidy: ExitStack) -> Path:
    draft = _name_beside(file, tidy)
    with draft.open("xb") as stream:
        if old := _status(file):  # before the content, which may be private
            _inherit(draft, old)
        stream.writelines(_pieces(content))
    return draft


def _inherit(draft: Path, old: os.stat_result) -> None:
    """As far as this user and this file system are able."""
    for owner, group in ((-1, old.st_gid), (old.st_uid, -1)):
        with suppress(OSError, AttributeError):  # Windows has no chown
            os.chown(draft, owner, group)
    with suppress(OSError):
        draft.chmod(stat.S_IMODE(old.st_mode))


@contextmanager
def _blaming(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        name = printable(str(path))
        raise UsageError(f"Cannot write {name}: {error.strerror}. Choose a file in a writable folder.") from None


@contextmanager
def _tidying() -> Iterator[ExitStack]:
    """A stack that is unwound even if a signal ends the process. A program's own handlers are left alone."""

    def unwind_and_die(number: int, frame: object) -> None:
        ending.callback(signal.raise_signal, number)
        raise SystemExit(128 + number)  # which ends a container's first process too, though it is deaf to that signal

    with ExitStack() as ending, ExitStack() as tidy:
        with suppress(ValueError):  # only the main thread may handle signals
            for number in _FATAL_SIGNALS:
                if signal.getsignal(number) is signal.SIG_DFL:
                    tidy.callback(signal.signal, number, signal.signal(number, unwind_and_die))
        yield tidy


def make_folder(path: str | os.PathLike[str]) -> Path:
    """The absolute path of a folder that now exists."""
    folder = Path(path).expanduser().absolute()
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UsageError(f"Cannot use {folder} as a folder: {error.strerror}. Choose another.") from None
    return folder
