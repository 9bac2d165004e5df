import copy
import math
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import tapegrad as tg
from cases.distributions import DISTRIBUTIONS
from tapegrad import distributions as D
from tapegrad.distributions import constraints

INF = math.inf


def leaf(seed=0):
    return tg.tensor(np.random.default_rng(seed).standard_normal((3, 2, 3)), requires_grad=True)


def made(name, x=None):
    return DISTRIBUTIONS[name](D, *(leaf() if x is None else x))


def double(*values, requires_grad=False):
    return tg.tensor(values, dtype=tg.float64, requires_grad=requires_grad)


def assert_mean_is(samples, expected):
    """Within five standard errors."""
    error = (samples.mean(0) - expected).abs()
    assert (error <= 5 * samples.std(0) / math.sqrt(len(samples)) + 1e-12).all()


@pytest.mark.parametrize(
    ("make", "reference"),
    [
        (lambda a, b: D.Normal(a, b), stats.norm(0.7, 2.5)),
        (lambda a, b: D.Uniform(a, b), stats.uniform(0.7, 1.8)),
        (lambda a, b: D.Exponential(b), stats.expon(0, 0.4)),
        (lambda a, b: D.Laplace(a, b), stats.laplace(0.7, 2.5)),
        (lambda a, b: D.Gumbel(a, b), stats.gumbel_r(0.7, 2.5)),
        (lambda a, b: D.Cauchy(a, b), stats.cauchy(0.7, 2.5)),
        (lambda a, b: D.StudentT(b, a, b), stats.t(2.5, 0.7, 2.5)),
        (lambda a, b: D.LogNormal(b, a), stats.lognorm(0.7, 0, math.exp(2.5))),
        (lambda a, b: D.Gamma(a, b), stats.gamma(0.7, 0, 0.4)),
        (lambda a, b: D.Gamma(100 * b, b), stats.gamma(250, 0, 0.4)),
        (lambda a, b: D.Beta(a, b), stats.beta(0.7, 2.5)),
    ],
)
def test_against_scipy(make, reference):
    d = make(*double(0.7, 2.5))
    samples = d.sample((20_000,))
    assert stats.kstest(samples.numpy(), reference.cdf).pvalue > 1e-3
    x = samples[:50]
    assert_allclose(d.log_prob(x), reference.logpdf(x.numpy()), 1e-10)
    assert_allclose(d.entropy(), reference.entropy(), 1e-9)
    assert_allclose(d.mean, math.nan if isinstance(d, D.Cauchy) else reference.mean())
    assert_allclose(d.stddev, INF if isinstance(d, D.Cauchy) else reference.std())
    if not isinstance(d, D.Beta | D.StudentT):
        assert_allclose(d.cdf(x), reference.cdf(x.numpy()), 1e-10)
    if not isinstance(d, D.Beta | D.StudentT | D.Gamma):
        assert_allclose(d.icdf(d.cdf(x)), x, 1e-9)


@pytest.mark.parametrize("name", DISTRIBUTIONS)
def test_samples_follow_the_density(name):
    """The mean of d log_prob / d parameters is 0 only if the samples come from that density."""
    x = leaf().detach()
    samples = made(name, x).sample((4000,))
    assert not samples.requires_grad and made(name, x).support.check(samples).all()
    scores = tg.func.jvp(lambda x: made(name, x).log_prob(samples), (x,), (leaf(1).detach(),))[1]
    if name != "uniform":  # whose support moves
        assert_mean_is(scores, 0)
    if (
        name.split("_")[0]
        in (
            "dirichlet",
            "bernoulli",
            "one",
            "multivariate",
            "mixture",
            "independent",
            "poisson",
            "binomial",
            "geometric",
            "multinomial",
            "continuous",
            "negative",
            "wishart",
        )
        or name == "half_normal"
    ):
        d = made(name, x)
        assert_mean_is(samples, d.mean)
        assert_mean_is((samples - d.mean).square(), d.variance)


