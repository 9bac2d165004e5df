"""Trees: nested tuples, lists, dicts and registered classes, as `func`, `vmap` and `checkpoint` walk them."""

from collections.abc import Callable, Iterable
from typing import Any

from .. import _tree

__all__ = [
    "register_pytree_node",
    "tree_flatten",
    "tree_leaves",
    "tree_map",
    "tree_map_only",
    "tree_unflatten",
]


def register_pytree_node(
    cls: type,
    flatten_fn: Callable[[Any], tuple[Iterable[Any], Any]],
    unflatten_fn: Callable[[list[Any], Any], Any],
) -> None:
    """Makes instances of exactly this class nodes, and not leaves.

    `flatten_fn(node)` gives its children and a context, and `unflatten_fn(children, context)` a new node.
    """
    if not (isinstance(cls, type) and callable(flatten_fn) and callable(unflatten_fn)):
        raise TypeError(
            f"register_pytree_node: takes a class and two functions, not {cls!r}, {flatten_fn!r} and {unflatten_fn!r}"
        )
    if cls in _tree.NODE_TYPES or cls in (tuple, list, dict):
        raise ValueError(f"register_pytree_node: {cls.__name__} is already registered")
    _tree.NODE_TYPES[cls] = _tree.NodeType(flatten_fn, unflatten_fn)


def tree_map(func: Callable[..., Any], tree: Any, *rests: Any) -> Any:
    """The tree of `func` of each leaf, and of what the other trees have at the same place."""
    others = [_tree.aligned("tree_map", "another tree", rest, tree, goes_deeper=True) for rest in rests]
    places = zip(_tree.leaves(tree), *others, strict=True)
    return _tree.filled(tree, [func(*place) for place in places])


def tree_map_only(kinds: type | tuple[type, ...], func: Callable[[Any], Any], tree: Any) -> Any:
    """`tree_map` over the leaves of these classes."""
    return _tree.mapped(lambda leaf: func(leaf) if isinstance(leaf, kinds) else leaf, tree)


def tree_leaves(tree: Any) -> list[Any]:
    """The leaves, in order."""
    return _tree.leaves(tree)


def tree_flatten(tree: Any) -> tuple[list[Any], Any]:
    """The leaves, and the structure, which is equal for trees that differ only in their leaves."""
    return _tree.leaves(tree), _tree.outline(tree)


def tree_unflatten(leaves: Iterable[Any], treespec: Any) -> Any:
    """The tree of this structure with these leaves."""
    given, needed = list(leaves), len(_tree.leaves(treespec))
    if len(given) != needed:
        raise ValueError(f"tree_unflatten: got {len(given)} leaves for a structure that has {needed}")
    return _tree.filled(treespec, given)
