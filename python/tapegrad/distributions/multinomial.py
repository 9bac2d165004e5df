"""The multinomial distribution."""

import math
from collections.abc import Sequence
from typing import ClassVar

from .._C import Var
from . import constraints
from ._math import FLOAT64, weighted
from ._trials import OverTrials
from .binomial import Binomial
from .categorical import Categorical

__all__ = ["Multinomial"]


class Multinomial(OverTrials):
    """How often each category comes up in `total_count` draws. `log_prob` takes the total from its value."""

    arg_constraints: ClassVar = Categorical.arg_constraints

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
        draws = self._trial.sample((self.total_count, *sample_shape)).movedim(0, -1)
        return counts.scatter_add(-1, draws, counts.new_ones(()).expand(draws.shape)).to(self.probs.dtype)

    def log_prob(self, value: Var) -> Var:
        counts = self._checked(value).double()  # the terms are large, and cancel
        terms = weighted(counts, self.logits) - (counts + 1).lgamma()
        return ((counts.sum(-1) + 1).lgamma() + terms.sum(-1)).to(self.logits.dtype)

    def entropy(self) -> Var:
        """Minus the mean of `log_prob`, in which each count by itself is binomial."""
        each = Binomial(self.total_count, self.probs, validate_args=False)
        counts = each.enumerate_support(expand=False)
        log_factorials = (each.log_prob(counts).exp() * (counts + 1).lgamma()).sum((0, -1))
        return self.total_count * self._trial.entropy() - math.lgamma(self.total_count + 1) + log_factorials
