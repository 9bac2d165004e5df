"""The chi-squared distribution."""

from typing import Any, ClassVar

from ..._C import Var
from ..._types import Size
from .. import constraints
from .gamma import Gamma

__all__ = ["Chi2"]


class Chi2(Gamma):
    """The sum of the squares of `df` standard normal values, which is Gamma(df / 2, 1 / 2)."""

    arg_constraints: ClassVar = {"df": constraints.positive}

    def __init__(self, df: Var | float, validate_args: bool | None = None) -> None:
        super().__init__(0.5 * df, 0.5, validate_args)

    @property
    def df(self) -> Var:
        """The degrees of freedom."""
        return 2 * self.concentration

    def _expanded(self, name: str, value: Any, batch_shape: Size) -> Any:
        return value.expand(batch_shape) if name in Gamma.arg_constraints else value
