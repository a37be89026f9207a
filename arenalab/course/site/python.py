"""The browser's Python: Pyodide, the wheels that it installs as a kernel starts, and its list of them."""

import json
import tarfile
from collections.abc import Iterable, Iterator
from fnmatch import fnmatch
from hashlib import sha256
from importlib.metadata import distribution, version
from io import BytesIO
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

import arenalab
from arenalab.course.lesson_files import course_files

RUNTIME = ("pyodide.mjs", "pyodide.asm.mjs", "pyodide.asm.wasm", "python_stdlib.zip")
LOCK = "pyodide-lock.json"
KERNEL = "jupyterlite_pyodide_kernel"  # its wheel is not for the browser, but holds some that are
KERNEL_WHEELS = ("*/ipykernel-*.whl", "*/piplite-*.whl", "*/pyodide_kernel-*.whl")
# Each kernel unpacks every wheel, so what it would never open is left out: front ends, tests, and others' type stubs.
UNUSED = ("*.data/*", "plotly/*.js", "plotly/package_data/datasets/*", "numpy/*/tests/*", "numpy/*.pyi", "*/stubs/*")
# Plotly draws only if it finds nbformat, of which it reads just this. The real one needs compiled code.
NBFORMAT = b'__version__ = "5"\n'

Files = dict[str, bytes]


def write_python(folder: Path, pyodide: Path, wheels: Iterable[Path]) -> list[str]:
    """Fill `folder`, and return the names of the packages in it."""
    with tarfile.open(pyodide) as archive:
        files = {name: archive.extractfile(f"package/{name}").read() for name in (*RUNTIME, LOCK)}  # type: ignore[union-attr]
    packed = dict(_for_the_browser(wheels))
    packages = {entry["name"]: entry for entry in (_lock_entry(name, wheel) for name, wheel in packed.items())}
    files[LOCK] = json.dumps(json.loads(files[LOCK]) | {"packages": packages}).encode()
    folder.mkdir(parents=True)
    for name, content in (files | packed).items():
        (folder / name).write_bytes(content)
    return list(packages)


def _for_the_browser(wheels: Iterable[Path]) -> Iterator[tuple[str, bytes]]:
    for wheel in wheels:
        with ZipFile(wheel) as archive:
            names = archive.namelist()
            if wheel.name.startswith(KERNEL):
                yield from ((Path(name).name, archive.read(name)) for name in names if _among(name, KERNEL_WHEELS))
            else:
                yield wheel.name, _zipped({name: archive.read(name) for name in names if not _among(name, UNUSED)})
    yield _without_compiled_code("markupsafe")  # for Jinja
    yield _own_wheel()


def _without_compiled_code(name: str) -> tuple[str, bytes]:
    """An installed package that has no wheel for the browser, but falls back on plain Python. With its licence."""
    installed = distribution(name)
    kept = [path for path in installed.files or () if _among(path.name, ("*.py", "METADATA", "LICENSE*"))]
    files = {path.as_posix(): path.read_binary() for path in kept}
    return f"{name}-{installed.version}-py3-none-any.whl", _zipped(files)


def _own_wheel() -> tuple[str, bytes]:
    """The arenalab that is running, however it was installed."""
    package, release = Path(arenalab.__file__).parent, version("arenalab")
    paths = sorted(path for path in package.rglob("*") if path.is_file() and "__pycache__" not in path.parts)
    files = {path.relative_to(package.parent).as_posix(): path.read_bytes() for path in paths}
    files |= {f"arenalab/course/notebooks/{path.name}": path.read_bytes() for path in course_files()}  # as in a wheel
    metadata = f"Metadata-Version: 2.1\nName: arenalab\nVersion: {release}\n"
    files |= {f"arenalab-{release}.dist-info/METADATA": metadata.encode(), "nbformat.py": NBFORMAT}
    return f"arenalab-{release}-py3-none-any.whl", _zipped(files)


def _lock_entry(file: str, wheel: bytes) -> dict:
    name, release, *_ = file.split("-")
    return {
        "name": name.replace("_", "-"),
        "version": release,
        "file_name": file,
        "sha256": sha256(wheel).hexdigest(),
        "install_dir": "site",
        "package_type": "package",
        "depends": [],  # all are loaded at the start
        "imports": [],
    }


def _among(name: str, patterns: Iterable[str]) -> bool:
    return any(fnmatch(name, pattern) for pattern in patterns)


def _zipped(files: Files) -> bytes:
    with ZipFile(buffer := BytesIO(), "w") as archive:
        for name, content in files.items():
            archive.writestr(ZipInfo(name), content, ZIP_DEFLATED)  # with no date, so that equal files zip equally
    return buffer.getvalue()
