"""The rarer classes against SciPy and quadrature, and at the ends of their parameters."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, stats

import tapegrad as tg
from cases.distributions import DISTRIBUTIONS
from tapegrad import distributions as D


def double(value):
    return tg.tensor(value, dtype=tg.float64)


@pytest.mark.parametrize(
    ("kind", "parameters", "reference"),
    [
        (D.Chi2, [2.5], stats.chi2(2.5)),
        (D.FisherSnedecor, [2.5, 7], stats.f(2.5, 7)),
        *((D.GeneralizedPareto, [1, 2, c], stats.genpareto(c, 1, 2)) for c in (-0.7, 0, 1e-9, 0.3)),
        (D.HalfCauchy, [2], stats.halfcauchy(0, 2)),
        (D.InverseGamma, [3.5, 2], stats.invgamma(3.5, 0, 2)),
        (D.Pareto, [2, 3.5], stats.pareto(3.5, 0, 2)),
        (D.Weibull, [2, 0.7], stats.weibull_min(0.7, 0, 2)),
        *((D.VonMises, [0, k], stats.vonmises(k)) for k in (1e-9, 0.7, 30, 1e5)),
        *(
            (lambda t: D.ContinuousBernoulli(logits=t), [-s], stats.truncexpon(s, 0, 1 / s))
            for s in (0.05, 0.2, 40)
        ),
    ],
)
def test_against_scipy(kind, parameters, reference):
    d = kind(*map(double, parameters))
    samples = d.sample((5000,))
    assert stats.kstest(samples.numpy(), reference.cdf).pvalue > 1e-4
    x = samples[:50]
    assert_allclose(d.log_prob(x), reference.logpdf(x.numpy()), 1e-10, 1e-13)
    if kind is not D.FisherSnedecor:
        assert_allclose(d.entropy(), reference.entropy(), 1e-8, 1e-12)
    if kind is not D.VonMises:
        assert_allclose([d.mean.item(), d.variance.item()], reference.stats(), 1e-8)
    if kind not in (D.FisherSnedecor, D.VonMises):
        assert_allclose(d.cdf(x), reference.cdf(x.numpy()), 1e-9)
    if kind not in (D.FisherSnedecor, D.VonMises, D.Chi2, D.InverseGamma):
        assert_allclose(d.icdf(d.cdf(x)), x, 1e-8)


@pytest.mark.parametrize(
    "q",
    [
        D.Beta(double(2.5), 0.7),
        D.Gamma(double(3), 2),
        D.Gumbel(double(0.2), 0.5),
        D.Pareto(double(0.1), 3),
        D.Exponential(double(2)),
        D.ContinuousBernoulli(double(0.9)),
    ],
    ids=lambda q: type(q).__name__,
)
def test_divergences_from_a_uniform(q):
    for low, high in ((0.2, 0.9), (0.5, 0.51)):
        area = integrate.quad(lambda x: q.log_prob(double(x)).item(), low, high)[0]
        assert_allclose(
            D.kl_divergence(D.Uniform(double(low), high), q), -area / (high - low) - math.log(high - low)
        )
    assert isinstance(q, D.Gumbel) or D.kl_divergence(D.Uniform(double(-1), 0.5), q) == math.inf


@pytest.mark.parametrize(
    "name",
    [
        "normal",
        "gamma",
        "beta",
        "dirichlet",
        "exponential",
        "bernoulli_logits",
        "continuous_bernoulli",
        "wishart",
    ],
)
def test_the_log_normalizer_gives_the_divergence_and_the_entropy(name):
    x = tg.tensor(np.random.default_rng(0).standard_normal((2, 3, 2, 3)), requires_grad=True)
    p, q = (DISTRIBUTIONS[name](D, *each) for each in x)
    pairs = [(D.kl._exponential_families(p, q), D.kl_divergence(p, q))]
    if name not in ("beta", "dirichlet"):
        pairs.append((D.ExponentialFamily.entropy(p), p.entropy()))
    for general, special in pairs:
        slopes = (tg.autograd.grad(y.sum(), x, retain_graph=True)[0] for y in (general, special))
        assert tg.allclose(general, special) and tg.allclose(*slopes)


def test_an_even_continuous_bernoulli_is_smooth():
    x = double([0, 0.3, 1])

    def members(t):
        d = D.ContinuousBernoulli(logits=t)
        return d.log_prob(x), d.cdf(x[1]), d.icdf(x[1]), d.mean, d.variance, d.entropy()

    t = double(0).requires_grad_()
    assert tg.autograd.gradcheck(members, t) and tg.autograd.gradgradcheck(members, t)


def test_correlations_have_their_known_spread():
    factor = D.LKJCholesky(5, double(1.5)).sample((4000,))
    for i, j in ((1, 0), (4, 3), (4, 1)):
        assert stats.kstest((factor @ factor.mT)[:, i, j].numpy(), stats.beta(3, 3, -1, 2).cdf).pvalue > 1e-4


def test_samples_at_extreme_parameters_are_valid():
    for d in (
        D.Wishart(2.001, tg.eye(3)),
        D.LKJCholesky(3, 1e-3),
        D.Kumaraswamy(1e-3, 1e-3),
        D.Weibull(1, 0.1),
        D.GeneralizedPareto(0, 1, -1),
        D.ContinuousBernoulli(tg.tensor([0.0, 1])),
        D.NegativeBinomial(tg.tensor([0.0, 3]), tg.tensor([0.5, 0])),
        D.VonMises(3, 1e30),
    ):
        assert d.log_prob(d.sample((500,))).isfinite().all(), d


def test_the_mode_of_kumaraswamy_is_its_peak():
    d = D.Kumaraswamy(double(2), 5)
    assert abs(tg.func.grad(d.log_prob)(d.mode)) < 1e-12


def test_a_kumaraswamy_without_a_peak_spoils_no_gradient():
    shared = double(2.0).requires_grad_()
    D.Kumaraswamy(double([0.7, 2.0]), shared).mode[1].backward()
    assert_allclose(shared.grad.item(), -(3**-1.5))
