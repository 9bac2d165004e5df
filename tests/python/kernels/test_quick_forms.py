"""The vector forms of rare functions, on both sides of each edge where a scalar loop takes over."""

import itertools
import math

import mpmath as mp
import numpy as np
import pytest
import scipy.special as sp
from numpy.testing import assert_allclose, assert_array_equal

import tapegrad as tg
from tapegrad import special

EPS = 2.0**-52
EDGES = [0.0, -0.0, math.inf, -math.inf, math.nan, 5e-324, 1e-310, 1e308, -1e308, 1, -1, 0.1, 3, 2.0**53]


def numbers(count=60):
    rng = np.random.default_rng(0)
    wide = np.exp(rng.uniform(-50, 50, count)) * rng.choice([-1, 1], count)
    return np.concatenate([EDGES, wide, rng.uniform(-9, 9, count), np.arange(-20, 20) * 0.1])


def assert_same_bits(ours, expected):
    assert_array_equal(ours, expected, strict=True)
    assert_array_equal(np.signbit(ours[expected == 0]), np.signbit(expected[expected == 0]))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", ["fmod", "remainder", "nextafter"])
def test_exact_functions_of_two_numbers(isa, name, dtype):
    with np.errstate(all="ignore"):
        x = numbers().astype(dtype)
        expected = getattr(np, name)(x[:, None], x)
    assert_same_bits(getattr(tg, name)(tg.tensor(x[:, None]), tg.tensor(x)).numpy(), expected)


