"""The continuous Bernoulli distribution."""

from collections.abc import Sequence
from typing import ClassVar

from ... import _C
from ..._C import Var
from ..._types import Size
from .. import constraints
from .._math import (
    as_var,
    expm1_ratio,
    float_dtype,
    log1p_ratio,
    near_or_far,
    open_uniform,
    polynomial,
    result_dtype,
)
from ..exp_family import ExponentialFamily
from ..utils import broadcast_all, lazy_property, logits_to_probs, probs_to_logits

__all__ = ["ContinuousBernoulli"]

# Seen from its likelier end, the density is exp(-s x) over [0, 1], for a steepness s >= 0. The next three
# functions of s cancel below this one, where their series take over.
_GENTLE = 0.1


def _log_area(s: Var) -> Var:
    return near_or_far(
        s,
        _GENTLE,
        lambda s: polynomial(s.square(), 0, 1 / 24, -1 / 2880, 1 / 181440, -1 / 9676800) - s / 2,
        lambda s: (-(-s).expm1() / s).log(),
    )


def _mean_distance(s: Var) -> Var:
    return near_or_far(
        s,
        _GENTLE,
        lambda s: 0.5 - s * polynomial(s.square(), 1 / 12, -1 / 720, 1 / 30240, -1 / 1209600),
        lambda s: 1 / s + (-s).exp() / (-s).expm1(),
    )


def _variance(s: Var) -> Var:
    return near_or_far(
        s,
        _GENTLE,
        lambda s: polynomial(s.square(), 1 / 12, -1 / 240, 1 / 6048, -1 / 172800, 1 / 5322240),
        lambda s: 1 / s.square() - (-s).exp() / (-s).expm1().square(),
    )


class ContinuousBernoulli(ExponentialFamily):
    """Over [0, 1], with a density proportional to probs^value (1 - probs)^(1 - value).

    `lims` tells PyTorch where to approximate. Nothing is approximated here, so it has no effect.
    """

    arg_constraints: ClassVar = {"probs": constraints.unit_interval, "logits": constraints.real}
    support = constraints.unit_interval
    has_rsample = True
    _mean_carrier_measure = 0

    def __init__(
        self,
        probs: Var | float | None = None,
        logits: Var | float | None = None,
        lims: tuple[float, float] = (0.499, 0.501),
        validate_args: bool | None = None,
    ) -> None:
        given = [value for value in (probs, logits) if value is not None]
        if len(given) != 1:
            raise ValueError("ContinuousBernoulli: give either probs or logits, but not both")
        (parameter,) = broadcast_all(*given)
        setattr(self, "logits" if probs is None else "probs", parameter.to(float_dtype(parameter)))
        super().__init__(parameter.shape, validate_args=validate_args)

    @lazy_property
    def logits(self) -> Var:
        """log(probs / (1 - probs)), which is the slope of the log-density."""
        return probs_to_logits(self.probs, is_binary=True)

    @lazy_property
    def probs(self) -> Var:
        """The density at 1, over the sum of those at 0 and 1."""
        return logits_to_probs(self.logits, is_binary=True)

    @property
    def param_shape(self) -> Size:
        """The shape of `probs`."""
        return self._batch_shape

    @property
    def _steepness(self) -> Var:
        """Unlike `abs`, it has a slope at 0."""
        return _C.where(self.logits > 0, self.logits, -self.logits).double()

    def _mirrored(self, x: Var) -> Var:
        """A value's distance from the likelier end, and the other way round."""
        return _C.where(self.logits > 0, 1 - x, x)

    @property
    def mean(self) -> Var:
        return self._mirrored(_mean_distance(self._steepness)).to(self.logits.dtype)

    @property
    def variance(self) -> Var:
        return _variance(self._steepness).to(self.logits.dtype)

    def rsample(self, sample_shape: Sequence[int] = ()) -> Var:
        return self.icdf(open_uniform(self._extended_shape(sample_shape), self.logits.device)).to(
            self.logits.dtype
        )

    def log_prob(self, value: Var) -> Var:
        value, s = self._checked(value), self._steepness
        return (-s * self._mirrored(value.double()) - _log_area(s)).to(result_dtype(self.logits, value))

    def cdf(self, value: Var) -> Var:
        value, s = self._checked(value), self._steepness
        x = value.double().clamp(0, 1)
        log_ratio = _log_area(s * x) - _log_area(s) - (self.logits > 0) * s * (1 - x)
        return (x * log_ratio.exp()).to(result_dtype(self.logits, value))

    def icdf(self, value: Var) -> Var:
        value, s = as_var(value), self._steepness
        area = self._mirrored(value.double()) * expm1_ratio(-s)
        distance = area * log1p_ratio((-s * area).clamp(min=-1))
        return self._mirrored(distance.clamp(max=1)).to(result_dtype(self.logits, value))

    def entropy(self) -> Var:
        s = self._steepness
        return (_log_area(s) + s * _mean_distance(s)).to(self.logits.dtype)

    @property
    def _natural_params(self) -> tuple[Var, ...]:
        return (self.logits,)

    def _log_normalizer(self, *natural_params: Var) -> Var:
        (t,) = natural_params
        return _C.where(t > 0, t, 0) + _log_area(_C.where(t > 0, t, -t))
