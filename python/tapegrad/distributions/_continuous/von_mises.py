"""The von Mises distribution."""

import math
from collections.abc import Sequence
from typing import ClassVar

from ... import _C, special
from ..._C import Var
from .. import constraints
from .._math import float_dtype, polynomial
from ..distribution import Distribution
from ..utils import broadcast_all

__all__ = ["VonMises"]


class VonMises(Distribution):
    """Over angles, with a density proportional to exp(concentration cos(value - loc)). Samples are in [-pi, pi]."""

    arg_constraints: ClassVar = {"loc": constraints.real, "concentration": constraints.positive}
    support = constraints.real

    def __init__(
        self, loc: Var | float, concentration: Var | float, validate_args: bool | None = None
    ) -> None:
        self.loc, self.concentration = broadcast_all(loc, concentration)
        super().__init__(self.loc.shape, validate_args=validate_args)

    @property
    def mean(self) -> Var:
        """The circular mean."""
        return self.loc

    @property
    def mode(self) -> Var:
        return self.loc

    @property
    def variance(self) -> Var:
        """The circular variance: 1 less the mean of cos(value - loc)."""
        k = self.concentration.double()
        series = polynomial(1 / k.clamp(min=1e3), 0, 1 / 2, 1 / 8, 1 / 8, 25 / 128, 13 / 32)
        return _C.where(k > 1e3, series, 1 - special.i1e(k) / special.i0e(k)).to(float_dtype(self.loc))

    @property
    def _log_peak(self) -> Var:
        return -(2 * math.pi * special.i0e(self.concentration.double())).log().to(float_dtype(self.loc))

    def sample(self, sample_shape: Sequence[int] = ()) -> Var:
        angle = self.loc.detach() + _C._von_mises_sample(
            self.concentration.expand(self._extended_shape(sample_shape))
        )
        return (angle - 2 * math.pi * (angle / (2 * math.pi)).round()).to(float_dtype(self.loc))

    def log_prob(self, value: Var) -> Var:
        return (
            self._log_peak - 2 * self.concentration * ((self._checked(value) - self.loc) / 2).sin().square()
        )

    def entropy(self) -> Var:
        return self.concentration * self.variance - self._log_peak
