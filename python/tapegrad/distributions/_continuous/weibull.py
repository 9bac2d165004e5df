"""Weibull's distribution."""

from collections.abc import Sequence
from typing import ClassVar

from ... import _C
from ..._C import Var
from ..._limits import finfo
from .. import constraints
from .._math import EULER_GAMMA, float_dtype, polynomial, result_dtype
from ..distribution import Distribution
from ..transformed_distribution import TransformedDistribution
from ..transforms import AffineTransform, PowerTransform
from ..utils import broadcast_all
from .exponential import Exponential

__all__ = ["Weibull"]

# zeta(n) for n from 2 on: (-1)^n zeta(n) / n are the Taylor coefficients of lgamma(1 + x).
_ZETAS = (1.6449340668482264, 1.2020569031595942, 1.0823232337111381, 1.03692775514337)


class Weibull(TransformedDistribution):
    """A value is passed with probability exp(-(value / scale)^concentration)."""

    arg_constraints: ClassVar = {"scale": constraints.positive, "concentration": constraints.positive}
    support = constraints.positive

    def __init__(
        self, scale: Var | float, concentration: Var | float, validate_args: bool | None = None
    ) -> None:
        self.scale, self.concentration = broadcast_all(scale, concentration)
        base = Exponential(_C.ones_like(self.scale, dtype=float_dtype(self.scale)), validate_args=False)
        transforms = [PowerTransform(1 / self.concentration), AffineTransform(0, self.scale)]
        super().__init__(base, transforms, validate_args)

    @property
    def mean(self) -> Var:
        return self.scale * (1 + 1 / self.concentration).lgamma().exp()

    @property
    def mode(self) -> Var:
        k = self.concentration
        return self.scale * (1 - 1 / k).clamp(min=0) ** (1 / k)

    @property
    def variance(self) -> Var:
        x = 1 / self.concentration.double()
        series = polynomial(-x, 0, 0, *(zeta * (2**n - 2) / n for n, zeta in enumerate(_ZETAS, 2)))
        spread = _C.where(x < 1e-3, series, (1 + 2 * x).lgamma() - 2 * (1 + x).lgamma())
        return self.mean.square() * spread.expm1().to(float_dtype(self.scale))

    sample = Distribution.sample

    def rsample(self, sample_shape: Sequence[int] = ()) -> Var:
        value = super().rsample(sample_shape)
        return value.clamp(min=finfo(value.dtype).tiny)

    def _log_ratio(self, value: Var) -> Var:
        """In float64, since the concentration magnifies its error."""
        return (self._checked(value).double() / self.scale.double()).log()

    def log_prob(self, value: Var) -> Var:
        k, log_ratio = self.concentration.double(), self._log_ratio(value)
        density = (k / self.scale).log() + (k - 1) * log_ratio - (k * log_ratio).exp()
        return density.to(result_dtype(self.scale, value))

    def cdf(self, value: Var) -> Var:
        return (
            -(-(self.concentration * self._log_ratio(value)).exp())
            .expm1()
            .to(result_dtype(self.scale, value))
        )

    def entropy(self) -> Var:
        return EULER_GAMMA * (1 - 1 / self.concentration) + (self.scale / self.concentration).log() + 1
