"""The vector functions' errors and special values, on every instruction set. docs/numerics.md states the bounds."""

import functools
import math
import re

import ml_dtypes
import mpmath
import numpy as np
import pytest
import scipy.special
from numpy.testing import assert_allclose, assert_array_equal

import tapegrad as tg

# name: (exact function, bound in ULP, ranges to sample evenly)
FUNCTIONS = {
    "exp": (mpmath.exp, 1.5, [(-1, 1), (-103, 88), (-745, 709)]),
    "expm1": (mpmath.expm1, 2.5, [(-1e-5, 1e-5), (-2, 2), (-50, 88)]),
    "log": (mpmath.log, 1.5, [(0.5, 2), (0, 1e-39), (0, 1e-310), (0, 1e30)]),
    "log2": (lambda x: mpmath.log(x, 2), 2.5, [(0.5, 2), (0, 1e30)]),
    "log1p": (mpmath.log1p, 2, [(-1e-6, 1e-6), (-1, 2), (0, 1e9)]),
    "tanh": (mpmath.tanh, 3, [(-1e-5, 1e-5), (-1, 1), (-25, 25)]),
    "sigmoid": (lambda x: 1 / (1 + mpmath.exp(-x)), 3, [(-4, 4), (-100, 40)]),
    "erf": (mpmath.erf, 3, [(-1e-5, 1e-5), (-1.5, 1.5), (-7, 7)]),
    "erfc": (mpmath.erfc, 6, [(-3, 3), (0, 10), (0, 27)]),
    "sin": (mpmath.sin, 3, [(-4, 4), (-1e4, 1e4), (-1e6, 1e6), (0, 1e20)]),
    "cos": (mpmath.cos, 3, [(-4, 4), (-1e4, 1e4), (-1e6, 1e6), (0, 1e20)]),
    "tan": (mpmath.tan, 4, [(-2, 2), (-1e4, 1e4), (0, 1e20)]),
    "log10": (mpmath.log10, 2, [(0.5, 2), (0, 1e-39), (0, 1e30)]),
    "exp2": (lambda x: 2**x, 1.5, [(-2, 2), (-149, 127), (-1074, 1023)]),
    "acosh": (mpmath.acosh, 3, [(1, 1.001), (1, 3), (1, 1e9)]),
    "logit": (lambda p: mpmath.log(p / (1 - p)), 3, [(0, 1), (0.49, 0.51), (1e-40, 1e-29)]),
    "atan": (mpmath.atan, 3, [(-1, 1), (-30, 30)]),
    "asin": (mpmath.asin, 4, [(-1, 1), (0.999, 1)]),
    "acos": (mpmath.acos, 4, [(-1, 1), (0.999, 1)]),
    "sinh": (mpmath.sinh, 4, [(-2, 2), (-89, 89), (700, 710.4)]),
    "cosh": (mpmath.cosh, 4, [(-2, 2), (-89, 89), (700, 710.4)]),
    "asinh": (mpmath.asinh, 3, [(-2, 2), (0, 1e9)]),
    "atanh": (mpmath.atanh, 3, [(-1, 1), (0.999, 1)]),
    "erfinv": (mpmath.erfinv, 4, [(-1, 1), (0.9999, 0.9999999)]),
}
SPECIAL = [
    0.0,
    -0.0,
    math.inf,
    -math.inf,
    math.nan,
    1.0,
    -1.0,
    1e-45,
    -1e-45,
    3e38,
    -3e38,
    0.5,
    -0.5,
    2.5,
    -8388609.0,
]
FLOATS = [np.float32, np.float64]


