"""Distributions, each made from a `distributions` module and three real tensors of shape (2, 3)."""


def _positive(x):
    return x.square() + 0.3


def _lower(a, b):
    """(2, 3, 3), with a positive diagonal."""
    return (a.unsqueeze(-1) * b.unsqueeze(-2)).tril(-1) + _positive(b).diag_embed()


def _definite(a, b):
    return _lower(a, b) @ _lower(a, b).mT


def _squashed(d, a, b, c):
    transforms = [d.AffineTransform(c, -0.3), d.TanhTransform(cache_size=1)]
    return d.TransformedDistribution(d.Normal(a[0], _positive(b[0])), transforms)


def _vector_flow(d, a, b, c):
    affine = d.AffineTransform(c[0], _positive(c[1]), event_dim=1)
    whole = d.ComposeTransform(
        [affine, d.SoftplusTransform(), d.ExpTransform().inv, d.IndependentTransform(d.ExpTransform(), 1)]
    )
    return d.TransformedDistribution(d.Laplace(a, _positive(b)), whole)


DISTRIBUTIONS = {
    "normal": lambda d, a, b, c: d.Normal(a, _positive(b[0])),
    "normal_with_a_number": lambda d, a, b, c: d.Normal(a, 2),
    "uniform": lambda d, a, b, c: d.Uniform(a - 9, a + 9 + _positive(b)),
    "exponential": lambda d, a, b, c: d.Exponential(_positive(a)),
    "laplace": lambda d, a, b, c: d.Laplace(a, _positive(b)),
    "gumbel": lambda d, a, b, c: d.Gumbel(a, _positive(b)),
    "cauchy": lambda d, a, b, c: d.Cauchy(a, _positive(b)),
    "student": lambda d, a, b, c: d.StudentT(8 + _positive(c), a, _positive(b)),
    "log_normal": lambda d, a, b, c: d.LogNormal(a, b.sigmoid() / 2),
    "gamma": lambda d, a, b, c: d.Gamma(_positive(a), _positive(b)),
    "beta": lambda d, a, b, c: d.Beta(_positive(a) + 0.5, _positive(b) + 0.5),
    "dirichlet": lambda d, a, b, c: d.Dirichlet(_positive(a) + 0.5),
    "bernoulli_probs": lambda d, a, b, c: d.Bernoulli(a.sigmoid()),
    "bernoulli_logits": lambda d, a, b, c: d.Bernoulli(logits=a),
    "categorical_probs": lambda d, a, b, c: d.Categorical(_positive(a)),
    "categorical_logits": lambda d, a, b, c: d.Categorical(logits=a),
    "one_hot": lambda d, a, b, c: d.OneHotCategorical(logits=a),
    "poisson": lambda d, a, b, c: d.Poisson(3 * _positive(a)),
    "binomial_probs": lambda d, a, b, c: d.Binomial(11, a.sigmoid()),
    "binomial_logits": lambda d, a, b, c: d.Binomial(11, logits=a),
    "geometric": lambda d, a, b, c: d.Geometric(logits=a),
    "multinomial": lambda d, a, b, c: d.Multinomial(5, logits=a),
    "relaxed_bernoulli": lambda d, a, b, c: d.RelaxedBernoulli(1 + _positive(b[0, 0]), logits=a),
    "relaxed_one_hot": lambda d, a, b, c: d.RelaxedOneHotCategorical(_positive(b[0, 0]), _positive(a)),
    "half_normal": lambda d, a, b, c: d.HalfNormal(_positive(a)),
    "multivariate_covariance": lambda d, a, b, c: d.MultivariateNormal(c, _definite(a, b)[0]),
    "multivariate_precision": lambda d, a, b, c: d.MultivariateNormal(c, precision_matrix=_definite(a, b)),
    "multivariate_factor": lambda d, a, b, c: d.MultivariateNormal(c[0], scale_tril=_lower(a, b)),
    "independent": lambda d, a, b, c: d.Independent(d.Normal(a, _positive(b)), 1),
    "mixture": lambda d, a, b, c: d.MixtureSameFamily(d.Categorical(logits=c), d.Normal(a, _positive(b))),
    "mixture_of_vectors": lambda d, a, b, c: d.MixtureSameFamily(
        d.Categorical(logits=c[:, 0]), d.Independent(d.Normal(a, _positive(b)), 1)
    ),
    "logit_normal": lambda d, a, b, c: d.TransformedDistribution(
        d.Normal(a, _positive(b)), d.SigmoidTransform()
    ),
    "chi2": lambda d, a, b, c: d.Chi2(1 + _positive(a)),
    "continuous_bernoulli": lambda d, a, b, c: d.ContinuousBernoulli(logits=2 * a),
    "continuous_bernoulli_probs": lambda d, a, b, c: d.ContinuousBernoulli(a.sigmoid()),
    "fisher": lambda d, a, b, c: d.FisherSnedecor(2 + _positive(a), 12 + _positive(b)),
    "generalized_pareto": lambda d, a, b, c: d.GeneralizedPareto(-9.0, _positive(b), c.sigmoid() / 6),
    "half_cauchy": lambda d, a, b, c: d.HalfCauchy(_positive(a)),
    "inverse_gamma": lambda d, a, b, c: d.InverseGamma(6 + _positive(a), _positive(b)),
    "kumaraswamy": lambda d, a, b, c: d.Kumaraswamy(1 + _positive(a), 1 + _positive(b)),
    "pareto": lambda d, a, b, c: d.Pareto(0.25, 6 + _positive(a)),
    "von_mises": lambda d, a, b, c: d.VonMises(a, 3 * _positive(b)),
    "weibull": lambda d, a, b, c: d.Weibull(_positive(a), 1 + _positive(b)),
    "negative_binomial": lambda d, a, b, c: d.NegativeBinomial(3 * _positive(b), logits=a),
    "lkj": lambda d, a, b, c: d.LKJCholesky(4, 1 + _positive(a[0])),
    "logistic_normal": lambda d, a, b, c: d.LogisticNormal(a, _positive(b)),
    "multivariate_low_rank": lambda d, a, b, c: d.LowRankMultivariateNormal(c, a.mT, _positive(b)),
    "wishart": lambda d, a, b, c: d.Wishart(5 + _positive(c[:, 0]), _definite(a, b)),
    "squashed": _squashed,
    "vector_flow": _vector_flow,
}
