"""Nested tuples, lists and dicts, whose leaves are anything else."""

from collections import OrderedDict, defaultdict
from collections.abc import Callable, Iterable
from typing import Any

from . import _C


def is_branch(tree: Any) -> bool:
    if isinstance(tree, tuple):
        return type(tree) is tuple or hasattr(tree, "_fields")
    return isinstance(tree, dict | list)


def _children(branch: Any) -> Iterable[Any]:
    children: Iterable[Any] = branch.values() if isinstance(branch, dict) else branch
    return children


def _own_dict(branch: Any) -> dict[str, Any]:
    return vars(branch) if type(branch).__dictoffset__ else {}


def attributes(branch: Any) -> dict[str, Any]:
    """What an instance of a subclass holds beside its children. A dict may repeat its entries as attributes."""
    entries = branch if isinstance(branch, dict) else {}
    held = _own_dict(branch)
    return {name: value for name, value in held.items() if not (name in entries and entries[name] is value)}


def rebuilt(like: Any, children: list[Any]) -> Any:
    """A branch of this class, with these children. A subclass's constructor may take anything, so it is not called."""
    kind = type(like)
    if kind is tuple or kind is list:
        return kind(children)
    if kind is dict:
        return dict(zip(like, children, strict=True))
    if isinstance(like, dict):
        twin = _dict_like(like, dict(zip(like, children, strict=True)))
    elif isinstance(like, tuple):
        twin = tuple.__new__(kind, children)
    else:
        twin = list.__new__(kind)
        list.extend(twin, children)
    if others := attributes(like):
        vars(twin).update(others)
    return twin


def _dict_like(like: dict[Any, Any], entries: dict[Any, Any]) -> Any:
    base: Any = OrderedDict if isinstance(like, OrderedDict) else dict
    twin = base.__new__(type(like))
    for key, child in entries.items():
        base.__setitem__(twin, key, child)
    if isinstance(like, defaultdict):
        twin.default_factory = like.default_factory
    held = _own_dict(like)
    if held is like:
        object.__setattr__(twin, "__dict__", twin)
    elif held:
        vars(twin).update({name: entries[name] for name in held if name in entries})
    return twin


def leaves(tree: Any) -> list[Any]:
    return [leaf for child in _children(tree) for leaf in leaves(child)] if is_branch(tree) else [tree]


def mapped(function: Callable[[Any], Any], tree: Any) -> Any:
    return (
        rebuilt(tree, [mapped(function, child) for child in _children(tree)])
        if is_branch(tree)
        else function(tree)
    )


def filled(like: Any, values: Iterable[Any]) -> Any:
    """A tree shaped like `like`, with these leaves."""
    remaining = iter(values)
    return mapped(lambda _: next(remaining), like)


def aligned(op: str, role: str, tree: Any, like: Any, *, spreads: bool = False) -> list[Any]:
    """The leaves of `tree` in the order of `like`'s. With `spreads`, one leaf may stand for a whole branch."""
    if not is_branch(tree) and (spreads or not is_branch(like)):
        return [tree] * len(leaves(like))
    fits = is_branch(tree) and is_branch(like) and isinstance(tree, dict) == isinstance(like, dict)
    if not fits or (tree.keys() != like.keys() if isinstance(like, dict) else len(tree) != len(like)):
        raise ValueError(f"{op}: {role} has the structure {_outline(tree)}, where {_outline(like)} is needed")
    keys = like if isinstance(like, dict) else range(len(like))
    return [leaf for key in keys for leaf in aligned(op, role, tree[key], like[key], spreads=spreads)]


def _outline(tree: Any) -> str:
    return repr(mapped(lambda _: ..., tree)).replace("Ellipsis", "*")


def moved(tree: Any, device: _C.device) -> Any:
    """The same structure with its tensors on this device."""
    return mapped(lambda leaf: leaf.to(device) if isinstance(leaf, _C.Var) else leaf, tree)
