"""PyTorch's file for these names."""

from tapegrad.distributions import Distribution

__all__ = ["Distribution"]
