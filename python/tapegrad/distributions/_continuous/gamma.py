"""The gamma distribution."""

from collections.abc import Sequence
from typing import ClassVar

from ... import _C
from ..._C import Var
from ..._limits import finfo
from .. import constraints
from .._math import float_dtype, log_gamma_sample, result_dtype
from .._stirling import gamma_entropy, gamma_log_density, rounded_to
from ..exp_family import ExponentialFamily
from ..utils import broadcast_all

__all__ = ["Gamma"]


class Gamma(ExponentialFamily):
    """A density proportional to value^(concentration - 1) exp(-rate value)."""

    _mean_carrier_measure = 0
    arg_constraints: ClassVar = {"concentration": constraints.positive, "rate": constraints.positive}
    support = constraints.nonnegative
    has_rsample = True

    def __init__(
        self, concentration: Var | float, rate: Var | float, validate_args: bool | None = None
    ) -> None:
        self.concentration, self.rate = broadcast_all(concentration, rate)
        super().__init__(self.concentration.shape, validate_args=validate_args)

    @property
    def mean(self) -> Var:
        return self.concentration / self.rate

    @property
    def mode(self) -> Var:
        return ((self.concentration - 1) / self.rate).clamp(min=0)

    @property
    def variance(self) -> Var:
        return self.concentration / self.rate.square()

    def rsample(self, sample_shape: Sequence[int] = ()) -> Var:
        dtype = float_dtype(self.concentration)
        value = log_gamma_sample(self.concentration, self._extended_shape(sample_shape)).exp() / self.rate
        return value.to(dtype).clamp(min=finfo(dtype).tiny)

    def log_prob(self, value: Var) -> Var:
        value = self._checked(value)
        a, rate, x = self.concentration.double(), self.rate.double(), value.double()
        return rounded_to(
            result_dtype(self.concentration, value),
            a,
            lambda: _C.xlogy(a - 1, x).addcmul(a, rate.log()) - a.lgamma().addcmul(rate, x),
            lambda: gamma_log_density(a, rate, x),
        )

    def cdf(self, value: Var) -> Var:
        return _C.igamma(self.concentration, self.rate * self._checked(value))

    def entropy(self) -> Var:
        entropy = gamma_entropy(self.concentration.double()) - self.rate.double().log()
        return entropy.to(result_dtype(self.concentration, self.rate))

    @property
    def _natural_params(self) -> tuple[Var, ...]:
        return self.concentration - 1, -self.rate

    def _log_normalizer(self, *natural_params: Var) -> Var:
        x, y = natural_params
        return (x + 1).lgamma() - (x + 1) * (-y).log()
