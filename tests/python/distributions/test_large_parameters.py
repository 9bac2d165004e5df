"""Formulas whose terms are far larger than their sum, against the textbook's forms in 60 digits."""

import math

import mpmath
import pytest
from mpmath import digamma, log, loggamma

import tapegrad as tg
from tapegrad import distributions as D
from tapegrad.distributions import _math


def log_beta(*a):
    return sum(map(loggamma, a)) - loggamma(sum(a))


def dirichlet_divergence(a, b):
    slopes = ((x - y) * (digamma(x) - digamma(sum(a))) for x, y in zip(a, b, strict=True))
    return log_beta(*b) - log_beta(*a) + sum(slopes)


def vector(*values):
    return tg.stack(values)


def identity(like):
    return tg.eye(2, dtype=like.dtype)


def log_gamma_of_two(a):
    return log(mpmath.pi) / 2 + loggamma(a) + loggamma(a - 0.5)


# Of a size n and a neighbour m of it: ours, and the textbook's.
FORMULAS = {
    "gamma": (
        lambda n, m: D.Gamma(n, 4.0).log_prob(m / 4),
        lambda n, m: log(4) + (n - 1) * log(m) - m - loggamma(n),
    ),
    "gamma's entropy": (
        lambda n, m: D.Gamma(n, m).entropy(),
        lambda n, m: n - log(m) + loggamma(n) + (1 - n) * digamma(n),
    ),
    "gammas": (
        lambda n, m: D.kl_divergence(D.Gamma(n, n), D.Gamma(m, n)),
        lambda n, m: (n - m) * digamma(n) - loggamma(n) + loggamma(m),
    ),
    "beta": (
        lambda n, m: D.Beta(n, m).log_prob(n / n / 2),
        lambda n, m: (2 - n - m) * log(2) - log_beta(n, m),
    ),
    "lopsided beta": (
        lambda n, m: D.Beta(1.0, m).log_prob(1 / n),
        lambda n, m: log(m) + (m - 1) * log(1 - 1 / n),
    ),
    "beta's entropy": (
        lambda n, m: D.Beta(n, m).entropy(),
        lambda n, m: -dirichlet_divergence((n, m), (1, 1)),
    ),
    "dirichlet": (
        lambda n, m: D.Dirichlet(vector(n, m, 2 * n)).log_prob(vector(n, n, 2 * n) / (4 * n)),
        lambda n, m: (5 - 4 * n - 2 * m) * log(2) - log_beta(n, m, 2 * n),
    ),
    "dirichlets": (
        lambda n, m: D.kl_divergence(D.Dirichlet(vector(n, m, n)), D.Dirichlet(3 * vector(n, n, n))),
        lambda n, m: dirichlet_divergence((n, m, n), (3 * n,) * 3),
    ),
    "poisson": (lambda n, m: D.Poisson(n).log_prob(m), lambda n, m: m * log(n) - n - loggamma(m + 1)),
    "poissons": (
        lambda n, m: D.kl_divergence(D.Poisson(n), D.Poisson(m)),
        lambda n, m: n * log(n / m) + m - n,
    ),
    "binomial": (
        lambda n, m: D.Binomial(4 * n, n / n / 4).log_prob(m),
        lambda n, m: -log(4 * n + 1) - log_beta(m + 1, 4 * n - m + 1) - m * log(4) + (4 * n - m) * log(0.75),
    ),
    "multinomial": (
        lambda n, m: D.Multinomial(1, vector(n, n, n), validate_args=False).log_prob(vector(n, m, n)),
        lambda n, m: loggamma(2 * n + m + 1) - 2 * loggamma(n + 1) - loggamma(m + 1) - (2 * n + m) * log(3),
    ),
    "inverse gamma": (
        lambda n, m: D.InverseGamma(n, m).log_prob(n / n) + D.InverseGamma(n, m).entropy(),
        lambda n, m: (n + 1) * (log(m) - digamma(n)) + n - m,
    ),
    "fisher": (
        lambda n, m: D.FisherSnedecor(2 * n, 2 * m).log_prob(n / n),
        lambda n, m: n * log(n) + m * log(m) - (n + m) * log(n + m) - log_beta(n, m),
    ),
    "negative binomial": (
        lambda n, m: D.NegativeBinomial(n, n / n / 2).log_prob(m),
        lambda n, m: loggamma(n + m) - loggamma(n) - loggamma(m + 1) - (n + m) * log(2),
    ),
    "von Mises": (
        lambda n, m: D.VonMises(0, n).entropy(),
        lambda n, m: (
            log(2 * mpmath.pi * mpmath.besseli(0, n)) - n * mpmath.besseli(1, n) / mpmath.besseli(0, n)
        ),
    ),
    "Weibull's variance": (
        lambda n, m: D.Weibull(n, n).variance,
        lambda n, m: n * n * (mpmath.gamma(1 + 2 / n) - mpmath.gamma(1 + 1 / n) ** 2),
    ),
    "lkj": (lambda n, m: D.LKJCholesky(2, n).log_prob(identity(n)), lambda n, m: -log_beta(n, 0.5)),
    "wishart": (
        lambda n, m: D.Wishart(2 * n, identity(n)).log_prob(2 * m * identity(n)),
        lambda n, m: (2 * n - 3) * log(2 * m) - 2 * m - 2 * n * log(2) - log_gamma_of_two(n),
    ),
    "wisharts": (
        lambda n, m: D.kl_divergence(D.Wishart(2 * n, identity(n)), D.Wishart(2 * m, identity(n))),
        lambda n, m: log_gamma_of_two(m) - log_gamma_of_two(n) + (n - m) * (digamma(n) + digamma(n - 0.5)),
    ),
    "low rank": (
        lambda n, m: D.LowRankMultivariateNormal(vector(n, n), vector(n, n)[:, None], vector(n, n)).log_prob(
            0 * n.expand(2)
        ),
        lambda n, m: -n / (1 + 2 * n) - log(n * n * (1 + 2 * n)) / 2 - log(2 * mpmath.pi),
    ),
    "student": (
        lambda n, m: D.StudentT(n).log_prob(0 * m) - D.StudentT(n).entropy(),
        lambda n, m: (
            -2 * log_beta(n / 2, 0.5) - log(n) - (n + 1) / 2 * (digamma((n + 1) / 2) - digamma(n / 2))
        ),
    ),
}