@pytest.mark.parametrize(
    "name",
    [
        "normal",
        "uniform",
        "exponential",
        "laplace",
        "gumbel",
        "student",
        "gamma",
        "beta",
        "dirichlet",
        "log_normal",
        "multivariate_precision",
        "multivariate_low_rank",
        "chi2",
        "continuous_bernoulli",
        "fisher",
        "generalized_pareto",
        "inverse_gamma",
        "kumaraswamy",
        "pareto",
        "weibull",
        "wishart",
    ],
)
def test_rsample_has_unbiased_derivatives(name):
    x, direction = (leaf().detach(),), (leaf(1).detach(),)
    _, slopes = tg.func.jvp(lambda x: made(name, x).rsample((4000,)).square(), x, direction)
    _, expected = tg.func.jvp(lambda x: made(name, x).variance + made(name, x).mean.square(), x, direction)
    assert_mean_is(slopes, expected)


@pytest.mark.parametrize("name", DISTRIBUTIONS)
def test_expanding_copying_and_gradients(name):
    d = made(name, leaf().detach())
    value = d.sample()
    wide = d.expand((4, *d.batch_shape))
    assert (
        wide.sample((0,)).shape == (0, 4, *value.shape)
        and type(wide) is type(d)
        and type(d).__name__ in repr(d)
    )
    assert tg.allclose(wide.log_prob(value), d.log_prob(value).expand(wide.batch_shape))
    for twin in (copy.deepcopy(d), pickle.loads(pickle.dumps(d))):
        assert tg.allclose(twin.log_prob(value), d.log_prob(value))
    assert tg.autograd.gradcheck(lambda x: made(name, x).log_prob(value), leaf())


@pytest.mark.parametrize(
    ("p", "q"),
    [
        *(
            (name, name)
            for name in DISTRIBUTIONS
            if name.split("_")[0]
            not in ("mixture", "student", "squashed", "vector", "uniform", "multinomial", "relaxed")
            and name
            not in (
                "fisher",
                "generalized_pareto",
                "kumaraswamy",
                "lkj",
                "negative_binomial",
                "von_mises",
                "weibull",
            )
        ),
        *((name, "normal") for name in ("beta", "exponential", "gamma", "gumbel", "laplace", "uniform")),
        ("normal", "laplace"),
        ("gamma", "exponential"),
        ("exponential", "gamma"),
        ("beta", "uniform"),
        *((name, "exponential") for name in ("beta", "continuous_bernoulli", "pareto")),
        *((name, "gumbel") for name in ("exponential", "gamma")),
        ("beta", "gamma"),
        ("pareto", "gamma"),
        ("pareto", "normal"),
        ("beta", "continuous_bernoulli"),
        ("continuous_bernoulli", "uniform"),
        ("bernoulli_logits", "poisson"),
        ("multivariate_low_rank", "multivariate_precision"),
        ("multivariate_factor", "multivariate_low_rank"),
    ],
)
def test_divergences_match_samples(p, q):
    x = leaf().detach()
    p, q = made(p, x), made(q, x + 0.2 * leaf(1).detach())
    samples = p.sample((4000,))
    assert_mean_is(p.log_prob(samples) - q.log_prob(samples), D.kl_divergence(p, q))


@pytest.mark.parametrize("a", [1e-3, 0.4, 1.0, 3.0, 77.7, 9e4, 2e5])
def test_the_gamma_sample_moves_as_its_quantile(a):
    shape = tg.full((200,), a, dtype=tg.float64, requires_grad=True)
    x = D.Gamma(shape, 1.0).rsample()
    (slope,) = tg.autograd.grad(x.sum(), shape)
    kept = (x > 1e-100).numpy()
    level, h = special.gammainc(a, x.numpy(force=True)[kept]), 1e-6 * a
    expected = (special.gammaincinv(a + h, level) - special.gammaincinv(a - h, level)) / (2 * h)
    assert kept.any() and slope.isfinite().all()
    assert_allclose(slope.numpy()[kept], expected, 1e-6)


def test_the_gamma_cdf_has_derivatives():
    a, x = double(0.3, 2.0, 2.0, 40.0, requires_grad=True), double(0.1, 1.0, 9.0, 45.0, requires_grad=True)
    assert tg.autograd.gradcheck(lambda a, x: D.Gamma(a, 1.0).cdf(x), (a, x), check_forward_ad=True)
    assert tg.autograd.gradgradcheck(lambda a, x: D.Gamma(a, 1.0).cdf(x), (a, x))
    ends = D.Gamma(a[1], 1.0, validate_args=False).cdf(double(0, INF))
    assert ends.tolist() == [0, 1] and not tg.autograd.grad(ends.sum(), a)[0].any()


