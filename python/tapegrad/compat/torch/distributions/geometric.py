"""What PyTorch's file of this name has beyond tapegrad's."""

from tapegrad.distributions import Distribution
from tapegrad.distributions.utils import broadcast_all, lazy_property, logits_to_probs, probs_to_logits

__all__ = ["Distribution", "broadcast_all", "lazy_property", "logits_to_probs", "probs_to_logits"]
