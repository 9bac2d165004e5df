"""The version of PyTorch whose API tapegrad follows."""

import itertools
import operator
import re
from collections.abc import Callable

__all__ = ["TorchVersion", "__version__"]


def _release(version: object) -> tuple[int, ...] | None:
    text = ".".join(map(str, version)) if isinstance(version, tuple | list) else str(version)
    numbers = re.match(r"\d+(\.\d+)*", text)
    return None if numbers is None else tuple(map(int, numbers[0].split(".")))


def _comparison(compare: Callable[[object, object], bool]) -> Callable[[str, object], bool]:
    def method(self: str, other: object) -> bool:
        ours, theirs = _release(self), _release(other)
        if ours is None or theirs is None:
            return compare(str(self), other)
        return compare(*zip(*itertools.zip_longest(ours, theirs, fillvalue=0), strict=True))

    return method


class TorchVersion(str):
    """Text that compares by its numbers, with text or a tuple: it is above "2.9" and (2, 9)."""

    __slots__ = ()


for _name in ("eq", "ne", "lt", "le", "gt", "ge"):
    setattr(TorchVersion, f"__{_name}__", _comparison(getattr(operator, _name)))

__version__ = TorchVersion("2.13.0+tapegrad")
