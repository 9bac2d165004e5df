"""What libraries ask to learn whether they are being exported."""

from tapegrad.compat import _idle

__all__ = list(_idle.add_to(globals()))
