"""torchvision's compiled ops, against their definitions written as loops, and against finite differences."""

import itertools
import math

import numpy as np
import pytest
import torch
from scipy.ndimage import map_coordinates
from torch.testing import assert_close
from torchvision import ops

# Inside the picture, over its edges, smaller than a pixel, and far larger than the picture.
ROIS = torch.tensor(
    [[0, 2, 3, 15, 12], [1, -7, 5.2, 9.4, 25], [1, 4.2, 4.3, 4.8, 5], [0, -60, -50, 90, 80]],
    dtype=torch.float64,
)
BINS = list(itertools.product(range(2), range(3)))


def pictures(channels=6):
    return torch.randn(2, channels, 8, 9, dtype=torch.float64, requires_grad=True)


def assert_right_slopes(function, *inputs):
    """Along a random direction of each input, for a random weighting of the results."""
    out = function(*inputs)
    seed = torch.randn_like(out)
    for place, gradient in enumerate(torch.autograd.grad(out, inputs, seed)):
        step = 1e-7 * torch.randn_like(gradient)
        ahead, behind = (
            function(*inputs[:place], inputs[place] + move, *inputs[place + 1 :]) for move in (step, -step)
        )
        assert_close((gradient * step).sum(), ((ahead - behind) * seed).sum() / 2, rtol=1e-5, atol=0)


def aligned_bin(x, roi, i, j, ratio, aligned):
    x1, y1, x2, y2 = np.array(roi[1:]) / 2 - 0.5 * aligned
    axes = []
    for start, end, index, bins in ((y1, y2, i, 2), (x1, x2, j, 3)):
        length = (end - start if aligned else max(end - start, 1)) / bins
        count = ratio if ratio > 0 else math.ceil(length)
        axes.append(start + length * (index + (np.arange(count) + 0.5) / count))
    rows, columns = np.meshgrid(*axes)
    is_near = (rows >= -1) & (rows <= 8) & (columns >= -1) & (columns <= 9)
    planes = x[int(roi[0])].detach().numpy()
    return [
        (map_coordinates(plane, [rows, columns], order=1, mode="nearest") * is_near).mean()
        for plane in planes
    ]


@pytest.mark.parametrize("ratio", [-1, 2])
def test_aligned_bins_are_means_of_samples(ratio):
    x = pictures()
    sensitive = ops.ps_roi_align(x, ROIS, (2, 3), 0.5, ratio).tolist()
    for aligned in (False, True):
        out = ops.roi_align(x, ROIS, (2, 3), 0.5, ratio, aligned)
        for (k, roi), (i, j) in itertools.product(enumerate(ROIS.tolist()), BINS):
            expected = aligned_bin(x, roi, i, j, ratio, aligned)
            assert out[k, :, i, j].tolist() == pytest.approx(expected)
            assert not aligned or sensitive[k][0][i][j] == pytest.approx(expected[3 * i + j])


def test_pooled_bins_are_of_whole_pixels():
    x = pictures()
    rois = torch.tensor([[1, 1.4, 1.5, 6.2, 5], [0, 20, 20, 30, 30]], dtype=torch.float64)
    out = ops.roi_pool(x, rois, (2, 3))
    assert_close(out[0], torch.nn.functional.max_pool2d(x[1, :, 2:6, 1:7], 2))
    assert not out[1].any()
    means = ops.ps_roi_pool(x, torch.tensor([[1, 1, 2, 7, 6]], dtype=torch.float64), (2, 3))
    assert_close(means.flatten(), torch.nn.functional.avg_pool2d(x[1, :, 2:6, 1:7], 2).flatten(1).diagonal())


@pytest.mark.parametrize("op", [ops.roi_align, ops.ps_roi_align, ops.roi_pool, ops.ps_roi_pool])
def test_regions_have_gradients_and_refuse_bad_boxes(op):
    x = pictures()
    assert_right_slopes(lambda x: op(x, ROIS, (2, 3), 0.5), x)
    assert len(op(x, ROIS[:0], (2, 3))) == 0
    assert_close(torch.vmap(lambda x: op(x, ROIS, (2, 3)))(torch.stack([x, -x]))[1], op(-x, ROIS, (2, 3)))
    for row in ([2, 0, 0, 1, 1], [-1, 0, 0, 1, 1], [0, 0, math.nan, 1, 1]):
        with pytest.raises(RuntimeError, match="a region needs"):
            op(x, torch.tensor([row], dtype=torch.float64), (2, 3))


