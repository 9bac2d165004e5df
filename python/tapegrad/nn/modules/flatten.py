"""Changes of shape."""

from collections.abc import Sequence

from ..._C import Var
from ._factory import refuse_data
from .module import Module

__all__ = ["Flatten", "Unflatten"]


class Flatten(Module):
    """Merges the dimensions from `start_dim` to `end_dim`; by default, all but the batch.

    It goes between a network's convolutions and its first `Linear`.

    >>> nn.Flatten()(tapegrad.ones(8, 16, 5, 5)).shape
    tapegrad.Size([8, 400])
    """

    def __init__(self, start_dim: int = 1, end_dim: int = -1) -> None:
        super().__init__()
        refuse_data(self, start_dim)
        self.start_dim = start_dim
        self.end_dim = end_dim

    def forward(self, input: Var) -> Var:
        return input.flatten(self.start_dim, self.end_dim)

    def extra_repr(self) -> str:
        return f"start_dim={self.start_dim}, end_dim={self.end_dim}"


class Unflatten(Module):
    """Splits one dimension into several."""

    def __init__(self, dim: int, unflattened_size: Sequence[int]) -> None:
        super().__init__()
        self.dim = dim
        self.unflattened_size = unflattened_size

    def forward(self, input: Var) -> Var:
        return input.unflatten(self.dim, self.unflattened_size)

    def extra_repr(self) -> str:
        return f"dim={self.dim}, unflattened_size={self.unflattened_size}"
