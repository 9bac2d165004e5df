"""The older home of `ao.quantization`."""

from .ao.quantization import DeQuantStub, QuantStub

__all__ = ["DeQuantStub", "QuantStub"]
