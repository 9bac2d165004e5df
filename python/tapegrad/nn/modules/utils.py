"""Helpers that programs import from PyTorch's module of this name."""

from functools import partial

from ._factory import for_axes

__all__ = ["_pair", "_quadruple", "_single", "_triple"]

_single = partial(for_axes, 1)
_pair = partial(for_axes, 2)
_triple = partial(for_axes, 3)
_quadruple = partial(for_axes, 4)
