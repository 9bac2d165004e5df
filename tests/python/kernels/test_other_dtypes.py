"""Complex and integer arithmetic, at the sizes and values where its kernels change method."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tapegrad as tg
from tapegrad import linalg
from tapegrad.nn import functional as F

COMPLEX = pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
PRODUCTS = pytest.mark.parametrize(
    ("left", "right"),
    [
        ((37, 53), (53, 41)),
        ((1, 70), (70, 90)),
        ((90, 70), (70, 1)),
        ((50, 3, 3), (50, 3, 2)),
        ((6, 9, 20), (20, 11)),
        ((9, 20), (6, 20, 11)),
        ((2, 1, 9, 20), (3, 20, 11)),
        ((5, 40_000), (40_000, 4)),
    ],
)


def draw(dtype, *shape):
    parts = np.random.default_rng(shape).standard_normal((2, *shape))
    return (parts[0] + 1j * parts[1]).astype(dtype)


def layouts(a):
    return tg.tensor(a), tg.tensor(a.swapaxes(-1, -2).copy()).mT


@COMPLEX
@PRODUCTS
def test_complex_products_keep_every_bit_at_any_precision(isa, left, right, dtype):
    a, b = draw(dtype, *left), draw(dtype, *right)
    expected = a.astype(complex) @ b
    tg.set_float32_matmul_precision("medium")
    try:
        for x, y in itertools.product(layouts(a), layouts(b)):
            assert_allclose(
                (x @ y).numpy(), expected, rtol=0, atol=10 * np.finfo(dtype).eps * np.abs(expected).max()
            )
    finally:
        tg.set_float32_matmul_precision("highest")


@PRODUCTS
@pytest.mark.parametrize(
    ("dtype", "bits"), [(np.int8, 7), (np.int32, 20), (np.int64, 23), (np.int64, 27), (np.int64, 62)]
)
def test_integer_products_are_exact_and_wrap_around(left, right, dtype, bits):
    rng = np.random.default_rng(0)
    a, b = (rng.integers(-(2**bits), 2**bits, shape).astype(dtype) for shape in (left, right))
    for x, y in itertools.product(layouts(a), layouts(b)):
        assert_array_equal((x @ y).numpy(), a @ b)


def test_a_huge_integer_bias_is_exact():
    x, bias = tg.ones(30, 30, dtype=tg.int64), 2**60 + tg.arange(30)
    assert tg.equal(F.linear(x, x, bias), (bias + 30).expand(30, 30))


def test_whole_powers_of_whole_complex_numbers_are_exact(isa):
    z = tg.tensor([-2 + 0j, 1j, 1 - 2j], dtype=tg.complex128)
    for n in range(12):
        expected = [value**n for value in z.tolist()]
        assert (z**n).tolist() == expected == (z ** tg.tensor([n])).tolist()
    assert (z[:2] ** -2).tolist() == [0.25, -1] and (z[:2] ** -3).tolist() == [-0.125, 1j]
    assert_allclose((tg.tensor([1e-80j], dtype=tg.complex128) ** -3).numpy(), [1e240j], rtol=1e-12)
    assert (tg.tensor([1e80 + 0j], dtype=tg.complex128) ** -4).abs().item() == pytest.approx(
        1e-320, rel=1e-3, abs=0
    )


@COMPLEX
def test_complex_truths_look_at_both_parts(isa, dtype):
    parts = [0, -0.0, 1, np.inf, np.nan]
    z = np.array([complex(*pair) for pair in itertools.product(parts, parts)], dtype)
    for name in ("isnan", "isinf", "isfinite", "logical_not"):
        assert_array_equal(getattr(tg, name)(tg.tensor(z)).numpy(), getattr(np, name)(z))
    for name in ("not_equal", "logical_and", "logical_or", "logical_xor"):
        assert_array_equal(
            getattr(tg, name)(tg.tensor(z[:, None]), tg.tensor(z)).numpy(), getattr(np, name)(z[:, None], z)
        )
    assert_array_equal((tg.tensor(z[:, None]) == tg.tensor(z)).numpy(), z[:, None] == z)


@pytest.mark.parametrize("scale", [1e-200, 1, 1e200])
@pytest.mark.parametrize("n", [3, 7, 8])
def test_small_complex_systems_at_any_scale(n, scale):
    a = draw(np.complex128, 5, n, n)
    a = a @ a.conj().swapaxes(1, 2) + np.eye(n)
    assert_allclose(linalg.inv(tg.tensor(a * scale)).numpy() * scale, np.linalg.inv(a), atol=1e-13)
    assert_allclose(
        linalg.cholesky(tg.tensor(a * scale)).numpy() / scale**0.5, np.linalg.cholesky(a), atol=1e-13
    )
    a[1, 2, 2], a[3, 1, 0] = -1, np.nan
    assert linalg.cholesky_ex(tg.tensor(a * scale)).info.tolist() == [0, 3, 0, 2, 0]
