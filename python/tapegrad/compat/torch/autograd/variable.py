"""PyTorch's file for these names."""

from . import Variable

__all__ = ["Variable"]
