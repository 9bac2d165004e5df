"""The namespace of PyTorch's built-in ops."""

from ._aten import aten

__all__ = ["aten"]
