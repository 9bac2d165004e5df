"""The logistic-normal distribution."""

from typing import ClassVar

from ..._C import Var
from .. import constraints
from .._continuous.normal import Normal
from ..independent import Independent
from ..transformed_distribution import TransformedDistribution
from ..transforms import StickBreakingTransform

__all__ = ["LogisticNormal"]


class LogisticNormal(TransformedDistribution):
    """Over vectors of n + 1 probabilities, which `StickBreakingTransform` makes of n normal values."""

    arg_constraints: ClassVar = {"loc": constraints.real, "scale": constraints.positive}
    support = constraints.simplex
    base_dist: Independent

    def __init__(self, loc: Var | float, scale: Var | float, validate_args: bool | None = None) -> None:
        base = Normal(loc, scale, validate_args=False)
        super().__init__(
            base if base.batch_shape else base.expand((1,)), StickBreakingTransform(), validate_args
        )

    @property
    def loc(self) -> Var:
        """The mean of the normal values."""
        return self.base_dist.mean

    @property
    def scale(self) -> Var:
        """Their standard deviation."""
        return self.base_dist.base_dist.stddev
