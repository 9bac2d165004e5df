"""The Gumbel distribution."""

import math
from collections.abc import Sequence

from ..._C import Var
from .._math import EULER_GAMMA, as_var, open_uniform
from ._location_scale import LocationScale

__all__ = ["Gumbel"]


class Gumbel(LocationScale):
    """The distribution of maxima, whose cdf is exp(-exp(-(value - loc) / scale))."""

    @property
    def mean(self) -> Var:
        return self.loc + self.scale * EULER_GAMMA

    @property
    def stddev(self) -> Var:
        return math.pi / math.sqrt(6) * self.scale

    @property
    def variance(self) -> Var:
        return self.stddev.square()

    def rsample(self, sample_shape: Sequence[int] = ()) -> Var:
        noise = (-open_uniform(self._extended_shape(sample_shape), self.loc.device).log()).log()
        return self._from_noise(-noise)

    def log_prob(self, value: Var) -> Var:
        z = self._standardized(value)
        return -z - (-z).exp() - self.scale.log()

    def cdf(self, value: Var) -> Var:
        z = self._standardized(value)
        return (-(-z).clamp(max=10).exp()).exp()  # it is 0 by then, and an overflow would spoil the gradient

    def icdf(self, value: Var) -> Var:
        return self.loc - self.scale * (-as_var(value).log()).log()

    def entropy(self) -> Var:
        return self.scale.log() + (1 + EULER_GAMMA)
