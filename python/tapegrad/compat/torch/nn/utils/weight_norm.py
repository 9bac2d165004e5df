"""PyTorch's file for these names."""

from tapegrad.nn import Module, Parameter
from tapegrad.nn.utils import remove_weight_norm, weight_norm

__all__ = ["Module", "Parameter", "remove_weight_norm", "weight_norm"]
