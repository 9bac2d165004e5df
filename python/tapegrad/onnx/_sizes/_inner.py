"""The choices that some ops make by their sizes, restated on symbols so that they are noted as the model's own are.

Other ops give sizes that grow or shrink steadily with their operands', which traces at the extremes pin down.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ..._C import Var
from ..._types import DTYPES, Size
from ._symbols import Symbol


def _extreme(pick: Any, a: Any, b: Any) -> Any:
    symbols = [x for x in (a, b) if type(x) is Symbol]
    return symbols[0].apply(pick.__name__, pick, a, b) if symbols else pick(a, b)


def _position(bound: Any, size: Any) -> Any:
    return _extreme(max, size + bound, 0) if bound < 0 else _extreme(min, bound, size)


def _axes_taken(item: Any) -> int:
    if isinstance(item, Var) and item.dtype is DTYPES["bool"]:
        return item.ndim
    return 0 if item is None or item is Ellipsis or isinstance(item, bool) else 1


def _slices(shape: Sequence[Any], key: Any) -> Iterator[Any]:
    """Where each slice starts, and its length."""
    items, axis = key if isinstance(key, tuple) else (key,), 0
    for item in items:
        parts = (item.start, item.stop, item.step) if isinstance(item, slice) else ()
        given = [part for part in parts if part is not None]
        if given and all(isinstance(part, int) for part in given) and (item.step is None or item.step > 0):
            length = shape[axis] if item.stop is None else _position(item.stop, shape[axis])
            if item.start is not None:
                yield (start := _position(item.start, shape[axis]))
                length = _extreme(max, length - start, 0)
            yield length if item.step is None else (length + item.step - 1) // item.step
        axis += len(shape) - sum(map(_axes_taken, items)) if item is Ellipsis else _axes_taken(item)


def _pieces(shape: Sequence[Any], results: Sequence[Size], size: Any, count: Any) -> Iterator[Any]:
    """The size of the pieces, and where the last one starts and its size."""
    for whole, first in zip(shape, results[0], strict=True):
        if type(whole) is Symbol and whole.value != first:
            yield (piece := size if count is None else (whole + count - 1) // count)
            yield (start := piece * (len(results) - 1))
            yield whole - start
            bool(0 < whole - start <= piece)  # or there would be another number of them


def note_ones(shape: Sequence[Any]) -> tuple[bool, ...]:
    return tuple(size == 1 for size in shape)


def inner_numbers(
    name: str, shape: Sequence[Any], results: Sequence[Size], args: Sequence[Any], kwargs: Mapping[str, Any]
) -> list[Any]:
    """Numbers that an op has worked out from its first tensor's shape, and from its other arguments."""
    name = name.removeprefix("unsafe_").removesuffix("_copy")
    if name in ("__getitem__", "__setitem__"):
        return list(_slices(shape, args[1]))
    if name in ("chunk", "split"):
        given = args[1] if len(args) > 1 else next(x for key, x in kwargs.items() if key.startswith(name))
        if isinstance(given, int):
            return list(_pieces(shape, results, *((given, None) if name == "split" else (None, given))))
    if name in ("squeeze", "squeeze_"):
        note_ones(shape)
    return []
