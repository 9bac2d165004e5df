"""The special functions and their derivatives against mpmath, to the bounds that docs/numerics.md states."""

import math

import mpmath as mp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tapegrad as tg
from tapegrad import special

INF, NAN = math.inf, math.nan
ULP = 2.0**-52


@pytest.fixture(autouse=True)
def digits():
    with mp.workdps(40):
        yield


def double(values):
    return tg.tensor(values, dtype=tg.float64)


def spread(low, high, count=40):
    """Evenly in the logarithm, with jitter."""
    return np.geomspace(low, high, count) * np.random.default_rng(0).uniform(0.97, 1, count)


POSITIVE = np.concatenate([spread(1e-300, 0.1, 8), spread(0.1, 30, 50), spread(30, 700, 8)])
BOTH_SIDES = np.concatenate([-POSITIVE[::2], POSITIVE])
FAR = spread(700, 1e300, 8)


def quantile(p):
    tail = min(p, 1 - p)
    y = mp.findroot(lambda y: mp.log(mp.ncdf(y) / tail), -mp.sqrt(-2 * mp.log(2 * tail)) * 0.9)
    return y if p < 0.5 else -y


def scaled_erfc(x):
    return mp.erfc(x) * mp.exp(x * x) if x < 1e6 else (1 - 0.5 / x**2) / (x * mp.sqrt(mp.pi))


def swing(x):
    return min(1, abs(x) ** -0.5)


