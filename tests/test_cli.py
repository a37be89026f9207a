import json
import os
import subprocess
import sys

import pytest
from PIL import Image

import arenalab
from arenalab.cli import main


@pytest.fixture
def run(capsys):
    def run(*words):
        try:
            status = main([str(word) for word in words])
        except SystemExit as stop:
            status = stop.code
        return status, *capsys.readouterr()

    return run


@pytest.fixture
def tour(tmp_path):
    return arenalab.example("tour").save(tmp_path / "mön modèle.tflite")


def test_the_report_leads_with_the_size_and_the_peak(run, tour):
    status, out, _ = run("plan", tour)
    assert status == 0
    assert out.startswith("mön modèle.tflite needs an arena of 2,560 B.")
    assert out.index("The peak is at node 0 (CONV_2D)") < out.index("im2col@0") < out.index("skip")


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ([], {}),
        (["--kernels", "reference", "--sharing", "none"], {"kernels": "reference", "sharing": "none"}),
        (["--threads", "2", "--preserve-all"], {"num_threads": 2, "preserve_all_tensors": True}),
        (["--resize", "3x4x4x3"], {"resize": {"x": [3, 4, 4, 3]}}),
        (["--resize", "x=[3, 4, 4, 3]"], {"resize": {0: [3, 4, 4, 3]}}),
        (["--runtime", "micro", "--scratch", "1=2k"], {"runtime": "micro", "scratch": {1: 2048}}),
    ],
)
def test_flags_are_the_options_of_plan(run, tour, flags, options):
    assert json.loads(run("plan", tour, "--json", *flags)[1]) == arenalab.plan(tour, **options).to_dict()


def test_a_budget_covers_micros_whole_arena(run, tour):
    smallest = arenalab.plan(tour, runtime="micro").smallest_arena_bytes
    assert run("plan", tour, "--runtime", "micro", "--budget", smallest)[0] == 0
    status, out, _ = run("plan", tour, "--runtime", "micro", "--budget", smallest - 1)
    assert (status, "1 B over the budget" in out) == (1, True)


@pytest.mark.parametrize("budget", ["98304", "96k", "96 KiB", "96*1024", "0x18000"])
def test_the_bytes_understood_are_printed(run, tour, budget):
    assert "fits in 98,304 B" in run("plan", tour, "--budget", budget)[1]


def test_check_exits_1_on_a_fault(run):
    status, out, _ = run("check", "example:alias_overwrite", "--json")
    assert (status, len(json.loads(out)["faults"])) == (1, 1)
    assert run("check", "example:alias_overwrite", "--sharing", "safe")[0] == 0


@pytest.mark.parametrize(("suffix", "start"), [("html", "<!doctype"), ("svg", "<svg"), ("json", "{")])
def test_export_goes_by_the_name(run, tour, tmp_path, suffix, start):
    assert run("export", tour, "-o", tmp_path / f"out.{suffix}")[0] == 0
    assert (tmp_path / f"out.{suffix}").read_text(encoding="utf-8").startswith(start)


def test_optimize_writes_a_smaller_plan(run, tmp_path):
    assert run("optimize", "example:fragmented", "-o", tmp_path / "out.tflite", "--seconds", "2")[0] == 0
    before, after = (
        arenalab.plan(m, runtime="micro") for m in (arenalab.example("fragmented"), tmp_path / "out.tflite")
    )
    assert after.head_bytes < before.head_bytes


def test_pack_writes_only_what_fits(run, tmp_path):
    problem, out = tmp_path / "problem.csv", tmp_path / "out.csv"
    problem.write_text("id,lower,upper,size\na,0,2,4\nb,1,3,4\nc,2,4,4\n")
    assert (run("pack", problem, "--capacity", 7, "-o", out)[0], out.exists()) == (1, False)
    assert run("pack", problem, "--capacity", 8, "-o", out)[0] == 0
    assert out.read_text().splitlines()[0] == "id,lower,upper,size,offset"


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["plan", "absent.tflite"], "no such file"),
        (["plan", "example:nothing"], "tour"),
        (["plan", "example:tour", "--budget", "lots"], "is not a size"),
        (["plan", "example:tour", "--resize", "1x4x4x7"], "Node 0 (CONV_2D)"),
        (["plan", "example:tour", "--resize", "z=1x4"], "No tensor is called 'z'"),
        (["plan", "example:tour", "--threads", "0"], "1 or more"),
        (["plan", "example:tour", "--limit", "speed=1"], "committed_bytes"),
        (["export", "example:tour", "-o", "absent/page.html"], "Cannot write"),
        (["export", "example:tour", "-o", "lesson.ipynb"], ".html"),
    ],
)
def test_bad_input_exits_2_with_its_cause(run, words, cause):
    status, out, err = run(*words)
    assert (status, out) == (2, "")
    assert cause in err


