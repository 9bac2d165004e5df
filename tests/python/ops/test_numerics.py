"""Right answers where the obvious formula has none, by kind of fault."""

import math
from math import inf, nan

import numpy as np
import pytest
from numpy.testing import assert_allclose

import tapegrad as tg
from tapegrad import func, linalg
from tapegrad.nn import functional as F

attend = F.scaled_dot_product_attention


def table(*rows):
    return pytest.mark.parametrize(
        ("program", "point", "expected"), rows, ids=[f"{row[0]} at {row[1]}"[:90] for row in rows]
    )


def function(program):
    return eval(
        f"lambda x: {program}",
        {"tg": tg, "F": F, "linalg": linalg, "attend": attend, "inf": inf, "T": tg.tensor},
    )


@table(
    # Singular points of a formula.
    ("x ** T([0.0, 1.0, 2.0])", 0.0, 1),
    ("x ** 0", [0.0, inf], [0, 0]),
    ("T([0.0, 2.0]) ** x", 2.0, 4 * math.log(2)),
    ("x.norm() ** 2", [0.0, 0.0], [0, 0]),
    ("x.norm(3) + x.norm(0.5) + x.norm(-1)", [0.0, 0.0], [0, 0]),
    ("x.std()", [2.0, 2.0], [0, 0]),
    ("x.prod()", [0.0, 2.0, 3.0], [6, 0, 0]),
    ("x.prod()", [0.0, 0.0, 3.0], [0, 0, 0]),
    ("x.cumprod(0)", [2.0, 0.0, 3.0], [1, 8, 0]),
    ("tg.atan2(x[0], x[1]) + tg.hypot(x[0], x[1])", [0.0, 0.0], [0, 0]),
    ("tg.view_as_complex(x).abs() + tg.view_as_complex(x).angle()", [0.0, 0.0], [0, 0]),
    ("tg.xlogy(x[0], x[1])", [0.0, 0.0], [0, 0]),
    ("tg.cdist(x, x)", [[1.0], [3.0]], [[-2], [2]]),
    ("x.det()", [[1.0, 2.0], [2.0, 4.0]], [[4, -2], [-2, 1]]),
    ("x.det()", [[0.0, 1.0, 0.0], [0.0, 0.0, 1.0], [0.0, 0.0, 0.0]], [[0, 0, 0], [0, 0, 0], [1, 0, 0]]),
    ("linalg.eigvalsh(x)", [[1.0, 0.0], [0.0, 1.0]], [[1, 0], [0, 1]]),
    ("linalg.pinv(x)", [[1.0, 0.0], [0.0, 1.0]], [[-1, -1], [-1, -1]]),
    # Ties.
    ("tg.maximum(x[0], x[1]) + 2 * tg.minimum(x[0], x[1])", [1.0, 1.0], [1.5, 1.5]),
    ("x.max() + x.amin()", [1.0, 1.0, 0.0, 0.0], [0.5] * 4),
    ("x.median()", [1.0, 1.0, 5.0], [0.5, 0.5, 0]),
    ("x.nanmedian()", [1.0, nan, 1.0, 5.0], [0.5, 0, 0.5, 0]),
    ("x.max(0).values", [1.0, 1.0], [1, 0]),
    ("x.clamp(0, 1)", [0.0, 1.0], [1, 1]),
    ("x[:1].scatter_reduce(0, T([0, 0]), x[1:], 'amax', include_self=False)", [1.0, 1.0, 1.0], [0, 0.5, 0.5]),
    ("tg.zeros(1).index_put((T([0, 0]),), x)", [1.0, 2.0], [0, 1]),
    ("x.gather(0, T([0, 0])) * T([0.2, 0.3])", [1.0, 1.0], [0.5, 0]),
    # Infinities and NaN, also in masked or ignored entries.
    ("tg.logaddexp(tg.logaddexp(x[0], x[1]), x[2])", [-inf, -inf, 2.0], [0, 0, 1]),
    ("tg.logaddexp(x[:2].logsumexp(0), x[2])", [-inf, -inf, 2.0], [0, 0, 1]),
    ("x.logcumsumexp(0)[-1]", [-inf, -inf, 2.0], [0, 0, 1]),
    ("x.logsumexp(0)", [inf, 1.0], [1, 0]),
    ("x.sigmoid() + x.tanh() + x.erf() + x.atan()", [-200.0e30, inf], [0, 0]),
    ("F.silu(x) + F.gelu(x) + F.gelu(x, 'tanh')", [-inf, -1e30, 1e30, inf], [0, 0, 3, 3]),
    ("x.masked_fill(T([True, False]), 0) * 2", [nan, 1.0], [0, 2]),
    ("x.tril() + x.nan_to_num()", [[1.0, nan], [1.0, 1.0]], [[2, 0], [2, 2]]),
    ("F.cross_entropy(x, T([-100, 0]))", [[nan, inf], [0.0, 0.0]], [[0, 0], [-0.5, 0.5]]),
    ("F.cross_entropy(x, T([-100, 0]), T([1.0, 2.0]))", [[nan, inf], [0.0, 0.0]], [[0, 0], [-0.5, 0.5]]),
    ("F.cross_entropy(x, T([-100]))", [[1.0, 2.0]], [[0, 0]]),
    ("F.cross_entropy(x, T([[0.5, 0.5, 0.0]]))", [[0.0, 0.0, -inf]], [[0, 0, 0]]),
    ("attend(x, x, x, T([[True, False], [False, False]]))", [[1.0, 2.0], [3.0, 4.0]], [[1, 1], [0, 0]]),
    ("attend(x[:1], x, x, T([True, False]))", [[1.0, 2.0], [nan, inf]], [[1, 1], [0, 0]]),
    ("attend(x, x, x, T([[0, -inf], [-inf, -inf]]))", [[1.0, 2.0], [nan, inf]], [[1, 1], [0, 0]]),
    ("attend(x * 0, x * 0, x, tg.full((2, 2), -1e9))", [[1.0], [3.0]], [[1], [1]]),
    ("tg.addmm(x, tg.ones(1, 1), tg.ones(1, 1), beta=0)", [nan], [0]),
    ("x.nanmean(1).nan_to_num()", [[nan, nan], [1.0, nan]], [[0, 0], [1, 0]]),
    # Overflow in intermediates.
    ("x.norm()", [3e30, 4e30], [0.6, 0.8]),
    ("x.norm()", [3e-30, 4e-30], [0.6, 0.8]),
    ("x[0] / x[1] * 1e25", [1e25, 1e25], [1, -1]),
    ("tg.atan2(x[0], x[1]) * 1e30", [1e30, 1e30], [0.5, -0.5]),
    ("x.asinh() * 1e30", 1e30, 1),
    ("x.logsumexp(0)", [1e9, 1e9], [0.5, 0.5]),
    ("x.prod()", [1e-30, 1e-30, 1e30, 1e30], [1e30, 1e30, 1e-30, 1e-30]),
    ("x.half() / T(2**17) * 2**14", [1.0], [0.125]),
    ("x.half() / T([2**17]) * 2**14", [1.0], [0.125]),
    ("x.half() * T(2.0**17) / 2**14", [0.25], [8]),
    ("x.half() * T(2.0**-26) * 2**14", [1.0], [2**-12]),
    # Cancellation.
    ("x.expm1() * 1e13", -30.0, 0.935762),
    ("F.cross_entropy(x, T(0)) * 1e13", [30.0, 0.0], [-0.935762, 0.935762]),
)
def test_gradient(program, point, expected):
    f, x = function(program), tg.tensor(point, requires_grad=True)
    f(x).sum().backward()
    assert_allclose(x.grad.numpy(), expected, rtol=1e-5, atol=1e-6)


