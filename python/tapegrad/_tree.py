"""Nested tuples, lists and dicts, whose leaves are anything else."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any


def is_branch(tree: Any) -> bool:
    return isinstance(tree, dict | list) or type(tree) is tuple or hasattr(tree, "_fields")


def _children(branch: Any) -> Iterable[Any]:
    children: Iterable[Any] = branch.values() if isinstance(branch, dict) else branch
    return children


def _rebuilt(like: Any, children: list[Any]) -> Any:
    if isinstance(like, dict):
        pairs = zip(like, children, strict=True)
        return (
            defaultdict(like.default_factory, pairs) if isinstance(like, defaultdict) else type(like)(pairs)
        )
    return type(like)(*children) if hasattr(like, "_fields") else type(like)(children)


def leaves(tree: Any) -> list[Any]:
    return [leaf for child in _children(tree) for leaf in leaves(child)] if is_branch(tree) else [tree]


def mapped(function: Callable[[Any], Any], tree: Any) -> Any:
    return (
        _rebuilt(tree, [mapped(function, child) for child in _children(tree)])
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
