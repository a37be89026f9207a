import numpy as np
import pytest
from flatbuffers import flexbuffers

import micro_judge
from arenalab.builder.graph import Graph
from arenalab.graph.model import TensorSpec
from judges import assert_like_litert
from operands import assert_same_runs, values


@pytest.mark.parametrize("sigma", [None, 0.0, 0.5])
@pytest.mark.parametrize("is_room_fed", [False, True])
@pytest.mark.parametrize("room", [6, 50])
def test_non_max_suppression(sigma, is_room_fed, room):
    g = Graph()
    operands = [g.input("boxes", (40, 4)), g.input("scores", (40,))]
    operands.append(g.input("room", (), "int32") if is_room_fed else np.int32(room))
    operands += [np.float32(value) for value in (0.3, -0.5 if not sigma else 0.1, sigma) if value is not None]
    g.output(*g.op("NON_MAX_SUPPRESSION_V4" if sigma is None else "NON_MAX_SUPPRESSION_V5", *operands))
    fed = [np.array(room, np.int32)] * is_room_fed
    scores = [values((40,), seed=9), values((40,), seed=8).round()]  # the second has equal scores
    assert_same_runs(g, *([values((40, 4), seed=n), each, *fed] for n, each in enumerate(scores)), tolerance=1e-6)


def ssd_head(type="float32", columns=4, **options):
    options = {"max_detections": 5, "max_classes_per_detection": 1, "num_classes": 3} | options
    options |= {"nms_score_threshold": 0.1, "nms_iou_threshold": 0.3}
    options |= {"y_scale": 10.0, "x_scale": 10.0, "h_scale": 5.0, "w_scale": 5.0}
    g, room = Graph(), options["max_detections"] * options["max_classes_per_detection"]
    quantization = {"scale": 0.02, "zero_point": 0} if type == "uint8" else {}
    inputs = [g.input(name, (1, 60, width), type, **quantization) for name, width in (("at", 4), ("scores", columns))]
    anchors = g.constant(abs(values((60, 4), type)), **quantization)
    outputs = [TensorSpec(f"y{n}", shape) for n, shape in enumerate([(1, room, 4), (1, room), (1, room), (1,)])]
    stored = bytes(flexbuffers.Dumps(options))
    g.output(*g.op("TFLite_Detection_PostProcess", *inputs, anchors, outputs=outputs, custom_options=stored))
    return g


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"columns": 3},
        {"type": "uint8"},
        {"max_classes_per_detection": 2},
        {"use_regular_nms": True},
        {"use_regular_nms": True, "detections_per_class": 1, "type": "uint8"},
    ],
)
def test_detection_postprocess(options):
    assert_like_litert(ssd_head(**options))


def test_detection_postprocess_on_micro():
    assert micro_judge.differences([ssd_head(), ssd_head(use_regular_nms=True)]) == [None, None]
