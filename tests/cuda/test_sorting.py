"""Sorts, ranks and searches. They are stable, so the positions equal the CPU's."""

import math

import pytest

import tapegrad as tg
from devices import same_on_both


def with_ties(*shape):
    """Floats of many magnitudes, among which are equal ones and both zeros."""
    x = tg.randn(shape)
    return tg.where(tg.rand(shape) < 0.5, x.round(), x**5)


def exactly(function, *inputs):
    return same_on_both(function, *inputs, tolerance=0)


@pytest.mark.parametrize(
    ("shape", "dim"),
    [((1,), 0), ((300, 5), 1), ((100, 7), 0), ((4_096,), 0), ((4_097,), 0), ((6_500, 2), 0), ((0, 3), 1)],
)
def test_sort(shape, dim):
    exactly(lambda x: (x.sort(dim), x.argsort(dim, descending=True)), with_ties(*shape).requires_grad_())


@pytest.mark.parametrize("dtype", [tg.float64, tg.bfloat16, tg.int64, tg.int8, tg.bool])
def test_dtypes(dtype):
    x = (with_ties(4_200) * (1e15 if dtype == tg.int64 else 9)).to(dtype)
    exactly(lambda x: (x.argsort(), x[:99].argsort(descending=True)), x)


@pytest.mark.parametrize(
    ("shape", "dim"),
    [((70_001,), 0), ((3, 9_000), 1), ((999, 10), 1), ((20, 500), 1), ((900, 70), 0), ((2, 9_000, 3), 1)],
)
def test_first_and_last(shape, dim):
    def choose(x):
        return x.max(dim), x.argmin(dim), x.kthvalue(shape[dim], dim), x.topk(1, dim)

    exactly(choose, tg.randn(shape).round())


@pytest.mark.parametrize(
    ("shape", "k"), [((40, 64), 2), ((2, 9_000), 50), ((20_000,), 1_000), ((5_000,), 1_025)]
)
def test_top_k(shape, k):
    exactly(lambda x: (x.topk(k), x.kthvalue(k)), with_ties(*shape).requires_grad_())


@pytest.mark.parametrize("length", [6, 4_100])
def test_nan_and_infinity(length):
    x = with_ties(3, length)
    x[0, 2], x[0, 4], x[1, 1], x[1, 3], x[2] = math.nan, -math.nan, math.inf, -math.inf, -math.inf
    exactly(lambda x: (x.sort(), x.topk(3), x.max(1), x.min(1), x.median(1), x.kthvalue(length)), x)


def test_the_extreme_integers():
    x = tg.tensor([[2**63 - 1] * 3, [-(2**63)] * 3, [0, -(2**63), 2**63 - 1]])
    exactly(lambda x: (x.sort(), x.sort(descending=True), x.max(1), x.min(1), x.cummax(1), x.cummin(1)), x)


@pytest.mark.parametrize("right", [False, True])
def test_search(right):
    def search(rows, values):
        return (
            tg.searchsorted(rows, values, right=right),
            tg.searchsorted(rows[1, ::3], values.T, right=right),
            tg.searchsorted(rows[0].long(), values.double(), right=right),
            tg.searchsorted(rows[0, :0], values, right=right),
        )

    values = with_ties(3, 200)
    values[0, 0] = math.nan
    exactly(search, with_ties(3, 77).sort().values, values)


def test_unique_and_bincount():
    def count(x):
        return x.unique(return_inverse=True, return_counts=True), x.bincount()

    exactly(count, tg.randint(30, (500,)))


def test_launches(counts):
    x = tg.randn(30_000).cuda()
    for call, launches in ((x.argmax, 1), (x[:999].argsort, 1), (lambda: x.topk(50), 3)):
        counts.reset()
        call()
        assert (counts.launches, counts.waits) == (launches, 0)


@pytest.mark.real_gpu
def test_large():
    exactly(lambda x: (x.argsort(), x.view(500, -1).argsort(), x.topk(50), x.median()), with_ties(3_000_000))
    x = tg.zeros(2**32 + 9, dtype=tg.int8, device="cuda")
    x[-2] = 1
    assert x.argmax().item() == 2**32 + 7


def test_a_lane_that_is_too_long_is_refused():
    with pytest.raises(RuntimeError, match="sorts fewer than 4294967295 elements"):
        tg.zeros(1, device="cuda").expand(2**32).topk(2)
