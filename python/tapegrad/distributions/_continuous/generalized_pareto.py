"""The generalized Pareto distribution."""

import math
from collections.abc import Sequence
from typing import ClassVar

from ... import _C
from ..._C import Var
from .. import constraints
from .._math import (
    as_var,
    defined_where,
    expm1_ratio,
    float_dtype,
    log1p_ratio,
    log_one_minus_exp,
    open_uniform,
    patched,
    weighted,
)
from ..distribution import Distribution
from ..utils import broadcast_all

__all__ = ["GeneralizedPareto"]


class GeneralizedPareto(Distribution):
    """Of excesses over `loc`: z = (value - loc) / scale is passed with probability (1 + c z)^(-1 / c).

    The `concentration` c may have any sign. At 0 the distribution is exponential.
    """

    arg_constraints: ClassVar = {
        "loc": constraints.real,
        "scale": constraints.positive,
        "concentration": constraints.real,
    }
    has_rsample = True

    def __init__(
        self,
        loc: Var | float,
        scale: Var | float,
        concentration: Var | float,
        validate_args: bool | None = None,
    ) -> None:
        self.loc, self.scale, self.concentration = broadcast_all(loc, scale, concentration)
        super().__init__(self.loc.shape, validate_args=validate_args)

    @constraints.dependent_property
    def support(self) -> constraints.Constraint:
        return constraints.interval(self.loc, self._end)

    @property
    def _end(self) -> Var:
        return self.loc + defined_where(-self.concentration, lambda c: self.scale / c, math.inf)

    @property
    def mean(self) -> Var:
        return self.loc + defined_where(1 - self.concentration, lambda rest: self.scale / rest, math.nan)

    @property
    def mode(self) -> Var:
        return _C.where(self.concentration < -1, self._end, self.loc)

    @property
    def variance(self) -> Var:
        return defined_where(
            1 - 2 * self.concentration, lambda rest: (2 * self.scale / (1 + rest)).square() / rest, math.nan
        )

    def rsample(self, sample_shape: Sequence[int] = ()) -> Var:
        noise = open_uniform(self._extended_shape(sample_shape), self.loc.device)
        return self.icdf(noise).to(float_dtype(self.loc)).clamp(max=self._end)

    def log_survival_function(self, value: Var) -> Var:
        """log(1 - cdf(value)), accurate far in the tail."""
        z = ((self._checked(value) - self.loc) / self.scale).clamp(min=0)
        return -z * log1p_ratio((self.concentration * z).clamp(min=-1))

    def log_prob(self, value: Var) -> Var:
        density = weighted(1 + self.concentration, self.log_survival_function(value)) - self.scale.log()
        return density.masked_fill((value < self.loc) | (value > self._end), -math.inf)

    def log_cdf(self, value: Var) -> Var:
        """log(cdf(value)), accurate in both tails."""
        return log_one_minus_exp(self.log_survival_function(value))

    def cdf(self, value: Var) -> Var:
        return -self.log_survival_function(value).expm1()

    def icdf(self, value: Var) -> Var:
        value = as_var(value)
        is_end = value == 1
        wait = -(-value.masked_fill(is_end, 0)).log1p()
        quantile = self.loc + self.scale * wait * expm1_ratio(self.concentration * wait)
        return patched(quantile, is_end, lambda: self._end)

    def entropy(self) -> Var:
        return self.scale.log() + self.concentration + 1
