"""Micro shares these kernels, but takes every shape from the file and folds nothing."""

from judges import assert_close
from micro_judge import Case, judge, run_ours
from operands import one_node, values

FED_DATA, ALL_FED, ALL_CONSTANT = ("fed", "constant"), ("fed", "fed"), ("constant", "constant")


def nodes(type):
    """(operator, operands, options)"""
    x, image, scalar = values((3, 4, 5), type), values((4, 4, 6, 4), type), values((), type)
    yield "RESHAPE", [x, [-1, 6]], {}
    yield "SQUEEZE", [values((1, 3, 1), type)], {"squeeze_dims": [-1]}
    yield "EXPAND_DIMS", [x, -2], {}
    yield "SHAPE", [x], {}
    yield "CONCATENATION", [x, values((3, 2, 5), type, 1)], {"axis": -2}
    yield "PACK", [x, values(x.shape, type, 1)], {"axis": 1}
    yield "UNPACK", [x], {"axis": 1, "num": 4}
    yield "SPLIT", [1, x], {"num_splits": 2}
    yield "SPLIT_V", [x, [1, 4], 2], {"num_splits": 2}
    yield "SLICE", [x, [1, 0, 2], [2, -1, 2]], {}
    yield "STRIDED_SLICE", [x, [1, 3, 0], [2, 0, 5], [1, -2, 2]], {"shrink_axis_mask": 1, "end_mask": 2}
    yield "DYNAMIC_UPDATE_SLICE", [x, values((1, 2, 3), type, 1), [9, 1, -1]], {}
    yield "TRANSPOSE", [x, [2, 0, 1]], {}
    yield "REVERSE_V2", [x, [1]], {}
    yield "BROADCAST_TO", [values((3, 1), type), [2, 3, 4]], {}
    yield "BROADCAST_ARGS", [[3, 1], [2, 1, 4]], {}
    yield "PAD", [image, [[0, 0], [1, 2], [2, 0], [0, 1]]], {}
    yield "PADV2", [x, [[1, 0], [0, 2], [1, 1]], scalar], {}
    yield "GATHER", [x, [[3, 0], [1, 1], [2, 0]]], {"axis": 1, "batch_dims": 1}
    yield "GATHER_ND", [x, [[2, 3], [0, 1]]], {}
    yield "EMBEDDING_LOOKUP", [[2, 0], values(x.shape)], {}
    yield "FILL", [[2, 3], scalar], {}
    yield "ZEROS_LIKE", [x], {}
    yield "SPACE_TO_DEPTH", [image], {"block_size": 2}
    yield "DEPTH_TO_SPACE", [image], {"block_size": 2}
    yield "SPACE_TO_BATCH_ND", [image, [2, 2], [[0, 0], [0, 0]]], {}  # it pads with a value that it never sets
    yield "BATCH_TO_SPACE_ND", [image, [2, 2], [[1, 1], [0, 2]]], {}
    for mode in ("reflect", "symmetric"):
        yield "MIRROR_PAD", [x, [[1, 2], [0, 3], [2, 2]]], {"mode": mode}
    for convention in ({}, {"align_corners": True}, {"half_pixel_centers": True}):
        yield "RESIZE_BILINEAR", [image, [7, 11]], convention
        yield "RESIZE_NEAREST_NEIGHBOR", [image, [7, 11]], convention


def run_time_nodes():
    """With operands that only arrive at run time, the output keeps the shape that the file gives it."""
    x = values((3, 4, 5))
    yield "RESHAPE", [x, [-1, 6]], {"shape": (10, 6)}
    yield "SLICE", [x, [1, 0, 2], [2, -1, 2]], {"shape": (2, 4, 2)}
    yield "MIRROR_PAD", [x, [[1, 2], [0, 3], [2, 2]]], {"shape": (6, 7, 9)}
    yield "GATHER", [x, [2, 0]], {}


def test_outputs_are_those_of_the_real_micro():
    wanted = [(*node, FED_DATA) for type in ("float32", "int8") for node in nodes(type)]
    wanted += [(*node, ALL_CONSTANT) for node in nodes("float32")]
    wanted += [(*node, ALL_FED) for node in run_time_nodes()]
    graphs = [one_node(op, operands, arrivals, options) for op, operands, options, arrivals in wanted]
    cases = [Case(graph.to_bytes(), (fed,)) for graph, fed in graphs]
    for (op, *_), case, verdict in zip(wanted, cases, judge(cases), strict=True):
        assert verdict.outputs, f"{op}: {verdict.log}"
        for got, real in zip(run_ours(case.content, case.runs)[0], verdict.outputs[0], strict=True):
            assert_close(got, real, tolerance=0)
