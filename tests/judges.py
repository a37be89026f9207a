"""The real LiteRT as a judge. Tests that use it skip where it has no wheel."""

from collections import Counter
from pathlib import Path

import numpy as np
import pytest

import arenalab
from arenalab.analysis.record.inputs import arrays_for
from arenalab.lite.runtime import LiteRuntime
from arenalab.settings import Settings

SHARED = Path(__file__).resolve().parents[2] / "shared"
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="the folder of public models, ../shared, is absent")
KERNEL_SETS = ({"kernels": "optimized"}, {"kernels": "optimized", "num_threads": 2}, {"kernels": "reference"})
SIZE_THEIR_HEAP_EARLY = ("TRANSPOSE_CONV", "CONV_3D_TRANSPOSE")  # dynamic temporaries, which ours size in Invoke


def litert():
    return pytest.importorskip("ai_edge_litert.interpreter", reason="ai-edge-litert has no wheel for this platform")


def content_of(model):
    return model if isinstance(model, bytes) else model.to_bytes()


def real_lite(model, kernels="reference", num_threads=1, preserve_all_tensors=False):
    """The real interpreter with no delegate, allocated."""
    resolvers = litert().OpResolverType
    resolver = resolvers.BUILTIN_REF if kernels == "reference" else resolvers.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    real = litert().Interpreter(
        model_content=content_of(model),
        num_threads=num_threads,
        experimental_op_resolver_type=resolver,
        experimental_preserve_all_tensors=preserve_all_tensors,
    )
    real.allocate_tensors()
    return real


def run_real(real, arrays):
    for detail, array in zip(real.get_input_details(), arrays, strict=True):
        real.set_tensor(detail["index"], array)
    real.invoke()
    return [real.get_tensor(detail["index"]) for detail in real.get_output_details()]


def our_lite(model, **options):
    """Our main subgraph, allocated."""
    main = LiteRuntime(arenalab.load(content_of(model)), Settings(**options)).main
    main.allocate_tensors()
    return main


def run_ours(main, arrays):
    for tensor, array in zip(main.inputs, arrays, strict=True):
        tensor.resize(array.shape)
        tensor.write(array)
    main.invoke()
    return [tensor.array.copy() for tensor in main.outputs]


def assert_close(got, wanted, tolerance=1e-5):
    """Integers must be equal; floats may differ by `tolerance` times the largest value."""
    wanted = np.asarray(wanted)
    assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape)
    if got.dtype.kind in "fc":
        largest = np.abs(wanted[np.isfinite(wanted)]).max(initial=0)
        np.testing.assert_allclose(got, wanted, rtol=0, atol=tolerance * largest)
    else:
        np.testing.assert_array_equal(got, wanted)


def assert_same_outputs(model, inputs=None, tolerance=1e-5, runs=2):
    """Against the reference kernels, over consecutive invocations. Inputs that are not given are random."""
    ours, real = our_lite(model, kernels="reference"), real_lite(model)
    for run in range(runs):
        arrays = arrays_for(arenalab.load(content_of(model)), ours.inputs, inputs, seed=run)
        for got, wanted in zip(run_ours(ours, arrays), run_real(real, arrays), strict=True):
            assert_close(got, wanted, tolerance)


def real_addresses(real):
    """(address, bytes) by tensor index. The real runtime does not tell them for scalars or empty tensors."""
    found = {}
    for index in range(real._interpreter.NumTensors(0)):
        try:
            if real._interpreter.TensorType(index, 0) in (np.bytes_, np.object_):  # a view of these crashes it
                continue
            real._interpreter.TensorSize(index, 0)  # raises for a temporary with no shape, whose view crashes it
            view = real.tensor(index)()
        except ValueError:  # no data
            continue
        if view.ndim and view.size and view.dtype.kind not in "OS":
            found[index] = (view.ctypes.data, view.nbytes)
    return found


def assert_same_plan(model, **options):
    """The same tensors placed, with the same sizes and temporaries, and at the same offsets."""
    graph = arenalab.load(content_of(model)).main
    stored, real = len(graph.tensors), real_addresses(real_lite(model, **options))
    rows = arenalab.plan(content_of(model), **options).to_dict()["tensors"]
    ours = [row for row in rows if row["offset"] is not None and row["shape"]]
    temporaries = Counter(row["bytes"] for row in ours if row["index"] >= stored)
    theirs = Counter(size for index, (_, size) in real.items() if index >= stored)
    on_heap = [
        graph.nodes[row["temporary_of"]].op for row in rows if row["index"] >= stored and row["kind"] == "dynamic"
    ]
    assert temporaries <= theirs, options
    assert (theirs - temporaries).total() <= sum(op in SIZE_THEIR_HEAP_EARLY for op in on_heap), options
    for row in ours:
        assert row["index"] >= stored or real.get(row["index"], (0, 0))[1] == row["bytes"], (options, row)
    in_arena = [row for row in ours if row["kind"] == "arena_rw"]
    anchor = next((row for row in in_arena if row["index"] < stored), None)
    if anchor is None:
        return
    base = real[anchor["index"]][0] - anchor["offset"]
    for row in in_arena:
        place = (base + row["offset"], row["bytes"])
        assert place == real[row["index"]] if row["index"] < stored else place in real.values(), (options, row)


def assert_like_litert(model, inputs=None, tolerance=1e-5):
    """Values, and the plan under each set of kernels."""
    assert_same_outputs(model, inputs, tolerance)
    for options in KERNEL_SETS:
        assert_same_plan(model, **options)
