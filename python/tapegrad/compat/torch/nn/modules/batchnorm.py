"""What PyTorch's file of this name has beyond tapegrad's."""

from tapegrad.nn import LazyBatchNorm1d, LazyBatchNorm2d, LazyBatchNorm3d, Parameter, UninitializedParameter

__all__ = ["LazyBatchNorm1d", "LazyBatchNorm2d", "LazyBatchNorm3d", "Parameter", "UninitializedParameter"]
