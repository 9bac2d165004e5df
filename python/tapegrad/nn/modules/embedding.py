"""Vectors for tokens and for positions."""

from ..._C import NoGrad, Var
from .. import functional, init
from ._factory import Device, DType, blank_parameter
from .module import Module

__all__ = ["Embedding", "RotaryEmbedding"]


class Embedding(Module):
    """A table of vectors, looked up by integer ids. It starts standard normal.

    The row at `padding_idx` starts as zeros and gets no gradient.
    """

    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        padding_idx: int | None = None,
        *,
        device: Device = None,
        dtype: DType = None,
    ) -> None:
        super().__init__()
        if padding_idx is not None and not -num_embeddings <= padding_idx < num_embeddings:
            raise ValueError(
                f"Embedding: padding_idx {padding_idx} is outside a table of {num_embeddings} rows"
            )
        self.num_embeddings = num_embeddings
        self.embedding_dim = embedding_dim
        self.padding_idx = None if padding_idx is None else padding_idx % num_embeddings
        self.weight = blank_parameter((num_embeddings, embedding_dim), device, dtype)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Draws the starting values."""
        init.normal_(self.weight)
        if self.padding_idx is not None:
            with NoGrad():
                self.weight[self.padding_idx] = 0

    def forward(self, input: Var) -> Var:
        return functional.embedding(input, self.weight, self.padding_idx)

    def extra_repr(self) -> str:
        padding = "" if self.padding_idx is None else f", padding_idx={self.padding_idx}"
        return f"{self.num_embeddings}, {self.embedding_dim}{padding}"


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
