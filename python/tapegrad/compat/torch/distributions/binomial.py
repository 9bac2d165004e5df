"""What PyTorch's file of this name has beyond tapegrad's."""

from tapegrad.distributions import Distribution
from tapegrad.distributions.utils import lazy_property, logits_to_probs, probs_to_logits

__all__ = ["Distribution", "lazy_property", "logits_to_probs", "probs_to_logits"]
