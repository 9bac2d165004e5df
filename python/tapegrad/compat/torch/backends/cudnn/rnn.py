"""The switch of recurrent layers."""

from tapegrad.compat import _idle

__all__ = list(_idle.add_to(globals()))
