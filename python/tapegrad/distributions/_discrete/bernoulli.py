"""The Bernoulli distribution."""

import math
from collections.abc import Sequence
from typing import ClassVar

from ... import _C
from ..._C import Var
from ..._types import Size
from .. import constraints
from .._math import float_dtype, is_nowhere, log_chance, patched, softplus, weighted
from .._stirling import MANY, log_mass_of_many
from ..exp_family import ExponentialFamily
from ..utils import broadcast_all, lazy_property, logits_to_probs, probs_to_logits

__all__ = ["Bernoulli"]


class Bernoulli(ExponentialFamily):
    """1 with probability `probs`, or with log-odds `logits`, and otherwise 0.

        log_prob(x) = x * log(probs) + (1 - x) * log(1 - probs),   where probs = sigmoid(logits)

    Give one of the two. Samples are floats, in the parameter's shape.

    >>> coin = tapegrad.distributions.Bernoulli(probs=0.75)
    >>> coin.log_prob(tapegrad.tensor([1.0, 0.0])).exp()
    tensor([0.7500, 0.2500])
    """

    _mean_carrier_measure = 0
    arg_constraints: ClassVar = {"probs": constraints.unit_interval, "logits": constraints.real}
    support = constraints.boolean
    has_enumerate_support = True

    def __init__(
        self,
        probs: Var | float | None = None,
        logits: Var | float | None = None,
        validate_args: bool | None = None,
    ) -> None:
        given = [value for value in (probs, logits) if value is not None]
        if len(given) != 1:
            raise ValueError("Bernoulli: give either probs or logits, but not both")
        (parameter,) = broadcast_all(*given)
        self._has_logits = probs is None
        setattr(self, "logits" if self._has_logits else "probs", parameter.to(float_dtype(parameter)))
        super().__init__(parameter.shape, validate_args=validate_args)

    @lazy_property
    def logits(self) -> Var:
        """log(probs / (1 - probs))"""
        return probs_to_logits(self.probs, is_binary=True)

    @lazy_property
    def probs(self) -> Var:
        """The probability of 1."""
        return logits_to_probs(self.logits, is_binary=True)

    @property
    def param_shape(self) -> Size:
        """The shape of `probs`."""
        return self._batch_shape

    def _masses(self) -> tuple[Var, Var]:
        """The probabilities of 1 and of 0, neither by a difference that cancels."""
        return self.probs, (-self.logits).sigmoid() if self._has_logits else 1 - self.probs

    def _log_masses(self) -> tuple[Var, Var]:
        if self._has_logits:
            return _C._nn_logsigmoid(self.logits), _C._nn_logsigmoid(-self.logits)
        is_sure = self.probs == 1
        if is_nowhere(is_sure):
            return log_chance(self.probs), (-self.probs).log1p()
        return log_chance(self.probs), (-self.probs).masked_fill(is_sure, 0).log1p().masked_fill(
            is_sure, -math.inf
        )

    def _widened(self) -> "Bernoulli":
        """In float64, for formulas that multiply its logarithms by a large count."""
        if self._has_logits:
            return Bernoulli(logits=self.logits.double(), validate_args=False)
        return Bernoulli(self.probs.double(), validate_args=False)

    def _log_mass_of_counts(self, ones: Var, zeros: Var) -> Var:
        """Of so many ones and zeros in any order, all in float64."""
        trial, total = self._widened(), ones + zeros
        log_one, log_zero = trial._log_masses()
        orders = (total + 1).lgamma() - (ones + 1).lgamma() - (zeros + 1).lgamma()

        def of_many() -> Var:
            pairs = _C.broadcast_tensors(ones, zeros), trial._masses(), (log_one, log_zero)
            return log_mass_of_many(*(_C.stack(pair, -1) for pair in pairs))

        return patched(orders + (weighted(ones, log_one) + weighted(zeros, log_zero)), total > MANY, of_many)

    @property
    def mean(self) -> Var:
        return self.probs

    @property
    def mode(self) -> Var:
        return (self.probs > 0.5).to(self.probs.dtype).masked_fill(self.probs == 0.5, math.nan)

    @property
    def variance(self) -> Var:
        one, zero = self._masses()
        return one * zero

    def sample(self, sample_shape: Sequence[int] = ()) -> Var:
        return _C.bernoulli(self.probs.detach().expand(self._extended_shape(sample_shape)))

    def log_prob(self, value: Var) -> Var:
        log_one, log_zero = self._log_masses()
        weight = self._checked(value).to(log_one.dtype)
        return weighted(weight, log_one) + weighted(1 - weight, log_zero)

    def entropy(self) -> Var:
        if self._has_logits:
            # The log-odds of the rarer outcome. Unlike `abs`, they have a slope at 0.
            odds = self.logits * _C.copysign(self.logits.new_ones(()), -self.logits.detach())
            return softplus(odds) - weighted(odds.sigmoid(), odds)
        (one, zero), (log_one, log_zero) = self._masses(), self._log_masses()
        return -weighted(one, log_one) - weighted(zero, log_zero)

    def enumerate_support(self, expand: bool = True) -> Var:
        return self._enumerated(_C.arange(2, dtype=self.probs.dtype, device=self.probs.device), expand)

    @property
    def _natural_params(self) -> tuple[Var, ...]:
        return (self.logits,)

    def _log_normalizer(self, *natural_params: Var) -> Var:
        (x,) = natural_params
        return softplus(x)
