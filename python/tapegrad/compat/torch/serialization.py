"""`save` and `load` with PyTorch's format, and its choice of what a file may run."""

import contextlib
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from tapegrad import device, serialization

__all__ = [
    "MAP_LOCATION",
    "add_safe_globals",
    "clear_safe_globals",
    "get_safe_globals",
    "load",
    "safe_globals",
    "save",
]

MAP_LOCATION = Callable[..., Any] | device | str | dict[str, str] | None

_allowed: list[Any] = []


def add_safe_globals(safe_globals: Iterable[Any]) -> None:
    """Lets `load` use these classes and functions. A pair is one of them and the name that files have for it."""
    _allowed.extend(safe_globals)


def get_safe_globals() -> list[Any]:
    return list(dict.fromkeys(_allowed))


def clear_safe_globals() -> None:
    _allowed.clear()


@contextlib.contextmanager
def safe_globals(safe_globals: Iterable[Any]) -> Iterator[None]:
    """`add_safe_globals` for the length of a scope."""
    added = list(safe_globals)
    _allowed.extend(added)
    try:
        yield
    finally:
        for entry in filter(_allowed.__contains__, added):
            _allowed.remove(entry)


def save(
    obj: object,
    f: Any,
    pickle_module: Any = None,
    pickle_protocol: int = 2,
    _use_new_zipfile_serialization: bool = True,
) -> None:
    """Writes a file that PyTorch reads. A path holds the old file or the new one at every moment."""
    serialization.save_for_pytorch(
        obj, f, pickle_module, pickle_protocol, is_zip=_use_new_zipfile_serialization
    )


def load(
    f: Any,
    map_location: Any = None,
    pickle_module: Any = None,
    *,
    weights_only: bool | None = None,
    mmap: bool | None = None,
    encoding: str = "utf-8",
) -> Any:
    """Runs no code but that of the safe globals, unless `weights_only` is False. Any pickle module's files load alike."""
    allowed: Any = "all" if weights_only is not None and not weights_only else get_safe_globals()
    return serialization.load_objects(f, map_location, allowed=allowed, mmap=mmap, encoding=encoding)
