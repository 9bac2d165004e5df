"""Running sums, products and extremes, in each way that threads and blocks can share the lanes."""

import math

import pytest

import tapegrad as tg
from devices import assert_same, same_on_both

SHAPES = [
    ((20_001,), 0),
    ((3, 2_500), 1),
    ((300, 5), 1),
    ((70, 100), 1),
    ((700, 37), 0),
    ((2, 5_000, 3), 1),
    ((4, 1, 3), 1),
    ((0, 3), 1),
    ((3, 0), 1),
]


@pytest.mark.parametrize(("shape", "dim"), SHAPES)
def test_sums(shape, dim):
    same_on_both(lambda x: x.cumsum(dim), tg.randn(shape).requires_grad_())


@pytest.mark.parametrize(("shape", "dim"), SHAPES)
def test_products(shape, dim):
    x = (tg.randn(shape, dtype=tg.float64) / 50).exp()
    same_on_both(lambda x: (x.cumprod(dim), x.detach().prod(dim)), x.requires_grad_())


@pytest.mark.parametrize(("shape", "dim"), SHAPES)
def test_extremes_take_the_latest_of_equals(shape, dim):
    same_on_both(lambda x: (x.cummax(dim), x.cummin(dim)), (tg.randn(shape) * 3).round())


def test_log_sum_exp():
    x = tg.randn(2, 5_000, dtype=tg.float64) * 300
    x[0, :20] = -math.inf
    same_on_both(lambda x: (x.logcumsumexp(1), x.logcumsumexp(0)), x)


def test_layouts():
    def scan(x):
        return x.permute(2, 0, 1).cumsum(0), x[:, ::2, 1:].cumsum(1), x[:1].expand(40, -1, -1).cumsum(0)

    same_on_both(scan, tg.randn(5, 30, 20))


@pytest.mark.parametrize("dtype", [tg.bfloat16, tg.float16, tg.int64, tg.int8, tg.complex64])
def test_dtypes(dtype):
    same_on_both(lambda x: x.cumsum(1, dtype=dtype), (tg.rand(2, 3_000) * 3).to(dtype))


def test_integer_products_wrap_and_complex_ones_work():
    same_on_both(lambda x: x.cumprod(0), tg.randint(50, (2_000,)) * 2 + 1)
    same_on_both(lambda x: x.cumprod(1), tg.randn(2, 5, dtype=tg.complex64).requires_grad_())


def test_no_partial_product_overflows():
    x = tg.tensor([1e300] * 3_000 + [1e-300] * 3_000, dtype=tg.float64)
    assert x.cuda().prod().item() == pytest.approx(1)
    same_on_both(lambda x: x.cumprod(0), x)


def test_a_gradient_of_zero_passes_through_huge_factors():
    x = tg.tensor([2.0, 3.0] + [1e200] * 500 + [0.0], dtype=tg.float64)
    gradients = [
        tg.autograd.grad(leaf.cumprod(0)[1], leaf)[0]
        for leaf in (x.cuda().requires_grad_(), x.requires_grad_())
    ]
    assert_same(*gradients)
    assert gradients[0][:3].tolist() == [3, 2, 0]


def test_nan_and_infinity():
    x = tg.randn(4, 1_500, dtype=tg.float64)
    x[0, 700], x[0, 900], x[1, 40], x[2, 40], x[2, 1_200] = math.nan, math.nan, math.inf, math.inf, -math.inf
    same_on_both(lambda x: (x.cumsum(1), x.cumprod(1), x.cummax(1), x.cummin(1), x.logcumsumexp(1)), x)


@pytest.mark.real_gpu
def test_long_lanes():
    same_on_both(lambda x: (x.cumsum(0), x.view(-1, 4).cumsum(0), x.cummax(0)), tg.randn(2**23))
    ones = tg.ones(1, dtype=tg.int8, device="cuda").expand(2**31 + 5)
    assert ones.cumsum(0, dtype=tg.int8)[-3:].tolist() == [3, 4, 5]
