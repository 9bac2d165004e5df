"""The Dirichlet distribution."""

from collections.abc import Sequence
from typing import ClassVar

from .. import _C
from .._C import Var
from . import constraints
from ._math import float_dtype, inside_unit_interval, log_beta, log_gamma_sample
from .distribution import Distribution

__all__ = ["Dirichlet"]


class Dirichlet(Distribution):
    """Over vectors of probabilities, with a density proportional to prod(value^(concentration - 1))."""

    arg_constraints: ClassVar = {"concentration": constraints.independent(constraints.positive, 1)}
    support = constraints.simplex
    has_rsample = True

    def __init__(self, concentration: Var, validate_args: bool | None = None) -> None:
        if concentration.ndim < 1:
            raise ValueError("Dirichlet: concentration needs a last dimension for the categories, but is 0-d")
        self.concentration = concentration
        super().__init__(concentration.shape[:-1], concentration.shape[-1:], validate_args)

    @property
    def mean(self) -> Var:
        return self.concentration / self.concentration.sum(-1, keepdim=True)

    @property
    def mode(self) -> Var:
        a = self.concentration
        excess = (a - 1).clamp(min=0)
        corner = _C.arange(a.shape[-1], device=a.device) == a.argmax(-1, keepdim=True)
        weights = _C.where((a < 1).all(-1, keepdim=True), corner, excess)
        return weights / weights.sum(-1, keepdim=True)

    @property
    def variance(self) -> Var:
        total = self.concentration.sum(-1, keepdim=True)
        return self.concentration * (total - self.concentration) / (total.square() * (total + 1))

    def rsample(self, sample_shape: Sequence[int] = ()) -> Var:
        value = log_gamma_sample(self.concentration, self._extended_shape(sample_shape)).softmax(-1)
        return inside_unit_interval(value.to(float_dtype(self.concentration)))

    def log_prob(self, value: Var) -> Var:
        return _C.xlogy(self.concentration - 1, self._checked(value)).sum(-1) - log_beta(self.concentration)

    def entropy(self) -> Var:
        a = self.concentration
        return log_beta(a) - ((a - 1) * (a.digamma() - a.sum(-1, keepdim=True).digamma())).sum(-1)
