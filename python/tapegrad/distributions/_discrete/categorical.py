"""The categorical distribution."""

import math
from collections.abc import Sequence
from typing import ClassVar

from ... import _C
from ..._C import Var
from ..._types import Size
from .. import constraints
from .._math import float_dtype, log_chance, weighted
from ..distribution import Distribution
from ..utils import lazy_property, logits_to_probs, probs_to_logits

__all__ = ["Categorical"]


class Categorical(Distribution):
    """An index into the last dimension of `probs` or of `logits`. Both are normalized along it.

        the chance of i = probs[i] / sum(probs) = softmax(logits)[i]

    Give one of the two, and name `logits=`, since `probs` comes first. A sample is an integer and has no gradient, but
    its `log_prob` has one, which is what a policy gradient uses.

    Shapes: parameters (..., categories) give samples (...).

    >>> policy = tapegrad.distributions.Categorical(logits=tapegrad.zeros(8, 4))
    >>> action = policy.sample()
    >>> action.shape, policy.log_prob(action)[0]  # log(1 / 4)
    (tapegrad.Size([8]), tensor(-1.3863))
    """

    arg_constraints: ClassVar = {"probs": constraints.simplex, "logits": constraints.real_vector}
    has_enumerate_support = True

    def __init__(
        self, probs: Var | None = None, logits: Var | None = None, validate_args: bool | None = None
    ) -> None:
        given = [value for value in (probs, logits) if value is not None]
        if len(given) != 1:
            raise ValueError("Categorical: give either probs or logits, but not both")
        weights = given[0]
        if not isinstance(weights, Var):
            raise TypeError(
                f"Categorical: expected a tensor, not {type(weights).__name__}; call tensor() on it"
            )
        if weights.ndim < 1:
            raise ValueError(
                "Categorical: the parameter needs a last dimension for the categories, but is 0-d"
            )
        self._has_logits = probs is None
        if self._has_logits:
            vars(self)["logits"] = weights.to(float_dtype(weights)).log_softmax(-1)
        else:
            vars(self)["probs"] = weights / weights.sum(-1, keepdim=True)
        self._num_events = weights.shape[-1]
        super().__init__(weights.shape[:-1], validate_args=validate_args)

    @constraints.dependent_property(is_discrete=True)
    def support(self) -> constraints.Constraint:
        return constraints.integer_interval(0, self._num_events - 1)

    @lazy_property
    def logits(self) -> Var:
        """log(probs)"""
        return probs_to_logits(self.probs)

    @lazy_property
    def probs(self) -> Var:
        """The probability of each category, along the last dimension."""
        return logits_to_probs(self.logits)

    def _log_masses(self) -> Var:
        """`logits`, with -inf for an impossible category."""
        return self.logits if self._has_logits else log_chance(self.probs)

    def _widened(self) -> "Categorical":
        """In float64, for formulas that multiply its logarithms by a large count."""
        if self._has_logits:
            return Categorical(logits=self.logits.double(), validate_args=False)
        return Categorical(self.probs.double(), validate_args=False)

    @property
    def param_shape(self) -> Size:
        """The shape of `probs`."""
        return Size((*self._batch_shape, self._num_events))

    @property
    def mean(self) -> Var:
        return self.probs.new_full(self._batch_shape, math.nan)

    @property
    def mode(self) -> Var:
        return self.probs.argmax(-1)

    @property
    def variance(self) -> Var:
        return self.mean

    def sample(self, sample_shape: Sequence[int] = ()) -> Var:
        shape, count = self._extended_shape(sample_shape), math.prod(sample_shape)
        if 0 in shape:
            return self.probs.new_zeros(shape).long()
        rows = self.probs.detach().reshape(-1, self._num_events)
        return _C.multinomial(rows, count, True).T.reshape(shape).contiguous()

    def log_prob(self, value: Var) -> Var:
        index, logits = self._checked(value).long().unsqueeze(-1), self._log_masses()
        if index.ndim > logits.ndim and index.numel() and index.shape[-logits.ndim : -1] == self._batch_shape:
            # The samples go along the categories' dimension, or each would give the logits a gradient of its own.
            samples = index.reshape(-1, *self._batch_shape).movedim(0, -1)
            return logits.gather(-1, samples).movedim(-1, 0).reshape(index.shape[:-1])
        if index.shape[:-1] != logits.shape[:-1]:
            index, logits = _C.broadcast_tensors(index, logits)
            index = index[..., :1]
        return logits.gather(-1, index).squeeze(-1)

    def entropy(self) -> Var:
        return -weighted(self.probs, self.logits).sum(-1)

    def enumerate_support(self, expand: bool = True) -> Var:
        return self._enumerated(_C.arange(self._num_events, device=self.probs.device), expand)
