"""`matmul.allow_tf32` lets the GPU's float32 products and attention use TF32. It starts as False."""

from ._tf32 import products as matmul

__all__ = ["matmul"]
