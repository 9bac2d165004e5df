"""PyTorch's file for these names."""

from tapegrad.nn import DataParallel, Module

__all__ = ["DataParallel", "Module"]
