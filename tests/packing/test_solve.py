import random
import signal
import subprocess
import sys
import threading
from contextlib import closing
from math import inf
from pathlib import Path
from unittest.mock import Mock

import pytest

from arenalab.common.errors import UsageError
from arenalab.packing import search, worker
from arenalab.packing.planners import greedy
from arenalab.packing.problem import Buffer, aligned_floor, collisions, height, round_up
from arenalab.packing.record import BestSoFar
from arenalab.packing.solve import INTERRUPTED, NO_SOLVER, OUT_OF_TIME, solve, unshared
from arenalab.packing.table import read_table

SHARED = Path(__file__).parents[3] / "shared" / "packing"
# Four bytes are alive at every node, yet five are needed.
KNOT = [(2, 0, 0), (2, 0, 1), (1, 1, 2), (1, 1, 3), (1, 2, 2), (1, 2, 3), (2, 3, 4), (2, 4, 4)]


def numbered(rows):
    return [Buffer(i, *row) for i, row in enumerate(rows)]


def crowded(seed, nodes, total):
    """Buffers that fill `total` bytes at every node, which leaves a planner no room for a mistake."""
    rng, rows = random.Random(seed), []
    for node in range(nodes):
        free = total - sum(size for size, _, last in rows if last >= node)
        while free:
            size = min(free, rng.randint(1, total // 2 if nodes < 10 else total // 20))
            rows.append((size, node, node + rng.randrange(3 if nodes < 10 else 12)))
            free -= size
    return numbered(rows)


def small_problems():
    for seed in range(60):
        rng = random.Random(seed)
        yield crowded(seed, 5, 8)[:8], rng.choice([1, 1, 2, 3])
        yield numbered((3 * size - rng.randrange(2), *life) for size, *life in KNOT), rng.choice([1, 2, 3, 4])


def fits(buffers, alignment, limit, offsets):
    """Try every aligned offset for every buffer."""
    buffer = next((b for b in buffers if b.id not in offsets), None)
    if buffer is None:
        return True
    taken = [(offsets[b.id], offsets[b.id] + b.size) for b in buffers if b.id in offsets and b.meets(buffer)]
    return any(
        fits(buffers, alignment, limit, {**offsets, buffer.id: offset})
        for offset in range(0, limit - buffer.size + 1, alignment)
        if all(offset + buffer.size <= start or end <= offset for start, end in taken)
    )


def assert_sound(buffers, alignment, packing, fixed=()):
    assert sorted(packing.offsets) == sorted(b.id for b in buffers)
    assert all(at >= 0 and (key in fixed or at % alignment == 0) for key, at in packing.offsets.items())
    assert not collisions(buffers, packing.offsets)
    assert packing.lower_bound <= packing.height == height(buffers, packing.offsets)


def assert_best(buffers, alignment, packing):
    assert_sound(buffers, alignment, packing)
    assert packing.proven
    assert not fits(buffers, alignment, packing.height - 1, {})


def fresh_record(buffers, alignment):
    return BestSoFar(buffers, unshared(buffers, alignment, {}), 0, None)


@pytest.fixture(params=["python", "numba"])
def engine(request):
    if request.param == "python":
        return search.PYTHON
    pytest.importorskip("numba")
    return search.compile_engine()


@pytest.fixture
def no_extra(monkeypatch):
    """As in a browser, there are no threads or processes either."""
    monkeypatch.delattr(subprocess, "Popen")
    monkeypatch.delattr(threading.Thread, "start")
    for name in ("numba", "ortools"):
        monkeypatch.setitem(sys.modules, name, None)


def test_the_search_alone_agrees_with_brute_force(engine):
    above_floor = 0
    for buffers, alignment in small_problems():
        record = fresh_record(buffers, alignment)
        search.Search(record, alignment).run(engine, inf)
        assert_best(buffers, alignment, record.best)
        above_floor += record.best.height > aligned_floor(buffers, alignment)
    assert above_floor >= 10, "these cases must call for real proofs"


def test_cp_sat_alone_agrees_with_brute_force():
    cp_sat = pytest.importorskip("arenalab.packing.cp_sat")
    for buffers, alignment in list(small_problems())[:20]:
        record = fresh_record(buffers, alignment)
        cp_sat.improve(record, alignment, {}, inf)
        assert_best(buffers, alignment, record.best)


def test_independent_parts_share_one_height():
    later = [(3 * size, first + 10, last + 10) for size, first, last in KNOT]
    buffers = numbered([*KNOT, *later, (0, 0, 20)])
    packing = solve(buffers, seconds=60)
    assert_sound(buffers, 1, packing)
    assert (packing.height, packing.lower_bound, packing.note) == (15, 15, "")


@pytest.mark.parametrize("seed", range(8))
def test_fixed_offsets_stay_and_the_rest_is_best(seed):
    pytest.importorskip("ortools")
    buffers, alignment, fixed = crowded(seed, 4, 8)[:7], 1 + seed % 2, {seed % 3: seed}
    packing = solve(buffers, alignment, seconds=60, fixed=fixed)
    assert_sound(buffers, alignment, packing, fixed)
    assert packing.proven and fixed.items() <= packing.offsets.items()
    limit = packing.height - 1
    assert seed + buffers[seed % 3].size > limit or not fits(buffers, alignment, limit, fixed)


def test_a_capacity_that_is_met_ends_the_work_without_a_proof():
    packing = solve(numbered(KNOT), seconds=60, capacity=6)
    assert packing.height <= 6 and (packing.lower_bound, packing.note) == (4, "")


def test_a_generous_capacity_still_gets_micros_plan():
    buffers = crowded(1, 20, 2000)
    assert solve(buffers, seconds=60, capacity=10**9).height == height(buffers, greedy(buffers, 1))


def test_an_easy_problem_loads_no_solver():
    program = (
        "import sys; from arenalab.packing.solve import Buffer, solve;"
        "assert solve([Buffer(i, 10, i, i + 1) for i in range(50)], 16, seconds=60).proven;"
        "assert not {'numba', 'ortools'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.parametrize("seconds", [0, 0.5])
def test_the_time_limit_returns_the_best_so_far(seconds):
    buffers, seen = crowded(1, 60, 2000), []
    packing = solve(buffers, seconds=seconds, on_progress=seen.append)
    assert_sound(buffers, 1, packing)
    assert not packing.proven and packing.note in (OUT_OF_TIME, NO_SOLVER)
    heights = [step.height for step in seen]
    assert heights == sorted(heights, reverse=True)
    assert packing.height == heights[-1] <= height(buffers, greedy(buffers, 1))


@pytest.mark.parametrize(("reports", "fixed"), [(1, {}), (8, {}), (8, {0: 0})], ids=["heuristics", "search", "cp_sat"])
def test_ctrl_c_returns_the_best_so_far(reports, fixed):
    if fixed:
        pytest.importorskip("ortools")
    buffers, seen = crowded(1, 60, 2000), []

    def press_ctrl_c(packing):
        seen.append(packing)
        if len(seen) == reports:
            signal.default_int_handler(signal.SIGINT, None)

    packing = solve(buffers, seconds=600, fixed=fixed, on_progress=press_ctrl_c)
    assert_sound(buffers, 1, packing)
    assert (packing.height, packing.note) == (seen[-1].height, INTERRUPTED)


@pytest.mark.parametrize("fixed", [{}, {0: 16}])
def test_without_the_extra_the_note_says_how_to_get_it(no_extra, fixed):
    buffers = crowded(1, 60, 2000)
    packing = solve(buffers, 16, seconds=0.5, fixed=fixed)
    assert_sound(buffers, 16, packing)
    assert packing.height < sum(round_up(b.size, 16) for b in buffers) / 2
    assert 'pip install ".[solver]"' in packing.note


def test_without_the_extra_a_small_problem_is_still_proven(no_extra):
    assert_best(numbered(KNOT), 1, solve(numbered(KNOT), seconds=60))


@pytest.fixture
def fake_numba(tmp_path, monkeypatch):
    """The worker finds its modules where the caller does."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "numba", raising=False)
    return (tmp_path / "numba.py").write_text


def test_a_compile_that_never_ends_holds_up_neither_the_search_nor_the_exit(fake_numba, monkeypatch):
    fake_numba("import time; time.sleep(3600)")
    started, popen, threads = [], subprocess.Popen, threading.active_count()
    monkeypatch.setattr(
        subprocess, "Popen", lambda *args, **kwargs: started.append(popen(*args, **kwargs)) or started[-1]
    )
    monkeypatch.setattr("arenalab.packing.solve.PYTHON_SECONDS", 0)
    assert_best(numbered(KNOT), 1, solve(numbered(KNOT), seconds=3600))
    assert solve(crowded(1, 60, 2000), seconds=1.5).note in (OUT_OF_TIME, NO_SOLVER)
    assert started and all(process.returncode is not None for process in started)
    assert threading.active_count() == threads


@pytest.mark.parametrize(
    ("source", "cause"),
    [("raise ImportError('needs another NumPy')", "needs another NumPy"), ("import os; os._exit(9)", "ended early")],
)
def test_a_solver_that_fails_is_named(fake_numba, source, cause):
    fake_numba(source)
    with closing(worker.Worker(fresh_record(numbered(KNOT), 1), 1, {}, inf)) as failing:
        failing.start()
        while not failing.has_ended:
            failing.listen(1)
    assert cause in failing.failure


@pytest.mark.parametrize("lacking", ["subprocess.Popen", "threading.Thread.start"])
def test_where_no_worker_can_start_plain_python_does_the_work(fake_numba, monkeypatch, lacking):
    fake_numba("")
    monkeypatch.setattr(lacking, Mock(side_effect=OSError("not supported here")))
    monkeypatch.setattr("arenalab.packing.solve.PYTHON_SECONDS", 0)
    assert_best(numbered(KNOT), 1, solve(numbered(KNOT), seconds=3600))
    assert "(not supported here), so plain Python went on" in solve(crowded(1, 60, 2000), seconds=1).note


def test_with_nowhere_to_cache_numba_compiles_without(monkeypatch):
    caching, numba = pytest.importorskip("numba.core.caching"), pytest.importorskip("numba")
    monkeypatch.setattr(caching.CacheImpl, "_locator_classes", [])  # as when no folder is writable
    with pytest.raises(RuntimeError, match="cannot cache"):
        numba.njit(search.luby, cache=True)
    monkeypatch.setattr(numba.core.dispatcher.Dispatcher, "_compile_for_args", Mock(return_value=lambda *args: 0))
    assert search.compile_engine().descend.stats.cache_path is None


def test_plain_python_takes_no_step_that_would_outlast_the_limit():
    buffers = numbered((1 + n % 7, n, n + 500) for n in range(1000))
    engine, record = search.PYTHON._replace(descend=Mock(side_effect=AssertionError)), fresh_record(buffers, 1)
    search.Search(record, 1).run(engine, inf)
    assert not record.done and not engine.descend.called


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"alignment": 0}, "alignment is 0"),
        ({"seconds": float("nan")}, "time limit"),
        ({"buffers": [Buffer(0, 1, 0, 0)] * 2}, "same id"),
        ({"buffers": [Buffer(0, -1, 0, 0)]}, "size >= 0"),
        ({"buffers": [Buffer(0, 2**60, 0, 0)]}, "larger unit"),
        ({"fixed": {99: 0}}, "Cannot fix buffer 99"),
        ({"fixed": {0: 0, 1: 1}}, "buffers 0 and 1 overlap"),
    ],
)
def test_bad_arguments(change, message):
    with pytest.raises(UsageError, match=message):
        solve(**{"buffers": numbered(KNOT), "seconds": 1, **change})


@pytest.mark.skipif(not SHARED.is_dir(), reason="../shared/packing is absent")
@pytest.mark.parametrize("name", "ADK")
def test_minimallocs_challenging_problems(name):
    pytest.importorskip("numba")
    buffers = read_table(SHARED / f"{name}.1048576.csv").buffers
    packing = solve(buffers, seconds=300, capacity=1048576)
    assert_sound(buffers, 1, packing)
    assert packing.height <= 1048576
