"""The geometric distribution."""

from collections.abc import Sequence
from typing import ClassVar

from ... import _C
from ..._C import Var
from .. import constraints
from .._math import open_uniform, weighted
from ._trials import OverTrials
from .bernoulli import Bernoulli

__all__ = ["Geometric"]


class Geometric(OverTrials):
    """The number of zeros that a `Bernoulli` gives before its first one."""

    arg_constraints: ClassVar = Bernoulli.arg_constraints
    support = constraints.nonnegative_integer
    _trial: Bernoulli

    def __init__(
        self,
        probs: Var | float | None = None,
        logits: Var | float | None = None,
        validate_args: bool | None = None,
    ) -> None:
        self._trial = Bernoulli(probs, logits, validate_args)
        super().__init__(self._trial.batch_shape, validate_args=validate_args)
        if self._validate_args and probs is not None:
            self._require("the parameter probs", self.probs, constraints.positive)

    @property
    def mean(self) -> Var:
        one, zero = self._trial._masses()
        return zero / one

    @property
    def mode(self) -> Var:
        return _C.zeros_like(self.probs)

    @property
    def variance(self) -> Var:
        return self.mean / self.probs

    def sample(self, sample_shape: Sequence[int] = ()) -> Var:
        probs = self.probs.detach()
        failures = (
            open_uniform(self._extended_shape(sample_shape), self.probs.device).log()
            / (-probs.double()).log1p()
        )
        return failures.floor().to(probs.dtype)

    def log_prob(self, value: Var) -> Var:
        log_one, log_zero = self._trial._log_masses()
        return log_one + weighted(self._checked(value).to(log_one.dtype), log_zero)

    def entropy(self) -> Var:
        return self._trial.entropy() / self.probs
