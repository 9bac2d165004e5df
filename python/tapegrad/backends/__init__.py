"""Whether the GPU may round float32 operands to TF32, under the names that PyTorch has for it."""

from . import cuda, cudnn

__all__ = ["cuda", "cudnn"]
