"""Kumaraswamy's distribution."""

import math
from collections.abc import Sequence
from typing import ClassVar

from ... import _C
from ..._C import Var
from .. import constraints
from .._math import (
    EULER_GAMMA,
    as_var,
    float_dtype,
    inside_unit_interval,
    log_one_minus_exp,
    open_uniform,
    weighted,
)
from .._stirling import log_rising
from ..distribution import Distribution
from ..transformed_distribution import TransformedDistribution
from ..transforms import AffineTransform, PowerTransform
from ..utils import broadcast_all
from .uniform import Uniform

__all__ = ["Kumaraswamy"]


class Kumaraswamy(TransformedDistribution):
    """Over [0, 1] and much like `Beta`, with the cdf 1 - (1 - value^concentration1)^concentration0."""

    arg_constraints: ClassVar = {
        "concentration1": constraints.positive,
        "concentration0": constraints.positive,
    }
    support = constraints.unit_interval

    def __init__(
        self, concentration1: Var | float, concentration0: Var | float, validate_args: bool | None = None
    ) -> None:
        self.concentration1, self.concentration0 = a, b = broadcast_all(concentration1, concentration0)
        base = Uniform(_C.zeros_like(a, dtype=float_dtype(a)), 1, validate_args=False)
        super().__init__(
            base, [PowerTransform(1 / b), AffineTransform(1, -1), PowerTransform(1 / a)], validate_args
        )

    def _log_moment(self, power: int) -> Var:
        steps = power / self.concentration1.double()
        return (1 + steps).lgamma() - log_rising(1 + self.concentration0.double(), steps)

    @property
    def mean(self) -> Var:
        return self._log_moment(1).exp().to(float_dtype(self.concentration1))

    @property
    def mode(self) -> Var:
        """NaN where the density has no peak inside."""
        a, b = self.concentration1, self.concentration0
        has_none = (a < 1) | (b < 1)
        a, b = a.masked_fill(has_none, 2), b.masked_fill(has_none, 2)  # keeps NaN out of the gradient
        return (((a - 1) / (a * b - 1)) ** (1 / a)).masked_fill(has_none, math.nan)

    @property
    def variance(self) -> Var:
        first, second = self._log_moment(1), self._log_moment(2)
        return (-second.exp() * (2 * first - second).expm1()).to(float_dtype(self.concentration1))

    sample = Distribution.sample

    def rsample(self, sample_shape: Sequence[int] = ()) -> Var:
        noise = open_uniform(self._extended_shape(sample_shape), self.concentration1.device)
        return inside_unit_interval(self.icdf(noise).to(float_dtype(self.concentration1)))

    def log_prob(self, value: Var) -> Var:
        a, b, log_x = self.concentration1, self.concentration0, self._checked(value).log()
        return a.log() + b.log() + weighted(a - 1, log_x) + weighted(b - 1, log_one_minus_exp(a * log_x))

    def cdf(self, value: Var) -> Var:
        return -(
            self.concentration0 * log_one_minus_exp(self.concentration1 * self._checked(value).log())
        ).expm1()

    def icdf(self, value: Var) -> Var:
        return (log_one_minus_exp((-as_var(value)).log1p() / self.concentration0) / self.concentration1).exp()

    def entropy(self) -> Var:
        a, b = self.concentration1.double(), self.concentration0.double()
        entropy = 1 - 1 / b + (1 - 1 / a) * ((b + 1).digamma() + EULER_GAMMA) - a.log() - b.log()
        return entropy.to(float_dtype(self.concentration1))