@pytest.mark.parametrize("a", [0.3, 2.0, 77.7, 5000.0])
def test_the_gamma_sample_bends_as_its_quantile(a):
    shape = tg.full((50,), a, dtype=tg.float64, requires_grad=True)
    y = x = D.Gamma(shape, 1.0).rsample().log()
    level, h = special.gammainc(a, x.exp().numpy(force=True)), 2e-3 * a
    differences = np.log([special.gammaincinv(a + k * h, level) for k in range(-3, 4)])
    for _ in range(3):
        (y,) = tg.autograd.grad(y.sum(), shape, create_graph=True)
        differences = (differences[2:] - differences[:-2]) / (2 * h)
        assert_allclose(y.detach(), differences[len(differences) // 2], 1e-3)


def test_gamma_samples_do_not_depend_on_threads_and_can_be_batched(threads):
    draws = []
    for count in (1, 2):
        threads(count)
        tg.manual_seed(1)
        draws.append(D.Gamma(0.5, 1.0).sample((5000,)))
    assert tg.equal(*draws)
    for randomness, distinct in (("same", 1), ("different", 4)):
        batch = tg.vmap(lambda a: D.Gamma(a, 1.0).rsample((2,)), randomness=randomness)(tg.ones(4))
        assert len(batch[:, 1].unique()) == distinct


def test_tiny_concentrations_give_valid_samples():
    for d in (D.Dirichlet(tg.full((3,), 1e-4)), D.Beta(1e-4, 1e-4), D.Gamma(1e-4, 1.0)):
        samples = d.sample((2000,))
        assert d.log_prob(samples).isfinite().all()
    corners = D.Dirichlet(tg.full((3,), 1e-4)).sample((2000,)).amax(-1)
    assert (corners > 0.99).float().mean() > 0.99


def test_masked_and_extreme_logits():
    logits = tg.tensor([[0, -INF, 0], [1e30, -1e30, 0], [1e9, 1e9, -INF]], requires_grad=True)
    d = D.Categorical(logits=logits)
    assert_allclose(d.entropy().detach(), [math.log(2), 0, math.log(2)])
    assert (d.log_prob(d.sample((500,))) > -1).all() and d.log_prob(tg.tensor(1))[0] == -INF
    divergence = D.kl_divergence(d, D.Categorical(logits=2 * logits))
    assert divergence.tolist() == [0, 0, 0]
    assert tg.autograd.grad((d.entropy() + divergence).sum(), logits)[0].isfinite().all()
    even, steep = D.Categorical(tg.ones(2)), D.Categorical(logits=tg.tensor([0.0, -1000.0]))
    assert D.kl_divergence(even, steep) == pytest.approx(500 - math.log(2))
    assert D.kl_divergence(even, D.Categorical(tg.tensor([1.0, 0.0]))) == INF


def test_extreme_bernoullis():
    logits = tg.tensor([-INF, -1e30, -50, 0, 50, INF], requires_grad=True)
    d = D.Bernoulli(logits=logits)
    assert_allclose(
        d.log_prob(tg.ones(6)).detach(), [-INF, -1e30, -50, -math.log(2), -math.exp(-50), 0], 1e-6
    )
    tail = math.exp(-50)
    assert_allclose(d.entropy().detach(), [0, 0, 51 * tail, math.log(2), 51 * tail, 0], 1e-6)
    assert_allclose(d.variance.detach(), [0, 0, tail, 0.25, tail, 0], 1e-6)
    assert tg.autograd.grad(d.entropy().sum(), logits, retain_graph=True)[0].isfinite().all()
    assert tg.autograd.grad(d.log_prob(tg.ones(6)).sum(), logits)[0].tolist()[:4] == [1, 1, 1, 0.5]
    probs = tg.tensor([0, 1e-20, 1], requires_grad=True)
    d, floor = D.Bernoulli(probs), -INF
    both = d.log_prob(d.enumerate_support())
    assert_allclose(both.detach(), [[0, -1e-20, floor], [floor, math.log(1e-20), 0]], 1e-6)
    assert tg.autograd.grad(both.sum() + d.entropy().sum(), probs)[0].isfinite().all()


def test_tails_and_extreme_scales():
    normal, p = D.Normal(*double(0, 1)), double(1e-300, 1e-30, 1e-9, 9e-5, 2e-4, requires_grad=True)
    z = normal.icdf(p)
    assert_allclose(z.detach(), special.ndtri(p.numpy(force=True)), 1e-12)
    assert_allclose(normal.cdf(z).detach(), p.detach(), 1e-10)
    assert_allclose(tg.autograd.grad(z.sum(), p)[0], 1 / stats.norm.pdf(z.numpy(force=True)), 1e-8)
    assert normal.icdf(double(0, 0.5, 1)).tolist() == [-INF, 0, INF]
    for scale in (1e-30, 1e30):
        d = D.Normal(0, scale)
        assert d.log_prob(tg.tensor(scale)) == pytest.approx(stats.norm.logpdf(scale, 0, scale))
        assert D.kl_divergence(D.Normal(0, scale * 1e-5), d) == pytest.approx(math.log(1e5) - 0.5)
    narrow = D.Uniform(1e7, 1e7 + 2)
    assert narrow.log_prob(narrow.sample((100,))).isfinite().all()


def test_a_cached_tanh_stays_exact_when_saturated():
    loc = tg.tensor([30.0], requires_grad=True)
    d = D.TransformedDistribution(D.Normal(loc, 1e-2), D.TanhTransform().with_cache())
    action = d.rsample()
    d.log_prob(action).backward()
    assert action == 1 and loc.grad == pytest.approx(2, abs=1e-3)


def test_a_cache_keeps_the_gradient_by_a_transforms_parameters():
    shift = tg.zeros((), requires_grad=True)
    d = D.TransformedDistribution(D.Normal(0, 1), D.AffineTransform(shift, 1, cache_size=1))
    value = d.sample()
    d.log_prob(value).backward()
    assert shift.grad == value


@pytest.mark.parametrize("name", DISTRIBUTIONS)
def test_a_replay_draws_and_checks_as_an_eager_call(name):
    def draw(x):
        d = made(name, x)
        return d.log_prob(d.sample((2,)))

    replayed, results = tg.replay(draw), []
    for function in (draw, replayed):
        tg.manual_seed(0)
        results.append(tg.stack([function(leaf(seed).detach()) for seed in range(4)]))
    assert tg.allclose(*results) and replayed.statistics().replays >= 2
    with pytest.raises(ValueError, match="constraint"):
        replayed(leaf().detach() * math.nan)


def test_a_lazy_parameter_keeps_its_graph():
    logits = tg.zeros(3, requires_grad=True)
    d = D.Categorical(logits=logits)
    with tg.no_grad():
        d.sample()
    assert d.probs.requires_grad
    D.OneHotCategoricalStraightThrough(logits=logits).rsample()[0].backward()
    assert_allclose(logits.grad, [2 / 9, -1 / 9, -1 / 9], 1e-6)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: D.Normal(0, 0), "scale .*GreaterThan"),
        (lambda: D.Normal(math.nan, 1), "loc"),
        (lambda: D.Normal([0], 1), "tensors and numbers"),
        (lambda: D.Normal(0, 1).log_prob(0.5), "must be a tensor"),
        (lambda: D.Normal(tg.zeros(3), 1).log_prob(tg.zeros(2)), "does not fit"),
        (lambda: D.Uniform(1, 1), "low"),
        (lambda: D.Uniform(0, 1).log_prob(tg.tensor(2.0)), "support"),
        (lambda: D.Bernoulli(1.5), "probs"),
        (lambda: D.Bernoulli(0.5, 0.5), "either"),
        (lambda: D.Bernoulli(0.5).log_prob(tg.tensor(0.5)), "support"),
        (lambda: D.Categorical(tg.tensor([2.0, -1.0])), "Simplex"),
        (lambda: D.Categorical(tg.zeros(2)), "Simplex"),
        (lambda: D.Categorical(logits=tg.tensor([0, math.nan])), "logits"),
        (lambda: D.Categorical(logits=tg.full((2,), -INF)), "logits"),
        (lambda: D.Categorical(tg.ones(2)).log_prob(tg.tensor(2)), "support"),
        (lambda: D.Categorical(tg.ones(2)).log_prob(tg.tensor(0.5)), "support"),
        (lambda: D.OneHotCategorical(tg.ones(2)).log_prob(tg.ones(2)), "OneHot"),
        (lambda: D.MultivariateNormal(tg.zeros(2)), "exactly one"),
        (lambda: D.MultivariateNormal(tg.zeros(2), tg.eye(3)), r"\(3, 3\)"),
        (lambda: D.MultivariateNormal(tg.zeros(2), tg.tensor([[1.0, 2], [2, 1]])), "PositiveDefinite"),
        (lambda: D.MultivariateNormal(tg.zeros(2), tg.tensor([[1.0, 0.5], [0, 1]])), "PositiveDefinite"),
        (lambda: D.MultivariateNormal(tg.zeros(2), scale_tril=tg.ones(2, 2)), "LowerCholesky"),
        (lambda: D.Independent(D.Normal(0, 1), 1), "reinterpret"),
        (lambda: D.MixtureSameFamily(D.Categorical(tg.ones(2)), D.Normal(tg.zeros(3), 1)), "do not fit"),
        (lambda: tg.vmap(lambda scale: D.Normal(0, scale).entropy())(tg.tensor([1.0, -1.0])), "scale"),
    ],
)
def test_bad_arguments_are_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_validation_can_be_switched_off():
    assert D.Uniform(0, 1, validate_args=False).log_prob(tg.tensor(2.0)) == -INF
    D.Distribution.set_default_validate_args(False)
    try:
        assert D.Normal(0, -1).entropy().isnan()
    finally:
        D.Distribution.set_default_validate_args(True)


