"""What PyTorch's file of this name has beyond tapegrad's."""

from tapegrad.distributions import Distribution, ExpTransform, TransformedDistribution
from tapegrad.distributions.utils import broadcast_all, clamp_probs

__all__ = ["Distribution", "ExpTransform", "TransformedDistribution", "broadcast_all", "clamp_probs"]
