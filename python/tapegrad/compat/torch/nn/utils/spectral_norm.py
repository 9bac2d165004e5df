"""PyTorch's file for these names."""

from tapegrad.nn import Module
from tapegrad.nn.utils import remove_spectral_norm, spectral_norm

__all__ = ["Module", "remove_spectral_norm", "spectral_norm"]