def test_a_subclass_with_its_own_divergence():
    class Shifted(D.Normal):
        arg_constraints = D.Normal.arg_constraints | {"shift": constraints.positive}

        def __init__(self, shift):
            self.shift = shift
            super().__init__(shift, 1.0)

    p, q = Shifted(tg.tensor(2.0)), D.Normal(0, 1)
    assert D.kl_divergence(p, q) == 2
    D.register_kl(Shifted, D.Normal)(lambda p, q: p.shift * 10)
    assert (D.kl_divergence(p, q), D.kl_divergence(q, p)) == (20, 2)
    with pytest.raises(ValueError, match="shift"):
        Shifted(tg.tensor(-1.0))
    with pytest.raises(NotImplementedError, match="expand"):
        p.expand((3,))
    with pytest.raises(NotImplementedError, match="Shifted and Bernoulli"):
        D.kl_divergence(p, D.Bernoulli(0.5))


@pytest.mark.parametrize(("trials", "chance"), [(1, 0.3), (6, 0.5), (16, 0.9), (10**9, 3e-9), (10**6, 0.4)])
def test_binomial_samples_have_the_right_quantiles(trials, chance):
    samples = D.Binomial(trials, double(chance)).sample((10_000,))
    for bound in stats.binom.ppf([0.02, 0.3, 0.6], trials, chance):
        assert_mean_is((samples <= bound).double(), stats.binom.cdf(bound, trials, chance))


