"""The Gumbel distribution."""

import math
from collections.abc import Sequence
from typing import ClassVar

from .. import _C
from .._C import Var
from . import constraints
from ._math import (
    EULER_GAMMA,
    float_dtype,
    open_uniform,
)
from .distribution import Distribution
from .utils import broadcast_all


class Gumbel(Distribution):
    """The distribution of maxima, whose cdf is exp(-exp(-(value - loc) / scale))."""

    arg_constraints: ClassVar = {"loc": constraints.real, "scale": constraints.positive}
    support = constraints.real
    has_rsample = True

    def __init__(self, loc: Var | float, scale: Var | float, validate_args: bool | None = None) -> None:
        self.loc, self.scale = broadcast_all(loc, scale)
        super().__init__(self.loc.shape, validate_args=validate_args)

    @property
    def mean(self) -> Var:
        return self.loc + self.scale * EULER_GAMMA

    @property
    def mode(self) -> Var:
        return self.loc

    @property
    def stddev(self) -> Var:
        return math.pi / math.sqrt(6) * self.scale

    @property
    def variance(self) -> Var:
        return self.stddev.square()

    def rsample(self, sample_shape: Sequence[int] = ()) -> Var:
        noise = (-open_uniform(self._extended_shape(sample_shape)).log()).log()
        return self.loc - self.scale * noise.to(float_dtype(self.loc))

    def log_prob(self, value: Var) -> Var:
        z = (self._checked(value) - self.loc) / self.scale
        return -z - (-z).exp() - self.scale.log()

    def cdf(self, value: Var) -> Var:
        z = (self._checked(value) - self.loc) / self.scale
        return (-(-z).clamp(max=10).exp()).exp()  # it is 0 by then, and an overflow would spoil the gradient

    def icdf(self, value: Var) -> Var:
        return self.loc - self.scale * (-_C.as_tensor(value).log()).log()

    def entropy(self) -> Var:
        return self.scale.log() + (1 + EULER_GAMMA)
