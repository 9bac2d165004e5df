"""Reverse-mode and forward-mode differentiation."""

from . import forward_ad
from ._reverse import backward, grad

__all__ = ["backward", "forward_ad", "grad"]
