"""PyTorch's file for these names."""

from tapegrad.distributions import constraints, transforms

__all__ = ["constraints", "transforms"]
