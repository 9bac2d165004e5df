"""Intel's GPU, which is never available."""

from tapegrad.compat import _idle

__all__ = list(_idle.add_to(globals()))
