"""The Dirichlet distribution."""

from collections.abc import Sequence
from typing import ClassVar

from ... import _C
from ..._C import Var
from .. import constraints
from .._math import float_dtype, inside_unit_interval, log_gamma_sample, result_dtype
from .._stirling import digamma_rest, dirichlet_log_density, log_beta_rest, rounded_to
from ..exp_family import ExponentialFamily

__all__ = ["Dirichlet"]


class Dirichlet(ExponentialFamily):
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
        a = self.concentration.double()
        total = a.sum(-1, keepdim=True)
        return (a / total * ((total - a) / total) / (total + 1)).to(float_dtype(self.concentration))

    def rsample(self, sample_shape: Sequence[int] = ()) -> Var:
        value = log_gamma_sample(self.concentration, self._extended_shape(sample_shape)).softmax(-1)
        return inside_unit_interval(value.to(float_dtype(self.concentration)))

    def log_prob(self, value: Var) -> Var:
        value = self._checked(value)
        a, x = self.concentration.double(), value.double()
        total = a.sum(-1)
        return rounded_to(
            result_dtype(self.concentration, value),
            total,
            lambda: (_C.xlogy(a - 1, x) - a.lgamma()).sum(-1) + total.lgamma(),
            # The last term is zero on the simplex, and gives the usual formula's slope across it.
            lambda: dirichlet_log_density(a, x) + total * (x.sum(-1) - 1),
        )

    def entropy(self) -> Var:
        a = self.concentration.double()
        total = a.sum(-1, keepdim=True)
        terms = (a / total).log() + (a - 1) * (digamma_rest(a) - digamma_rest(total))
        return (log_beta_rest(a) + terms.sum(-1)).to(float_dtype(self.concentration))

    @property
    def _natural_params(self) -> tuple[Var, ...]:
        return (self.concentration,)

    def _log_normalizer(self, *natural_params: Var) -> Var:
        (x,) = natural_params
        return x.lgamma().sum(-1) - x.sum(-1).lgamma()