# The reference, the inputs, the bound in ULP, and what the error is relative to if the value is smaller.
FUNCTIONS = {
    "bessel_j0": (mp.j0, [*BOTH_SIDES, 1e9], 4, swing),
    "bessel_j1": (mp.j1, [*BOTH_SIDES, 1e9], 4, lambda x: min(abs(x), swing(x))),
    "bessel_y0": (lambda x: mp.bessely(0, x), POSITIVE[::2], 4, swing),
    "bessel_y1": (lambda x: mp.bessely(1, x), POSITIVE[::2], 4, swing),
    "i0": (lambda x: mp.besseli(0, x), [*BOTH_SIDES, 713.9], 8, None),
    "i1": (lambda x: mp.besseli(1, x), BOTH_SIDES, 8, None),
    "i0e": (lambda x: mp.besseli(0, x) * mp.exp(-abs(x)), [*BOTH_SIDES, *FAR], 8, None),
    "i1e": (lambda x: mp.besseli(1, x) * mp.exp(-abs(x)), [*BOTH_SIDES, *FAR], 8, None),
    "modified_bessel_k0": (lambda x: mp.besselk(0, x), POSITIVE[::2], 4, None),
    "modified_bessel_k1": (lambda x: mp.besselk(1, x), POSITIVE[::2], 4, None),
    "scaled_modified_bessel_k0": (lambda x: mp.besselk(0, x) * mp.exp(x), [*POSITIVE[1::3], *FAR], 4, None),
    "scaled_modified_bessel_k1": (lambda x: mp.besselk(1, x) * mp.exp(x), [*POSITIVE[1::3], *FAR], 4, None),
    "spherical_bessel_j0": (mp.sinc, BOTH_SIDES, 2, None),
    "erfcx": (scaled_erfc, [*BOTH_SIDES[BOTH_SIDES > -26], *FAR], 6, None),
    "log_ndtr": (lambda x: mp.log(mp.ncdf(x)), BOTH_SIDES[BOTH_SIDES < 1], 6, None),
    "ndtri": (quantile, [5e-324, *spread(1e-300, 0.01), *spread(0.01, 0.999), 1 - ULP], 6, None),
    "entr": (lambda x: -x * mp.log(x), POSITIVE, 3, None),
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_errors_of_one_argument(name):
    reference, inputs, bound, floor = FUNCTIONS[name]
    for x, found in zip(inputs, getattr(special, name)(double(inputs)).tolist(), strict=True):
        exact = reference(mp.mpf(x))
        assert abs(found - exact) <= bound * ULP * max(abs(exact), floor(x) if floor else 0), x


def test_errors_that_grow_as_the_condition_does():
    for x in BOTH_SIDES[BOTH_SIDES < 100]:
        exact = mp.airyai(x)
        size = exact if x > 0 else min(1, abs(x) ** -0.25)
        assert abs(special.airy_ai(double(x)).item() - exact) <= (16 + abs(x) ** 1.5) * ULP * size, x
    for x in spread(1, 37):
        exact = mp.log1p(-mp.ncdf(-x))
        assert abs(special.log_ndtr(double(x)).item() / exact - 1) <= (6 + x * x) * ULP, x


def tails(a, x):
    """P and Q. mpmath's own sums give up at a large shape, where its quadrature is good."""
    a, x = mp.mpf(a), mp.mpf(x)
    if a < 2000:
        return mp.gammainc(a, 0, x, regularized=True), mp.gammainc(a, x, regularized=True)
    step = mp.sign(x - a + 0.5) / max(mp.sqrt(a), abs(x - a))
    area = mp.quad(
        lambda u: mp.exp(a * u - x * mp.expm1(u)), [0, 4 * step, 80 * step], method="gauss-legendre"
    )
    tail = abs(area) * mp.exp(a * mp.log(x) - x - mp.loggamma(a))
    return (tail, 1 - tail) if step < 0 else (1 - tail, tail)


@pytest.mark.parametrize("a", [1e-12, 1e-3, 0.2, 0.9, 1, 2.5, 11.5, 13, 99.5, 101, 1000.5, 1e7, 1e15])
def test_errors_of_the_incomplete_gamma(a):
    near = [a + z * math.sqrt(a) for z in (-20, -3, -0.1, 0, 0.5, 2, 20)]
    far = [1e-9, 0.3, 0.99, 1.01, 5, 60, 0.59 * a, 0.61 * a, a + 0.99, a + 1, 1.59 * a, 1.61 * a]
    for x in (x for x in near + far * (a < 2000) if x > 0):
        for function, exact in zip((tg.igamma, tg.igammac), tails(a, x), strict=True):
            error = abs(function(double(a), double(x)).item() - exact)
            assert error <= 1e-300 + (64 - 8 * mp.log(exact)) * ULP * exact, (function, x)


def test_errors_of_zeta():
    for s in (1 + 1e-9, 1.5, 2, 7.3, 60, 1000):
        for q in (0.6, 1, 2.2, 17, 1e4) if s < 100 else (0.9, 1, 1.5):
            with mp.workdps(300):  # mpmath's error is absolute
                assert abs(special.zeta(s, double(q)).item() / mp.zeta(s, q) - 1) < (8 + s) * ULP, (s, q)
    assert special.zeta(3, double(-4.3)).item() == pytest.approx(float(mp.zeta(3, -4.3).real), 1e-13)


POLYNOMIALS = {
    "chebyshev_polynomial_t": mp.chebyt,
    "chebyshev_polynomial_u": mp.chebyu,
    "chebyshev_polynomial_v": lambda n, x: mp.chebyu(n, x) - mp.chebyu(n - 1, x),
    "chebyshev_polynomial_w": lambda n, x: mp.chebyu(n, x) + mp.chebyu(n - 1, x),
    "hermite_polynomial_h": mp.hermite,
    "hermite_polynomial_he": lambda n, x: mp.hermite(n, x / mp.sqrt(2)) / mp.sqrt(2) ** n,
    "laguerre_polynomial_l": lambda n, x: mp.laguerre(n, 0, x),
    "legendre_polynomial_p": mp.legendre,
}


@pytest.mark.parametrize("name", POLYNOMIALS)
def test_polynomials(name):
    function = getattr(special, name)
    for n in (0, 1, 2, 9, 64, 65, 200, 401):
        for x in (-1e40, -1e20, -3.3, -1.0001, -0.999, 0.013, 0.71, 0.99999, 1.2, 1e200):
            exact, found = POLYNOMIALS[name](n, mp.mpf(x)).real, function(double(x), n).item()
            size = max(abs(exact), abs(POLYNOMIALS[name](n + 1, mp.mpf(x))) if abs(x) < 4 else 0)
            assert found == float(exact) or abs(found - exact) <= (4 + n * n) * ULP * size, (n, x)
    assert function(double([0.3] * 3), double([-1, -0.5, 2.7])).tolist() == [0, 1, function(double(0.3), 2)]
    assert function(double([-INF, INF]), 70).tolist() == [INF, INF]


def test_a_huge_degree_takes_no_longer():
    assert special.chebyshev_polynomial_u(double([1, -1, 2]), 10**15 + 1).tolist() == [
        1e15 + 2,
        -1e15 - 2,
        INF,
    ]
    assert special.legendre_polynomial_p(double([0.5]), 10**15).isnan()


def derivative(function, x, order):
    for _ in range(order):
        function = tg.func.grad(function)
    return function(double(x)).item()


@pytest.mark.parametrize(
    ("function", "reference", "inputs"),
    [
        (special.bessel_j0, mp.j0, (0, 1.5, -30)),
        (special.bessel_y1, lambda x: mp.bessely(1, x), (0.2, 9.5)),
        (special.i1, lambda x: mp.besseli(1, x), (0, -2, 40)),
        (special.i0e, lambda x: mp.besseli(0, x) * mp.exp(-abs(x)), (-0.5, 6)),
        (special.scaled_modified_bessel_k1, lambda x: mp.besselk(1, x) * mp.exp(x), (0.3, 3)),
        (special.airy_ai, mp.airyai, (-15, 0.1, 12)),
        (special.erfcx, scaled_erfc, (-3, 0.1, 1.3, 2.5, 1e4)),
        (special.log_ndtr, lambda x: mp.log(mp.ncdf(x)), (-20, 0, 3, 50)),
        (tg.sinc, mp.sincpi, (0, 1e-5, 0.02, 0.7, 5.2)),
        (lambda x: special.zeta(x, 0.7), lambda x: mp.zeta(x, 0.7), (1.1, 9)),
        (lambda x: special.zeta(x, x), lambda x: mp.zeta(x, x), (2.5,)),
        (lambda x: special.laguerre_polynomial_l(x, 7), lambda x: mp.laguerre(7, 0, x), (0, 3.3)),
        (lambda x: special.chebyshev_polynomial_t(x, 80), lambda x: mp.chebyt(80, x), (0.3, 1)),
        (lambda a: tg.igammac(a, double(3)), lambda a: tails(a, 3)[1], (1e-6, 0.5, 2, 9)),
        (lambda a: tg.igamma(a, double(0.4)), lambda a: tails(a, 0.4)[0], (1e-6, 1)),
        (lambda a: tg.igamma(a, double(150)), lambda a: tails(a, 150)[0], (130.5, 160.5)),
        (lambda a: tg.igamma(a, a * a), lambda a: tails(a, a * a)[0], (0.4, 2.2)),
    ],
)
def test_derivatives_of_high_order(function, reference, inputs):
    for x in inputs:
        with mp.workdps(18):
            expected = [float(y) for y in mp.diffs(reference, x, 4)]
        assert_allclose(
            [derivative(function, x, order) for order in range(5)], expected, 1e-10, 1e-19 + 1e-16 * (x < 1)
        )


def test_a_derivative_beyond_the_last_is_refused():
    x = double(0.3).requires_grad_()
    y = special.erfcx(x)
    for _ in range(16):
        (y,) = tg.autograd.grad(y, x, create_graph=True)
    assert y.item() == pytest.approx(float(mp.diff(scaled_erfc, 0.3, 16)), 1e-12)
    with pytest.raises(RuntimeError, match="erfcx: has derivatives up to order 16"):
        tg.autograd.grad(y, x)


@pytest.mark.parametrize("dtype", [tg.float32, tg.float64])
@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("bessel_j0", [0, 1, 0]),
        ("bessel_y1", [NAN, -INF, 0]),
        ("i0", [INF, 1, INF]),
        ("i1", [-INF, 0, INF]),
        ("i1e", [0, 0, 0]),
        ("modified_bessel_k1", [NAN, INF, 0]),
        ("scaled_modified_bessel_k0", [NAN, INF, 0]),
        ("spherical_bessel_j0", [0, 1, 0]),
        ("erfcx", [INF, 1, 0]),
        ("ndtri", [NAN, -INF, NAN]),
        ("entr", [-INF, 0, -INF]),
    ],
)
def test_limits(name, expected, dtype):
    assert_array_equal(getattr(special, name)(tg.tensor([-INF, 0, INF, NAN], dtype=dtype)), [*expected, NAN])


