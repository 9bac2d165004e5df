"""Log-densities of the gamma family in forms that do not cancel at large parameters. All work in float64.

Terms such as lgamma(a) and a log(x) grow as a log(a), while their sum stays near log(a). Here the parts that
cancel are taken out by hand, and what is left is small: the rests of Stirling's formula, and deviances.
"""

from collections.abc import Callable

from .. import _C, _types
from .._C import Var
from ._math import FLOAT64, LOG_ROOT_TWO_PI, is_nowhere, patched, weighted

# From here on, the series below are exact in float64.
_LARGE = 200.0
# Up to this count the plain formulas lose under 1e-10, and keep logarithms near zero exact.
MANY = 1e4


def rounded_to(
    dtype: _types.dtype,
    size: Var,
    plain: Callable[[], Var],
    careful: Callable[[], Var],
    as_good_up_to: float = 0,
) -> Var:
    """One of two float64 forms of a value. The plain one serves a narrower dtype, where `size` is up to MANY.

    It serves float64 too, where `size` is no more than `as_good_up_to`.
    """
    limit = as_good_up_to if dtype == FLOAT64 else MANY
    if not limit:
        return careful()
    return patched(plain(), size > limit, careful).to(dtype)


def lgamma_rest(a: Var) -> Var:
    """lgamma(a) - a log(a) + a"""
    is_large, log = a > _LARGE, a.log()
    if is_nowhere(is_large):
        return a.lgamma().addcmul(a, 1 - log)
    small, inverse = a.clamp(max=_LARGE), 1 / a.clamp(min=_LARGE)
    series = inverse * (1 / 12 - inverse.square() / 360 * (1 - inverse.square() * (2 / 7)))
    return _C.where(is_large, series + LOG_ROOT_TWO_PI - 0.5 * log, small.lgamma().addcmul(small, 1 - log))


def digamma_rest(a: Var) -> Var:
    """log(a) - digamma(a)"""

    def series() -> Var:
        inverse = 1 / a.clamp(min=_LARGE)
        square = inverse.square()
        return 0.5 * inverse + square * (1 / 12 - square / 120 * (1 - square * (10 / 21)))

    return patched(a.log() - a.digamma(), a > _LARGE, series)


def _log_ratio(x: Var, y: Var, ratio: Var) -> Var:
    """log(x / y), with what rounding cost the `ratio` put back where that is near 1."""
    x, y, rounded = x.detach(), y.detach(), ratio.detach()
    return ratio.log() + (x - y).div_(y).sub_(rounded - 1).div_(rounded.clamp(min=1))


def weighted_log_ratio(weight: Var, x: Var, y: Var, log_x: Var | None = None) -> Var:
    """weight log(x / y), exact where they are close. `log_x` is for an x that may have underflowed."""
    ratio = x / y
    is_usual = (ratio > 1e-30) & (ratio < 1e30)
    if is_nowhere(~is_usual):
        return weight * _log_ratio(x, y, ratio)
    far = (_C.xlogy(weight, x) if log_x is None else weighted(weight, log_x)) - _C.xlogy(weight, y)
    x, y = x.where(is_usual, 1), y.where(is_usual, 1)
    return _C.where(is_usual, weight * _log_ratio(x, y, x / y), far)


def deviance(count: Var, mean: Var) -> Var:
    """count log(count / mean) - count + mean"""
    return weighted_log_ratio(count, count, mean) + (mean - count)


def log_rising(a: Var, steps: Var | float) -> Var:
    """lgamma(a + steps) - lgamma(a)"""
    end = a + steps
    return lgamma_rest(end) - lgamma_rest(a) + a * (steps / a).log1p() + steps * (end.log() - 1)


def gamma_log_density(a: Var, rate: Var | float, x: Var) -> Var:
    """Of Gamma(a, rate) at x."""
    mean = a / rate
    return _C.add(weighted_log_ratio(a - 1, x, mean), mean - x, alpha=rate) - lgamma_rest(a) - mean.log()


def gamma_entropy(a: Var) -> Var:
    """Of Gamma(a, 1)."""
    return lgamma_rest(a) + a.log() + (a - 1) * digamma_rest(a)


def gamma_divergence(a: Var, b: Var, rate_ratio: Var) -> Var:
    """From Gamma(a, 1) to Gamma(b, rate_ratio)."""
    return lgamma_rest(b) - lgamma_rest(a) - (a - b) * digamma_rest(a) + deviance(b, a * rate_ratio)


def log_beta_rest(a: Var) -> Var:
    """The logarithm of the beta function over the last dimension, less sum(a log(a / sum(a)))."""
    return lgamma_rest(a).sum(-1) - lgamma_rest(a.sum(-1))


def dirichlet_log_density(a: Var, x: Var, log_x: Var | None = None) -> Var:
    """Of Dirichlet(a) at x, which counts as summing to 1 exactly whatever its rounding."""
    total = a.sum(-1, keepdim=True)
    mean = a / total
    terms = weighted_log_ratio(a - 1, x, mean, log_x).addcmul(total, mean - x) - mean.log()
    return terms.sum(-1) - log_beta_rest(a)


def plain_log_beta(a: Var, b: Var) -> Var:
    """The logarithm of the beta function, in the form that cancels."""
    return a.lgamma() + b.lgamma() - (a + b).lgamma()


def pairs(a: Var, b: Var) -> Var:
    """stack([a, b], -1), with each of the two in one piece of memory, so that loops have long rows."""
    return _C.stack([a, b]).movedim(0, -1)


def log_mass_of_many(counts: Var, chances: Var, log_chances: Var) -> Var:
    """`multinomial_log_mass` as a function of the chances, which is a Dirichlet density."""
    density = dirichlet_log_density(counts + 1, chances, log_chances)
    return density - log_rising(counts.sum(-1) + 1, counts.shape[-1] - 1)


def multinomial_log_mass(counts: Var, chances: Var, log_chances: Var) -> Var:
    """Of these counts along the last dimension."""
    total = counts.sum(-1)
    plain = (total + 1).lgamma() + (weighted(counts, log_chances) - (counts + 1).lgamma()).sum(-1)
    return patched(plain, total > MANY, lambda: log_mass_of_many(counts, chances, log_chances))
