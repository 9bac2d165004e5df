"""Categorical distributions over one-hot vectors."""

from collections.abc import Sequence
from typing import ClassVar

from ... import _C
from ..._C import Var
from .. import constraints
from ._trials import OverTrials
from .categorical import Categorical

__all__ = ["OneHotCategorical", "OneHotCategoricalStraightThrough"]


class OneHotCategorical(OverTrials):
    """Like `Categorical`, with each index as a vector that holds a single 1."""

    arg_constraints: ClassVar = {"probs": constraints.simplex, "logits": constraints.real_vector}
    support = constraints.one_hot
    has_enumerate_support = True
    _trial: Categorical

    def __init__(
        self, probs: Var | None = None, logits: Var | None = None, validate_args: bool | None = None
    ) -> None:
        self._trial = Categorical(probs, logits, validate_args)
        super().__init__(self._trial.batch_shape, self._trial.param_shape[-1:], validate_args)

    def _one_hot(self, index: Var) -> Var:
        return (index.unsqueeze(-1) == _C.arange(self._event_shape[0], device=index.device)).to(
            self.probs.dtype
        )

    @property
    def mean(self) -> Var:
        return self.probs

    @property
    def mode(self) -> Var:
        return self._one_hot(self._trial.mode)

    @property
    def variance(self) -> Var:
        return self.probs * (1 - self.probs)

    def sample(self, sample_shape: Sequence[int] = ()) -> Var:
        return self._one_hot(self._trial.sample(sample_shape))

    def log_prob(self, value: Var) -> Var:
        return self._trial.log_prob(self._checked(value).detach().float().argmax(-1))

    def entropy(self) -> Var:
        return self._trial.entropy()

    def enumerate_support(self, expand: bool = True) -> Var:
        return self._enumerated(
            _C.eye(self._event_shape[0], dtype=self.probs.dtype, device=self.probs.device), expand
        )


class OneHotCategoricalStraightThrough(OneHotCategorical):
    """A `OneHotCategorical` whose `rsample` has the gradient of the probabilities."""

    has_rsample = True

    def rsample(self, sample_shape: Sequence[int] = ()) -> Var:
        return self.sample(sample_shape) + (self.probs - self.probs.detach())
