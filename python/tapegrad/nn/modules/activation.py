"""Nonlinearities."""

from ..._C import Var
from .. import functional
from .module import Module

__all__ = ["GELU", "LogSoftmax", "ReLU", "SiLU", "Sigmoid", "Softmax", "Tanh"]


class _InPlaceOption(Module):
    def __init__(self, inplace: bool = False) -> None:
        super().__init__()
        self.inplace = inplace

    def extra_repr(self) -> str:
        return "inplace=True" if self.inplace else ""


class _AlongDim(Module):
    def __init__(self, dim: int | None = None) -> None:
        super().__init__()
        self.dim = dim

    def extra_repr(self) -> str:
        return f"dim={self.dim}"


class ReLU(_InPlaceOption):
    """max(input, 0)"""

    def forward(self, input: Var) -> Var:
        return functional.relu(input, self.inplace)


class SiLU(_InPlaceOption):
    """input * sigmoid(input)"""

    def forward(self, input: Var) -> Var:
        return functional.silu(input, self.inplace)


class GELU(Module):
    """The input times its standard normal probability, exactly or by the 'tanh' formula."""

    def __init__(self, approximate: str = "none") -> None:
        super().__init__()
        self.approximate = approximate

    def forward(self, input: Var) -> Var:
        return functional.gelu(input, self.approximate)

    def extra_repr(self) -> str:
        return f"approximate={self.approximate!r}"


class Sigmoid(Module):
    """1 / (1 + exp(-input))"""

    def forward(self, input: Var) -> Var:
        return input.sigmoid()


class Tanh(Module):
    """The hyperbolic tangent."""

    def forward(self, input: Var) -> Var:
        return input.tanh()


class Softmax(_AlongDim):
    """exp(input), scaled to sum to 1 along `dim`."""

    def forward(self, input: Var) -> Var:
        return functional.softmax(input, self.dim)


class LogSoftmax(_AlongDim):
    """The logarithm of `Softmax`, without overflow or cancellation."""

    def forward(self, input: Var) -> Var:
        return functional.log_softmax(input, self.dim)
