"""What PyTorch's file of this name has beyond tapegrad's."""

from tapegrad.distributions import constraints
from tapegrad.distributions.utils import broadcast_all

__all__ = ["broadcast_all", "constraints"]
