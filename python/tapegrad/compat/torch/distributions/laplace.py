"""What PyTorch's file of this name has beyond tapegrad's."""

from tapegrad.distributions import Distribution, constraints
from tapegrad.distributions.utils import broadcast_all

__all__ = ["Distribution", "broadcast_all", "constraints"]
