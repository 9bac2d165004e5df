"""The Laplace distribution."""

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


class Laplace(Distribution):
    """A density that falls as exp(-|value - loc| / scale)."""

    arg_constraints: ClassVar = {"loc": constraints.real, "scale": constraints.positive}
    support = constraints.real
    has_rsample = True

    def __init__(self, loc: Var | float, scale: Var | float, validate_args: bool | None = None) -> None:
        self.loc, self.scale = broadcast_all(loc, scale)
        super().__init__(self.loc.shape, validate_args=validate_args)

    @property
    def mean(self) -> Var:
        return self.loc

    @property
    def mode(self) -> Var:
        return self.loc

    @property
    def stddev(self) -> Var:
        return math.sqrt(2) * self.scale

    @property
    def variance(self) -> Var:
        return 2 * self.scale.square()

    def rsample(self, sample_shape: Sequence[int] = ()) -> Var:
        noise = _standard_quantile(open_uniform(self._extended_shape(sample_shape)))
        return self.loc + self.scale * noise.to(float_dtype(self.loc))

    def log_prob(self, value: Var) -> Var:
        return -(2 * self.scale).log() - (self._checked(value) - self.loc).abs() / self.scale

    def cdf(self, value: Var) -> Var:
        z = (self._checked(value) - self.loc) / self.scale
        tail = 0.5 * _C.where(z < 0, z, -z).exp()
        return _C.where(z < 0, tail, 1 - tail)

    def icdf(self, value: Var) -> Var:
        return self.loc + self.scale * _standard_quantile(_C.as_tensor(value))

    def entropy(self) -> Var:
        return 1 + (2 * self.scale).log()


def _standard_quantile(p: Var) -> Var:
    lower = (2 * _C.where(p < 0.5, p, 1 - p)).log()
    return _C.where(p < 0.5, lower, -lower)
