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
from ._continuous.half_normal import HalfNormal
from ._continuous.laplace import Laplace
from ._continuous.normal import Normal
from ._continuous.uniform import Uniform
from ._discrete.bernoulli import Bernoulli
from ._discrete.binomial import Binomial
from ._discrete.categorical import Categorical
from ._discrete.geometric import Geometric
from ._discrete.one_hot_categorical import OneHotCategorical
from ._discrete.poisson import Poisson
from ._math import EULER_GAMMA, LOG_ROOT_TWO_PI, result_dtype, sum_last, weighted
from ._multivariate.dirichlet import Dirichlet
from ._multivariate.multivariate_normal import MultivariateNormal, _squared_distance
from ._stirling import deviance, digamma_rest, lgamma_rest, log_beta_rest
from .distribution import Distribution
from .independent import Independent
from .transformed_distribution import TransformedDistribution

__all__ = ["kl_divergence", "register_kl"]

_Rule = TypeVar("_Rule", bound=Callable[[Any, Any], Var])
_RULES: dict[tuple[type, type], Callable[[Any, Any], Var]] = {}


def register_kl(type_p: type, type_q: type) -> Callable[[_Rule], _Rule]:
    """Decorates the function that `kl_divergence` calls for these two classes and their subclasses."""
    for kind in (type_p, type_q):
        if not (isinstance(kind, type) and issubclass(kind, Distribution)):
            raise TypeError(f"register_kl: expected a subclass of Distribution, not {kind!r}")

    def register(rule: _Rule) -> _Rule:
        _RULES[type_p, type_q] = rule
        return rule

    return register


def kl_divergence(p: Distribution, q: Distribution) -> Var:
    """The mean under p of log p - log q, for each member of the batch. The rule for p's nearest class serves."""
    for type_p in type(p).__mro__:
        for type_q in type(q).__mro__:
            if rule := _RULES.get((type_p, type_q)):
                return rule(p, q)
    raise NotImplementedError(
        f"kl_divergence: no formula for {type(p).__name__} and {type(q).__name__}; add one with register_kl, or "
        "average p.log_prob(x) - q.log_prob(x) over samples of p"
    )


@register_kl(Normal, Normal)
def _normals(p: Normal, q: Normal) -> Var:
    ratio = p.scale / q.scale
    return 0.5 * ((ratio - 1) * (ratio + 1) + ((p.loc - q.loc) / q.scale).square()) - ratio.log()


@register_kl(MultivariateNormal, MultivariateNormal)
def _multivariate_normals(p: MultivariateNormal, q: MultivariateNormal) -> Var:
    if p.event_shape != q.event_shape:
        raise ValueError(
            f"kl_divergence: the events have shapes {tuple(p.event_shape)} and {tuple(q.event_shape)}"
        )
    factor = q._unbroadcasted_scale_tril
    trace = linalg.solve_triangular(factor, p._unbroadcasted_scale_tril, upper=False).square().sum((-2, -1))
    distance = _squared_distance(factor, p.loc - q.loc)
    return 0.5 * (trace + distance - p.event_shape[0]) + q._half_log_determinant - p._half_log_determinant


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
    rests = lgamma_rest(b) - lgamma_rest(a) - (a - b) * digamma_rest(a)
    return (rests + deviance(b, a * (q_rate / p_rate))).to(result_dtype(p.rate, q.rate))


@register_kl(Uniform, Uniform)
def _uniforms(p: Uniform, q: Uniform) -> Var:
    return (q.entropy() - p.entropy()).masked_fill((p.low < q.low) | (p.high > q.high), math.inf)


@register_kl(Beta, Uniform)
def _beta_and_uniform(p: Beta, q: Uniform) -> Var:
    return (q.entropy() - p.entropy()).masked_fill((q.low > 0) | (q.high < 1), math.inf)


@register_kl(Normal, Laplace)
def _normal_and_laplace(p: Normal, q: Laplace) -> Var:
    z = (p.loc - q.loc) / (p.scale * math.sqrt(2))
    mean_distance = p.scale * math.sqrt(2) * ((-z.square()).exp() / math.sqrt(math.pi) + z * z.erf())
    return mean_distance / q.scale + (2 * q.scale).log() - p.entropy()


def _to_normal(p: Distribution, q: Normal) -> Var:
    """A normal's log-density is quadratic, so only p's mean, variance and entropy matter."""
    spread = (p.variance + (p.mean - q.loc).square()) / q.variance
    return 0.5 * spread + q.scale.log() + LOG_ROOT_TWO_PI - p.entropy()


def _outside_support(p: Distribution, q: Distribution) -> Var:
    """p can draw values that q cannot."""
    return _C.full_like(p.mean + q.mean, math.inf)


def _register_pairs(rule: Callable[[Any, Any], Var], types_p: list[type], types_q: list[type]) -> None:
    _RULES.update({(type_p, type_q): rule for type_p in types_p for type_q in types_q})


_register_pairs(_to_normal, [Beta, Exponential, Gamma, Gumbel, Laplace, Uniform], [Normal])
_register_pairs(_outside_support, [Gumbel, Laplace, Normal], [Beta, Exponential, Gamma, Uniform])
_register_pairs(_outside_support, [Exponential, Gamma], [Beta, Uniform])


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
    return kl_divergence(p.base_dist, q.base_dist)
