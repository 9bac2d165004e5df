"""It takes any setting, and none has an effect."""

from tapegrad.compat import _idle

__all__ = list(_idle.add_to(globals()))
