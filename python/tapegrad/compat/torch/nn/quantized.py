"""The older home of `ao.nn.quantized`."""

from ..ao.nn.quantized import FloatFunctional

__all__ = ["FloatFunctional"]
