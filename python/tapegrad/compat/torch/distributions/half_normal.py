"""What PyTorch's file of this name has beyond tapegrad's."""

from tapegrad.distributions import TransformedDistribution

__all__ = ["TransformedDistribution"]
