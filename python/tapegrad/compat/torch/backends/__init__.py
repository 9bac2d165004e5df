"""The switches beyond those of tapegrad.backends. They can be set and read back, and change nothing."""

from tapegrad.compat import _idle

__all__ = list(_idle.add_to(globals()))
