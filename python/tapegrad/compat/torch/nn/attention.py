"""Choosing an attention kernel."""

import enum

from tapegrad.compat import _idle

__all__ = ["SDPBackend"]
__all__ += list(_idle.add_to(globals()))

SDPBackend = enum.Enum("SDPBackend", "MATH FLASH_ATTENTION EFFICIENT_ATTENTION CUDNN_ATTENTION", start=0)
