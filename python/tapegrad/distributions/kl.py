"""Kullback-Leibler divergences in closed form."""

import math
from collections.abc import Callable
from typing import Any, TypeVar

from .. import _C, linalg
from .._C import Var
from ._continuous.beta import Beta
from ._continuous.cauchy import Cauchy
from ._continuous.exponential import Exponential
from ._continuous.gamma import Gamma
from ._continuous.gumbel import Gumbel
from ._continuous.half_cauchy import HalfCauchy
from ._continuous.half_normal import HalfNormal
from ._continuous.laplace import Laplace
from ._continuous.normal import Normal
from ._continuous.pareto import Pareto
from ._continuous.uniform import Uniform
from ._discrete.bernoulli import Bernoulli
from ._discrete.binomial import Binomial
from ._discrete.categorical import Categorical
from ._discrete.geometric import Geometric
from ._discrete.one_hot_categorical import OneHotCategorical
from ._discrete.poisson import Poisson
from ._math import EULER_GAMMA, result_dtype, sum_last, weighted
from ._multivariate.dirichlet import Dirichlet
from ._multivariate.lowrank_multivariate_normal import LowRankMultivariateNormal
from ._multivariate.multivariate_normal import MultivariateNormal
from ._multivariate.wishart import Wishart
from ._stirling import deviance, digamma_rest, gamma_divergence, log_beta_rest
from .distribution import Distribution
from .exp_family import ExponentialFamily
from .independent import Independent
from .transformed_distribution import TransformedDistribution
from .transforms._base import Lossy

__all__ = ["kl_divergence", "register_kl"]

_Rule = TypeVar("_Rule", bound=Callable[[Any, Any], Var])
_RULES: dict[tuple[type, type], Callable[[Any, Any], Var]] = {}


def register_kl(type_p: type, type_q: type) -> Callable[[_Rule], _Rule]:
    """Decorates the function that `kl_divergence` calls for these two classes and their subclasses."""
    for kind in (type_p, type_q):
        if not isinstance(kind, type):
            raise TypeError(f"register_kl: expected a class of distributions, not {kind!r}")

    def register(rule: _Rule) -> _Rule:
        _RULES[type_p, type_q] = rule
        return rule

    return register


def kl_divergence(p: Distribution, q: Distribution) -> Var:
    """The mean under p of log p - log q, for each member of the batch. The rule for p's nearest class serves.

    It is computed by a formula, and not from samples. It is 0 for equal distributions, and is not symmetric.

    >>> from tapegrad.distributions import Normal, kl_divergence
    >>> narrow, wide = Normal(0.0, 1.0), Normal(0.0, 2.0)
    >>> kl_divergence(narrow, wide), kl_divergence(wide, narrow)
    (tensor(0.3181), tensor(0.8069))
    """
    for type_p in type(p).__mro__:
        for type_q in type(q).__mro__:
            if rule := _RULES.get((type_p, type_q)):
                return rule(p, q)
    raise _no_formula(p, q)


def _no_formula(p: Distribution, q: Distribution) -> NotImplementedError:
    return NotImplementedError(
        f"kl_divergence: no formula for {type(p).__name__} and {type(q).__name__}; add one with register_kl, or "
        "average p.log_prob(x) - q.log_prob(x) over samples of p"
    )


@register_kl(Normal, Normal)
def _normals(p: Normal, q: Normal) -> Var:
    ratio = p.scale / q.scale
    return 0.5 * ((ratio - 1) * (ratio + 1) + ((p.loc - q.loc) / q.scale).square()) - ratio.log()


def _check_events(p: Distribution, q: Distribution) -> None:
    if p.event_shape != q.event_shape:
        raise ValueError(
            f"kl_divergence: the events have shapes {tuple(p.event_shape)} and {tuple(q.event_shape)}"
        )


