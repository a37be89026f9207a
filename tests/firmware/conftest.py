import os
import shutil
import subprocess
from pathlib import Path

import pytest

import arenalab

HEADERS = [f"micro/micro_{name}.h" for name in ("allocator", "interpreter", "log", "mutable_op_resolver")]
HEADERS += ["micro/micro_resource_variable.h", "schema/schema_generated.h", "../../esp_heap_caps.h"]
HEADERS += [f"micro/kernels/{name}.h" for name in ("conv", "fully_connected", "pooling")]
FLAGS = ["-std=c++17", "-Wall", "-Wextra", "-Werror", "-pedantic", "-trigraphs", "-fno-exceptions", "-fno-rtti"]
UPSTREAM = ["-DTF_LITE_STATIC_MEMORY"]


@pytest.fixture
def build(tmp_path):
    """Compiles the files in tmp_path with a `main`. The result runs it, and gives the status and the lines printed."""
    if not shutil.which("g++"):
        pytest.skip("g++ is not installed")
    for header in HEADERS:
        path = tmp_path / "tensorflow/lite" / header
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text('#include "micro.h"\n')

    def run(fail=0):
        done = subprocess.run([tmp_path / "program"], env=os.environ | {"FAIL": str(fail)}, capture_output=True)
        return done.returncode, done.stdout.decode().splitlines()

    def building(name, body="", before="", flags=UPSTREAM):
        body = body or f"return {name}::Setup();"
        (tmp_path / "main.cpp").write_text(f'#include "{name}.h"\n{before}\nint main() {{ {body} }}\n')
        sources = [path for path in tmp_path.glob("*.cpp") if "SelfTest" in body or "self_test" not in path.name]
        command = ["g++", *FLAGS, *flags, "-I.", f"-I{Path(__file__).parent}", *sources, "-o", "program"]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(done.stderr)
        return run

    return building


@pytest.fixture(scope="session")
def spotter():
    g = arenalab.Graph("spotter")
    g.output(g.dense(g.max_pool(g.conv(g.input("x", (1, 16, 16, 3)), 16)), 4, name="scores"))
    return arenalab.load(arenalab.quantize(g))


@pytest.fixture(scope="session")
def counters():
    """Two resource variables."""
    g = arenalab.Graph("counters")
    x = g.input("x", (1, 64))
    for name in ("first", "second"):
        total = g.resource(name, [[0.0] * 64])
        x = g.add(g.read(total), x)
        g.assign(total, x)
    g.output(x)
    return arenalab.load(g)
