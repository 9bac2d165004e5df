"""PyTorch's file for these names."""

from tapegrad.amp import autocast, is_autocast_available

__all__ = ["autocast", "is_autocast_available"]
