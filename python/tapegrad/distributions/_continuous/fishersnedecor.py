"""The F distribution."""

import math
from collections.abc import Sequence
from typing import ClassVar

from ..._C import Var
from ..._limits import finfo
from .. import constraints
from .._math import defined_where, float_dtype, log_gamma_sample, result_dtype
from .._stirling import dirichlet_log_density, pairs, plain_log_beta, rounded_to
from ..distribution import Distribution
from ..utils import broadcast_all

__all__ = ["FisherSnedecor"]


class FisherSnedecor(Distribution):
    """The ratio of two `Chi2` values, each divided by its degrees of freedom."""

    arg_constraints: ClassVar = {"df1": constraints.positive, "df2": constraints.positive}
    support = constraints.positive
    has_rsample = True

    def __init__(self, df1: Var | float, df2: Var | float, validate_args: bool | None = None) -> None:
        self.df1, self.df2 = broadcast_all(df1, df2)
        super().__init__(self.df1.shape, validate_args=validate_args)

    @property
    def mean(self) -> Var:
        return defined_where(self.df2 - 2, lambda excess: self.df2 / excess, math.nan)

    @property
    def mode(self) -> Var:
        return defined_where(
            self.df1 - 2, lambda excess: excess / self.df1 * self.df2 / (self.df2 + 2), math.nan
        )

    @property
    def variance(self) -> Var:
        def formula(excess: Var) -> Var:
            return 2 * (self.df2 / (excess + 2)).square() * (1 + (excess + 2) / self.df1) / excess

        return defined_where(self.df2 - 4, formula, math.nan)

    def rsample(self, sample_shape: Sequence[int] = ()) -> Var:
        shape, dtype = self._extended_shape(sample_shape), float_dtype(self.df1)
        ratio = (log_gamma_sample(self.df1 / 2, shape) - log_gamma_sample(self.df2 / 2, shape)).exp()
        return (ratio * self.df2 / self.df1).to(dtype).clamp(finfo(dtype).tiny, finfo(dtype).max)

    def log_prob(self, value: Var) -> Var:
        """df1 x / (df1 x + df2) is a beta value."""
        value = self._checked(value)
        a, b, x = self.df1.double() / 2, self.df2.double() / 2, value.double()
        weight, total = a * x, a + b

        def plain() -> Var:
            odds = weight / b
            return a * odds.log() - total * odds.log1p() - plain_log_beta(a, b) - x.log()

        def careful() -> Var:
            shares = pairs(weight / (weight + b), b / (weight + b))
            return dirichlet_log_density(pairs(a, b), shares) + shares.log().sum(-1) - x.log()

        return rounded_to(result_dtype(self.df1, value), total, plain, careful, as_good_up_to=20)
