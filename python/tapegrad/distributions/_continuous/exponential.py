"""The exponential distribution."""

from collections.abc import Sequence
from typing import ClassVar

from ... import _C
from ..._C import Var
from .. import constraints
from .._math import as_var, float_dtype
from ..exp_family import ExponentialFamily
from ..utils import broadcast_all

__all__ = ["Exponential"]


class Exponential(ExponentialFamily):
    """The waiting time for an event that comes at `rate`."""

    _mean_carrier_measure = 0
    arg_constraints: ClassVar = {"rate": constraints.positive}
    support = constraints.nonnegative
    has_rsample = True

    def __init__(self, rate: Var | float, validate_args: bool | None = None) -> None:
        (self.rate,) = broadcast_all(rate)
        super().__init__(self.rate.shape, validate_args=validate_args)

    @property
    def mean(self) -> Var:
        return 1 / self.rate

    @property
    def mode(self) -> Var:
        return _C.zeros_like(self.rate)

    @property
    def stddev(self) -> Var:
        return 1 / self.rate

    @property
    def variance(self) -> Var:
        return 1 / self.rate.square()

    def rsample(self, sample_shape: Sequence[int] = ()) -> Var:
        return (
            self.rate.new_empty(
                self._extended_shape(sample_shape), dtype=float_dtype(self.rate)
            ).exponential_()
            / self.rate
        )

    def log_prob(self, value: Var) -> Var:
        return self.rate.log() - self.rate * self._checked(value)

    def cdf(self, value: Var) -> Var:
        return -(-self.rate * self._checked(value)).expm1()

    def icdf(self, value: Var) -> Var:
        return -(-as_var(value)).log1p() / self.rate

    def entropy(self) -> Var:
        return 1 - self.rate.log()

    @property
    def _natural_params(self) -> tuple[Var, ...]:
        return (-self.rate,)

    def _log_normalizer(self, *natural_params: Var) -> Var:
        (x,) = natural_params
        return -(-x).log()