def test_limits_of_two_arguments():
    a, x = (
        double([0, 0, 1, INF, INF, 1, -1, 1, 1e300, 1e300]),
        double([0, 1, 0, 1, INF, INF, 1, -1, 1e300, 1e-300]),
    )
    expected = np.array([NAN, 1, 0, 0, NAN, 1, NAN, NAN, 0.5, 0])
    assert_allclose(tg.igamma(a, x), expected, 1e-14)
    assert_allclose(tg.igammac(a, x), 1 - expected, 1e-14)
    s, q = double([1, 0.5, 2, 2.5, 1e300, INF, 2, 2]), double([1, 1, -1e300, -1.5, 1, 2, INF, NAN])
    assert_array_equal(special.zeta(s, q), [INF, NAN, INF, NAN, 1, 0, 0, NAN])


@pytest.mark.parametrize("dtype", [tg.float16, tg.bfloat16, tg.float32, tg.float64])
def test_neighbours_differ_by_one_in_their_bits(dtype):
    limits, whole = tg.finfo(dtype), {2: tg.int16, 4: tg.int32, 8: tg.int64}[dtype.itemsize]
    x = tg.tensor([limits.tiny * limits.eps, limits.tiny, 0.3, 1, 4, limits.max], dtype=dtype)
    for signed in (x, -x):
        assert tg.equal(signed.nextafter(signed * INF).view(whole), signed.view(whole) + 1)
        assert tg.equal(signed.nextafter(-signed).view(whole), signed.view(whole) - 1)
    ends = tg.tensor([0, INF, NAN, 1], dtype=dtype).nextafter(tg.tensor([-1, 0, 0, NAN], dtype=dtype))
    assert_array_equal(ends.double(), [-x[0].item(), limits.max, NAN, NAN])
    mantissa, exponent = x.frexp()
    assert ((mantissa >= 0.5) & (mantissa < 1)).all() and tg.equal(mantissa.ldexp(exponent), x)


def test_ldexp_does_not_overflow_on_the_way():
    x = double([1e-300, 0, 1e300, 1]).ldexp(tg.tensor([1500, 10**12, -1500, -(10**12)]))
    assert x.tolist() == [math.ldexp(1e-300, 1500), 0, math.ldexp(1e300, -1500), 0]
