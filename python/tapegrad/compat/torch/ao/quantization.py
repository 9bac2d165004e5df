"""The marks of where quantized values would start and end."""

from tapegrad import nn

__all__ = ["DeQuantStub", "QuantStub"]


class QuantStub(nn.Identity):
    """Gives its input."""


class DeQuantStub(nn.Identity):
    """Gives its input."""
