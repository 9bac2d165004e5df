"""The maker of `_pair` and its like."""

from collections.abc import Callable, Iterable
from typing import Any

__all__ = ["_ntuple"]


def _ntuple(count: int) -> Callable[[Any], tuple[Any, ...]]:
    return lambda sizes: tuple(sizes) if isinstance(sizes, Iterable) else (sizes,) * count
