"""The half-normal distribution."""

import math
from collections.abc import Sequence
from typing import ClassVar

from ... import _C
from ..._C import Var
from .. import constraints
from .._math import as_var
from ..distribution import Distribution
from .normal import Normal

__all__ = ["HalfNormal"]


class HalfNormal(Distribution):
    """The magnitude of a normal value with mean 0 and standard deviation `scale`."""

    arg_constraints: ClassVar = {"scale": constraints.positive}
    support = constraints.nonnegative
    has_rsample = True

    def __init__(self, scale: Var | float, validate_args: bool | None = None) -> None:
        self.base_dist = Normal(0, scale, validate_args=False)
        super().__init__(self.base_dist.batch_shape, validate_args=validate_args)

    @property
    def scale(self) -> Var:
        """The standard deviation of the normal value."""
        return self.base_dist.scale

    @property
    def mean(self) -> Var:
        return self.scale * math.sqrt(2 / math.pi)

    @property
    def mode(self) -> Var:
        return _C.zeros_like(self.scale)

    @property
    def variance(self) -> Var:
        return self.scale.square() * (1 - 2 / math.pi)

    def rsample(self, sample_shape: Sequence[int] = ()) -> Var:
        return self.base_dist.rsample(sample_shape).abs()

    def log_prob(self, value: Var) -> Var:
        value = self._checked(value)
        return (self.base_dist.log_prob(value) + math.log(2)).masked_fill(value < 0, -math.inf)

    def cdf(self, value: Var) -> Var:
        return (self._checked(value).clamp(min=0) / (self.scale * math.sqrt(2))).erf()

    def icdf(self, value: Var) -> Var:
        return as_var(value).erfinv() * self.scale * math.sqrt(2)

    def entropy(self) -> Var:
        return self.base_dist.entropy() - math.log(2)
