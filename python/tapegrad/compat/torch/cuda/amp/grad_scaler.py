"""PyTorch's file for these names."""

from . import GradScaler

__all__ = ["GradScaler"]
