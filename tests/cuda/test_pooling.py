"""Max, average and adaptive pooling."""

import pytest

import tapegrad as tg
from devices import FLOATS, same_on_both
from tapegrad.nn import functional as F

NAN, INF = float("nan"), float("inf")


def leaf(*shape, dtype=tg.float32):
    return tg.randn(shape).to(dtype).requires_grad_()


@pytest.mark.parametrize(
    ("shape", "pool"),
    [
        ((2, 3, 9, 8), lambda x: F.max_pool2d(x, 3, 2, 1, return_indices=True)),
        ((3, 20, 15), lambda x: F.max_pool2d(x.mT, 3, 2, ceil_mode=True, return_indices=True)),
        ((2, 3, 9, 8), lambda x: F.max_pool2d(x, (2, 3), (3, 1), 1, (3, 2), return_indices=True)),
        ((2, 3, 2), lambda x: F.max_pool1d(x, 2, 1, 1, 3, return_indices=True)),
        ((2, 5, 6, 7), lambda x: F.max_pool3d(x, 3, 2, 1, return_indices=True)),
        ((2, 3, 7, 3), lambda x: F.adaptive_max_pool2d(x, (3, 8), return_indices=True)),
        ((2, 3, 9, 8), lambda x: F.avg_pool2d(x, 3, 2, 1, ceil_mode=True)),
        ((2, 3, 9, 8), lambda x: F.avg_pool2d(x, 3, 2, 1, count_include_pad=False)),
        ((2, 3, 9, 8), lambda x: F.avg_pool2d(x, (2, 4), (3, 1), divisor_override=-5)),
        ((2, 3, 10), lambda x: F.avg_pool1d(x, 4, 3, 2, ceil_mode=True)),
        ((2, 7, 3, 5), lambda x: F.adaptive_avg_pool3d(x, (3, 8, 5))),
        ((2, 3, 4, 4), lambda x: F.adaptive_avg_pool2d(x, (0, 2))),
        ((0, 3, 4, 4), lambda x: F.max_pool2d(x, 2)),
        ((1, 2, 5), lambda x: F.max_pool1d(x, 2**31 - 1, 2**31 - 1, 2**30 - 1)),
    ],
)
def test_geometry(shape, pool):
    same_on_both(pool, leaf(*shape))


@pytest.mark.parametrize("dtype", FLOATS[1:3])
def test_dtypes(dtype):
    same_on_both(lambda x: (F.max_pool2d(x, 2), F.avg_pool2d(x, 2)), leaf(2, 3, 7, 6, dtype=dtype))


@pytest.mark.parametrize("kernel", [3, (3, 2)])
def test_ties_and_special_values(kernel):
    x = tg.randint(0, 2, (4, 6, 6)).float()
    x[0], x[1, 2, 1:3], x[2, 3, 3] = -INF, NAN, INF
    same_on_both(lambda x: F.max_pool2d(x, kernel, 2, 1, return_indices=True), x.requires_grad_())


def test_an_average_overflows_only_if_its_result_does():
    (y,) = same_on_both(lambda x: F.avg_pool2d(x, 3, 2), tg.full((1, 5, 5), 3e38))
    assert y.isfinite().all()


def test_tangent_of_maxima():
    def tangent(x, direction):
        return tg.func.jvp(lambda x: F.max_pool2d(x, 3, 2, 1), (x,), (direction,))

    same_on_both(tangent, tg.randn(2, 7, 6), tg.randn(2, 7, 6), tolerance=0)
