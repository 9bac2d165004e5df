"""The Cauchy distribution."""

import math
from collections.abc import Sequence

from ... import _C
from ..._C import Var
from .._math import as_var, open_uniform
from ._location_scale import LocationScale

__all__ = ["Cauchy"]


class Cauchy(LocationScale):
    """A density that falls as 1 / (1 + ((value - loc) / scale)^2). It has no mean."""

    @property
    def mean(self) -> Var:
        return _C.full_like(self.loc, math.nan)

    @property
    def variance(self) -> Var:
        return _C.full_like(self.loc, math.inf)

    def rsample(self, sample_shape: Sequence[int] = ()) -> Var:
        noise = (math.pi * (open_uniform(self._extended_shape(sample_shape), self.loc.device) - 0.5)).tan()
        return self._from_noise(noise)

    def log_prob(self, value: Var) -> Var:
        return (self.scale / math.pi).log() - 2 * _C.hypot(self._checked(value) - self.loc, self.scale).log()

    def cdf(self, value: Var) -> Var:
        return _C.atan2(self.scale, self.loc - self._checked(value)) / math.pi

    def icdf(self, value: Var) -> Var:
        return self.loc + self.scale * (math.pi * (as_var(value) - 0.5)).tan()

    def entropy(self) -> Var:
        return (4 * math.pi * self.scale).log()
