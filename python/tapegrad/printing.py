"""The options that tensors print with, and the text of their elements."""

import contextlib
import inspect
from collections.abc import Iterator
from typing import Any

from . import _signatures
from ._C import Var
from ._tensor import printing as _printing

__all__ = ["format_elements", "get_printoptions", "printoptions"]


def get_printoptions() -> dict[str, Any]:
    """The keywords of `set_printoptions` that give the present state."""
    return dict(_printing._options)


@_signatures.with_keywords(**dict.fromkeys(inspect.signature(_printing.set_printoptions).parameters))
@contextlib.contextmanager
def printoptions(**options: Any) -> Iterator[None]:
    """`set_printoptions` for the length of a scope."""
    before = get_printoptions()
    _printing.set_printoptions(**options)
    try:
        yield
    finally:
        _printing.set_printoptions(**before)


def format_elements(tensor: Var, indent: int = 0) -> str:
    """What `repr` shows between the brackets, without dtype or device. Lines after the first start with `indent` spaces."""
    return _printing._elements(tensor.detach(), " " * indent) if tensor.numel() else "[]"
