"""PyTorch's file for these names."""

from tapegrad.nn import LazyLinear, Parameter, UninitializedParameter, init
from tapegrad.nn import Linear as NonDynamicallyQuantizableLinear

__all__ = ["LazyLinear", "NonDynamicallyQuantizableLinear", "Parameter", "UninitializedParameter", "init"]
