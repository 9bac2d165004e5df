"""The concrete distribution over the simplex, which relaxes a categorical one."""

import math
from collections.abc import Sequence
from typing import ClassVar

from ..._C import Var
from .. import constraints
from .._discrete._trials import OverTrials
from .._discrete.categorical import Categorical
from .._math import as_var, open_uniform

__all__ = ["ExpRelaxedCategorical", "RelaxedOneHotCategorical"]


class ExpRelaxedCategorical(OverTrials):
    """log_softmax((logits + Gumbel noise) / temperature)"""

    arg_constraints: ClassVar = Categorical.arg_constraints
    support: constraints.Constraint = constraints.real_vector
    has_rsample = True

    def __init__(
        self,
        temperature: Var | float,
        probs: Var | None = None,
        logits: Var | None = None,
        validate_args: bool | None = None,
    ) -> None:
        self.temperature, self._trial = temperature, Categorical(probs, logits, validate_args)
        super().__init__(self._trial.batch_shape, self.param_shape[-1:], validate_args)

    def rsample(self, sample_shape: Sequence[int] = ()) -> Var:
        noise = -(-open_uniform(self._extended_shape(sample_shape), self.logits.device).log()).log()
        return ((self.logits + noise.to(self.logits.dtype)) / self.temperature).log_softmax(-1)

    def _log_density(self, logarithms: Var) -> Var:
        """log (K - 1)! + (K - 1) log t + sum(log_softmax(logits - t x))"""
        scores, count = (self.logits - logarithms * self.temperature).log_softmax(-1), self._event_shape[0]
        log_temperature = as_var(self.temperature, scores.dtype).log()
        return math.lgamma(count) + (count - 1) * log_temperature + scores.sum(-1)

    def log_prob(self, value: Var) -> Var:
        return self._log_density(self._checked(value))


class RelaxedOneHotCategorical(ExpRelaxedCategorical):
    """The exponential of an `ExpRelaxedCategorical`. It nears a one-hot vector as the temperature falls to 0."""

    support = constraints.simplex

    def rsample(self, sample_shape: Sequence[int] = ()) -> Var:
        return super().rsample(sample_shape).exp()

    def log_prob(self, value: Var) -> Var:
        logarithms = self._checked(value).log()
        return self._log_density(logarithms) - logarithms.sum(-1)
