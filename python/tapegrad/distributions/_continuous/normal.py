"""The normal distribution."""

import math
from collections.abc import Sequence

from ... import _C, special
from ..._C import Var
from .._math import LOG_ROOT_TWO_PI, as_var, float_dtype
from ..exp_family import ExponentialFamily
from ._location_scale import LocationScale

__all__ = ["Normal"]


class Normal(LocationScale, ExponentialFamily):
    """The Gaussian with mean `loc` and standard deviation `scale`.

        log_prob(x) = -((x - loc) / scale)^2 / 2 - log(scale) - log(2 pi) / 2

    `sample` passes no gradient to the parameters. `rsample` draws loc + scale * noise, and so does.

    Shapes: `loc` and `scale` broadcast to a batch of separate Gaussians. `sample((n,))` is (n, *that shape).

    >>> loc = tapegrad.zeros(2, requires_grad=True)
    >>> normal = tapegrad.distributions.Normal(loc, 1.0)
    >>> normal.log_prob(tapegrad.tensor([0.0, 2.0])).detach()
    tensor([-0.9189, -2.9189])
    >>> normal.rsample((5,)).sum().backward()
    >>> loc.grad
    tensor([5., 5.])
    """

    _mean_carrier_measure = 0

    @property
    def mean(self) -> Var:
        return self.loc

    @property
    def stddev(self) -> Var:
        return self.scale

    @property
    def variance(self) -> Var:
        return self.scale.square()

    def rsample(self, sample_shape: Sequence[int] = ()) -> Var:
        return self.loc + self.scale * _C.randn(
            self._extended_shape(sample_shape), dtype=float_dtype(self.loc), device=self.loc.device
        )

    def log_prob(self, value: Var) -> Var:
        z = self._standardized(value)
        return -0.5 * z.square() - self.scale.log() - LOG_ROOT_TWO_PI

    def cdf(self, value: Var) -> Var:
        z = self._standardized(value)
        return 0.5 * (z * -math.sqrt(0.5)).erfc()  # 1 + erf would cancel in the lower tail

    def icdf(self, value: Var) -> Var:
        return self.loc + self.scale * special.ndtri(as_var(value))

    def entropy(self) -> Var:
        return self.scale.log() + (0.5 + LOG_ROOT_TWO_PI)

    @property
    def _natural_params(self) -> tuple[Var, ...]:
        return self.loc / self.scale.square(), -0.5 / self.scale.square()

    def _log_normalizer(self, *natural_params: Var) -> Var:
        x, y = natural_params
        return -0.25 * x.square() / y + 0.5 * (-math.pi / y).log()
