"""What PyTorch's file of this name has beyond tapegrad's."""

from tapegrad.distributions import Distribution

__all__ = ["Distribution"]
