"""Positions as rotations of queries and keys."""

from ..._C import Var
from .. import functional
from .module import Module


class RotaryEmbedding(Module):
    """`functional.rope` on queries or keys (..., length, dim), whose first position is `offset`."""

    def __init__(self, base: float = 10000.0, interleaved: bool = False) -> None:
        super().__init__()
        self.base = base
        self.interleaved = interleaved

    def forward(self, input: Var, offset: int | Var = 0) -> Var:
        return functional.rope(input, offset, base=self.base, interleaved=self.interleaved)

    def extra_repr(self) -> str:
        return f"base={self.base}, interleaved={self.interleaved}"
