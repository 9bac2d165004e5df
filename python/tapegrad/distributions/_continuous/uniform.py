"""The uniform distribution."""

import math
from collections.abc import Sequence

from ... import _C
from ..._C import Var
from .. import constraints
from .._math import float_dtype
from ..distribution import Distribution
from ..utils import broadcast_all

__all__ = ["Uniform"]


class Uniform(Distribution):
    """Even over [low, high)."""

    has_rsample = True

    def __init__(self, low: Var | float, high: Var | float, validate_args: bool | None = None) -> None:
        self.low, self.high = broadcast_all(low, high)
        super().__init__(self.low.shape, validate_args=validate_args)

    @property
    def arg_constraints(self) -> dict[str, constraints.Constraint]:
        return {"low": constraints.less_than(self.high), "high": constraints.greater_than(self.low)}

    @constraints.dependent_property
    def support(self) -> constraints.Constraint:
        return constraints.interval(self.low, self.high)

    @property
    def mean(self) -> Var:
        return self.low / 2 + self.high / 2

    @property
    def mode(self) -> Var:
        return self.high * math.nan

    @property
    def stddev(self) -> Var:
        return (self.high - self.low) / math.sqrt(12)

    @property
    def variance(self) -> Var:
        return (self.high - self.low).square() / 12

    def rsample(self, sample_shape: Sequence[int] = ()) -> Var:
        value = self.icdf(
            _C.rand(self._extended_shape(sample_shape), dtype=float_dtype(self.low), device=self.low.device)
        )
        # Rounding can reach `high`, where the density is 0.
        return _C.where(value < self.high, value, self.low)

    def log_prob(self, value: Var) -> Var:
        value = self._checked(value)
        return _C.where((self.low <= value) & (value < self.high), -self.entropy(), -math.inf)

    def cdf(self, value: Var) -> Var:
        return ((self._checked(value) - self.low) / (self.high - self.low)).clamp(0, 1)

    def icdf(self, value: Var) -> Var:
        return self.low + value * (self.high - self.low)

    def entropy(self) -> Var:
        return (self.high - self.low).log()
