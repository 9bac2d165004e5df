"""What PyTorch's file of this name has beyond tapegrad's."""

from tapegrad.distributions import Distribution, SigmoidTransform, TransformedDistribution
from tapegrad.distributions.utils import (
    broadcast_all,
    clamp_probs,
    lazy_property,
    logits_to_probs,
    probs_to_logits,
)

__all__ = [
    "Distribution",
    "SigmoidTransform",
    "TransformedDistribution",
    "broadcast_all",
    "clamp_probs",
    "lazy_property",
    "logits_to_probs",
    "probs_to_logits",
]