@register_kl(MultivariateNormal, MultivariateNormal)
@register_kl(MultivariateNormal, LowRankMultivariateNormal)
@register_kl(LowRankMultivariateNormal, MultivariateNormal)
@register_kl(LowRankMultivariateNormal, LowRankMultivariateNormal)
def _multivariate_normals(
    p: MultivariateNormal | LowRankMultivariateNormal, q: MultivariateNormal | LowRankMultivariateNormal
) -> Var:
    """The trace of q's precision times p's covariance is the squared distance of the columns of p's factor."""
    _check_events(p, q)
    factor = p._unbroadcasted_scale_tril if isinstance(p, MultivariateNormal) else p._unbroadcasted_cov_factor
    columns = factor[(None,) * max(q.loc.ndim + 1 - factor.ndim, 0)].movedim(-1, 0)
    trace = q._squared_distance(columns).sum(0)
    if isinstance(p, LowRankMultivariateNormal):
        trace = trace + (p._unbroadcasted_cov_diag * q._precision_diagonal).sum(-1)
    spread = 0.5 * (trace + q._squared_distance(p.loc - q.loc) - p.event_shape[0])
    return (spread + q._half_log_determinant - p._half_log_determinant).to(result_dtype(p.loc, q.loc))


@register_kl(Wishart, Wishart)
def _wisharts(p: Wishart, q: Wishart) -> Var:
    """The gammas on the diagonal of Bartlett's decomposition take the large terms."""
    _check_events(p, q)
    factors = (d._unbroadcasted_scale_tril.double() for d in (q, p))
    ratio = linalg.solve_triangular(next(factors), next(factors), upper=False)
    squares = ratio.diagonal(0, -2, -1).square()
    diagonal = gamma_divergence(p._halves, q._halves, squares) + p._rows / 2 * (squares - 1 - squares.log())
    total = diagonal.sum(-1) + p.df.double() / 2 * ratio.tril(-1).square().sum((-2, -1))
    return total.to(result_dtype(p.df, q.df))


@register_kl(ExponentialFamily, ExponentialFamily)
def _exponential_families(p: ExponentialFamily, q: ExponentialFamily) -> Var:
    """How far the log-normalizer at q lies above its tangent at p."""
    if type(p) is not type(q):
        raise _no_formula(p, q)
    return q._log_normalizer(*q._natural_params) - p._tangent_plane(q._natural_params)


def _outcome_term(p: Var, log_p: Var, q: Var, log_q: Var, has_logits: bool) -> Var:
    """p (log p - log q). A q that merely underflowed from a finite logit is not impossible."""
    is_impossible = log_q.isinf() if has_logits else q == 0
    term = weighted(p, log_p) - p * log_q.masked_fill(is_impossible, 0)
    return term.masked_fill(is_impossible & (p > 0), math.inf)


@register_kl(Bernoulli, Bernoulli)
def _bernoullis(p: Bernoulli, q: Bernoulli) -> Var:
    outcomes = zip(p._masses(), p._log_masses(), q._masses(), q._log_masses(), strict=True)
    one, zero = (_outcome_term(*outcome, q._has_logits) for outcome in outcomes)
    return one + zero


@register_kl(Categorical, Categorical)
def _categoricals(p: Categorical, q: Categorical) -> Var:
    return _outcome_term(p.probs, p.logits, q.probs, q.logits, q._has_logits).sum(-1)


@register_kl(OneHotCategorical, OneHotCategorical)
def _one_hots(p: OneHotCategorical, q: OneHotCategorical) -> Var:
    return _categoricals(p._trial, q._trial)


@register_kl(Binomial, Binomial)
def _binomials(p: Binomial, q: Binomial) -> Var:
    if (p.total_count < q.total_count).any():
        raise NotImplementedError("kl_divergence: no formula for a Binomial p with fewer trials than q")
    total = p.total_count * _bernoullis(p._trial._widened(), q._trial._widened())
    return total.to(result_dtype(p.total_count, q.total_count)).masked_fill(
        p.total_count > q.total_count, math.inf
    )


@register_kl(Geometric, Geometric)
def _geometrics(p: Geometric, q: Geometric) -> Var:
    return _bernoullis(p._trial, q._trial) / p.probs


@register_kl(Poisson, Poisson)
def _poissons(p: Poisson, q: Poisson) -> Var:
    return deviance(p.rate.double(), q.rate.double()).to(result_dtype(p.rate, q.rate))


@register_kl(HalfNormal, HalfNormal)
def _half_normals(p: HalfNormal, q: HalfNormal) -> Var:
    return _normals(p.base_dist, q.base_dist)


