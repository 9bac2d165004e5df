"""The binomial distribution."""

from collections.abc import Sequence
from typing import ClassVar

from ... import _C, _types
from ..._C import Var
from .. import constraints
from .._math import FLOAT64, log_gamma_sample, weighted
from ..utils import broadcast_all
from ._trials import OverTrials
from .bernoulli import Bernoulli

__all__ = ["Binomial"]

_FEW_TRIALS = 16


def _successes(trials: Var, chance: Var, most: int, generator: _C.Generator | None = None) -> Var:
    """How many of `trials` uniform values, which are at `most` so many, lie below `chance`, in float64.

    The k-th smallest of n is Beta(k, n + 1 - k). Drawing the middle one settles half of them, and leaves the
    other half uniform on its side. The last few are drawn one by one.
    """
    count = _C.zeros_like(trials)
    while most > _FEW_TRIALS:
        most //= 2
        rank = ((trials + 1) / 2).floor()
        below, above = (
            log_gamma_sample(a.clamp(min=1), trials.shape, generator) for a in (rank, trials + 1 - rank)
        )
        middle = (below - above).sigmoid()
        is_success = middle < chance
        count = count + rank * is_success
        trials = _C.where(is_success, trials - rank, rank - 1).clamp(min=0)
        chance = _C.where(is_success, (chance - middle) / (1 - middle), chance / middle)
    numbers = _C.arange(max(most, 0), dtype=FLOAT64, device=trials.device)[(..., *[None] * trials.ndim)]
    draws = _C.rand(len(numbers), *trials.shape, dtype=FLOAT64, device=trials.device, generator=generator)
    return count + ((draws < chance) & (numbers < trials)).sum(0, dtype=FLOAT64)


class Binomial(OverTrials):
    """The number of ones among `total_count` draws from a `Bernoulli`."""

    arg_constraints: ClassVar = {"total_count": constraints.nonnegative_integer, **Bernoulli.arg_constraints}
    has_enumerate_support = True
    _trial: Bernoulli

    def __init__(
        self,
        total_count: Var | float = 1,
        probs: Var | float | None = None,
        logits: Var | float | None = None,
        validate_args: bool | None = None,
    ) -> None:
        trial = Bernoulli(probs, logits, validate_args)
        count, parameter = broadcast_all(total_count, trial.logits if probs is None else trial.probs)
        self.total_count, self._trial = count.to(parameter.dtype), trial.expand(parameter.shape)
        self._as_given = (total_count, self.total_count, self.total_count._version)
        super().__init__(parameter.shape, validate_args=validate_args)

    @constraints.dependent_property(is_discrete=True)
    def support(self) -> constraints.Constraint:
        return constraints.integer_interval(0, self.total_count)

    @property
    def mean(self) -> Var:
        return self.total_count * self.probs

    @property
    def mode(self) -> Var:
        return ((self.total_count + 1) * self.probs).floor().minimum(self.total_count)

    @property
    def variance(self) -> Var:
        return self.total_count * self._trial.variance

    def sample(self, sample_shape: Sequence[int] = ()) -> Var:
        trials = self.total_count.detach().double().expand(self._extended_shape(sample_shape))
        # A number need not be read from a tensor, which a replay could not do, while that tensor stays as it was.
        most, counts, version = self._as_given
        if isinstance(most, Var) or counts is not self.total_count or counts._version != version:
            most = self.total_count.detach().max() if self.total_count.numel() else 0
        return _successes(trials, self.probs.detach().double(), int(most)).to(self.total_count.dtype)

    def _log_mass(self, ones: Var) -> Var:
        """In float64."""
        ones = ones.double()
        return self._trial._log_mass_of_counts(ones, self.total_count.double() - ones)

    def log_prob(self, value: Var) -> Var:
        return self._log_mass(self._checked(value)).to(self.total_count.dtype)

    def entropy(self) -> Var:
        ones = self._enumerated(self._counts(FLOAT64), expand=False)
        log_masses = self._trial._log_mass_of_counts(ones, ones.flip(0))
        return -weighted(log_masses.exp(), log_masses).sum(0).to(self.total_count.dtype)

    def _counts(self, dtype: _types.dtype) -> Var:
        most = int(self.total_count.max())
        if self.total_count.min() != most:
            raise NotImplementedError(
                "Binomial: the support can be listed only if every total_count is the same"
            )
        return _C.arange(most + 1, dtype=dtype, device=self.total_count.device)

    def enumerate_support(self, expand: bool = True) -> Var:
        return self._enumerated(self._counts(self.total_count.dtype), expand)
