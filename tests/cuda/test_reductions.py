"""Sums, norms and extremes, in each way that threads and blocks can share the terms."""

import math

import pytest

import tapegrad as tg
from devices import FLOATS, same_on_both


@pytest.mark.parametrize(
    ("shape", "dims"),
    [
        ((70_001,), (0,)),
        ((65_536,), (0,)),
        ((3, 20_000), (1,)),
        ((300, 128), (1,)),
        ((999, 3), (1,)),
        ((9_000, 3), (0,)),
        ((2_000, 70), (0,)),
        ((2, 999), (0,)),
        ((6, 5, 16, 8), (0, 2, 3)),
        ((6, 50, 7, 9), (1, 3)),
        ((1, 1), (0,)),
    ],
)
def test_shapes(shape, dims):
    def reduce(x):
        return x.sum(dims), x.amax(dims), x.mean(dims, keepdim=True)

    same_on_both(reduce, tg.randn(shape) + 1)
    same_on_both(lambda x: x.sum(dims), tg.randn(shape[::-1]).permute(*reversed(range(len(shape)))) + 1)


@pytest.mark.parametrize("dtype", [*FLOATS, tg.int64, tg.int8, tg.bool])
def test_dtypes(dtype):
    x = (
        (tg.rand(5, 9_000) * 99).to(dtype)
        if dtype in (tg.int64, tg.int8)
        else tg.rand(5, 9_000).round().to(dtype)
    )
    same_on_both(lambda x: (x.sum(1), x[:, 1:].amin(1), x[:1].expand(4, -1).sum(0)), x)


@pytest.mark.parametrize(
    ("dtype", "large", "small"), [(tg.float32, 3e38, 1e-30), (tg.float64, 1e308, 1e-300)]
)
def test_totals_neither_overflow_nor_underflow_on_the_way(dtype, large, small):
    def on_gpu(*values):
        return tg.tensor(values, dtype=dtype, device="cuda")

    assert on_gpu(*[large] * 40).mean().item() == pytest.approx(large)
    assert on_gpu(large / 5, large / 5).norm().item() == pytest.approx(large / 5 * math.sqrt(2))
    assert on_gpu(3 * small, 4 * small).norm().item() == pytest.approx(5 * small, rel=1e-6, abs=0)


def test_nan_and_infinity():
    x = tg.tensor([[1, math.nan, math.inf], [1, 2, math.inf], [-math.inf, 0, math.inf]], dtype=tg.float64)
    same_on_both(lambda x: (x.sum(1), x.amax(1), x.amin(0), x.norm(dim=1)), x)


def test_a_long_sum_is_exact():
    assert tg.full((1,), 0.1, device="cuda").expand(1_000_000).sum().item() == tg.tensor(1e5).item()