@table(
    # Infinities and NaN.
    (
        "tg.stack([x.relu(), x.clamp(0, 1), x.sign(), x.maximum(T(0.0)), x.abs()]).isnan().all()",
        [nan] * 37,
        1,
    ),
    (
        "tg.stack([x.max(), x.amin(), x.median(), x.max(0)[0], x.median(0)[0], x.norm(inf)])",
        [1.0, nan, 2.0],
        [nan] * 6,
    ),
    ("tg.stack([x.argmax(), x.argmin(), x.argsort()[-1]])", [1.0, nan, 2.0], [1, 1, 1]),
    ("tg.stack([F.silu(x), F.gelu(x), F.gelu(x, 'tanh')])", [-inf, inf], [[0, inf]] * 3),
    (
        "tg.stack([x.softmax(0), x[:, None].expand(3, 2).softmax(0)[:, 0]])",
        [inf, 1.0, inf],
        [[0.5, 0, 0.5]] * 2,
    ),
    ("x.log_softmax(0)", [-inf, 0.0, inf], [-inf, -inf, 0]),
    ("x.norm(0)", [1.0, nan, 0.0], 2),
    ("x ** (2**24 + 1)", -1.0, -1),
    ("x.logsumexp(1)", [[-inf, -inf], [inf, inf], [inf, -inf], [nan, inf]], [-inf, inf, inf, nan]),
    ("tg.logaddexp(x, x)", [-inf, inf], [-inf, inf]),
    ("F.cross_entropy(x, T([0, 1]), reduction='none')", [[inf, 0.0], [0.0, -inf]], [0, inf]),
    ("F.cross_entropy(x, T([[1.0, 0.0]]))", [[0.0, -inf]], 0),
    ("attend(x, x, x, is_causal=True)[0]", [[1.0, 2.0], [nan, inf]], [1, 2]),
    ("F.dropout(x, 1.0)", [nan, inf], [0, 0]),
    ("x[0].lerp(x[1], T([0.0, 0.5, 1.0]))", [1.0, inf], [1, inf, inf]),
    ("x.isclose(T([inf, inf, 1.0]))", [inf, -inf, inf], [1, 0, 0]),
    ("tg.stack([x.norm(), x.norm(3), x.norm(-1)])", [inf, 2.0], [inf, inf, 2]),
    ("x.nanmedian()", [nan, nan], nan),
    ("x.nanmean(1)", [[nan, nan], [1.0, nan]], [nan, 1]),
    ("x.nanmean(dtype=tg.float64)", [], nan),
    ("x.long()", [nan, inf, -1e30], [0, 2**63 - 1, -(2**63)]),
    # Overflow in intermediates.
    ("tg.stack([x.sum(), x.mean()])", [3e38, 3e38, -3e38, -3e38] * 20, [0, 0]),
    (
        "tg.stack([x.mean(), x[:, None].expand(64, 2).mean(0)[0], x.double().mul(5e269).mean().div(5e269).float()])",
        [3e38] * 64,
        [3e38] * 3,
    ),
    (
        "tg.stack([x.norm(), x.norm(4), x.std(), x.double().mul(1e270).norm().div(1e270).float()])",
        [3e30, 4e30],
        [5e30, 4.28457e30, 7.07107e29, 5e30],
    ),
    ("x.prod()", [1e30] * 20 + [1e-30] * 20, 1),
    ("F.layer_norm(x, (2,)) + F.rms_norm(x, (2,))", [-3e38, 3e38], [-2, 2]),
    ("x[0].lerp(x[1], 0.5)", [-3e38, 3e38], 0),
    ("tg.linspace(x[0], x[1], 3)", [-3e38, 3e38], [-3e38, 0, 3e38]),
    ("x.round(decimals=5)", [3e38], [3e38]),
    ("x.diag().det()", [1e30] * 12 + [1e-30] * 12, 1),
    ("x.half().var() + x.half().norm() + x.half().mean()", [200.0, -200.0] * 50, 42404),
    ("tg.addcmul(x * 0, x, x, value=1e-20)", 1e25, 1e30),
    ("tg.addcmul(x.half(), x.half(), x.half(), value=1e-3)", [300.0], [390]),
    ("tg.addcdiv(x.half(), x.half(), T([2**-10]).half(), value=2**-10)", [300.0], [600]),
    ("tg.addcmul(x.float(), x.char(), x.char())", [100], [10100]),
    ("tg.addmm(x.half(), x.half(), x.half(), alpha=1e-3)", [[300.0]], [[390]]),
    ("tg.baddbmm(x.half(), x.half(), x.half(), beta=0, alpha=1e-3)", [[[300.0]]], [[[90]]]),
    # Cancellation and long sums.
    ("F.layer_norm(x, (4,))", [2000.0, 2001.0, 2002.0, 2003.0], [-1.341635, -0.447212, 0.447212, 1.341635]),
    ("F.layer_norm(x, (2,), eps=0.0) * x.var()", [1e7, 1e7 + 1], [-0.5, 0.5]),
    ("x.log_softmax(0)[0] * 1e13 - F.cross_entropy(x, T(0)) * 1e13", [30.0, 0.0], -1.871524),
    ("F.gelu(x) * 1e22", -10.0, -0.761985),
    ("x.logit()", 0.5 + 2**-24, 2**-22),
    ("tg.cdist(x.expand(30, 1), x.expand(30, 1) + 1)[0, 0]", [1e6], 1),
    ("x.expand(1_392_640).contiguous().sum()", 0.1, 139264),
    ("x.expand(1_392_640, 2).contiguous().mean(0)", 0.1, [0.1, 0.1]),
    ("x.expand(1_392_640).cumsum(0)[-1]", 0.1, 139264),
    ("tg.zeros(1).index_add(0, tg.zeros(1_392_640).long(), x.expand(1_392_640))", 0.1, [139264]),
    ("x.expand(4096).bfloat16().sum()", 1.0, 4096),
    ("x[0] // x[1]", [1.0, 0.1], 9),
    ("tg.searchsorted(x.half(), 0.1) + tg.searchsorted(x.bfloat16(), 0.1, right=True)", [0.1, 0.2], 1),
    # Arguments that change what is read.
    ("tg.stack([x.any(()), x.all(())])", [0.0, 2.0], [[0, 1]] * 2),
    ("x.diff(0, prepend=x)", [1.0, 3.0], [1, 3]),
    ("linalg.pinv(x, hermitian=True)", [[2.0, 5.0], [0.0, 4.0]], [[0.5, 0], [0, 0.25]]),
    ("linalg.matrix_rank(x, hermitian=True)", [[1.0, 5.0], [1.0, 1.0]], 1),
    ("linalg.lstsq(x.diag(), x, 0.5, driver='gels').solution", [1.0, 0.25], [1, 1]),
    ("F.interpolate(x[None, None], scale_factor=1.3)[0, 0]", [1.0, 2.0, 3.0], [1, 1, 2]),
    ("F.interpolate(x[None, None], scale_factor=2.3)[0, 0]", [1.0, 2.0], [1, 1, 1, 2]),
    ("F.interpolate(x[None, None, None], scale_factor=2.3)[0, 0, 0]", [1.0, 2.0], [1, 1, 2, 2]),
    ("F.interpolate(x[None, None, None], scale_factor=(200, 2.3))[0, 0, 0]", [1.0, 2.0], [1, 1, 1, 2]),
    # Integer division.
    (
        "tg.stack([x // -1, x % -1, x.fmod(-1), x.div(-1, rounding_mode='trunc')])",
        -(2**63),
        [-(2**63), 0, 0, -(2**63)],
    ),
    ("tg.stack([x // 2, x % 2, x.fmod(2), x % -2])", -7, [-4, 1, -1, -1]),
    ("tg.stack([x << 64, x >> 70])", -5, [0, -1]),
    ("tg.arange(x, x + 3) - x", 2**62, [0, 1, 2]),
    ("tg.linspace(x + 1, x + 5, 3, dtype=tg.int64) - x", 2**62, [1, 3, 5]),
    ("tg.linspace(-x, x, 4, dtype=tg.int64)", 2**63 - 1, [1 - 2**63, -(2**63 // 3), 2**63 // 3, 2**63 - 1]),
    ("F.hardtanh(x + tg.arange(4), 2**62 + 1, x + 2) - x", 2**62, [1, 1, 2, 2]),
    ("F.threshold(x + tg.arange(3), 2**62 + 1, 2**62 + 7) - x", 2**62, [7, 7, 2]),
)
def test_value(program, point, expected):
    result = function(program)(tg.tensor(point))
    assert_allclose(
        result.double().numpy(), np.array(expected, float), rtol=1e-3 if result.dtype == tg.float16 else 2e-6
    )


@pytest.mark.parametrize(
    "program", ["x // 0", "x % 0", "x.fmod(0)", "x.div(0, rounding_mode='trunc')", "x.remainder_(T([2, 0]))"]
)
def test_integer_division_by_zero_is_an_error_that_changes_nothing(program):
    x = tg.tensor([5, 6])
    with pytest.raises(RuntimeError, match="ZeroDivisionError"):
        function(program)(x)
    assert x.tolist() == [5, 6]


@table(
    ("x.prod()", [0.0, 0.0, 3.0], [[0, 3, 0], [3, 0, 0], [0, 0, 0]]),
    ("(x ** 2 + x ** T(2.0) + x ** 1).sum()", [0.0], [[4]]),
    ("x.var()", [1.0, 1.0], [[1, -1], [-1, 1]]),
    ("x.view(2, 2).det()", [0.0] * 4, [[0, 0, 0, 1], [0, 0, -1, 0], [0, -1, 0, 0], [1, 0, 0, 0]]),
    ("(F.silu(x) + F.gelu(x) + F.gelu(x, 'tanh')).sum()", [-1e30, inf], [[0, 0], [0, 0]]),
)
def test_second_derivative(program, point, expected):
    x, gradient = tg.tensor(point), func.grad(function(program))
    forward = func.vmap(lambda v: func.jvp(gradient, (x,), (v,))[1])(tg.eye(len(point)))
    reverse = func.vmap(func.vjp(gradient, x)[1])(tg.eye(len(point)))[0]
    assert_allclose(forward.numpy(), expected, atol=1e-6)
    assert_allclose(reverse.numpy(), expected, atol=1e-6)


def test_a_derivative_that_does_not_exist_is_not_a_number():
    x = tg.eye(2, requires_grad=True)
    linalg.eigh(x).eigenvectors[0, 0].backward()
    assert x.grad.isnan().any()
    for outer in (func.jacrev, func.jacfwd):
        assert outer(func.grad(lambda y: y.norm() ** 2))(tg.zeros(2)).isnan().all()


@pytest.mark.parametrize(
    ("program", "message"),
    [
        ("linalg.inv(x)", "matrix 1 of the batch is singular"),
        ("linalg.solve(x, x)", "singular"),
        ("linalg.solve_triangular(x - 1, x, upper=True)", "singular"),
        ("linalg.cholesky(x)", "matrix 1 of the batch is not positive-definite"),
        ("linalg.cholesky(x / 0)", "not positive-definite"),
        ("linalg.eigh(x / 0)", "infinity or NaN"),
        ("linalg.svd(x / 0)", "infinity or NaN"),
    ],
)
def test_a_matrix_without_an_answer_is_refused(program, message):
    with pytest.raises(linalg.LinAlgError, match=message):
        function(program)(tg.stack([tg.eye(2), tg.ones(2, 2)]))