@functools.cache
def samples(name, dtype):
    exact, _, ranges = FUNCTIONS[name]
    rng = np.random.default_rng(0)
    points = np.concatenate([rng.uniform(low, high, 701) for low, high in ranges])
    if name in ("sin", "cos"):
        points = np.concatenate([points, np.arange(1, 3000) * (np.pi / 2)])  # next to the zeros
    points = points.astype(dtype)
    with mpmath.workprec(120):
        values = [exact(mpmath.mpf(float(x))) for x in points]
        nearest = np.array([float(value) for value in values])
        kept = np.abs(nearest) < np.finfo(dtype).max
        rest = np.array(
            [
                float(value - near) if keep else 0
                for value, near, keep in zip(values, nearest, kept, strict=True)
            ]
        )
    return points[kept], nearest[kept], rest[kept]


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("name", FUNCTIONS)
def test_error_stays_within_its_bound(isa, name, dtype):
    points, nearest, rest = samples(name, dtype)
    ours = getattr(tg.tensor(points), name)().double().numpy()
    errors = np.abs(ours - nearest - rest) / np.spacing(np.abs(nearest).astype(dtype))
    assert errors.max() <= FUNCTIONS[name][1], points[errors.argmax()]


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("name", [*FUNCTIONS, "sqrt", "floor", "ceil", "round", "trunc", "abs", "reciprocal"])
def test_special_values(isa, name, dtype):
    other_name = "expit" if name == "sigmoid" else re.sub("^a(?=sin|cos|tan)", "arc", name)
    reference = getattr(np, other_name, None) or getattr(scipy.special, other_name)
    points = np.array(SPECIAL, dtype)
    with np.errstate(all="ignore"):
        expected = reference(points)
    if name == "erfinv":  # SciPy's loses the sign of zero
        expected = np.copysign(expected, points)
    ours = getattr(tg.tensor(points), name)().numpy()
    assert_allclose(ours, expected, rtol=8 * np.finfo(dtype).eps)
    assert_array_equal(np.signbit(ours[expected == 0]), np.signbit(expected[expected == 0]))


@pytest.mark.parametrize("dtype", FLOATS)
def test_pow_at_special_values_and_across_the_range(isa, dtype):
    rng = np.random.default_rng(0)
    bases = np.concatenate([SPECIAL, rng.uniform(-3, 3, 40), np.exp(rng.uniform(-80, 80, 40))]).astype(dtype)[
        :, None
    ]
    exponents = np.concatenate([SPECIAL, np.arange(-5, 6), rng.uniform(-30, 30, 40)]).astype(dtype)
    with np.errstate(all="ignore"):
        expected = np.power(bases.astype(np.float64), exponents).astype(dtype)
    ours = (tg.tensor(bases) ** tg.tensor(exponents)).numpy()
    assert_allclose(ours, expected, rtol=2 * np.finfo(dtype).eps, atol=np.finfo(dtype).smallest_subnormal)
    assert_array_equal(np.signbit(ours[~np.isnan(ours)]), np.signbit(expected[~np.isnan(ours)]))


@pytest.mark.parametrize(("dtype", "same"), [(tg.float16, np.float16), (tg.bfloat16, ml_dtypes.bfloat16)])
def test_every_16_bit_value_converts_and_rounds_to_even(isa, dtype, same):
    with np.errstate(all="ignore"):
        values = np.arange(1 << 16, dtype=np.uint16).view(same).astype(np.float32)
        assert_array_equal(tg.tensor(values.astype(same)).float().numpy(), values)
        ordered = np.sort(values[np.isfinite(values)]).astype(np.float64)
        middles = ((ordered[1:] + ordered[:-1]) / 2).astype(np.float32)
        probes = np.concatenate(
            [
                values,
                middles,
                np.nextafter(middles, np.inf),
                np.nextafter(middles, -np.inf),
                [65519.99, 65520, 3.4e38],
            ],
            dtype=np.float32,
        )
        assert_array_equal(
            tg.tensor(probes).to(dtype).float().numpy(), probes.astype(same).astype(np.float32)
        )


def test_rare_functions_match_scipy():
    x = np.concatenate(
        [np.linspace(-0.999, 0.999, 101), 1 - np.logspace(-15, -3, 20), np.logspace(-300, -3, 20)]
    )
    assert_allclose(tg.tensor(x).erfinv().numpy(), scipy.special.erfinv(x), rtol=1e-14)
    x = np.concatenate([np.linspace(-7.93, 7.03, 60), np.logspace(-8, 8, 30)])
    assert_allclose(tg.tensor(x).digamma().numpy(), scipy.special.digamma(x), rtol=1e-12)
    for order in (1, 2, 5):
        expected = [float(mpmath.polygamma(order, value)) for value in x]
        assert_allclose(tg.polygamma(order, tg.tensor(x)).numpy(), expected, rtol=1e-11)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize(("name", "reference"), [("atan2", np.arctan2), ("hypot", np.hypot)])
