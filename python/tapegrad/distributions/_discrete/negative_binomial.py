"""The negative binomial distribution."""

from collections.abc import Sequence
from typing import ClassVar

from ... import _C
from ..._C import Var
from .. import constraints
from .._math import log_gamma_sample
from ..utils import broadcast_all
from ._trials import OverTrials
from .bernoulli import Bernoulli

__all__ = ["NegativeBinomial"]


class NegativeBinomial(OverTrials):
    """The number of ones that a `Bernoulli` gives before `total_count` zeros. That count need not be whole."""

    arg_constraints: ClassVar = {
        "total_count": constraints.nonnegative,
        "probs": constraints.half_open_interval(0.0, 1.0),
        "logits": constraints.real,
    }
    support = constraints.nonnegative_integer
    _trial: Bernoulli

    def __init__(
        self,
        total_count: Var | float,
        probs: Var | float | None = None,
        logits: Var | float | None = None,
        validate_args: bool | None = None,
    ) -> None:
        given = [value for value in (probs, logits) if value is not None]
        if len(given) != 1:
            raise ValueError("NegativeBinomial: give either probs or logits, but not both")
        count, parameter = broadcast_all(total_count, *given)
        self._trial = Bernoulli(
            None if probs is None else parameter, parameter if probs is None else None, validate_args
        )
        self.total_count = count.to((self.logits if probs is None else self.probs).dtype)
        super().__init__(parameter.shape, validate_args=validate_args)
        if self._validate_args and probs is not None:
            self._require("the parameter probs", self.probs, self.arg_constraints["probs"])

    @property
    def _odds(self) -> Var:
        one, zero = self._trial._masses()
        return one / zero

    @property
    def mean(self) -> Var:
        return self.total_count * self._odds

    @property
    def mode(self) -> Var:
        return ((self.total_count - 1) * self._odds).floor().clamp(min=0)

    @property
    def variance(self) -> Var:
        return self.mean / self._trial._masses()[1]

    def sample(self, sample_shape: Sequence[int] = ()) -> Var:
        """A Poisson count whose rate is a gamma value."""
        count = self.total_count.detach().double().clamp(min=1e-300)
        rate = log_gamma_sample(count, self._extended_shape(sample_shape)).exp() * self._odds.detach()
        return _C.poisson(rate).to(self.total_count.dtype)

    def log_prob(self, value: Var) -> Var:
        """The mass of these ones and zeros in any order, times the chance that a zero comes last."""
        ones, zeros = self._checked(value).double(), self.total_count.double()
        in_any_order = self._trial._log_mass_of_counts(ones, zeros)
        last = (ones / zeros.masked_fill((ones == 0) & (zeros == 0), 1)).log1p()
        return (in_any_order - last).to(self.total_count.dtype)
