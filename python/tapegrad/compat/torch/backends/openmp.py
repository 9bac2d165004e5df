"""A library that tapegrad does not use."""

from tapegrad.compat import _idle

__all__ = list(_idle.add_to(globals()))
