"""Collectives that have derivatives."""

from . import functional as functional
from .functional import *

__all__ = []
__all__ += functional.__all__
