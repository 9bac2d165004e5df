"""Overlaps of boxes."""

import math

import tapegrad as tg
from tapegrad import Tensor

_PAIRS_AT_ONCE = 1 << 17  # their temporaries stay in the cache


def widened(x: Tensor) -> Tensor:
    """In at least float32."""
    return x.to(tg.promote_types(x.dtype, tg.float32))


def _overlap(a: Tensor, b: Tensor, threshold: float) -> Tensor:
    """Whether each pair's IoU is above the threshold. The rows of `a` and `b` are x1, y1, x2, y2 and the area."""
    a = a[:, :, None]
    width = (tg.minimum(a[2], b[2]) - tg.maximum(a[0], b[0])).clamp_(min=0)
    height = (tg.minimum(a[3], b[3]) - tg.maximum(a[1], b[1])).clamp_(min=0)
    shared = width.mul_(height)
    return shared.div_((a[4] + b[4]).sub_(shared)) > threshold


def _rounded_down(number: float, dtype: tg.dtype) -> float:
    """A value of the dtype is above the result exactly if it is above the number: float32's 0.4 is above 0.4."""
    if dtype == tg.float64 or not math.isfinite(number):
        return number
    step = 2.0 ** (math.frexp(number)[1] - 24)
    return math.floor(number / step) * step


def _survivors(suppresses: Tensor) -> Tensor:
    """Of boxes in order of score, those that no earlier survivor suppresses. Each round settles at least one more."""
    suppresses = suppresses.triu(1)
    alive = ~suppresses.any(0)
    while not tg.equal(revised := ~suppresses[alive].any(0), alive):
        alive = revised
    return alive


def nms(dets: Tensor, scores: Tensor, iou_threshold: float) -> Tensor:
    """The places of the boxes that overlap no kept box of a higher score, best first.

    It settles the best boxes that are left among themselves, and then drops all that those suppress.
    """
    if dets.dim() != 2 or dets.shape[1] != 4 or scores.shape != dets.shape[:1]:
        raise RuntimeError(
            f"nms: needs boxes of shape (N, 4) and scores of shape (N,), not {tuple(dets.shape)} and {tuple(scores.shape)}"
        )
    left = scores.detach().argsort(descending=True, stable=True)
    x1, y1, x2, y2 = widened(dets.detach())[left].unbind(1)
    boxes = tg.stack([x1, y1, x2, y2, (x2 - x1) * (y2 - y1)])
    threshold = _rounded_down(iou_threshold, boxes.dtype)
    kept = [left[:0]]
    while len(left):
        count = min(max(_PAIRS_AT_ONCE // len(left), 32), 128)
        best, boxes = boxes[:, :count], boxes[:, count:]
        alive = _survivors(_overlap(best, best, threshold))
        kept.append(left[:count][alive])
        spared = (~_overlap(best[:, alive], boxes, threshold).any(0)).nonzero()[:, 0]
        left, boxes = left[count:][spared], boxes.index_select(1, spared)
    return tg.cat(kept)


def _shared_area(a: Tensor, b: Tensor) -> Tensor:
    """Of pairs of boxes, whose rows are the centre's x and y, the width, the height, and the angle in radians.

    In the frame of `a`, clamping every point of the outline of `b` into `a` gives the outline of their intersection.
    The clamped outline bends only at corners and where it crosses the line of a side, so it is a polygon of 20 points.
    """
    cos, sin, turn = a[4].cos(), a[4].sin(), b[4] - a[4]
    dx, dy = b[0] - a[0], b[1] - a[1]
    along = b.new_tensor([[0.5], [-0.5], [-0.5], [0.5]]) * b[2]
    across = b.new_tensor([[0.5], [0.5], [-0.5], [-0.5]]) * b[3]
    x = dx * cos - dy * sin + along * turn.cos() + across * turn.sin()
    y = dx * sin + dy * cos - along * turn.sin() + across * turn.cos()
    corners, limits = tg.stack([x, y]), a[2:4, None].abs() / 2  # (x or y, side, pair)
    sides = corners.roll(-1, 1) - corners
    crossings = tg.cat([(limits - corners) / sides, (-limits - corners) / sides, tg.zeros_like(x)[None]])
    shares = crossings.nan_to_num(0.0).clamp(0, 1).sort(0).values.transpose(0, 1)  # (side, point, pair)
    x, y = (corners[:, :, None] + shares * sides[:, :, None]).flatten(1, 2).clamp(-limits, limits).unbind(0)
    area = (x * y.roll(-1, 0) - y * x.roll(-1, 0)).sum(0).abs() / 2
    return area.masked_fill(area < 1e-14 * a[2] * a[3], 0)  # what rounding leaves of boxes that are apart


def box_iou_rotated(boxes1: Tensor, boxes2: Tensor) -> Tensor:
    """The IoU of each pair of boxes, which are a centre, a width, a height and an angle in degrees."""
    if any(boxes.dim() != 2 or boxes.shape[1] != 5 for boxes in (boxes1, boxes2)):
        raise RuntimeError(
            f"box_iou_rotated: needs boxes of shape (N, 5), not {tuple(boxes1.shape)} and {tuple(boxes2.shape)}"
        )
    first, second = (
        tg.cat([boxes[:, :4], boxes[:, 4:].deg2rad()], 1).T.contiguous()
        for boxes in (boxes1.double(), boxes2.double())
    )
    ious = boxes1.new_zeros(len(boxes1), len(boxes2), dtype=tg.float32)
    count = max(_PAIRS_AT_ONCE // 8 // max(len(boxes2), 1), 1)
    for start in range(0, len(boxes1), count):
        some = first[:, start : start + count, None].detach()
        # Only boxes whose circles meet can overlap.
        reach = (some[2].hypot(some[3]) + second[2].hypot(second[3])) / 2
        rows, columns = (~((some[0] - second[0]).hypot(some[1] - second[1]) > reach)).nonzero().unbind(1)
        a, b = first[:, rows + start], second[:, columns]
        shared = _shared_area(a, b)
        union = a[2] * a[3] + b[2] * b[3] - shared
        ious[rows + start, columns] = (shared / union.clamp(min=1e-300)).clamp(0, 1).float()
    return ious
