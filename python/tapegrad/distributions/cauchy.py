"""The Cauchy distribution."""

import math
from collections.abc import Sequence
from typing import ClassVar

from .. import _C
from .._C import Var
from . import constraints
from ._math import (
    float_dtype,
    open_uniform,
)
from .distribution import Distribution
from .utils import broadcast_all


class Cauchy(Distribution):
    """A density that falls as 1 / (1 + ((value - loc) / scale)^2). It has no mean."""

    arg_constraints: ClassVar = {"loc": constraints.real, "scale": constraints.positive}
    support = constraints.real
    has_rsample = True

    def __init__(self, loc: Var | float, scale: Var | float, validate_args: bool | None = None) -> None:
        self.loc, self.scale = broadcast_all(loc, scale)
        super().__init__(self.loc.shape, validate_args=validate_args)

    @property
    def mean(self) -> Var:
        return _C.full_like(self.loc, math.nan)

    @property
    def mode(self) -> Var:
        return self.loc

    @property
    def variance(self) -> Var:
        return _C.full_like(self.loc, math.inf)

    def rsample(self, sample_shape: Sequence[int] = ()) -> Var:
        noise = (math.pi * (open_uniform(self._extended_shape(sample_shape)) - 0.5)).tan()
        return self.loc + self.scale * noise.to(float_dtype(self.loc))

    def log_prob(self, value: Var) -> Var:
        return (self.scale / math.pi).log() - 2 * _C.hypot(self._checked(value) - self.loc, self.scale).log()

    def cdf(self, value: Var) -> Var:
        return _C.atan2(self.scale, self.loc - self._checked(value)) / math.pi

    def icdf(self, value: Var) -> Var:
        return self.loc + self.scale * (math.pi * (_C.as_tensor(value) - 0.5)).tan()

    def entropy(self) -> Var:
        return (4 * math.pi * self.scale).log()
