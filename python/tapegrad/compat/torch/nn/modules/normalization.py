"""What PyTorch's file of this name has beyond tapegrad's."""

from tapegrad.nn import Parameter, init

__all__ = ["Parameter", "init"]
