"""Hints to PyTorch's compiler, under their older names."""

from tapegrad.compat import _idle

__all__ = ["OptimizedModule"]
__all__ += list(_idle.add_to(globals()))


class OptimizedModule:
    """`compile` wraps nothing, so no module is an instance."""
