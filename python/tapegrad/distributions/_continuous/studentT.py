"""Student's t distribution."""

import math
from collections.abc import Sequence
from typing import ClassVar

from ... import _C
from ..._C import Var
from .. import constraints
from .._math import float_dtype, log_gamma_sample
from .._stirling import digamma_rest, log_rising, rounded_to
from ..distribution import Distribution
from ..utils import broadcast_all

__all__ = ["StudentT"]


class StudentT(Distribution):
    """A normal distribution with heavy tails, which thin as the degrees of freedom `df` grow."""

    arg_constraints: ClassVar = {
        "df": constraints.positive,
        "loc": constraints.real,
        "scale": constraints.positive,
    }
    support = constraints.real
    has_rsample = True

    def __init__(
        self,
        df: Var | float,
        loc: Var | float = 0.0,
        scale: Var | float = 1.0,
        validate_args: bool | None = None,
    ) -> None:
        self.df, self.loc, self.scale = broadcast_all(df, loc, scale)
        super().__init__(self.df.shape, validate_args=validate_args)

    @property
    def mean(self) -> Var:
        return self.loc.masked_fill(self.df <= 1, math.nan)

    @property
    def mode(self) -> Var:
        return self.loc

    @property
    def variance(self) -> Var:
        finite = self.scale.square() * self.df / (self.df - 2).masked_fill(self.df <= 2, 1)
        return finite.masked_fill(self.df <= 2, math.inf).masked_fill(self.df <= 1, math.nan)

    def rsample(self, sample_shape: Sequence[int] = ()) -> Var:
        shape = self._extended_shape(sample_shape)
        spread = (0.5 * ((self.df / 2).log() - log_gamma_sample(self.df / 2, shape))).exp()
        return self.loc + self.scale * (spread * _C.randn(shape, device=spread.device)).to(
            float_dtype(self.loc)
        )

    @property
    def _log_normalizer(self) -> Var:
        half = self.df.double() / 2
        root = 0.5 * (2 * math.pi * half).log()
        return self.scale.log() + rounded_to(
            float_dtype(self.df),
            half,
            lambda: root + half.lgamma() - (half + 0.5).lgamma(),
            lambda: root - log_rising(half, 0.5),
        )

    def log_prob(self, value: Var) -> Var:
        z = (self._checked(value) - self.loc) / self.scale
        return -0.5 * (self.df + 1) * (z.square() / self.df).log1p() - self._log_normalizer

    def entropy(self) -> Var:
        half = self.df.double() / 2
        digamma_step = (0.5 / half).log1p() + digamma_rest(half) - digamma_rest(half + 0.5)
        return self._log_normalizer + ((half + 0.5) * digamma_step).to(float_dtype(self.df))
