"""What PyTorch's file of this name has beyond tapegrad's."""

from tapegrad.distributions import (
    AffineTransform,
    ExpTransform,
    TransformedDistribution,
    Uniform,
    constraints,
)
from tapegrad.distributions.utils import broadcast_all

__all__ = [
    "AffineTransform",
    "ExpTransform",
    "TransformedDistribution",
    "Uniform",
    "broadcast_all",
    "constraints",
]
