"""The half-Cauchy distribution."""

import math
from typing import ClassVar

from ... import _C
from ..._C import Var
from .. import constraints
from .._math import as_var
from ..transformed_distribution import TransformedDistribution
from ..transforms import AbsTransform
from .cauchy import Cauchy

__all__ = ["HalfCauchy"]


class HalfCauchy(TransformedDistribution):
    """The magnitude of a Cauchy value around 0."""

    arg_constraints: ClassVar = {"scale": constraints.positive}
    support = constraints.nonnegative
    base_dist: Cauchy

    def __init__(self, scale: Var | float, validate_args: bool | None = None) -> None:
        super().__init__(Cauchy(0, scale, validate_args=False), AbsTransform(), validate_args)

    @property
    def scale(self) -> Var:
        """The median."""
        return self.base_dist.scale

    @property
    def mean(self) -> Var:
        return _C.full_like(self.scale, math.inf)

    @property
    def mode(self) -> Var:
        return _C.zeros_like(self.scale)

    @property
    def variance(self) -> Var:
        return self.mean

    def log_prob(self, value: Var) -> Var:
        value = self._checked(value)
        return (self.base_dist.log_prob(value) + math.log(2)).masked_fill(value < 0, -math.inf)

    def cdf(self, value: Var) -> Var:
        return _C.atan2(self._checked(value).clamp(min=0), self.scale) * (2 / math.pi)

    def icdf(self, value: Var) -> Var:
        value = as_var(value)
        return self.scale * (value * (math.pi / 2)).sin() / ((1 - value) * (math.pi / 2)).sin()

    def entropy(self) -> Var:
        return self.base_dist.entropy() - math.log(2)
