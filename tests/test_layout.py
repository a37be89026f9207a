"""The layout that docs/architecture.md describes."""

import ast
import re
from collections import Counter
from dataclasses import fields
from graphlib import TopologicalSorter
from pathlib import Path

import arenalab
from arenalab.options import Options
from arenalab.settings import Settings
from arenalab.views.assets import script

PACKAGE = Path(arenalab.__file__).parent
ARCHITECTURE = Path(__file__).parents[1] / "docs/architecture.md"
LAYERS = """common limits graph packing platforms settings options trace runtime kernels builder lite micro analysis
editing optimizer firmware api views charts home course cli __main__""".split()  # noqa: SIM905


def imports(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


def test_imports_point_one_way():
    for path in PACKAGE.rglob("*.py"):
        layer = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        used = {name.split(".")[1] for name in imports(path) if name.startswith("arenalab.")}
        assert layer == "__init__" or used <= set(LAYERS[: LAYERS.index(layer) + 1]), path


def test_there_is_no_circle_of_imports():
    files = {".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts): path for path in PACKAGE.rglob("*.py")}
    used = {
        module: {name if name in files else name.rpartition(".")[0] for name in imports(path)} & files.keys()
        for module, path in files.items()
    }
    assert len(list(TopologicalSorter(used).static_order())) == len(files)  # a circle raises, naming its modules


def test_micro_imports_nothing_from_lite():
    used = {name for path in (PACKAGE / "micro").rglob("*.py") for name in imports(path)}
    assert not [name for name in used if name.startswith("arenalab.lite")]


def test_only_the_comparison_touches_a_real_runtime():
    real = ("ai_edge_litert", "tflite_micro", "tensorflow")
    users = {path.name for path in PACKAGE.rglob("*.py") if any(name.startswith(real) for name in imports(path))}
    assert users == {"real_child.py"}


def test_every_public_name_exists():
    assert all(getattr(arenalab, name) is not None for name in arenalab.__all__)


def test_the_stub_exports_what_it_imports():
    exported = ast.parse((PACKAGE / "__init__.pyi").read_text(encoding="utf-8")).body[-1]
    assert sorted(ast.literal_eval(exported.value)) == sorted(arenalab.__all__)


def test_every_setting_is_a_typed_option():
    assert Options.__optional_keys__ == {field.name for field in fields(Settings)}


def test_the_table_of_upstream_names_is_true():
    rows = re.findall(r"(?m)^\| `([\w/]+\.py)` \| (`[a-z_]+`.*?) \|", ARCHITECTURE.read_text("utf-8"))
    assert len(rows) > 10
    for file, names in rows:
        source = (PACKAGE / file).read_text(encoding="utf-8")
        for name in re.findall(r"`(\w+)`", names):
            assert f"def {name}(" in source or f"self.{name} =" in source, (file, name)


def test_the_scripts_modules_can_be_joined():
    names = re.findall(r"(?m)^(?:function|const|class) (\w+)", script())
    assert len(names) == len(set(names)) > 0


def test_no_type_name_is_defined_twice():
    names = Counter(
        name
        for path in PACKAGE.rglob("*.py")
        for name in re.findall(r"(?m)^(?:class |(?=\w+ = ))([A-Z][a-z]\w*)", path.read_text(encoding="utf-8"))
    )
    assert [name for name, times in names.items() if times > 1] == []
