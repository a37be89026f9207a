"""The last step of an object detector: of boxes that overlap, keep the one with the best score."""

import heapq
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from flatbuffers import flexbuffers

from arenalab.kernels.axes import integers, require_rank
from arenalab.kernels.nn.linear import fill
from arenalab.runtime.op import Invoke, Op, require, require_count
from arenalab.runtime.registry import kernel
from arenalab.runtime.tensor import Tensor

DETECTIONS_PER_CLASS = 100  # unless the options say otherwise


@dataclass(order=True)
class QueuedBox:
    """Python's heap gives the least first, so the score is negated."""

    negated_score: np.float32
    box: int = field(compare=False)
    compared: int = field(default=0, compare=False)  # with this many of the chosen boxes


class Detection(NamedTuple):
    box: int
    label: int


def overlaps(box: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Intersection over union. A box is two opposite corners: y, x, y, x."""
    corners = np.vstack([box, others]).reshape(-1, 2, 2)
    low, high = corners.min(axis=1), corners.max(axis=1)
    areas = (high - low).prod(axis=1)
    common = (np.minimum(high[0], high[1:]) - np.maximum(low[0], low[1:])).clip(0).prod(axis=1)
    return np.where((areas[0] > 0) & (areas[1:] > 0), common / (areas[0] + areas[1:] - common), 0)


@kernel("NON_MAX_SUPPRESSION_V4", "NON_MAX_SUPPRESSION_V5", types=("float32",))
def non_max_suppression(op: Op) -> Invoke:
    """Choose boxes by score, dropping those that overlap a chosen one. V5 can lower their scores instead."""
    is_soft = op.name.endswith("V5")
    require_count(op.inputs, 5 + is_soft, "input")
    require_count(op.outputs, 2 + is_soft, "output")
    (boxes, scores, most, *thresholds), (*lists, count) = op.inputs, op.outputs
    require_rank(scores, 1)
    require(boxes.shape == (scores.size, 4), f"its boxes must be {[scores.size, 4]}, not {list(boxes.shape)}")
    count.resize(())
    for output in lists:
        if most.is_constant:
            output.resize(integers(most, 1))
        else:
            output.make_dynamic()

    def invoke() -> None:
        [room] = integers(most, 1)
        chosen = _choose_softly(boxes.array, scores.array, room, *(tensor.array.item() for tensor in thresholds))
        count.write(len(chosen))
        columns = np.array(list(chosen)), np.array(list(chosen.values()))
        for output, column in zip(lists, columns, strict=False):
            output.resize((room,))
            output.write(np.pad(column, (0, room - len(chosen))))

    return invoke


def _choose_softly(
    boxes: np.ndarray, scores: np.ndarray, room: int, too_close: float, too_low: float, sigma: float = 0
) -> dict[int, np.float32]:
    """The chosen boxes and their scores. A box whose score has fallen goes back to wait for its new turn."""
    require(sigma >= 0, f"its sigma is {sigma}, which is negative")
    queue: list[QueuedBox] = []
    for box in np.flatnonzero(scores > too_low).tolist():
        heapq.heappush(queue, QueuedBox(-scores[box], box))
    chosen: dict[int, np.float32] = {}
    while queue and len(chosen) < room:
        best = heapq.heappop(queue)
        nearness = overlaps(boxes[best.box], boxes[list(chosen)[best.compared :]])
        if (nearness >= too_close).any():
            continue
        score = -best.negated_score
        if sigma:
            score = np.multiply.reduce(np.exp(np.float32(-0.5 / sigma) * nearness * nearness)[::-1], initial=score)
        compared = len(chosen)
        if score == -best.negated_score:
            chosen[best.box] = score
        if score > too_low:  # even a chosen one, which then overlaps itself
            heapq.heappush(queue, QueuedBox(-score, best.box, compared))
    return chosen


@kernel("TFLite_Detection_PostProcess", types=("float32", "uint8"))
def detection_postprocess(op: Op) -> Invoke:
    """SSD's head: move each anchor by its predicted offsets, then choose among the boxes. Both runtimes ship it."""
    require_count(op.inputs, 3, "input")
    require_count(op.outputs, 4, "output")
    options, (offsets, predictions, anchors) = flexbuffers.Loads(op.node.custom_options), op.inputs
    for tensor, rank in zip(op.inputs, (3, 3, 2), strict=True):
        require_rank(tensor, rank)
    count, classes = offsets.shape[1], options["num_classes"]
    fitting = [(1, count, classes), (1, count, classes + 1)]  # the first column may be for the background
    require(predictions.shape in fitting, f"its scores must be {list(fitting[0])} or {list(fitting[1])}")
    room = options["max_detections"] * options["max_classes_per_detection"]
    for output, shape in zip(op.outputs, ((1, room, 4), (1, room), (1, room), (1,)), strict=True):
        output.resize(shape)
    decoded = op.temporary("boxes", (count, 4), "float32")
    op.temporary("scores", predictions.shape[1:], "float32")

    def invoke() -> None:
        boxes = _decode(_real(offsets)[0, :, :4], _real(anchors)[:count], options)
        require((boxes[:, :2] <= boxes[:, 2:]).all(), "an anchor has a negative size")
        fill(decoded, boxes)
        scores = _real(predictions)[0, :, -classes:]
        rows = (_class_by_class if options.get("use_regular_nms") else _by_best_class)(boxes, scores, options)
        table = np.zeros((room, 6), np.float32)  # LiteRT leaves some unused rows unwritten
        for number, row in enumerate(rows):
            for place, (box, label) in enumerate(row, number * _row_width(options)):
                table[place] = (*boxes[box], label, scores[box, label])
        results = table[:, :4], table[:, 4], table[:, 5], np.array(len(rows))
        for output, values in zip(op.outputs, results, strict=True):
            output.write(values)

    return invoke


def _row_width(options: dict[str, Any]) -> int:
    return 1 if options.get("use_regular_nms") else options["max_classes_per_detection"]


def _real(tensor: Tensor) -> np.ndarray:
    if tensor.type == "float32":
        return tensor.array
    return (tensor.array.astype(np.float32) - tensor.zero_point) * np.float32(tensor.scale)


def _decode(offsets: np.ndarray, anchors: np.ndarray, options: dict[str, Any]) -> np.ndarray:
    """From centres and sizes (y, x, height, width) to corners."""
    offsets = offsets.astype(np.float64) / np.array([options[f"{part}_scale"] for part in "yxhw"], np.float32)
    centres = (offsets[:, :2] * anchors[:, 2:] + anchors[:, :2]).astype(np.float32)
    halves = (np.exp(offsets[:, 2:]) * anchors[:, 2:] / 2).astype(np.float32)
    return np.hstack([centres - halves, centres + halves])


def _choose(boxes: np.ndarray, scores: np.ndarray, room: int, options: dict[str, Any]) -> list[int]:
    waiting = np.argsort(-scores, kind="stable")
    waiting = waiting[scores[waiting] >= np.float32(options["nms_score_threshold"])]
    chosen: list[int] = []
    while waiting.size and len(chosen) < room:
        best, others = waiting[0], waiting[1:]
        chosen.append(best)
        waiting = others[overlaps(boxes[best], boxes[others]) <= np.float32(options["nms_iou_threshold"])]
    return chosen


def _by_best_class(boxes: np.ndarray, scores: np.ndarray, options: dict[str, Any]) -> list[list[Detection]]:
    """The quick way: boxes compete whatever their class, and each winner is listed with its best classes."""
    return [
        [Detection(box, label) for label in np.argsort(-scores[box], kind="stable")[: _row_width(options)]]
        for box in _choose(boxes, scores.max(axis=1), options["max_detections"], options)
    ]


def _class_by_class(boxes: np.ndarray, scores: np.ndarray, options: dict[str, Any]) -> list[list[Detection]]:
    room = min(options.get("detections_per_class", DETECTIONS_PER_CLASS), options["max_detections"])
    found = [
        Detection(box, label) for label, column in enumerate(scores.T) for box in _choose(boxes, column, room, options)
    ]
    found.sort(key=lambda detection: -scores[detection])
    return [[detection] for detection in found[: options["max_detections"]]]
