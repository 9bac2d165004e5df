"""The Laplace distribution."""

import math
from collections.abc import Sequence

from ... import _C
from ..._C import Var
from .._math import as_var, open_uniform
from ._location_scale import LocationScale

__all__ = ["Laplace"]


class Laplace(LocationScale):
    """A density that falls as exp(-|value - loc| / scale)."""

    @property
    def mean(self) -> Var:
        return self.loc

    @property
    def stddev(self) -> Var:
        return math.sqrt(2) * self.scale

    @property
    def variance(self) -> Var:
        return 2 * self.scale.square()

    def rsample(self, sample_shape: Sequence[int] = ()) -> Var:
        noise = _standard_quantile(open_uniform(self._extended_shape(sample_shape), self.loc.device))
        return self._from_noise(noise)

    def log_prob(self, value: Var) -> Var:
        return -(2 * self.scale).log() - self._standardized(value).abs()

    def cdf(self, value: Var) -> Var:
        z = self._standardized(value)
        tail = 0.5 * _C.where(z < 0, z, -z).exp()
        return _C.where(z < 0, tail, 1 - tail)

    def icdf(self, value: Var) -> Var:
        return self.loc + self.scale * _standard_quantile(as_var(value))

    def entropy(self) -> Var:
        return 1 + (2 * self.scale).log()


def _standard_quantile(p: Var) -> Var:
    lower = (2 * _C.where(p < 0.5, p, 1 - p)).log()
    return _C.where(p < 0.5, lower, -lower)
