"""Hints to PyTorch's compiler."""

from tapegrad.compat import _idle

__all__ = list(_idle.add_to(globals()))
