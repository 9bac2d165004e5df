"""`tapegrad.utils.pytree`, and the further names that libraries take from PyTorch's."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from tapegrad import Size
from tapegrad.utils import pytree
from tapegrad.utils.pytree import MappingKey, TreeSpec, tree_flatten_with_path, tree_leaves, tree_map

__all__ = [
    "SUPPORTED_NODES",
    "Context",
    "KeyEntry",
    "KeyPath",
    "LeafSpec",
    "PyTree",
    "_dict_flatten",
    "_dict_flatten_with_keys",
    "_dict_unflatten",
    "_get_node_type",
    "_register_pytree_node",
    "arg_tree_leaves",
    "tree_all",
    "tree_any",
    "tree_iter",
    "tree_leaves_with_path",
    "tree_map_",
]
__all__ += pytree.__all__
globals().update({name: getattr(pytree, name) for name in pytree.__all__})


def _shape_of(lengths: Iterable[Any], context: None) -> tuple[Any, ...]:
    parts = tuple(lengths)
    return Size(parts) if all(type(part) is int for part in parts) else parts


Context = KeyEntry = KeyPath = PyTree = Any
SUPPORTED_NODES = pytree.registered_nodes()
_register_pytree_node = pytree.register_pytree_node
_get_node_type = type
# PyTorch walks a shape as it does any tuple, so its lengths may become anything.
pytree.register_pytree_node(Size, lambda shape: (list(shape), None), _shape_of)


class _LeafSpecType(type):
    def __instancecheck__(cls, instance: object) -> bool:
        return isinstance(instance, TreeSpec) and instance.is_leaf()


class LeafSpec(metaclass=_LeafSpecType):
    """The structure of a tree that is one leaf."""

    def __new__(cls) -> Any:
        return TreeSpec(None, None, [])


def _dict_flatten(entries: dict[Any, Any]) -> tuple[list[Any], list[Any]]:
    return list(entries.values()), list(entries.keys())


def _dict_flatten_with_keys(entries: dict[Any, Any]) -> tuple[list[tuple[MappingKey, Any]], list[Any]]:
    return [(MappingKey(key), value) for key, value in entries.items()], list(entries.keys())


def _dict_unflatten(values: Iterable[Any], context: list[Any]) -> dict[Any, Any]:
    return dict(zip(context, values, strict=True))


def arg_tree_leaves(*args: Any, **kwargs: Any) -> list[Any]:
    return tree_leaves((args, kwargs))


def tree_iter(tree: Any, is_leaf: Any = None) -> Iterator[Any]:
    return iter(tree_leaves(tree, is_leaf))


def tree_leaves_with_path(tree: Any, is_leaf: Any = None) -> list[Any]:
    return tree_flatten_with_path(tree, is_leaf)[0]


def tree_all(pred: Callable[[Any], bool], tree: Any, is_leaf: Any = None) -> bool:
    return all(map(pred, tree_leaves(tree, is_leaf)))


def tree_any(pred: Callable[[Any], bool], tree: Any, is_leaf: Any = None) -> bool:
    return any(map(pred, tree_leaves(tree, is_leaf)))


def tree_map_(func: Callable[..., Any], tree: Any, *rests: Any, is_leaf: Any = None) -> Any:
    """Calls `func` for its effect, and returns the tree itself."""
    tree_map(lambda leaf, *others: (func(leaf, *others), leaf)[1], tree, *rests, is_leaf=is_leaf)
    return tree