def test_functions_of_a_point(isa, name, reference, dtype):
    limits, rng = np.finfo(dtype), np.random.default_rng(0)
    ends = [limits.max, limits.max / 2, limits.smallest_subnormal, 3 * limits.smallest_subnormal, limits.tiny]
    x = np.concatenate([SPECIAL, ends, rng.uniform(-3, 3, 40), np.exp(rng.uniform(-80, 80, 40))]).astype(
        dtype
    )
    with np.errstate(all="ignore"):
        expected = reference(x[:, None].astype(np.float64), x).astype(dtype)
    ours = getattr(tg, name)(tg.tensor(x[:, None]), tg.tensor(x)).numpy()
    assert_allclose(ours, expected, rtol=3 * limits.eps, atol=limits.smallest_subnormal)
    assert_array_equal(np.signbit(ours[expected == 0]), np.signbit(expected[expected == 0]))


@pytest.mark.parametrize("dtype", FLOATS)
def test_the_gamma_family(isa, dtype):
    rng, eps = np.random.default_rng(0), np.finfo(dtype).eps
    x = np.concatenate([rng.uniform(-9, 14, 300), np.exp(rng.uniform(-40, 80, 60)), [1, 2, 1.0001]]).astype(
        dtype
    )
    for ours, exact in (
        (tg.lgamma, lambda x: mpmath.loggamma(x).real),
        (tg.digamma, mpmath.digamma),
        (lambda x: x.polygamma(1), lambda x: mpmath.polygamma(1, x)),
    ):
        assert_allclose(ours(tg.tensor(x)), [float(exact(float(y))) for y in x], max(eps, 1e-15), 1e-14)
    poles = tg.tensor(np.array([0, -0.0, -2, math.inf, -math.inf, math.nan], dtype))
    assert_array_equal(poles.lgamma(), [math.inf] * 5 + [math.nan])
    assert_array_equal(poles.digamma(), [-math.inf, math.inf, math.nan, math.inf, math.nan, math.nan])
    assert_array_equal(poles.polygamma(1), [math.inf] * 3 + [0, math.nan, math.nan])


@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
def test_complex_arithmetic_across_the_range(isa, dtype):
    rng, limits = np.random.default_rng(0), np.finfo(dtype)
    z = (rng.standard_normal(77) + 1j * rng.standard_normal(77)).astype(dtype)
    a, b = tg.tensor(z), tg.tensor(z[::-1].copy())
    assert_allclose(a * b, z * z[::-1], 3 * limits.eps)
    assert_allclose((a * 8).exp(), np.exp(z * 8), 4 * limits.eps)
    assert not (a * a.conj()).imag.any() and (a / a == 1).all()
    for scale in (1.0, float(limits.max) / 4, float(limits.tiny) * 1e4):
        assert_allclose((a * scale) / (b * scale), z / z[::-1], 6 * limits.eps)
    ends = np.array([complex(math.inf, 0), complex(-math.inf, math.nan), complex(0, math.inf), 0], dtype)
    with np.errstate(all="ignore"):
        assert_array_equal(
            tg.view_as_real(tg.tensor(ends).exp()), np.exp(ends).view(limits.dtype).reshape(-1, 2)
        )
    assert (a / complex(math.inf, 1) == 0).all() and (a / 0).isinf().all()
    assert_allclose(a.square(), z * z, 3 * limits.eps)
    assert (tg.tensor(dtype(1 + 2j)) * float(limits.max) ** 0.6).square() == complex(-math.inf, math.inf)
    assert tg.tensor(ends[1]).exp2() == 0
    infinities = tg.tensor(np.array([-math.inf, math.inf], dtype))
    assert tg.equal(tg.logaddexp(infinities, infinities), infinities)


@pytest.mark.parametrize("name", ["silu", "sigmoid", "tanh", "gelu", "gelu_tanh"])
def test_an_activation_does_not_depend_on_its_position(isa, name):
    def results(x):
        x, functions = x.clone().requires_grad_(), tg.nn.functional
        y = functions.gelu(x, approximate="tanh") if name == "gelu_tanh" else getattr(functions, name)(x)
        return tg.stack([y, *tg.autograd.grad(y, x, x.detach())])

    values = tg.randn(1001) * 8
    assert tg.equal(results(values), tg.cat([results(piece) for piece in values.split(7)], 1))
