"""Tools for training."""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING as _TYPE_CHECKING

from . import checkpoint

__all__ = ["checkpoint", "data"]

if _TYPE_CHECKING:
    from . import data
else:

    def __getattr__(name: str) -> object:
        if name == "data":  # it loads on first use, which keeps the import short
            return _import_module(".data", __name__)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}", name=name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
