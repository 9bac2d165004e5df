"""The switch of PyTorch's second attention layer."""

from tapegrad.compat import _idle

__all__ = list(_idle.add_to(globals()))