def test_floor_division_is_exact(isa):
    x = numbers()[len(EDGES) :]
    x = x[(abs(x) > 1e-6) & (abs(x) < 1e6)]
    assert_same_bits((tg.tensor(x[:, None]) // tg.tensor(x)).numpy(), x[:, None] // x)


def test_exponents_come_off_and_go_on_exactly(isa):
    x, powers = numbers(), np.array([-2000, -1060, -1000, -3, 0, 1, 999, 1001, 2000])
    for ours, expected in zip(tg.tensor(x).frexp(), np.frexp(x), strict=True):
        assert_same_bits(ours.numpy(), expected)
    with np.errstate(all="ignore"):
        expected = np.ldexp(x[:, None], powers)
    assert_same_bits(tg.tensor(x[:, None]).ldexp(tg.tensor(powers)).numpy(), expected)


@pytest.mark.parametrize("dtype", [tg.bfloat16, tg.float32, tg.float64])
@pytest.mark.parametrize(
    "powers", [[-3, 0, 100], [-140, 7, 200], [-200.3, 0.7, 9.5], [1500, math.inf, math.nan]]
)
def test_a_shared_exponent_changes_no_bit(isa, dtype, powers):
    x, y = tg.tensor(numbers(), dtype=dtype)[:, None].repeat(1, 3), tg.tensor(powers, dtype=dtype)
    assert_same_bits(x.ldexp(y).double().numpy(), x.ldexp(y.repeat(len(x), 1)).double().numpy())


@pytest.mark.parametrize("dtype", [tg.float16, tg.bfloat16])
def test_every_16_bit_float_has_its_neighbours_and_its_exponent(isa, dtype):
    bits = tg.arange(2**15 - 1, dtype=tg.int16)
    x = bits.view(dtype)[~bits.view(dtype).isnan()]
    for sign in (1, -1):
        assert tg.equal((sign * x[:-1]).nextafter(sign * x[-1:]), sign * x[1:])
        assert tg.equal((sign * x[1:]).nextafter(-sign * x[-1:]), sign * x[:-1])
    for ours, expected in zip(x.frexp(), np.frexp(x.double().numpy()), strict=True):
        assert_array_equal(ours.double(), expected)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_logaddexp2_keeps_its_digits_and_its_limits(isa, dtype):
    a, b = np.random.default_rng(0).uniform(-60, 60, (2, 300)).astype(dtype)
    a[:100] = 0
    with mp.workdps(60):
        exact = [
            float(mp.log(2 ** mp.mpf(float(p)) + 2 ** mp.mpf(float(q)), 2)) for p, q in zip(a, b, strict=True)
        ]
    assert_allclose(
        tg.tensor(a).logaddexp2(tg.tensor(b)), exact, np.finfo(dtype).eps * (1 if dtype is np.float32 else 3)
    )
    edges = np.array([-1, 2000, math.inf, -math.inf, math.nan], dtype)
    with np.errstate(all="ignore"):
        assert_array_equal(
            tg.tensor(edges[:, None]).logaddexp2(tg.tensor(edges)), np.logaddexp2(edges[:, None], edges)
        )


@pytest.mark.parametrize("repeats", [1, 5000])
def test_nan_to_num_replaces_no_replacement(repeats):
    x = tg.tensor([math.nan, math.inf, -math.inf, 1.0] * repeats)
    for fillers in itertools.product([math.nan, math.inf, -math.inf, 5.0], repeat=3):
        assert_array_equal(x.nan_to_num(*fillers), [*fillers, 1] * repeats)


def test_float32_lgamma_and_powers_of_integers_round_well(isa):
    x = np.random.default_rng(0).uniform(-30, 30, 3000).astype(np.float32)
    assert_allclose(tg.tensor(x).lgamma(), sp.gammaln(x.astype(np.float64)), 2.0**-23)
    assert tg.tensor([0.0, -1, -7, -1e30, math.inf, -math.inf]).lgamma().tolist() == [math.inf] * 6
    powers = np.arange(3000) % 25 - 12
    assert_allclose(tg.tensor(x) ** tg.tensor(powers), x.astype(np.float64) ** powers, 2.0**-23)
    assert (tg.tensor([-1.0, -1.0]) ** tg.tensor([2**40, 2**40 + 1])).tolist() == [1, -1]


@pytest.mark.parametrize(("dtype", "bits"), [(tg.float32, 24), (tg.float64, 53)])
def test_whole_powers_and_logarithms_are_exact(isa, dtype, bits):
    pairs = [(x, y) for x in range(-150, 150) for y in range(40) if abs(x**y) < 2**bits]
    x, y = tg.tensor(pairs, dtype=dtype).T
    assert (x**y).tolist() == [x**y for x, y in pairs]
    roots = tg.arange(1, 4000, dtype=dtype)
    assert tg.equal(roots.square() ** tg.tensor([0.5], dtype=dtype), roots)
    assert tg.tensor([10.0**n for n in range(-30, 31)], dtype=dtype).log10().tolist() == [*range(-30, 31)]
    assert tg.arange(-100, 100, dtype=dtype).exp2().tolist() == [2.0**n for n in range(-100, 100)]


def test_powers_and_lgamma_keep_their_last_digits(isa):
    rng = np.random.default_rng(0)
    x, y = np.exp(rng.uniform(-2, 2, 500)), rng.uniform(-40, 40, 500)
    near = np.concatenate([x, 1 + y * 1e-9, 2 + y * 1e-9, 10 + y / 10])
    with mp.workdps(30):
        assert_allclose(
            tg.tensor(x) ** tg.tensor(y), [float(mp.power(*p)) for p in zip(x, y, strict=True)], EPS
        )
        assert_allclose(tg.tensor(near).lgamma(), [float(mp.loggamma(a)) for a in near], 5 * EPS)


UNARY = {
    **{f"bessel_{name}": getattr(sp, name) for name in ("j0", "j1", "y0", "y1")},
    **{f"modified_bessel_{name}": getattr(sp, name) for name in ("i0", "i1", "k0", "k1")},
    **{name: getattr(sp, name) for name in ("i0e", "i1e", "erfcx", "log_ndtr")},
    "scaled_modified_bessel_k0": sp.k0e,
    "scaled_modified_bessel_k1": sp.k1e,
}


@pytest.mark.parametrize("name", UNARY)
def test_a_result_is_right_whatever_its_neighbours(isa, name):
    rng, function = np.random.default_rng(0), getattr(special, name)
    x = rng.permutation(np.concatenate([rng.uniform(-4, 4, 150), rng.uniform(-26, 45, 150), [math.nan, 0]]))
    together = function(tg.tensor(x)).numpy()
    assert_array_equal(together, [function(tg.tensor(one)).item() for one in x])
    assert_allclose(together, UNARY[name](x), 1e-12, 1e-14 if name.startswith("bessel") else 1e-300)


@pytest.mark.parametrize("reach", [2.5, 20])
def test_the_incomplete_gamma_whatever_its_neighbours(isa, reach):
    a, x = np.random.default_rng(0).uniform(0, reach, (2, 300))
    for ours, exact in ((tg.igamma, sp.gammainc), (tg.igammac, sp.gammaincc), (special.zeta, sp.zeta)):
        together = ours(tg.tensor(a), tg.tensor(x)).numpy()
        assert_array_equal(
            together, [ours(tg.tensor(p), tg.tensor(q)).item() for p, q in zip(a, x, strict=True)]
        )
        assert_allclose(together, exact(a, x), 1e-13)


def test_elements_left_to_the_scalar_loop_may_be_written_in_place(isa):
    x = numbers()
    assert_array_equal(tg.tensor(x).lgamma_(), tg.tensor(x).lgamma())
