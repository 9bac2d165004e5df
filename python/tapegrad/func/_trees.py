"""The nestings that transforms take: those of `_tree`, and dataclasses too.

A dataclass's children are its fields that hold tensors, arrays or floats. The others, such as a size or a name, stay as
they are.
"""

import copy
import dataclasses
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from .. import _tree
from .._C import Var


def _attributes(leaf: Any) -> dict[str, Any] | None:
    """None unless it is a dataclass. `__post_init__` may have set more than its fields."""
    if type(leaf) is Var or not dataclasses.is_dataclass(leaf) or isinstance(leaf, type):
        return None
    return {field.name: getattr(leaf, field.name) for field in dataclasses.fields(leaf)} | getattr(
        leaf, "__dict__", {}
    )


def _is_child(value: Any) -> bool:
    return any(isinstance(part, Var | np.ndarray | float) for part in leaves(value))


def _fields(leaf: Any) -> dict[str, Any] | None:
    named = _attributes(leaf)
    return None if named is None else {name: value for name, value in named.items() if _is_child(value)}


def fixed_parts(tree: Any) -> list[tuple[str, Any]]:
    """The names and values of what its dataclasses hold beside their children."""
    found = []
    for leaf in _tree.leaves(tree):
        for name, value in (_attributes(leaf) or {}).items():
            found += fixed_parts(value) if _is_child(value) else [(name, value)]
    return sorted(found, key=lambda part: part[0])


def leaves(tree: Any) -> list[Any]:
    found = []
    for leaf in _tree.leaves(tree):
        found += [leaf] if (fields := _fields(leaf)) is None else leaves(fields)
    return found


def mapped(function: Callable[[Any], Any], tree: Any) -> Any:
    def map_leaf(leaf: Any) -> Any:
        if (fields := _fields(leaf)) is None:
            return function(leaf)
        changed = mapped(function, fields)
        if all(old is new for old, new in zip(leaves(fields), leaves(changed), strict=False)):
            return leaf
        twin = copy.copy(leaf)  # its constructor may check or convert what it is given
        for name, value in changed.items():
            object.__setattr__(twin, name, value)
        return twin

    return _tree.mapped(map_leaf, tree)


def filled(like: Any, values: Iterable[Any]) -> Any:
    """A tree shaped like `like`, with these leaves."""
    remaining = iter(values)
    return mapped(lambda _: next(remaining), like)


def aligned(op: str, role: str, tree: Any, like: Any, *, spreads: bool = False) -> list[Any]:
    """The leaves of `tree` in the order of `like`'s. With `spreads`, one leaf may stand for a whole branch."""
    found = []
    for leaf, model in zip(
        _tree.aligned(op, role, tree, like, spreads=spreads), _tree.leaves(like), strict=True
    ):
        if (fields := _fields(model)) is None:
            found.append(leaf)
        else:
            given = {name: getattr(leaf, name) for name in fields} if type(leaf) is type(model) else leaf
            found += aligned(op, role, given, fields, spreads=spreads)
    return found
