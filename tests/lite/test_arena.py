"""Best fit, alignment and growth, on cases small enough to work out by hand."""

import random

import pytest

from arenalab import limits
from arenalab.common.errors import LimitError
from arenalab.graph.model import TensorId
from arenalab.lite.arena import Arena
from arenalab.runtime.active import Allocation
from arenalab.trace.events import GapTried

T = TensorId(0, 0)


def arena_with(*spans, log=None, **options):
    """Each span is an (offset, size) that is taken from node 0 to node 9."""
    arena = Arena((log if log is not None else []).append, **options)
    for offset, size in spans:
        arena.claim(Allocation(offset, offset + size, 0, 9, T))
    return arena


def test_offsets_are_aligned_but_the_high_water_mark_is_not():
    arena = arena_with()
    assert [arena.allocate(T, size, 0, 1).offset for size in (65, 1, 10)] == [0, 128, 192]
    assert arena.high_water == 202


def test_lives_that_share_a_node_collide():
    arena = arena_with()
    assert [arena.allocate(T, 64, *life).offset for life in [(0, 1), (1, 2), (2, 3)]] == [0, 64, 0]


def test_the_tightest_gap_wins_and_every_gap_is_reported():
    log = []
    arena = arena_with((64, 64), (384, 64), (576, 64), (768, 64), log=log)
    assert arena.allocate(T, 100, 0, 0).offset == 448
    tried = [(event.offset, event.room, event.verdict) for event in log if isinstance(event, GapTried)]
    assert tried == [
        (0, 64, "too small"),
        (128, 256, "best so far"),
        (448, 128, "best so far"),
        (640, 128, "no better"),
    ]


def test_the_best_gap_is_remembered_unrounded():
    """Both gaps have 128 usable bytes, but the first counts as 191, so the second seems tighter."""
    assert arena_with((0, 1), (192, 64), (384, 64)).allocate(T, 128, 0, 0).offset == 256


def test_commit_only_grows_and_keeps_the_contents():
    arena = arena_with((0, 100))
    assert arena.buffer is None
    assert arena.commit()
    arena.buffer[:] = 7
    arena.allocate(T, 1000, 0, 0)
    assert arena.commit()
    assert (arena.buffer[:100] == 7).all() and arena.buffer.size == 1128 and arena.buffer.ctypes.data % 64 == 0
    arena.clear_plan()
    assert arena.allocate(T, 8, 0, 0).offset == 0
    assert not arena.commit()
    assert (arena.high_water, arena.committed) == (8, 1128)
    arena.release_buffer()
    assert (arena.buffer, arena.committed, arena.high_water) == (None, 0, 8)


def test_only_a_backed_arena_is_limited():
    size = limits.committed_bytes + 1
    unbacked = arena_with((0, size), backed=False)
    assert unbacked.commit() and unbacked.buffer is None
    with pytest.raises(LimitError, match="committed_bytes"):
        arena_with((0, size)).commit()


def test_the_active_list_answers_as_a_plain_walk_would():
    draw = random.Random(0)
    lives = [(first := draw.randrange(300), first + draw.choice([0, 1, 5, 64, 65, 200])) for _ in range(200)]
    allocations = [
        Allocation(*sorted(draw.sample(range(9999), 2)), *life, T._replace(index=i)) for i, life in enumerate(lives)
    ]
    arena = arena_with()
    arena.active.replace(allocations)
    for first, last in lives:
        assert arena.in_the_way(first, last) == sorted(a for a in allocations if a.first <= last and first <= a.last)
