"""The normal distribution."""

import math
from collections.abc import Sequence

from ... import _C
from ..._C import Var
from .._math import LOG_ROOT_TWO_PI, as_var, float_dtype
from ._location_scale import LocationScale

__all__ = ["Normal"]


class Normal(LocationScale):
    """The Gaussian with mean `loc` and standard deviation `scale`."""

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
        return self.loc + self.scale * _standard_quantile(as_var(value))

    def entropy(self) -> Var:
        return self.scale.log() + (0.5 + LOG_ROOT_TWO_PI)


def _standard_quantile(p: Var) -> Var:
    """sqrt(2) erfinv(2p - 1). That difference loses a tiny p, so the far lower tail is solved for instead."""
    wide = p.double()
    is_far = (wide > 0) & (wide < 1e-4)
    log_p = wide.masked_fill(~is_far, 1e-4).log()
    z = -(-2 * log_p - (-4 * math.pi * log_p).log()).sqrt()
    for _ in range(3):  # Newton's method on log cdf(z) = log p
        log_cdf = (0.5 * (z * -math.sqrt(0.5)).erfc()).log()
        z = z - (log_cdf - log_p) * (log_cdf + 0.5 * z * z + LOG_ROOT_TWO_PI).exp()
    near = math.sqrt(2) * (2 * wide.masked_fill(is_far, 0.5) - 1).erfinv()
    return _C.where(is_far, z, near).to(float_dtype(p))
