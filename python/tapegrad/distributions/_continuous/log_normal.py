"""The log-normal distribution."""

from typing import ClassVar

from ..._C import Var
from .. import constraints
from ..transformed_distribution import TransformedDistribution
from ..transforms import ExpTransform
from .normal import Normal

__all__ = ["LogNormal"]


class LogNormal(TransformedDistribution):
    """The exponential of a normal value with mean `loc` and standard deviation `scale`."""

    arg_constraints: ClassVar = {"loc": constraints.real, "scale": constraints.positive}
    support = constraints.positive
    base_dist: Normal

    def __init__(self, loc: Var | float, scale: Var | float, validate_args: bool | None = None) -> None:
        super().__init__(Normal(loc, scale, validate_args), ExpTransform(), validate_args)

    @property
    def loc(self) -> Var:
        """The mean of the logarithm."""
        return self.base_dist.loc

    @property
    def scale(self) -> Var:
        """The standard deviation of the logarithm."""
        return self.base_dist.scale

    @property
    def mean(self) -> Var:
        return (self.loc + self.scale.square() / 2).exp()

    @property
    def mode(self) -> Var:
        return (self.loc - self.scale.square()).exp()

    @property
    def variance(self) -> Var:
        return self.scale.square().expm1() * self.mean.square()

    def entropy(self) -> Var:
        return self.base_dist.entropy() + self.loc
