"""The concrete distribution over (0, 1), which relaxes a Bernoulli one."""

from collections.abc import Sequence
from typing import ClassVar

from ..._C import Var
from .. import constraints
from .._discrete._trials import OverTrials
from .._discrete.bernoulli import Bernoulli
from .._math import as_var, inside_unit_interval, open_uniform, softplus

__all__ = ["LogitRelaxedBernoulli", "RelaxedBernoulli"]


class LogitRelaxedBernoulli(OverTrials):
    """(logits + logistic noise) / temperature"""

    arg_constraints: ClassVar = Bernoulli.arg_constraints
    support: constraints.Constraint = constraints.real
    has_rsample = True

    def __init__(
        self,
        temperature: Var | float,
        probs: Var | float | None = None,
        logits: Var | float | None = None,
        validate_args: bool | None = None,
    ) -> None:
        self.temperature, self._trial = temperature, Bernoulli(probs, logits, validate_args)
        super().__init__(self._trial.batch_shape, validate_args=validate_args)

    def rsample(self, sample_shape: Sequence[int] = ()) -> Var:
        noise = (
            open_uniform(self._extended_shape(sample_shape), self.logits.device).logit().to(self.logits.dtype)
        )
        return (self.logits + noise) / self.temperature

    def _log_density(self, log_odds: Var) -> Var:
        noise = log_odds * self.temperature - self.logits
        return as_var(self.temperature, noise.dtype).log() - softplus(noise) - softplus(-noise)

    def log_prob(self, value: Var) -> Var:
        return self._log_density(self._checked(value))


class RelaxedBernoulli(LogitRelaxedBernoulli):
    """The sigmoid of a `LogitRelaxedBernoulli`. It nears a `Bernoulli` as the temperature falls to 0."""

    support = constraints.unit_interval

    def rsample(self, sample_shape: Sequence[int] = ()) -> Var:
        return inside_unit_interval(super().rsample(sample_shape).sigmoid())

    def log_prob(self, value: Var) -> Var:
        y = inside_unit_interval(self._checked(value))
        return self._log_density(y.logit()) - y.log() - (-y).log1p()
