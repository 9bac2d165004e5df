"""Nested tuples, lists and dicts. A tree's structure is the same tree with `...` for each leaf."""

from collections.abc import Callable, Iterable
from typing import Any

from tapegrad import _tree

__all__ = ["tree_flatten", "tree_leaves", "tree_map", "tree_map_only", "tree_unflatten"]

tree_leaves = _tree.leaves


def tree_flatten(tree: Any) -> tuple[list[Any], Any]:
    """The leaves, and the structure."""
    return _tree.leaves(tree), _tree.mapped(lambda _: ..., tree)


def tree_unflatten(leaves: Iterable[Any], treespec: Any) -> Any:
    """The tree of this structure with these leaves."""
    given, needed = list(leaves), len(_tree.leaves(treespec))
    if len(given) != needed:
        raise ValueError(f"tree_unflatten: got {len(given)} leaves for a structure that has {needed}")
    return _tree.filled(treespec, given)


def tree_map(func: Callable[..., Any], tree: Any, *rests: Any) -> Any:
    """The tree of `func` of each leaf, and of the other trees' leaves at the same place."""
    others = (_tree.aligned("tree_map", "another tree", rest, tree) for rest in rests)
    return _tree.filled(tree, map(func, _tree.leaves(tree), *others))


def tree_map_only(kinds: type | tuple[type, ...], func: Callable[[Any], Any], tree: Any) -> Any:
    """`tree_map` over the leaves of these classes."""
    return tree_map(lambda leaf: func(leaf) if isinstance(leaf, kinds) else leaf, tree)
