"""Divergences between distributions of different classes.

Each is minus p's entropy, less the mean under p of q's log-density. For these q that mean follows from a few of p's.
"""

import copy
import math
from collections.abc import Callable
from typing import Any

from .. import _C
from .._C import Var
from ._continuous.beta import Beta
from ._continuous.continuous_bernoulli import ContinuousBernoulli
from ._continuous.exponential import Exponential
from ._continuous.gamma import Gamma
from ._continuous.gumbel import Gumbel
from ._continuous.laplace import Laplace
from ._continuous.normal import Normal
from ._continuous.pareto import Pareto
from ._continuous.uniform import Uniform
from ._discrete.bernoulli import Bernoulli
from ._discrete.binomial import Binomial
from ._discrete.poisson import Poisson
from ._math import LOG_ROOT_TWO_PI, as_var, expm1_ratio, polynomial, result_dtype
from ._stirling import digamma_rest, gamma_log_density
from .distribution import Distribution
from .kl import _as_gamma, register_kl

_MeanLogDensity = Callable[[Any, Any], Var]


def _in_double(d: Any) -> Any:
    wide = copy.copy(d)
    vars(wide).update({name: value.double() for name, value in vars(d).items() if isinstance(value, Var)})
    wide._validate_args = False
    return wide


def _register(types_p: list[type], types_q: list[type]) -> Callable[[_MeanLogDensity], _MeanLogDensity]:
    """Decorates the mean under p of q's log-density, which then gets both in float64."""

    def register(mean_log_density: _MeanLogDensity) -> _MeanLogDensity:
        def divergence(p: Distribution, q: Distribution) -> Var:
            wide = _in_double(p)
            total = -mean_log_density(wide, _in_double(q))
            # An infinite one needs no entropy, which p may lack.
            total = total if mean_log_density is _nowhere else total - wide.entropy()
            return total.to(result_dtype(p.mean, q.mean))

        for type_p in types_p:
            for type_q in types_q:
                register_kl(type_p, type_q)(divergence)
        return mean_log_density

    return register


def _within(p: Distribution, low: Var | float, high: Var | float, mean_log_density: Var) -> Var:
    """-inf where p can draw values outside [low, high]."""
    bounds = p.support
    is_outside = (bounds.lower_bound < low) | (getattr(bounds, "upper_bound", math.inf) > high)
    return _C.where(as_var(is_outside), -math.inf, mean_log_density)


def _even_log_gap(low: Var, high: Var) -> Var:
    """The mean of log(x / mean) for x even over [low, high]."""
    h = ((high - low) / (high + low)).clamp(0, 1)
    far = h.clamp(min=0.03)
    rest = (1 - far).masked_fill(far == 1, 1)  # whose term has the limit 0
    plain = ((1 + far) * far.log1p() - rest * rest.log()) / (2 * far) - 1
    return _C.where(h < 0.03, polynomial(h.square(), 0, -1 / 6, -1 / 20, -1 / 42, -1 / 72), plain)


def _log_gap(p: Beta | Pareto | Uniform) -> Var:
    """The mean of log(x / mean)."""
    if isinstance(p, Beta):
        return digamma_rest(p.concentration1 + p.concentration0) - digamma_rest(p.concentration1)
    if isinstance(p, Pareto):
        return 1 / p.alpha + (-1 / p.alpha).log1p()
    return _even_log_gap(p.low, p.high)


def _nowhere(p: Distribution, q: Distribution) -> Var:
    """p can always draw values that q cannot."""
    return _C.full_like(p.mean + q.mean, -math.inf)


_BOUNDED: list[type] = [Beta, ContinuousBernoulli, Uniform]
_register([Gumbel, Laplace, Normal], [*_BOUNDED, Exponential, Gamma, Pareto])(_nowhere)
_register([Exponential, Gamma, Pareto], _BOUNDED)(_nowhere)
_register([Beta, ContinuousBernoulli, Exponential, Gamma], [Pareto])(_nowhere)
_register([Poisson], [Bernoulli, Binomial])(_nowhere)


@_register([*_BOUNDED, Exponential, Gamma, Gumbel, Laplace, Pareto], [Normal])
def _of_normal(p: Distribution, q: Normal) -> Var:
    return -0.5 * (p.variance + (p.mean - q.loc).square()) / q.variance - q.scale.log() - LOG_ROOT_TWO_PI


@_register([Normal], [Laplace])
def _of_laplace(p: Normal, q: Laplace) -> Var:
    z = (p.loc - q.loc) / (p.scale * math.sqrt(2))
    mean_distance = p.scale * math.sqrt(2) * ((-z.square()).exp() / math.sqrt(math.pi) + z * z.erf())
    return -mean_distance / q.scale - (2 * q.scale).log()


@_register([Exponential, Gamma, Normal, Uniform], [Gumbel])
def _of_gumbel(p: Exponential | Gamma | Normal | Uniform, q: Gumbel) -> Var:
    # The logarithm of the mean of exp(-x / scale).
    if isinstance(p, Normal):
        log_moment = 0.5 * (p.scale / q.scale).square() - p.loc / q.scale
    elif isinstance(p, Uniform):
        log_moment = expm1_ratio((p.low - p.high) / q.scale).log() - p.low / q.scale
    else:
        a, rate = _as_gamma(p)
        log_moment = -a * (1 / (rate * q.scale)).log1p()
    return (q.loc - p.mean) / q.scale - (log_moment + q.loc / q.scale).exp() - q.scale.log()


@_register([*_BOUNDED, Pareto], [Exponential])
def _of_exponential(p: Distribution, q: Exponential) -> Var:
    return _within(p, 0, math.inf, q.log_prob(p.mean))


@_register([Beta, Pareto, Uniform], [Gamma])
def _of_gamma(p: Beta | Pareto | Uniform, q: Gamma) -> Var:
    total = gamma_log_density(q.concentration, q.rate, p.mean) + (q.concentration - 1) * _log_gap(p)
    return _within(p, 0, math.inf, total.masked_fill(p.mean.isinf(), -math.inf))


@_register([Beta, ContinuousBernoulli], [Uniform])
def _of_uniform(p: Distribution, q: Uniform) -> Var:
    return _within(p, q.low, q.high, -q.entropy())


@_register(_BOUNDED, [ContinuousBernoulli])
def _of_continuous_bernoulli(p: Distribution, q: ContinuousBernoulli) -> Var:
    return _within(p, 0, 1, q.log_prob(p.mean))


@_register([Uniform], [Beta])
def _of_beta(p: Uniform, q: Beta) -> Var:
    gaps = (q.concentration1 - 1) * _log_gap(p) + (q.concentration0 - 1) * _even_log_gap(
        1 - p.high, 1 - p.low
    )
    return _within(p, 0, 1, q.log_prob(p.mean) + gaps)


@_register([Uniform], [Pareto])
def _of_pareto(p: Uniform, q: Pareto) -> Var:
    return _within(p, q.scale, math.inf, q.log_prob(p.mean) - (q.alpha + 1) * _log_gap(p))


@_register([Bernoulli], [Poisson])
def _of_poisson(p: Bernoulli, q: Poisson) -> Var:
    return _C.xlogy(p.probs, q.rate) - q.rate
