"""What PyTorch's file of this name has beyond tapegrad's."""

from tapegrad.optim import Optimizer

__all__ = ["Optimizer"]
