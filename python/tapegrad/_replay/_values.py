"""Taking a call's arguments apart, and putting its results together again."""

import dataclasses
import enum
import types
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from .. import _C, _tree, _types
from .._C import Var
from ..overrides import DisableTorchFunctionSubclass

Builder = Callable[[Iterator[Var]], Any]
# Gives a way to an object that is older than the call, and None for a new one, unless it is told that it must.
Share = Callable[[Any, bool], Callable[[], Any] | None]

# Equal ones behave alike.
_EXACT = (
    types.NoneType,
    int,
    str,
    bytes,
    range,
    enum.Enum,
    _types.Size,
    _types.dtype,
    _types.device,
)
# Equal ones may not, as with 0.0 and -0.0; and NaN is not equal to itself.
_INEXACT = (float, complex, np.generic, types.EllipsisType)
_USUAL = {types.NoneType, bool, int, str}
# A subclass of one of these may have attributes and methods.
_OUTLINED = (Var, tuple, list, dict, frozenset, *_EXACT, *_INEXACT)
_BUILT_IN = {*_OUTLINED, _types.layout, _types.memory_format}


def is_plain(value: object) -> bool:
    return issubclass(type(value), _EXACT + _INEXACT)


def _is_record(kind: type) -> bool:
    """Whether it is a dataclass that only holds values."""
    return dataclasses.is_dataclass(kind) and not any("__call__" in vars(base) for base in kind.__mro__)


def _fields(record: Any) -> dict[str, Any]:
    named = {field.name: getattr(record, field.name) for field in dataclasses.fields(record)}
    return named | getattr(record, "__dict__", {})


def outline(value: Any, tensors: list[Var], objects: list[Any]) -> object:
    """All of `value` but its tensors, which join `tensors`.

    Other objects count by identity, and join `objects`, where the watches begin. So do the program's own classes.
    """
    kind = type(value)
    if kind in _USUAL:
        return kind, value
    if kind not in _BUILT_IN and (issubclass(kind, _OUTLINED) or _is_record(kind)):
        objects.append(kind)
    if issubclass(kind, Var) and kind._is_dense:
        tensors.append(value)
        return kind
    if is_plain(value):
        if kind.__dictoffset__ and kind not in _BUILT_IN:  # as a member of an enum has
            objects.append(value)
        if isinstance(value, _EXACT):
            return kind, value
        return kind, repr(value.item() if isinstance(value, np.generic) else value)
    if (items := _items(value)) is not None:
        return kind, *[outline(item, tensors, objects) for item in items]
    if issubclass(kind, np.ndarray):
        raise TypeError(
            "replay: an argument is a NumPy array; pass from_numpy(array), whose values may change"
        )
    # Each look-up of a method makes another object.
    parts = (value.__self__, value.__func__) if kind is types.MethodType else (value,)
    objects += parts
    return tuple(map(id, parts))


def _items(value: Any) -> list[Any] | None:
    """All that a container or a record holds."""
    kind = type(value)
    if kind is slice:
        return [value.start, value.stop, value.step]
    if issubclass(kind, tuple | list | frozenset):
        return [*value, *_tree.attributes(value).items()]
    if issubclass(kind, dict):
        return [
            *value.items(),
            *_tree.attributes(value).items(),
            *([value.default_factory] if issubclass(kind, defaultdict) else ()),
        ]
    return list(_fields(value).items()) if _is_record(kind) else None


def fingerprint(args: tuple[Any, ...], kwargs: dict[str, Any]) -> object:
    """Differs after a call that has changed what it was given, other than the elements and shapes of tensors."""
    tensors: list[Var] = []
    objects: list[Any] = []
    key = outline((args, kwargs), tensors, objects)
    _C._summarize_tensors(tensors, objects)
    with DisableTorchFunctionSubclass():  # the program did not ask for the ids
        return key, [tensor.id for tensor in tensors], len(objects)


def builder(result: Any, tensors: list[Var], share: Share) -> Builder:
    """A function that makes a result like this one from other tensors."""
    if isinstance(result, Var):
        tensors.append(result)
        if type(result) is Var:
            return next
        subclass = type(result)
        return lambda given: _C._with_class(next(given), subclass)
    if is_plain(result) or (type(result) is frozenset and all(map(is_plain, result))):
        return lambda _: result
    is_branch, is_record = _tree.is_branch(result), _is_record(type(result))
    if (find := share(result, not is_branch and not is_record)) is not None:
        return lambda _: find()
    if is_branch:
        return _branch_builder(result, tensors, share)
    parts = {name: builder(item, tensors, share) for name, item in _fields(result).items()}
    kind = type(result)
    return lambda given: _record(kind, {name: part(given) for name, part in parts.items()})


def _branch_builder(branch: Any, tensors: list[Var], share: Share) -> Builder:
    is_dict = isinstance(branch, dict)
    parts = [builder(child, tensors, share) for child in (branch.values() if is_dict else branch)]
    for shared in (*_tree.leaves(list(branch) if is_dict else []), *_tree.attributes(branch).values()):
        if not is_plain(shared):
            share(shared, True)
    blank = _tree.rebuilt(branch, [None] * len(parts))  # it must not keep the first call's tensors
    return lambda given: _tree.rebuilt(blank, [part(given) for part in parts])


def _record(kind: type, fields: dict[str, Any]) -> Any:
    record: Any = object.__new__(kind)  # its __post_init__ was part of the step
    for name, value in fields.items():
        object.__setattr__(record, name, value)
    return record
