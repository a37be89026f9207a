"""The source under each SDK's definitions, the files for its build system, and where the arena lies."""

import shutil
import subprocess
from pathlib import Path

import pytest

import arenalab
from arenalab.cli import main
from arenalab.graph.flatbuffer.writer import flatbuffer

DEFINITIONS = [
    ("cortex-m4", "upstream", ["TF_LITE_STATIC_MEMORY"]),
    ("cortex-m4", "arduino", ["ARDUINO=10607"]),
    ("cortex-m4", "pico", ["ARDUINO=1", "TF_LITE_STATIC_MEMORY=1"]),
    ("cortex-m4", "zephyr", ["__ZEPHYR__", "CONFIG_TENSORFLOW_LITE_MICRO_CMSIS_NN_KERNELS"]),
    ("cortex-m-reference", "zephyr", ["__ZEPHYR__"]),
]


def wide(size):
    g = arenalab.Graph("wide")
    g.output(g.neg(g.input("x", (1, size // 8))))
    return g


@pytest.mark.parametrize(("target", "sdk", "macros"), DEFINITIONS)
def test_a_bare_core_gets_the_size_of_the_sdk_that_compiles_it(tmp_path, build, target, sdk, macros):
    g = arenalab.Graph("net")
    g.output(g.max_pool(g.conv(g.input("x", (1, 8, 8, 3)), 4)))
    model = arenalab.quantize(g)
    arenalab.to_firmware(model, tmp_path, target="cortex-m4", name="net")
    _, lines = build("net_model", flags=[f"-D{macro}" for macro in macros])()
    assert f"arena of {arenalab.plan(model, target=target, sdk=sdk).needed_bytes}, off by 0" in lines


@pytest.mark.parametrize(("target", "reason"), [("cortex-m4", "BATCH_MATMUL"), ("cortex-m55", "not known")])
def test_an_sdk_on_which_it_would_not_work_stops_the_build(tmp_path, build, target, reason):
    g = arenalab.Graph("square")
    g.output(g.batch_matmul(x := g.input("x", (1, 2, 2)), x))
    assert reason in repr(arenalab.to_firmware(g, tmp_path, target=target))
    with pytest.raises(RuntimeError, match=f"#error .*{reason}"):
        build("square_model", flags=["-DARDUINO"])


def test_the_callers_buffer_a_section_and_a_margin(spotter, tmp_path, build):
    written = arenalab.to_firmware(spotter, tmp_path, target="esp32", margin="1k", section=".fast")
    size = written.plan.needed_bytes + 1024
    body = """using namespace spotter_model;
        alignas(16) static uint8_t mine[kArenaSize + 16] = {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 7};
        if (!Setup(mine, kArenaSize - 1) || !Setup(mine + 1, kArenaSize) || !Setup(nullptr, kArenaSize)) return 2;
        if (Setup(mine + 1, kArenaSize + 15) || mine[16] || !mine[kArenaSize + 15] || Restart()) return 3;
        Teardown();
        return Interpreter() || Setup();"""
    status, lines = build("spotter_model", body)()
    assert (status, [line for line in lines if line.startswith("arena")]) == (0, [f"arena of {size}, off by 0"] * 3)
    program = (tmp_path / "program").read_bytes()
    assert b".fast\0" in program
    assert written.verdict
    assert not arenalab.to_firmware(spotter, tmp_path, target="esp32", margin=1024, budget=size - 1).verdict


def test_an_arena_past_the_chips_ram_goes_to_psram(tmp_path, build):
    written = arenalab.to_firmware(wide(400_000), tmp_path, target="esp32-s3")
    assert "from PSRAM" in repr(written)
    status, lines = build("wide_model", "return wide_model::Setup() || wide_model::Restart();")()
    assert (status, lines.count(f"heap of {written.plan.needed_bytes} with 1028")) == (0, 1)


def test_arenas_are_static_while_the_ram_lasts(tmp_path):
    written = arenalab.to_firmware([wide(100_000)] * 2, tmp_path, target="esp32")
    assert [name for name in ("wide", "wide2") if "SPIRAM" in (tmp_path / f"{name}_model.cpp").read_text()] == ["wide2"]
    assert "PSRAM" in repr(written)


@pytest.mark.parametrize(("size", "margin"), [(300_000, 0), (200_000, 100_000)])
def test_without_psram_there_is_no_static_arena(tmp_path, size, margin):
    written = arenalab.to_firmware(wide(size), tmp_path, target="rp2040", margin=margin)
    assert written.verdict.outcome == "does not fit"
    assert "RP2040" in repr(written.verdict)
    assert "Setup() = delete" in written.files[0].read_text()
    assert arenalab.to_firmware(wide(size), tmp_path, target="rp2040", margin=margin, section=".sram").verdict


def test_an_arduino_library(tmp_path, build):
    arenalab.to_firmware(wide(64), tmp_path, target="nano33ble")
    _, *lines = (tmp_path / "library.properties").read_text().splitlines()
    fields = dict(line.split("=") for line in lines)
    assert fields.keys() >= {"name", "version", "author", "maintainer", "sentence", "paragraph", "url"}
    assert fields["includes"] == "TensorFlowLite.h,wide_model.h"
    (tmp_path / "TensorFlowLite.h").touch()
    arduino = """struct {
      void begin(int) {} void print(const char*) {} operator bool() { return true; }
      void println(const char*) { std::exit(1); } void println(float) { std::exit(0); }
    } Serial;
    int millis() { return 0; } void delay(int) {}
    #include "examples/wide_model_example/wide_model_example.ino"
    TfLiteStatus wide_model::SelfTest() { return kTfLiteOk; }"""
    body = 'script[0] = {"NEG", {}}; setup(); loop(); return 2;'
    run = build("wide_model", body, arduino, ["-DARDUINO=10607"])
    assert (run()[0], run(fail=2)[0]) == (0, 1)


def test_an_esp_idf_component_pins_esp_nn_and_spares_the_users_own_files(spotter, tmp_path):
    written = arenalab.to_firmware(spotter, tmp_path, target="esp32-s3")
    version = (tmp_path / "idf_component.yml").read_text().rpartition("==")[2].strip('"\n')
    assert f"ESP-NN {version} " in written.plan.target.versions
    (tmp_path / "CMakeLists.txt").write_text("mine")
    assert "own CMakeLists.txt" in repr(arenalab.to_firmware(spotter, tmp_path, target="esp32-s3", overwrite=True))
    assert (tmp_path / "CMakeLists.txt").read_text() == "mine"


@pytest.mark.skipif(not shutil.which("cmake"), reason="cmake is not installed")
def test_a_cmake_target(spotter, counters, tmp_path, build):
    arenalab.to_firmware([spotter, counters], tmp_path / "a b", target="rp2040", shared=True)
    (tmp_path / "app.cpp").write_text('#include "shared_arena.h"\nint main() { return counters_model::SelfTest(); }')
    (tmp_path / "CMakeLists.txt").write_text(
        f"""cmake_minimum_required(VERSION 3.13)
        project(app CXX)
        set(CMAKE_CXX_STANDARD 17)
        add_library(pico-tflmicro INTERFACE)
        target_include_directories(pico-tflmicro INTERFACE . "{Path(__file__).parent}")
        target_compile_definitions(pico-tflmicro INTERFACE ARDUINO=1 TF_LITE_STATIC_MEMORY=1)
        include("a b/shared_arena.cmake")
        add_executable(app app.cpp)
        target_link_libraries(app PRIVATE shared_arena)"""
    )
    for words in (["-B", "out"], ["--build", "out"]):
        done = subprocess.run(["cmake", *words], cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr


def test_esphome_gets_the_manifests_size(tmp_path, capsys):
    g = arenalab.Graph()
    total = g.resource("total", [[0.0] * 8])
    g.assign(total, x := g.add(g.read(total), g.input("x", (1, 8))))
    g.output(x)
    (tmp_path / "wake.tflite").write_bytes(flatbuffer(arenalab.load(g)))
    options = {"target": "esp32-s3", "sdk": "esphome", "resource_variables": 20, "variable_arena": 1024}
    words = ["firmware", tmp_path / "wake.tflite", "--target", "esp32-s3", "--sdk", "esphome", "-o", tmp_path / "src"]
    assert main(list(map(str, words))) == 0
    assert f'"tensor_arena_size": {arenalab.plan(g, **options).smallest_arena_bytes + 16}.' in capsys.readouterr().out
    assert not (tmp_path / "src").exists()


@pytest.mark.parametrize(
    ("target", "right", "wrong"),
    [
        ("cortex-m4", "CMSIS_NN __ARM_FEATURE_DSP", ["", "CMSIS_NN __ARM_FEATURE_DSP __ARM_FEATURE_MVE", "ARDUINO"]),
        ("cortex-m-reference", "", ["CMSIS_NN"]),
    ],
)
def test_a_plan_with_overlap_compiles_only_against_its_kernels(tmp_path, build, target, right, wrong):
    g = arenalab.Graph()
    g.output(g.conv(g.input("x", (1, 24, 24, 8)), 8))
    result = arenalab.optimize(arenalab.quantize(g), target=target, overlap=True, reuse_inputs=True)
    written = arenalab.to_firmware(result.content, tmp_path, target=target, name="net")
    assert repr(written).count("the build stops") == 1
    flags = [[f"-D{macro}" for macro in ["TF_LITE_STATIC_MEMORY", *each.split()]] for each in (right, *wrong)]
    assert build("net_model", flags=flags[0])()[0] == 0
    for each in flags[1:]:
        with pytest.raises(RuntimeError, match=r"#error .*outputs overlap inputs"):
            build("net_model", flags=each)
