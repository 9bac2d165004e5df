"""Labels for NVIDIA's profilers."""

from tapegrad.compat import _idle

__all__ = list(_idle.add_to(globals()))
