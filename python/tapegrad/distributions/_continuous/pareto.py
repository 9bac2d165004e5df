"""Pareto's distribution."""

import math
from typing import ClassVar

from ..._C import Var
from .. import constraints
from .._math import defined_where
from ..transformed_distribution import TransformedDistribution
from ..transforms import AffineTransform, ExpTransform
from ..utils import broadcast_all
from .exponential import Exponential

__all__ = ["Pareto"]


class Pareto(TransformedDistribution):
    """From `scale` on, where a value is passed with probability (scale / value)^alpha."""

    arg_constraints: ClassVar = {"alpha": constraints.positive, "scale": constraints.positive}

    def __init__(self, scale: Var | float, alpha: Var | float, validate_args: bool | None = None) -> None:
        self.scale, self.alpha = broadcast_all(scale, alpha)
        base = Exponential(self.alpha, validate_args=False)
        super().__init__(base, [ExpTransform(), AffineTransform(0, self.scale)], validate_args)

    @constraints.dependent_property
    def support(self) -> constraints.Constraint:
        return constraints.greater_than_eq(self.scale)

    @property
    def mean(self) -> Var:
        return defined_where(self.alpha - 1, lambda excess: self.alpha / excess * self.scale, math.inf)

    @property
    def mode(self) -> Var:
        return self.scale

    @property
    def variance(self) -> Var:
        return defined_where(
            self.alpha - 2,
            lambda excess: (self.scale / (excess + 1)).square() * self.alpha / excess,
            math.inf,
        )

    def _log_ratio(self, value: Var) -> Var:
        """log(value / scale), without the rounding of that ratio, which a large alpha would magnify."""
        return ((self._checked(value) - self.scale) / self.scale).clamp(min=0).log1p()

    def log_prob(self, value: Var) -> Var:
        density = (self.alpha / self.scale).log() - (self.alpha + 1) * self._log_ratio(value)
        return density.masked_fill(value < self.scale, -math.inf)

    def cdf(self, value: Var) -> Var:
        return -(-self.alpha * self._log_ratio(value)).expm1()

    def entropy(self) -> Var:
        return (self.scale / self.alpha).log() + 1 / self.alpha + 1