def test_counts_at_the_ends_of_their_parameters():
    assert D.Binomial(tg.tensor([0, 7, 7]), tg.tensor([0.5, 0, 1])).sample().tolist() == [0, 0, 7]
    assert D.Binomial(3, logits=double(INF, -INF)).log_prob(double(3, 0)).tolist() == [0, 0]
    assert D.Multinomial(2, logits=double(0, -INF)).log_prob(double(2, 0)) == 0
    assert D.Multinomial(0, tg.ones(2)).sample().tolist() == [0, 0]
    assert D.Poisson(0).log_prob(tg.tensor(0)) == 0 == D.Geometric(1.0).sample()
    assert_allclose(D.Poisson(1e6).log_prob(tg.tensor(1e6)), stats.poisson.logpmf(1e6, 1e6), 1e-6)
    with pytest.raises(ValueError, match="probs"):
        D.Geometric(0.0)


def test_the_entropy_of_a_multinomial():
    probs = double(0.2, 0.3, 0.5, requires_grad=True)
    assert_allclose(
        D.Multinomial(7, probs.detach()).entropy(), stats.multinomial.entropy(7, probs.tolist()), 1e-12
    )
    assert tg.autograd.gradcheck(lambda p: D.Multinomial(7, p).expand((2,)).entropy(), probs)


def test_a_binomial_follows_a_count_that_is_changed_later():
    replaced, written = D.Binomial(3, 1.0), D.Binomial(3, 1.0)
    replaced.total_count = tg.tensor(500.0)
    written.total_count.fill_(500)
    assert replaced.sample().item() == written.sample().item() == 500
