"""Taking a call's arguments apart, and putting its results together again."""

import dataclasses
import enum
import types
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from .. import _tree, _types
from .._C import Var

Builder = Callable[[Iterator[Var]], Any]

# Equal ones behave alike.
_EXACT = (
    types.NoneType,
    int,
    str,
    bytes,
    range,
    frozenset,
    enum.Enum,
    _types.Size,
    _types.dtype,
    _types.device,
)
# Equal ones may not, as with 0.0 and -0.0; and NaN is not equal to itself.
_INEXACT = (float, complex, np.generic, types.EllipsisType)


def is_plain(value: object) -> bool:
    return isinstance(value, _EXACT + _INEXACT)


def _entries(value: Any) -> dict[Any, Any] | None:
    """What a dict holds, or a dataclass that is a mere record."""
    if isinstance(value, dict):
        return value
    if not dataclasses.is_dataclass(value) or callable(value):
        return None
    named = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return named | getattr(value, "__dict__", {})


def outline(value: Any, tensors: list[Var], objects: list[Any]) -> object:
    """All of `value` but its tensors, which join `tensors`. Other objects count by identity, and join `objects`."""
    if isinstance(value, Var):
        tensors.append(value)
        return type(value)
    if isinstance(value, _EXACT):
        return type(value), value
    if isinstance(value, _INEXACT):
        return type(value), repr(value.item() if isinstance(value, np.generic) else value)
    if isinstance(value, tuple | list):
        items = [*value, *_tree.attributes(value).items()]
        return type(value), *[outline(item, tensors, objects) for item in items]
    if isinstance(value, slice):
        return slice, outline((value.start, value.stop, value.step), tensors, objects)
    if (entries := _entries(value)) is not None:
        items = [*entries.items(), *(_tree.attributes(value).items() if entries is value else ())]
        return type(value), *[outline(item, tensors, objects) for item in items]
    if isinstance(value, np.ndarray):
        raise TypeError(
            "replay: an argument is a NumPy array; pass from_numpy(array), whose values may change"
        )
    objects.append(value)
    # Each look-up of a method makes another object.
    return (id(value.__self__), value.__func__) if isinstance(value, types.MethodType) else id(value)


def builder(result: Any, tensors: list[Var], check: Callable[[Any], None]) -> Builder:
    """A function that makes a result like this one from other tensors. `check` sees the objects that it shares."""
    if isinstance(result, Var):
        tensors.append(result)
        return next
    if _tree.is_branch(result):
        return _branch_builder(result, tensors, check)
    if (fields := _entries(result)) is not None:
        parts, kind = {name: builder(item, tensors, check) for name, item in fields.items()}, type(result)
        return lambda given: _record(kind, {name: part(given) for name, part in parts.items()})
    if not is_plain(result):
        check(result)
    return lambda _: result


def _branch_builder(branch: Any, tensors: list[Var], check: Callable[[Any], None]) -> Builder:
    is_dict = isinstance(branch, dict)
    parts = [builder(child, tensors, check) for child in (branch.values() if is_dict else branch)]
    for shared in (*(branch if is_dict else ()), *_tree.attributes(branch).values()):
        if not is_plain(shared):
            check(shared)
    blank = _tree.rebuilt(branch, [None] * len(parts))  # it must not keep the first call's tensors
    return lambda given: _tree.rebuilt(blank, [part(given) for part in parts])


def _record(kind: type, fields: dict[str, Any]) -> Any:
    record: Any = object.__new__(kind)  # its __post_init__ was part of the step
    for name, value in fields.items():
        object.__setattr__(record, name, value)
    return record
