"""PyTorch's file for these names."""

from tapegrad.amp import GradScaler

__all__ = ["GradScaler"]