@pytest.mark.parametrize("name", FORMULAS)
@pytest.mark.parametrize(("dtype", "tolerance"), [(tg.float32, 1e-6), (tg.float64, 1e-9)])
@pytest.mark.parametrize("power", [1, 3, 4, 7, 11, 20])
def test_nothing_cancels(name, dtype, tolerance, power):
    ours, textbook = FORMULAS[name]
    n, m = 4**power, 4**power + 2**power
    with mpmath.workdps(60):
        expected = float(textbook(mpmath.mpf(n), mpmath.mpf(m)))
    found = ours(tg.tensor(n, dtype=dtype), tg.tensor(m, dtype=dtype))
    assert found.dtype is dtype and found.item() == pytest.approx(expected, rel=tolerance, abs=tolerance)


def test_binomials_that_are_close():
    p, q = D.Binomial(2**24, 0.5), D.Binomial(2**24, 0.5 + 2**-13)
    assert D.kl_divergence(p, q).item() == pytest.approx(-(2**23) * math.log1p(-(2**-24)), 1e-6)


def test_entropies_of_many_trials_near_a_normals():
    normal = 0.5 * math.log(2 * math.pi * math.e * 100_000 * 0.21)
    for trials in (D.Binomial(100_000, 0.3), D.Multinomial(100_000, tg.tensor([0.3, 0.7]))):
        assert trials.entropy().item() == pytest.approx(normal, abs=1e-5)


def test_the_impossible_has_no_mass_and_a_finite_gradient():
    probs = tg.tensor([0, 1e-30, 1], requires_grad=True)
    mixture = D.MixtureSameFamily(D.Categorical(probs), D.Normal(tg.tensor([0, 100.0, 100]), 1))
    impossible = [
        D.Categorical(probs).log_prob(tg.tensor(0)),
        D.OneHotCategorical(probs).log_prob(tg.eye(3)[0]),
        D.Multinomial(10**5, probs).log_prob(tg.tensor([1.0, 0, 10**5 - 1])),
        D.Binomial(9, probs).log_prob(tg.tensor(8.0))[::2],
        D.Geometric(probs[2]).log_prob(tg.tensor(1.0)),
    ]
    assert all((score == -math.inf).all() for score in impossible)
    assert tg.autograd.grad(sum(score.sum() for score in impossible), probs)[0].isfinite().all()
    assert mixture.log_prob(tg.tensor(0.0)) < -4999
    for logits in (D.Categorical(probs).logits, D.Bernoulli(probs).logits):
        assert logits.isfinite().all() and (logits.diff() > 0).all()


@pytest.mark.parametrize("name", ["expm1", "log1p"])
def test_quotients_by_the_argument_and_their_slopes(name):
    def exact(x):
        return getattr(mpmath, name)(x) / x

    sizes = [1e-300, 1e-9, 1e-3, 0.0099, 0.0101, 0.3, 0.9]
    points = [*sizes, *(-size for size in sizes), 5, 300]
    with mpmath.workdps(700):
        expected = [[float(mpmath.diff(exact, mpmath.mpf(x), n)) for x in points] for n in (0, 1)]
    ratio = getattr(_math, f"{name}_ratio")
    # Enough columns for several blocks, in an order that is not the result's.
    x = tg.tensor([0, *points], dtype=tg.float64).repeat(600, 1).T.requires_grad_()
    by_kernel = ratio(x), tg.autograd.grad(ratio(x).sum(), x)[0]
    by_formula = tg.func.jvp(ratio, (x.detach(),), (tg.ones_like(x),))
    for value, slope in (by_kernel, by_formula):
        assert (value == value[:, :1]).all() and (slope == slope[:, :1]).all()
        assert value[:, 0].tolist() == pytest.approx([1, *expected[0]], rel=1e-15)
        assert slope[:, 0].tolist() == pytest.approx(
            [0.5 if name == "expm1" else -0.5, *expected[1]], rel=1e-13
        )


@pytest.mark.parametrize("logit", [0.0, 1e-3, -2.0, 40.0, -700.0])
def test_a_bernoullis_entropy_and_its_curvature(logit):
    def exact(x):
        return mpmath.log1p(mpmath.exp(x)) - x / (1 + mpmath.exp(-x))

    def entropy(x):
        return D.Bernoulli(logits=x).entropy()

    with mpmath.workdps(400):
        expected = [float(mpmath.diff(exact, mpmath.mpf(logit), n)) for n in (0, 2)]
    x = tg.tensor(logit, dtype=tg.float64)
    found = [entropy(x).item(), tg.func.grad(tg.func.grad(entropy))(x).item()]
    assert found == pytest.approx(expected, rel=1e-13, abs=0)
