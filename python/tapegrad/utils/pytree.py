"""Nested tuples, lists and dicts. A tree's structure is the same tree with `...` for each leaf."""

import copy
from collections.abc import Callable, Iterable
from typing import Any

__all__ = ["tree_flatten", "tree_leaves", "tree_map", "tree_map_only", "tree_unflatten"]


def _keys(tree: Any) -> Any:
    """What indexes a branch's children; None for a leaf."""
    if isinstance(tree, dict):
        return tree.keys()
    is_tuple = type(tree) is tuple or (isinstance(tree, tuple) and hasattr(tree, "_make"))
    return range(len(tree)) if is_tuple or isinstance(tree, list) else None


def tree_map(func: Callable[..., Any], tree: Any, *rests: Any) -> Any:
    """The tree of `func` of each leaf, and of what the other trees have at the same place."""
    if (keys := _keys(tree)) is None:
        return func(tree, *rests)
    if any(_keys(rest) != keys for rest in rests):
        raise ValueError(f"tree_map: another tree does not have a branch with the keys {list(keys)}")
    children = [tree_map(func, tree[key], *(rest[key] for rest in rests)) for key in keys]
    if isinstance(tree, tuple):
        return getattr(tree, "_make", tuple)(children)
    twin = copy.copy(tree)
    for key, child in zip(keys, children, strict=True):
        twin[key] = child
    return twin


def tree_leaves(tree: Any) -> list[Any]:
    """The leaves, in order."""
    return (
        [tree] if (keys := _keys(tree)) is None else [leaf for key in keys for leaf in tree_leaves(tree[key])]
    )


def tree_flatten(tree: Any) -> tuple[list[Any], Any]:
    """The leaves, and the structure."""
    return tree_leaves(tree), tree_map(lambda _: ..., tree)


def tree_unflatten(leaves: Iterable[Any], treespec: Any) -> Any:
    """The tree of this structure with these leaves."""
    given, needed = list(leaves), len(tree_leaves(treespec))
    if len(given) != needed:
        raise ValueError(f"tree_unflatten: got {len(given)} leaves for a structure that has {needed}")
    remaining = iter(given)
    return tree_map(lambda _: next(remaining), treespec)


def tree_map_only(kinds: type | tuple[type, ...], func: Callable[[Any], Any], tree: Any) -> Any:
    """`tree_map` over the leaves of these classes."""
    return tree_map(lambda leaf: func(leaf) if isinstance(leaf, kinds) else leaf, tree)
