"""The limits on what a file may ask for, and the errors of one that cannot be loaded."""

import pickle
from collections.abc import Iterable, Sequence
from typing import Any, Literal, NamedTuple, TypeVar

MAX_RANK = 64
MAX_DEPTH = 200
MAX_KEY_PARTS = 1000
MAX_HEADER_BYTES = 100_000_000  # safetensors' own limit
# A zip may unpack to this many times its size, and this many bytes more.
MAX_UNPACKED_RATIO, UNPACKED_ALLOWANCE = 100, 1 << 28

_T = TypeVar("_T")


class Unpickling(NamedTuple):
    """How to run a PyTorch checkpoint's pickle."""

    encoding: str  # of Python 2's strings, or 'bytes'
    allowed: Sequence[Any] | Literal["all"] | None = None  # the classes and functions that the caller trusts


class LoadError(RuntimeError, pickle.UnpicklingError, ValueError):
    """A file cannot be loaded. PyTorch raises the first two of these types."""


class TruncatedError(LoadError, EOFError):
    """A file ends too soon."""


def corrupt(cause: str) -> LoadError:
    return LoadError(f"it is corrupt: {cause}")


def typed(value: object, kind: type[_T], role: str) -> _T:
    if type(value) is not kind:
        raise corrupt(f"{role} is of type {type(value).__name__}, not {kind.__name__}")
    return value


def integers(values: Any, role: str, *, signed: bool = False) -> tuple[int, ...]:
    """A shape, strides or offsets."""
    if not isinstance(values, list | tuple):
        raise corrupt(f"{role} is not a list")
    if len(values) > MAX_RANK:
        raise LoadError(f"{role} has {len(values)} dimensions, and the limit is {MAX_RANK}")
    lowest = -(1 << 62) if signed else 0
    if not all(type(value) is int and lowest <= value < 1 << 62 for value in values):
        raise corrupt(f"{role} holds something that is not a size")
    return tuple(values)


def is_small_key(key: object) -> bool:
    """Hashing visits a shared tuple once for each use, so a few bytes could otherwise ask for years of it."""
    parts = [key]
    for part in parts:
        if isinstance(part, slice):
            parts += part.start, part.stop, part.step
        elif isinstance(part, tuple | frozenset):
            parts += part
        if len(parts) > MAX_KEY_PARTS:
            return False
    return True


def checked_keys(keys: Iterable[Any]) -> list[Any]:
    keys = list(keys)
    if not all(map(is_small_key, keys)):
        raise LoadError(f"a key has more than {MAX_KEY_PARTS} parts, which is the limit")
    return keys


def paired(items: Any) -> list[tuple[Any, Any]]:
    """Keys and values that alternate, as pairs."""
    return list(zip(checked_keys(items[::2]), items[1::2], strict=True))
