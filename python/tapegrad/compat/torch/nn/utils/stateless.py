"""PyTorch's file for these names."""

from tapegrad.func import functional_call

__all__ = ["functional_call"]
