"""What the distributions of loc + scale * noise have in common."""

from typing import ClassVar

from ..._C import Var
from .. import constraints
from .._math import float_dtype
from ..distribution import Distribution
from ..utils import broadcast_all


class LocationScale(Distribution):
    """A fixed distribution over the real line with its peak at 0, stretched by `scale` and moved to `loc`."""

    arg_constraints: ClassVar = {"loc": constraints.real, "scale": constraints.positive}
    support = constraints.real
    has_rsample = True

    def __init__(self, loc: Var | float, scale: Var | float, validate_args: bool | None = None) -> None:
        self.loc, self.scale = broadcast_all(loc, scale)
        super().__init__(self.loc.shape, validate_args=validate_args)

    @property
    def mode(self) -> Var:
        return self.loc

    def _standardized(self, value: Var) -> Var:
        return (self._checked(value) - self.loc) / self.scale

    def _from_noise(self, noise: Var) -> Var:
        return self.loc + self.scale * noise.to(float_dtype(self.loc))
