"""The multinomial distribution."""

import math
from collections.abc import Sequence
from typing import ClassVar

from ... import _C
from ..._C import Var
from .. import constraints
from .._math import FLOAT64, weighted
from .._stirling import multinomial_log_mass
from ._trials import OverTrials
from .bernoulli import Bernoulli
from .categorical import Categorical
from .poisson import Poisson

__all__ = ["Multinomial"]

_DRAWS_AT_ONCE = 1 << 20


class Multinomial(OverTrials):
    """How often each category comes up in `total_count` draws. `log_prob` takes the total from its value."""

    arg_constraints: ClassVar = Categorical.arg_constraints
    _trial: Categorical

    def __init__(
        self,
        total_count: int = 1,
        probs: Var | None = None,
        logits: Var | None = None,
        validate_args: bool | None = None,
    ) -> None:
        if not isinstance(total_count, int):
            raise NotImplementedError(f"Multinomial: total_count must be one int, not {total_count!r}")
        self.total_count, self._trial = total_count, Categorical(probs, logits, validate_args)
        super().__init__(self._trial.batch_shape, self.param_shape[-1:], validate_args)

    @constraints.dependent_property(is_discrete=True, event_dim=1)
    def support(self) -> constraints.Constraint:
        return constraints.multinomial(self.total_count)

    @property
    def mean(self) -> Var:
        return self.total_count * self.probs

    @property
    def variance(self) -> Var:
        return self.mean * (1 - self.probs)

    def sample(self, sample_shape: Sequence[int] = ()) -> Var:
        counts = self.probs.new_zeros(self._extended_shape(sample_shape), dtype=FLOAT64)
        most = max(_DRAWS_AT_ONCE // max(math.prod(counts.shape[:-1]), 1), counts.shape[-1])
        for done in range(0, self.total_count, most):
            draws = self._trial.sample((min(most, self.total_count - done), *sample_shape)).movedim(0, -1)
            counts = counts.scatter_add(-1, draws, counts.new_ones(()).expand(draws.shape))
        return counts.to(self.probs.dtype)

    def log_prob(self, value: Var) -> Var:
        trial = self._trial._widened()
        counts = self._checked(value).double()
        return multinomial_log_mass(counts, trial.probs, trial._log_masses()).to(self.probs.dtype)

    def entropy(self) -> Var:
        """Independent Poisson counts with the same means, given that they have this total, are this distribution.

        So this is the mean of -log p for those, in which each count is binomial, less that of their total.
        """
        chances = self._trial._widened().probs
        counts = _C.arange(self.total_count + 1, dtype=FLOAT64, device=chances.device)
        counts = counts.view(-1, *(1,) * chances.ndim)
        masses = (
            Bernoulli(chances, validate_args=False)
            ._log_mass_of_counts(counts, self.total_count - counts)
            .exp()
        )
        surprises = weighted(masses, -Poisson(self.total_count * chances, False).log_prob(counts))
        total = chances.new_full((), self.total_count)
        return (surprises.sum((0, -1)) + Poisson(total, False).log_prob(total)).to(self.probs.dtype)
