"""Products in bfloat16, which an instruction set either widens or multiplies in pairs."""

import itertools
import math

import pytest

import tapegrad as tg

F = tg.nn.functional


def whole_numbers(*shape):
    """Small enough that float32 sums them exactly, in any order."""
    return tg.randint(-8, 9, shape).bfloat16()


def layouts(x):
    rows, columns = x.shape
    yield x
    yield x.T.contiguous().T
    for before, after in ((1, 1), (0, 1), (2, 2)):  # a NaN beside the matrix must not join a pair
        yield F.pad(x, (before, after, before, after), value=math.nan)[before:, before:][:rows, :columns]
    yield x[:1].expand(rows, columns)
    yield x[:, :1].expand(rows, columns)
    yield tg.from_numpy(x.numpy()[::-1])


@pytest.mark.parametrize(("m", "k", "n"), [(2, 1, 2), (3, 2, 2), (29, 7, 65), (70, 514, 33), (26, 1025, 80)])
def test_a_product_is_the_rounded_exact_one_in_any_layout(isa, m, k, n):
    for a, b in itertools.product(layouts(whole_numbers(m, k)), layouts(whole_numbers(k, n))):
        assert tg.equal(a @ b, (a.double() @ b.double()).bfloat16()), (a.stride(), b.stride())


@pytest.mark.parametrize(
    ("x", "w", "groups"),
    [
        ((1, 1, 9, 9), (2, 1, 2, 2), 1),
        ((5, 9, 14, 15), (21, 3, 3, 3), 3),
        ((2, 141, 4, 3), (134, 141, 3, 2), 1),
        ((3, 2, 2, 2), (661, 2, 1, 1), 1),
    ],
)
def test_a_convolution_and_its_gradients_are_the_rounded_exact_ones(isa, x, w, groups):
    inputs = [whole_numbers(*shape) for shape in (x, w, w[:1])]
    seed = whole_numbers(*F.conv2d(*inputs, padding=1, groups=groups).shape)

    def results(dtype):
        leaves = [value.to(dtype, copy=True).requires_grad_() for value in inputs]
        y = F.conv2d(*leaves, padding=1, groups=groups)
        return [value.bfloat16() for value in (y, *tg.autograd.grad(y, leaves, seed.to(dtype)))]

    assert all(map(tg.equal, results(tg.bfloat16), results(tg.float64)))


def test_an_infinity_stays_one_beside_its_neighbour(isa):
    """The bits of the pair (1, inf) spell a signalling NaN."""
    a, ones = tg.ones(30, 2, dtype=tg.bfloat16), tg.ones(30, 2, dtype=tg.bfloat16)
    a[:, 1] = math.inf
    assert (a @ ones.T).isposinf().all() and (ones @ a.T).isposinf().all()
    assert F.conv1d(a[:, :, None], ones[:, :, None]).isposinf().all()
    assert F.conv1d(ones[:, :, None], a[:, :, None]).isposinf().all()


def test_attention_ignores_what_a_masked_key_holds(isa):
    q, k, v = (tg.randn(2, 41, 9).bfloat16() for _ in range(3))
    k[:, 7], v[:, 7] = math.nan, math.inf
    kept = tg.arange(41) != 7
    runs = []
    for dtype in (tg.bfloat16, tg.float64):
        inputs = [x.to(dtype, copy=True).requires_grad_() for x in (q, k, v)]
        y = F.scaled_dot_product_attention(*inputs, kept.expand(41, 41))
        runs.append([y, *tg.autograd.grad(y.sum(), inputs)])
    for found, expected in zip(*runs, strict=True):
        assert (found - expected).abs().max() <= 2**-6 * expected.abs().max()
