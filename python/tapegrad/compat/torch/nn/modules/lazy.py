"""PyTorch's file for these names."""

from tapegrad.nn.parameter import is_lazy

__all__ = ["is_lazy"]
