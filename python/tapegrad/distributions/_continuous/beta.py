"""The beta distribution."""

from collections.abc import Sequence
from typing import ClassVar

from ... import _C
from ..._C import Var
from .. import constraints
from .._math import result_dtype
from .._multivariate.dirichlet import Dirichlet
from .._stirling import dirichlet_log_density, pairs, plain_log_beta, rounded_to
from ..exp_family import ExponentialFamily
from ..utils import broadcast_all

__all__ = ["Beta"]


class Beta(ExponentialFamily):
    """Over [0, 1], with a density proportional to value^(concentration1 - 1) (1 - value)^(concentration0 - 1)."""

    arg_constraints: ClassVar = {
        "concentration1": constraints.positive,
        "concentration0": constraints.positive,
    }
    support = constraints.unit_interval
    has_rsample = True

    def __init__(
        self, concentration1: Var | float, concentration0: Var | float, validate_args: bool | None = None
    ) -> None:
        self.concentration1, self.concentration0 = broadcast_all(concentration1, concentration0)
        super().__init__(self.concentration1.shape, validate_args=validate_args)

    @property
    def _dirichlet(self) -> Dirichlet:
        return Dirichlet(_C.stack([self.concentration1, self.concentration0], -1), validate_args=False)

    @property
    def mean(self) -> Var:
        return self._dirichlet.mean[..., 0]

    @property
    def mode(self) -> Var:
        return self._dirichlet.mode[..., 0]

    @property
    def variance(self) -> Var:
        return self._dirichlet.variance[..., 0]

    def rsample(self, sample_shape: Sequence[int] = ()) -> Var:
        return self._dirichlet.rsample(sample_shape)[..., 0].contiguous()

    def log_prob(self, value: Var) -> Var:
        value = self._checked(value)
        a, b, x = self.concentration1.double(), self.concentration0.double(), value.double()
        return rounded_to(
            result_dtype(self.concentration1, value),
            a + b,
            lambda: _C.xlogy(a - 1, x) + _C.xlogy(b - 1, 1 - x) - plain_log_beta(a, b),
            lambda: dirichlet_log_density(pairs(a, b), pairs(x, 1 - x)),
        )

    def entropy(self) -> Var:
        return self._dirichlet.entropy()

    @property
    def _natural_params(self) -> tuple[Var, ...]:
        return self.concentration1, self.concentration0

    def _log_normalizer(self, *natural_params: Var) -> Var:
        x, y = natural_params
        return x.lgamma() + y.lgamma() - (x + y).lgamma()
