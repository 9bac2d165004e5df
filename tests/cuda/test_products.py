"""Matrix products, by our own tiles and by cuBLAS."""

import pytest

import double
import tapegrad as tg
from devices import FLOATS, same_on_both
from tapegrad.nn import functional as F

# (m, k, n). The last two are large enough for cuBLAS.
SIZES = [(1, 1, 1), (33, 7, 65), (5, 1_300, 9), (260, 170, 250), (1, 9_000, 40)]


def leaf(*shape, dtype=tg.float32):
    return tg.randn(shape).to(dtype).requires_grad_()


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize(("m", "k", "n"), SIZES)
def test_linear(m, k, n, dtype):
    same_on_both(F.linear, leaf(m, k, dtype=dtype), leaf(n, k, dtype=dtype), leaf(n, dtype=dtype))


@pytest.mark.parametrize("side", [6, 130])
@pytest.mark.parametrize(
    "product",
    [
        lambda a, b: a @ b,
        lambda a, b: a.mT @ b[0, 0],
        lambda a, b: a[0, 0] @ b.mT,
        lambda a, b: a[:, :1] @ b[:1],
        lambda a, b: a.transpose(0, 1) @ b.transpose(0, 1),
        lambda a, b: a[..., 1:] @ b[..., 1:, 3:],
        lambda a, b: a[..., :1].expand_as(a) @ b[..., ::2],
    ],
)
def test_batches_and_layouts(product, side):
    same_on_both(product, tg.randn(5, 2, side, side), tg.randn(5, 2, side, side))


@pytest.mark.parametrize("dtype", [tg.int64, tg.int8, tg.complex64, tg.complex128])
def test_other_dtypes(dtype):
    a, b = (
        tg.randn(shape, dtype=dtype) if dtype.is_complex else tg.randint(-99, 99, shape, dtype=dtype)
        for shape in [(2, 40, 300), (300, 3)]
    )
    same_on_both(tg.matmul, a, b)


def test_large_products_go_to_cublas(counts):
    a = tg.ones(256, 256, device="cuda")
    counts.reset()
    F.linear(a, a, a[0])
    assert (counts.products, counts.launches) == (1, 0)


@pytest.mark.parametrize("refusals", [1, 2])
def test_cublas_may_refuse_the_kernel_that_it_chose(refusals, counts):
    """It is asked with the bias, then without, and then our tiles do it. A refusal is remembered for a shape."""
    double.install().products_to_refuse = refusals
    same_on_both(F.linear, tg.randn(220 + refusals, 200), tg.randn(224, 200), tg.randn(224))
    assert (double.install().products_to_refuse, counts.products) == (0, 2 if refusals == 1 else 0)


def test_the_precision_setting_is_followed():
    a, b = tg.randn(256, 256, dtype=tg.float64), tg.randn(256, 256, dtype=tg.float64)

    def error():
        return (((a.float().cuda() @ b.float().cuda()).cpu() - a @ b).norm() / (a @ b).norm()).item()

    assert error() < 1e-6
    tg.set_float32_matmul_precision("high")
    try:
        assert 1e-5 < error() < 2e-3
    finally:
        tg.set_float32_matmul_precision("highest")
