"""What PyTorch's file of this name has beyond tapegrad's."""

from tapegrad.distributions.constraints import MixtureSameFamilyConstraint

__all__ = ["MixtureSameFamilyConstraint"]
