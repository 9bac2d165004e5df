"""The Poisson distribution."""

from collections.abc import Sequence
from typing import ClassVar

from ... import _C
from ..._C import Var
from .. import constraints
from .._math import float_dtype, patched
from .._stirling import MANY, gamma_log_density
from ..exp_family import ExponentialFamily
from ..utils import broadcast_all

__all__ = ["Poisson"]


class Poisson(ExponentialFamily):
    """The number of independent events that come at this `rate`."""

    arg_constraints: ClassVar = {"rate": constraints.nonnegative}
    support = constraints.nonnegative_integer

    def __init__(self, rate: Var | float, validate_args: bool | None = None) -> None:
        (rate,) = broadcast_all(rate)
        self.rate = rate.to(float_dtype(rate))
        super().__init__(rate.shape, validate_args=validate_args)

    @property
    def mean(self) -> Var:
        return self.rate

    @property
    def mode(self) -> Var:
        return self.rate.floor()

    @property
    def variance(self) -> Var:
        return self.rate

    def sample(self, sample_shape: Sequence[int] = ()) -> Var:
        return _C.poisson(self.rate.detach().expand(self._extended_shape(sample_shape)))

    def log_prob(self, value: Var) -> Var:
        count, rate = self._checked(value).double(), self.rate.double()
        plain = _C.xlogy(count, rate) - rate - (count + 1).lgamma()
        return patched(plain, count > MANY, lambda: gamma_log_density(count + 1, 1, rate)).to(self.rate.dtype)

    @property
    def _natural_params(self) -> tuple[Var, ...]:
        return (self.rate.log(),)

    def _log_normalizer(self, *natural_params: Var) -> Var:
        (x,) = natural_params
        return x.exp()
