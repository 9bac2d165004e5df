"""What PyTorch's file of this name has beyond tapegrad's."""

from tapegrad.nn import MultiheadAttention, Parameter

__all__ = ["MultiheadAttention", "Parameter"]
