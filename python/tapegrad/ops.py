"""The ops that `tapegrad.library` has defined, as `ops.namespace.name`, or `ops.namespace.name.overload`."""

import os as _os
import typing as _typing

from .library._operator import Namespace as _Namespace

__all__ = ["load_library"]


def load_library(path: str | _os.PathLike[str]) -> _typing.NoReturn:
    """Raises OSError, as for any library that cannot be loaded: compiled ops link to PyTorch."""
    raise OSError(
        f"load_library: tapegrad cannot load {_os.fspath(path)}, which is compiled against PyTorch; "
        "define its ops with tapegrad.library"
    )


def __getattr__(name: str) -> _typing.Any:
    """As in PyTorch, a namespace exists before it has ops, so ask `hasattr(ops.namespace, name)`."""
    if name.startswith("__"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}", name=name)
    return globals().setdefault(name, _Namespace(name))
