"""PyTorch's file for these names."""

from . import autocast

__all__ = ["autocast"]
