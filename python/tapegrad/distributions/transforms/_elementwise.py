"""Transforms that act on each element by itself."""

import math
from typing import Any

from ... import _C
from ..._C import Var
from ..._constructors import broadcast_shapes
from ..._types import Size
from .. import constraints
from .._math import as_var, inside_unit_interval, softplus, sum_last
from ..distribution import Distribution
from ..utils import broadcast_all
from ._base import Fixed, Lossy, Transform, widened


class _Rising(Fixed):
    """A fixed elementwise function that rises over the whole real line."""

    bijective = True
    domain = constraints.real
    sign = 1


class ExpTransform(_Rising):
    """y = exp(x)"""

    codomain = constraints.positive

    def _call(self, x: Var) -> Var:
        return x.exp()

    def _inverse(self, y: Var) -> Var:
        return y.log()

    def log_abs_det_jacobian(self, x: Var, y: Var) -> Var:
        return x


class SigmoidTransform(_Rising):
    """y = 1 / (1 + exp(-x)), kept strictly between 0 and 1."""

    codomain = constraints.unit_interval

    def _call(self, x: Var) -> Var:
        return inside_unit_interval(x.sigmoid())

    def _inverse(self, y: Var) -> Var:
        return inside_unit_interval(y).logit()

    def log_abs_det_jacobian(self, x: Var, y: Var) -> Var:
        return -softplus(x) - softplus(-x)


class SoftplusTransform(_Rising):
    """y = log(1 + exp(x))"""

    codomain = constraints.positive

    def _call(self, x: Var) -> Var:
        return softplus(x)

    def _inverse(self, y: Var) -> Var:
        return y + (-(-y).expm1()).log()

    def log_abs_det_jacobian(self, x: Var, y: Var) -> Var:
        return -softplus(-x)


class TanhTransform(_Rising):
    """y = tanh(x). Use `cache_size=1`, since y rounds to 1, whose inverse is infinite."""

    codomain = constraints.interval(-1.0, 1.0)

    def _call(self, x: Var) -> Var:
        return x.tanh()

    def _inverse(self, y: Var) -> Var:
        return y.atanh()

    def log_abs_det_jacobian(self, x: Var, y: Var) -> Var:
        return 2 * (math.log(2) - _C.logaddexp(x, -x))  # the slope is 1 / cosh^2


class AffineTransform(Transform):
    """y = loc + scale * x, with the last `event_dim` dimensions as one event."""

    bijective = True

    def __init__(self, loc: Var | float, scale: Var | float, event_dim: int = 0, cache_size: int = 0) -> None:
        super().__init__(cache_size)
        self.loc, self.scale = loc, scale
        self.domain = self.codomain = widened(constraints.real, event_dim)

    @property
    def sign(self) -> Any:
        return self.scale.sign() if isinstance(self.scale, Var) else int(self.scale > 0) - int(self.scale < 0)

    def _call(self, x: Var) -> Var:
        return x * self.scale + self.loc

    def _inverse(self, y: Var) -> Var:
        return (y - self.loc) / self.scale

    def log_abs_det_jacobian(self, x: Var, y: Var) -> Var:
        scale = self.scale.to(y.device) if isinstance(self.scale, Var) else y.new_tensor(self.scale)
        return sum_last(scale.abs().log().expand(self.forward_shape(x.shape)), self.event_dim)

    def forward_shape(self, shape: Size) -> Size:
        return broadcast_shapes(shape, getattr(self.loc, "shape", ()), getattr(self.scale, "shape", ()))

    inverse_shape = forward_shape

    def _is_same_as(self, other: Any) -> bool:
        pairs = (self.loc, other.loc), (self.scale, other.scale), (self.event_dim, other.event_dim)
        return all(a is b or as_var(a == b).all() for a, b in pairs)


class PowerTransform(Transform):
    """y = x ** exponent, for a positive x."""

    bijective = True
    domain = codomain = constraints.positive

    def __init__(self, exponent: Var | float, cache_size: int = 0) -> None:
        super().__init__(cache_size)
        (self.exponent,) = broadcast_all(exponent)

    @property
    def sign(self) -> Any:
        return self.exponent.sign()

    def _call(self, x: Var) -> Var:
        return x**self.exponent

    def _inverse(self, y: Var) -> Var:
        return y ** (1 / self.exponent)

    def log_abs_det_jacobian(self, x: Var, y: Var) -> Var:
        return self.exponent.abs().log() + _C.xlogy(self.exponent - 1, x)

    def forward_shape(self, shape: Size) -> Size:
        return broadcast_shapes(shape, self.exponent.shape)

    inverse_shape = forward_shape

    def _is_same_as(self, other: Any) -> bool:
        return self.exponent is other.exponent or bool((self.exponent == other.exponent).all())


class AbsTransform(Lossy):
    """y = abs(x)"""

    domain = constraints.real
    codomain = constraints.positive

    def _call(self, x: Var) -> Var:
        return x.abs()

    def _inverse(self, y: Var) -> Var:
        return y


class CumulativeDistributionTransform(Transform):
    """y = distribution.cdf(x), with which copulas are made."""

    bijective = True
    codomain = constraints.unit_interval
    sign = 1

    def __init__(self, distribution: Distribution, cache_size: int = 0) -> None:
        super().__init__(cache_size)
        self.distribution, self.domain = distribution, distribution.support

    def _call(self, x: Var) -> Var:
        return self.distribution.cdf(x)

    def _inverse(self, y: Var) -> Var:
        return self.distribution.icdf(y)

    def log_abs_det_jacobian(self, x: Var, y: Var) -> Var:
        return self.distribution.log_prob(x)

    def forward_shape(self, shape: Size) -> Size:
        return broadcast_shapes(shape, self.distribution.batch_shape)

    inverse_shape = forward_shape
