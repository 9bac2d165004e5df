"""Calls whose obvious implementation gives a plausible and wrong result."""

import math

import numpy as np
import pytest

import tapegrad as tg
from tapegrad import linalg

F = tg.nn.functional
MIX = 0xBF58476D1CE4E5B9


@pytest.mark.parametrize(
    "program",
    [
        "x * c",
        "c - x",
        "x ^ c",
        "x & c",
        "x.clone().mul_(c)",
        "x.add(x, alpha=c)",
        "tg.bitwise_or(x, np.uint64(c))",
    ],
)
def test_unsigned_constants_wrap_as_int64_does(program):
    names = {"tg": tg, "np": np, "x": tg.tensor([12345])}
    found = eval(program, names | {"c": MIX})
    expected = eval(program.replace("np.uint64", "int"), names | {"c": MIX - 2**64})
    assert found.dtype is tg.int64 and tg.equal(found, expected)


def test_huge_integers_compare_exactly_and_count_as_floats_among_floats():
    top = tg.tensor([2**63 - 1])
    assert top < 2**63 and top != 2**63 and top.gt(-(2**70))
    assert top / 2**64 == top.div(2**64) == 0.5 and tg.ones(1) * 2**70 == 2.0**70 == tg.full(
        (), 2**70, dtype=tg.float32
    )


@pytest.mark.parametrize(
    "program",
    [
        "x % 2**64",
        "x // 2**63",
        "x * 2**64",
        "x.clamp(max=2**63)",
        "x.div(2**63, rounding_mode='floor')",
        "tg.full((), 2**63)",
        "tg.arange(2**63, 2**63 + 2)",
    ],
)
def test_other_huge_integers_are_refused(program):
    with pytest.raises(RuntimeError, match="overflows int64"):
        eval(program, {"tg": tg, "x": tg.tensor([3])})


def test_negative_powers_of_one_and_minus_one_are_whole():
    exponents = tg.tensor([-3, -2, 3])
    assert ((-1) ** exponents).tolist() == [-1, 1, -1]
    assert tg.tensor([-1, 1, 2]).pow_(exponents).tolist() == [-1, 1, 8]
    assert (tg.tensor([1, -1], dtype=tg.int8) ** tg.tensor(-1)).tolist() == [1, -1]


@pytest.mark.parametrize("program", ["x ** -1", "2 ** -x", "x.pow_(1 - x)", "(x - 1) ** -x[0]"])
def test_negative_powers_of_integers_are_refused(program):
    x = tg.tensor([1, 2])
    with pytest.raises(RuntimeError, match="exponents of integers"):
        eval(program, {"x": x})
    assert x.tolist() == [1, 2]


def test_integers_round_exactly():
    values = [2**60 + 1, -25, -15, 15, 25, 26, 0]
    assert tg.tensor(values).round(decimals=-1).tolist() == [round(value, -1) for value in values]


@pytest.mark.parametrize(
    "loss",
    [
        *(F.mse_loss, F.l1_loss, F.huber_loss, F.smooth_l1_loss, F.poisson_nll_loss, F.hinge_embedding_loss),
        F.multilabel_soft_margin_loss,
        lambda x, y: F.kl_div(x, y, reduction="sum", log_target=True),
        lambda x, y: F.l1_loss(x * 1j, y),
        lambda x, y: F.gaussian_nll_loss(x, y, x),
        lambda x, y: F.margin_ranking_loss(x, x, y.view(1, -1)),
    ],
)
@pytest.mark.filterwarnings("ignore:.*is broadcast against")
def test_a_loss_expands_at_most_one_side(loss):
    with pytest.raises(ValueError, match=r"\(3, 1\).*both be expanded"):
        loss(tg.ones(3, 1), tg.ones(3))
    assert loss(tg.ones(2, 3), tg.ones(3)).isfinite() and loss(tg.ones(1, 3), tg.ones(3)).isfinite()


@pytest.mark.parametrize("dtype", [tg.float64, tg.complex128])
def test_subnormal_pivots(dtype):
    tiny = 2.0**-1040
    a = tg.tensor([[tiny, 1, 0], [2 * tiny, 1, 0], [0, 0, 2.0**1000]], dtype=dtype)
    x = tg.tensor([[1], [tiny], [2.0**-1000]], dtype=dtype)
    assert linalg.det(a) == -(2.0**-40) and linalg.slogdet(a).logabsdet.item() == pytest.approx(
        -40 * math.log(2)
    )
    assert tg.equal(linalg.solve(a, a @ x), x)
    assert tg.equal(linalg.solve_triangular(a.triu(), a.triu() @ x, upper=True), x)


def test_qr_of_a_wide_matrix_needs_no_blocks_of_workspace():
    a = tg.randn(2, 100_000, dtype=tg.float64)
    before = tg._C._memory_in_use()
    tg._C._reset_peak_memory()
    q, r = linalg.qr(a)
    assert tg._C._peak_memory() - before < 6 * a.nbytes and tg.allclose(q @ r, a)


@pytest.mark.parametrize("dtype", [tg.float32, tg.bfloat16])
@pytest.mark.parametrize(("queries", "keys"), [(1, 40), (70, 300)])
def test_saturated_attention_gives_queries_and_keys_no_gradient(isa, dtype, queries, keys):
    q, k, v = (
        (3e4 * tg.randn(2, 2, count, 64)).to(dtype).requires_grad_() for count in (queries, keys, keys)
    )
    F.scaled_dot_product_attention(q, k, v).backward(tg.randn_like(q))
    assert not q.grad.any() and not k.grad.any()


@pytest.mark.parametrize("zeros", range(1, 7))
def test_a_scattered_product_of_zeros_has_derivatives_of_every_order(zeros):
    t = tg.zeros((), dtype=tg.float64, requires_grad=True)
    source = tg.cat([t.expand(zeros), tg.tensor([3.0, math.inf, 0.0], dtype=tg.float64)])
    index = tg.tensor([1] * zeros + [1, 0, 2])
    derivative = tg.full((3,), 2.0, dtype=tg.float64).scatter_reduce(0, index, source, "prod")[1]
    for _ in range(zeros):
        assert derivative.item() == 0
        (derivative,) = tg.autograd.grad(derivative, t, create_graph=True)
    assert derivative.item() == 6 * math.factorial(zeros)