@pytest.mark.parametrize("op", [ops.roi_align, ops.ps_roi_align, ops.ps_roi_pool])
def test_many_regions_on_a_large_picture_are_taken_in_parts(op):
    x = torch.randn(2, 6, 100, 120, dtype=torch.float64, requires_grad=True)
    few, many = op(x, ROIS, (2, 3)), op(x, ROIS.repeat(70, 1), (2, 3))
    assert_close(many, few.repeat(70, 1, 1, 1))
    assert_close(*(torch.autograd.grad(out.square().mean(), x) for out in (many, few)))


def test_an_infinity_stays_in_its_bin_and_autocast_stays_out():
    x, box = torch.rand(1, 1, 8, 8), [torch.tensor([[0.0, 0, 8, 8]])]
    expected = torch.nn.functional.avg_pool2d(x, 4)
    with torch.autocast("cpu"):
        assert_close(ops.roi_align(x, box, 2, aligned=True), expected)
    x[0, 0, 1, 1] = expected[0, 0, 0, 0] = -math.inf
    assert_close(ops.roi_align(x, box, 2, aligned=True), expected)


@pytest.mark.parametrize("threshold", [0, 0.4, 0.7])
def test_nms_is_the_greedy_loop(threshold):
    corners = torch.randint(0, 40, (700, 2))
    boxes, scores = (
        torch.cat([corners, corners + torch.randint(1, 15, (700, 2))], 1).float(),
        torch.rand(700).round(decimals=2),
    )
    overlaps, kept = ops.box_iou(boxes, boxes).double().numpy() > threshold, []
    for box in np.argsort(-scores.numpy(), kind="stable"):
        if not overlaps[box, kept].any():
            kept.append(box)
    assert ops.nms(boxes, scores, threshold).tolist() == kept
    assert ops.nms(boxes[:0], scores[:0], threshold).tolist() == []


def test_rotated_boxes_overlap():
    square = torch.tensor([[5.0, 5, 2, 2, 0]])
    others = torch.tensor(
        [[5.0, 5, 2, 2, 90], [5, 5, 2, 2, 45], [6, 5, 2, 2, 180], [7, 5, 2, 2, 0], [5, 5, 0, 0, 0]]
    )
    assert ops.box_iou(square, others, fmt="cxcywhr")[0].tolist() == pytest.approx(
        [1, 0.5**0.5, 1 / 3, 0, 0], abs=1e-6
    )
    # A positive angle turns anticlockwise on the screen, where y points down.
    bars = torch.tensor([[2.0, 8, 12, 0.1, 45], [2, 8, 12, 0.1, -45]])
    assert (ops.box_iou(square, bars, fmt="cxcywhr")[0] > 0).tolist() == [True, False]


def test_deformable_convolution():
    x, weight, bias = pictures(), torch.randn(4, 3, 3, 2).double(), torch.randn(4).double()
    options = {"stride": (2, 1), "padding": (1, 0), "dilation": (1, 2)}
    # Half a pixel to the right reads the mean of two neighbours.
    offset, mask = torch.zeros(2, 36, 4, 7).double(), torch.full((2, 18, 4, 7), 3.0).double()
    offset[:, 1::2] = 0.5
    between = (x + torch.nn.functional.pad(x[..., 1:], (0, 1))) / 2
    expected = torch.nn.functional.conv2d(3 * between, weight, bias, groups=2, **options)
    assert_close(ops.deform_conv2d(x, offset, weight, bias, mask=mask, **options), expected)
    inputs = [
        t.requires_grad_() for t in (x, 3 * torch.randn_like(offset), weight, bias, torch.rand_like(mask))
    ]
    assert_right_slopes(lambda *t: ops.deform_conv2d(*t[:4], mask=t[4], **options), *inputs)
    with pytest.raises(RuntimeError, match=r"offset\.shape"):
        ops.deform_conv2d(x, offset[..., 1:], weight, **options)