def test_planning_loads_no_heavy_library(tour):
    code = "import sys; from arenalab.cli import main; main(sys.argv[1:]); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code, "plan", tour], capture_output=True, check=True).stdout.split()
    assert b"numpy" in loaded
    assert not {b"plotly", b"ipywidgets", b"ortools", b"numba", b"tqdm", b"pooch", b"ai_edge_litert"} & set(loaded)


@pytest.mark.parametrize("command", [["plan"], ["costs"], ["check"], ["export", "-o", "plan.json"]])
def test_a_model_that_does_not_run_is_a_finding_without_a_budget(run, command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    g = arenalab.Graph()
    g.output(g.gelu(g.input("x", (1, 8))))
    (tmp_path / "gelu.tflite").write_bytes(g.to_bytes())
    assert run(*command, "gelu.tflite", "--runtime", "micro")[0] == 1
    assert run(*command, "gelu.tflite")[0] == 0


def in_a_process(*words, **streams):
    return subprocess.run([sys.executable, "-m", "arenalab", *words], stderr=subprocess.PIPE, text=True, **streams)


@pytest.mark.parametrize(("budget", "status"), [("1k", 1), ("1G", 0)])
def test_a_closed_pipe_leaves_the_status_as_it_is(budget, status):
    read, write = os.pipe()
    os.close(read)
    done = in_a_process("plan", "example:tour", "--budget", budget, stdout=write)
    os.close(write)
    assert (done.returncode, done.stderr) == (status, "")


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="there is no device that is always full")
@pytest.mark.parametrize("words", [["plan", "example:tour"], ["--help"]])
def test_a_full_output_gets_one_line(words):
    with open("/dev/full", "w") as full:
        done = in_a_process(*words, stdout=full)
    assert done.returncode == 2
    assert done.stderr.count("\n") == 1 and "No space left" in done.stderr


def test_too_little_memory_gets_one_line(run, monkeypatch):
    monkeypatch.setattr(arenalab, "load", lambda _: bytearray(2**62))
    status, _, err = run("plan", "model.tflite")
    assert status == 2 and err.count("\n") == 1 and "not enough memory" in err


@pytest.mark.parametrize("command", [["plan"], ["check"], ["export", "-o", "page.html"]])
def test_a_command_runs_on_a_picture_and_names_the_top_output(run, command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    g = arenalab.Graph()
    g.output(g.mean(g.input("image", (1, 4, 4, 3)), [1, 2], name="colour"))
    (tmp_path / "colour.tflite").write_bytes(g.to_bytes())
    Image.new("RGB", (9, 7), (0, 0, 200)).save("a=blue.png")
    for given, flags, top in [("a=blue.png", [], 2), ("image=a=blue.png", ["--bgr"], 0)]:
        status, out, err = run(*command, "colour.tflite", "--input", given, "--mean", "0", "--std", "2", *flags)
        assert (status, err) == (0, "")
        assert "a=blue.png goes into image" in out and f"100  [{top}]" in out


def test_the_table_of_boards_is_printed_on_request(run):
    status, out, _ = run("plan", "example:tour", "--by-target")
    needed = arenalab.plan(arenalab.example("tour"), target="esp32").needed_bytes
    assert status == 0 and any(row.split()[:2] == [f"{needed:,}", "esp32"] for row in out.splitlines())


def test_a_decoder_is_planned_as_it_is_called(run):
    flags = "--signature", "decode", "--external", "io", "--same-buffer", "cache", "--json"
    wanted = arenalab.plan(arenalab.example("decoder"), signature="decode", external="io", same_buffer="cache")
    assert json.loads(run("plan", "example:decoder", *flags)[1])["needed_bytes"] == wanted.needed_bytes
