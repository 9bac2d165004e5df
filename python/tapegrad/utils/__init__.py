"""Tools for training."""

import typing as _typing

from .. import _lazy
from .._tensor.sharing import share_tensors_when_sent
from . import checkpoint
from ._swapping import swap_tensors

__all__ = ["checkpoint", "data", "pytree", "share_tensors_when_sent", "swap_tensors"]

if _typing.TYPE_CHECKING:
    from . import data, pytree
else:
    __getattr__, __dir__ = _lazy.attributes(__name__, ("data", "pytree"))
