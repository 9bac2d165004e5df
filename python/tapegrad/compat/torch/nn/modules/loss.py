"""What PyTorch's file of this name has beyond tapegrad's."""

from tapegrad.nn import Linear, PairwiseDistance

__all__ = ["Linear", "PairwiseDistance"]