@register_kl(Exponential, Exponential)
def _exponentials(p: Exponential, q: Exponential) -> Var:
    ratio = q.rate / p.rate
    return ratio - 1 - ratio.log()


@register_kl(Laplace, Laplace)
def _laplaces(p: Laplace, q: Laplace) -> Var:
    distance, ratio = (p.loc - q.loc).abs(), p.scale / q.scale
    return ratio * (-distance / p.scale).exp() + distance / q.scale - ratio.log() - 1


@register_kl(Cauchy, Cauchy)
def _cauchys(p: Cauchy, q: Cauchy) -> Var:
    return (((p.scale - q.scale).square() + (p.loc - q.loc).square()) / (4 * p.scale * q.scale)).log1p()


@register_kl(Gumbel, Gumbel)
def _gumbels(p: Gumbel, q: Gumbel) -> Var:
    ratio, shift = p.scale / q.scale, (p.loc - q.loc) / q.scale
    return EULER_GAMMA * (ratio - 1) - ratio.log() + shift + ((1 + ratio).lgamma() - shift).expm1()


@register_kl(Dirichlet, Dirichlet)
def _dirichlets(p: Dirichlet, q: Dirichlet) -> Var:
    a, b = p.concentration.double(), q.concentration.double()
    total = a.sum(-1, keepdim=True)
    terms = deviance(b, a * (b.sum(-1, keepdim=True) / total)) + (a - b) * (
        digamma_rest(total) - digamma_rest(a)
    )
    return (log_beta_rest(b) - log_beta_rest(a) + terms.sum(-1)).to(
        result_dtype(p.concentration, q.concentration)
    )


@register_kl(Beta, Beta)
def _betas(p: Beta, q: Beta) -> Var:
    return _dirichlets(p._dirichlet, q._dirichlet)


def _as_gamma(d: Gamma | Exponential) -> tuple[Var, Var]:
    return d.concentration if isinstance(d, Gamma) else _C.ones_like(d.rate), d.rate


@register_kl(Gamma, Gamma)
@register_kl(Gamma, Exponential)
@register_kl(Exponential, Gamma)
def _gammas(p: Gamma | Exponential, q: Gamma | Exponential) -> Var:
    a, p_rate, b, q_rate = (x.double() for x in (*_as_gamma(p), *_as_gamma(q)))
    return gamma_divergence(a, b, q_rate / p_rate).to(result_dtype(p.rate, q.rate))


@register_kl(Uniform, Uniform)
def _uniforms(p: Uniform, q: Uniform) -> Var:
    return (q.entropy() - p.entropy()).masked_fill((p.low < q.low) | (p.high > q.high), math.inf)


@register_kl(Pareto, Pareto)
def _paretos(p: Pareto, q: Pareto) -> Var:
    shift = q.alpha * ((p.scale - q.scale) / q.scale).log1p()
    return (shift + kl_divergence(p.base_dist, q.base_dist)).masked_fill(p.scale < q.scale, math.inf)


@register_kl(HalfCauchy, HalfCauchy)
def _half_cauchys(p: HalfCauchy, q: HalfCauchy) -> Var:
    return _cauchys(p.base_dist, q.base_dist)


@register_kl(Independent, Independent)
def _independents(p: Independent, q: Independent) -> Var:
    if p.reinterpreted_batch_ndims != q.reinterpreted_batch_ndims:
        raise NotImplementedError(
            f"kl_divergence: one Independent joins {p.reinterpreted_batch_ndims} dimensions and the other "
            f"{q.reinterpreted_batch_ndims}"
        )
    return sum_last(kl_divergence(p.base_dist, q.base_dist), p.reinterpreted_batch_ndims)


@register_kl(TransformedDistribution, TransformedDistribution)
def _transformed(p: TransformedDistribution, q: TransformedDistribution) -> Var:
    """One invertible function of both leaves the divergence as it was."""
    if p.transforms != q.transforms or p.event_shape != q.event_shape:
        raise NotImplementedError(
            "kl_divergence: no formula for distributions whose transforms or events differ"
        )
    if any(isinstance(transform, Lossy) for transform in p.transforms):
        raise NotImplementedError(
            "kl_divergence: no formula for distributions whose transforms lose information"
        )
    return kl_divergence(p.base_dist, q.base_dist)
