"""The inverse gamma distribution."""

import math
from typing import ClassVar

from ... import _C
from ..._C import Var
from .. import constraints
from .._math import defined_where, result_dtype
from .._stirling import digamma_rest, gamma_entropy, gamma_log_density, rounded_to
from ..transformed_distribution import TransformedDistribution
from ..transforms import PowerTransform
from .gamma import Gamma

__all__ = ["InverseGamma"]


class InverseGamma(TransformedDistribution):
    """The reciprocal of a `Gamma` value."""

    arg_constraints: ClassVar = {"concentration": constraints.positive, "rate": constraints.positive}
    support = constraints.positive
    base_dist: Gamma

    def __init__(
        self, concentration: Var | float, rate: Var | float, validate_args: bool | None = None
    ) -> None:
        super().__init__(Gamma(concentration, rate, validate_args=False), PowerTransform(-1), validate_args)

    @property
    def concentration(self) -> Var:
        """That of the gamma value."""
        return self.base_dist.concentration

    @property
    def rate(self) -> Var:
        """That of the gamma value, and so the scale of this one."""
        return self.base_dist.rate

    @property
    def mean(self) -> Var:
        return defined_where(self.concentration - 1, lambda excess: self.rate / excess, math.inf)

    @property
    def mode(self) -> Var:
        return self.rate / (self.concentration + 1)

    @property
    def variance(self) -> Var:
        return defined_where(
            self.concentration - 2, lambda excess: (self.rate / (excess + 1)).square() / excess, math.inf
        )

    def log_prob(self, value: Var) -> Var:
        value = self._checked(value)
        a, rate, x = self.concentration.double(), self.rate.double(), value.double()
        return rounded_to(
            result_dtype(self.rate, value),
            a,
            lambda: a * rate.log() - (a + 1) * x.log() - rate / x - a.lgamma(),
            lambda: gamma_log_density(a, rate, 1 / x) - 2 * x.log(),
        )

    def cdf(self, value: Var) -> Var:
        return _C.igammac(self.concentration, self.rate / self._checked(value))

    def entropy(self) -> Var:
        a, rate = self.concentration.double(), self.rate.double()
        entropy = gamma_entropy(a) + 2 * (digamma_rest(a) - a.log()) + rate.log()
        return entropy.to(result_dtype(self.concentration, self.rate))
