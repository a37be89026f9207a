"""The rewrite alone: any region, cut anywhere, computes what it did."""

import io
import zipfile
from dataclasses import replace

import numpy as np
import pytest

import arenalab
from arenalab.common.errors import UsageError
from arenalab.graph.flatbuffer.grafting import graft
from arenalab.graph.flatbuffer.writer import write
from arenalab.graph.pieces import PIECES, read_pieces
from arenalab.optimizer.strips.region import Region
from arenalab.optimizer.strips.rewrite import in_strips
from convolutional import TYPES, convolutional, random_regions
from judges import real_lite, run_real
from micro_judge import Case, judge, random_runs

SEEDS = range(25)


def pair(seed, type):
    old = arenalab.load(write(convolutional(seed, type)))
    return old.content, bytes(graft(old, in_strips(old, *random_regions(old, seed))))


def as_bytes(arrays):
    return [(array.shape, array.tobytes()) for array in arrays]


@pytest.mark.parametrize("type", TYPES)
def test_random_graphs_give_identical_outputs_on_both_real_runtimes(type):
    pairs = [pair(seed, type) for seed in SEEDS]
    runs = [random_runs(old, 1) for old, _ in pairs]
    verdicts = judge([Case(content, run) for both, run in zip(pairs, runs, strict=True) for content in both])
    for seed, (old, new), [arrays] in zip(SEEDS, pairs, runs, strict=True):
        before, after = verdicts[2 * seed : 2 * seed + 2]
        assert before.outputs and after.outputs, (seed, before.log, after.log)
        assert as_bytes(after.outputs[0]) == as_bytes(before.outputs[0]), seed
        assert as_bytes(run_real(real_lite(new), arrays)) == as_bytes(run_real(real_lite(old), arrays)), seed


def two_layers():
    g = arenalab.Graph()
    g.output(g.conv(g.conv(g.input("x", (1, 12, 8, 2)), 8, name="a"), 2, name="b"))
    g.signature_key, g.metadata["note"] = "serve", b"kept"
    return arenalab.load(g.to_bytes())


def rows_by_name(model):
    return {model.main.tensors[index].name: piece.halo for index, piece in read_pieces(model).items()}


def test_the_halo_grows_by_a_row_with_each_window():
    new = in_strips(two_layers(), Region(0, 1, [4, 8]))
    assert [node.op for node in new.main.nodes] == ["SLICE", "CONV_2D", "CONV_2D", "SLICE"] * 3 + ["CONCATENATION"]
    middle = {name: halo for name, halo in rows_by_name(new).items() if name.endswith(("[2:10]", "[4:8]"))}
    assert middle == {"x[2:10]": (2, 2), "a[2:10]": (2, 2), "b[2:10]": (2, 2), "b[4:8]": (0, 0)}


def test_trimming_and_padding_each_take_less_work():
    model, both = two_layers(), frozenset({0, 1})
    regions = [Region(0, 1, [6]), Region(0, 1, [6], trimmed=both), Region(0, 1, [6], padded=both)]
    per_row = arenalab.plan(model).multiply_accumulates // 24  # the two layers cost the same
    assert [arenalab.plan(in_strips(model, region)).multiply_accumulates // per_row for region in regions] == [
        32,
        30,
        26,
    ]


def test_weights_are_shared_and_all_else_survives():
    archive = io.BytesIO(two_layers().content)
    with zipfile.ZipFile(archive, "a") as appended:
        appended.writestr("labels.txt", "cat")
    old = arenalab.load(archive.getvalue())
    content = bytes(graft(old, in_strips(old, Region(0, 1, [4, 8]))))
    new = arenalab.load(content)
    assert content.count(bytes(old.main.tensors[old.main.nodes[0].inputs[1]].data)) == 1
    assert new.signatures == old.signatures and new.metadata["note"] == b"kept"
    assert zipfile.ZipFile(io.BytesIO(content)).read("labels.txt") == b"cat"
    x = np.random.default_rng(0).standard_normal((1, 12, 8, 2), np.float32)
    before, after = (real_lite(each).get_signature_runner("serve")(x=x)["b"] for each in (old.content, content))
    assert np.array_equal(before, after)


def test_pieces_that_no_longer_describe_the_graph_are_ignored():
    old = two_layers()
    new = in_strips(old, Region(0, 1, [6]))
    stored = new.metadata[PIECES]
    assert read_pieces(new) and not read_pieces(replace(old, metadata=new.metadata))
    for other in (b"", b"\2" + stored[1:], stored[:-4]):
        assert not read_pieces(replace(new, metadata={PIECES: other}))


@pytest.mark.parametrize(
    ("regions", "message"),
    [
        ([Region(0, 2, [6])], "nodes 0 to 1"),
        ([Region(0, 1, [])], "cuts must rise from 1 to at most 11"),
        ([Region(0, 1, [8, 4])], "cuts must rise"),
        ([Region(0, 1, [6]), Region(1, 1, [6])], "Node 1 is in two regions"),
    ],
)
def test_a_region_that_makes_no_sense_is_refused(regions, message):
    with pytest.raises(UsageError, match=message):
        in_strips(two_layers(), *regions)


def test_a_node_that_sees_the_whole_map_is_refused():
    g = arenalab.Graph()
    g.output(g.mean(g.conv(g.input("x", (1, 8, 8, 2)), 4), [1, 2]))
    with pytest.raises(UsageError, match=r"Node 1 \(MEAN\) cannot run in strips"):
        in_strips(g, Region(0, 1, [4]))


def test_strips_keep_an_open_batch():
    g = arenalab.Graph()
    g.output(g.conv(g.conv(g.input("x", (-1, 12, 8, 1)), 4), 2))
    x, results = np.random.default_rng(0).standard_normal((3, 12, 8, 1), np.float32), []
    for real in map(real_lite, (g, write(in_strips(g, Region(0, 1, [4, 8], trimmed={1}, padded={0}))))):
        real.resize_tensor_input(real.get_input_details()[0]["index"], x.shape)
        real.allocate_tensors()
        results += run_real(real, [x])
    assert np.array_equal(*results)
