"""Trees: nested tuples, lists, dicts and registered classes, as `func`, `vmap` and `checkpoint` walk them.

Where a function takes `is_leaf`, a node for which that returns true counts as a leaf.
"""

import dataclasses
import functools
from collections import OrderedDict, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from .. import _tree

__all__ = [
    "GetAttrKey",
    "MappingKey",
    "SequenceKey",
    "TreeSpec",
    "keystr",
    "register_dataclass",
    "register_pytree_node",
    "registered_nodes",
    "tree_flatten",
    "tree_flatten_with_path",
    "tree_leaves",
    "tree_map",
    "tree_map_only",
    "tree_map_with_path",
    "tree_structure",
    "tree_unflatten",
]

_IsLeaf = Callable[[Any], bool] | None
_Path = tuple[Any, ...]


@dataclasses.dataclass(frozen=True)
class SequenceKey:
    """A step of a path, to the child at a position."""

    idx: int

    def __str__(self) -> str:
        return f"[{self.idx!r}]"


@dataclasses.dataclass(frozen=True)
class MappingKey:
    """A step of a path, to the child under a key."""

    key: Any

    def __str__(self) -> str:
        return f"[{self.key!r}]"


@dataclasses.dataclass(frozen=True)
class GetAttrKey:
    """A step of a path, to an attribute."""

    name: str

    def __str__(self) -> str:
        return f".{self.name}"


def register_pytree_node(
    cls: type,
    flatten_fn: Callable[[Any], tuple[Iterable[Any], Any]],
    unflatten_fn: Callable[[list[Any], Any], Any],
    *,
    flatten_with_keys_fn: Callable[[Any], tuple[Iterable[tuple[Any, Any]], Any]] | None = None,
    serialized_type_name: str | None = None,
    to_dumpable_context: object = None,
    from_dumpable_context: object = None,
) -> None:
    """Makes instances of exactly this class nodes, and not leaves.

    `flatten_fn(node)` gives its children and a context, and `unflatten_fn(children, context)` a new node.
    `flatten_with_keys_fn` gives each child with its step of a path. The rest is unused, since no structure is saved.
    """
    if not (isinstance(cls, type) and callable(flatten_fn) and callable(unflatten_fn)):
        raise TypeError(
            f"register_pytree_node: takes a class and two functions, not {cls!r}, {flatten_fn!r} and {unflatten_fn!r}"
        )
    if cls in _tree.NODE_TYPES or cls in (tuple, list, dict):
        raise ValueError(f"register_pytree_node: {cls.__name__} is already registered")
    _tree.NODE_TYPES[cls] = _tree.NodeType(flatten_fn, unflatten_fn, flatten_with_keys_fn)


def register_dataclass(cls: type, *, serialized_type_name: str | None = None) -> None:
    """Makes a dataclass a node, whose children are the fields of its constructor that are not None."""
    names = [field.name for field in dataclasses.fields(cls) if field.init]

    def flatten(node: Any) -> tuple[list[Any], list[str]]:
        present = [name for name in names if getattr(node, name) is not None]
        return [getattr(node, name) for name in present], present

    def with_keys(node: Any) -> tuple[Iterable[tuple[Any, Any]], list[str]]:
        children, present = flatten(node)
        return list(zip(map(GetAttrKey, present), children, strict=True)), present

    def unflatten(children: list[Any], present: list[str]) -> Any:
        return cls(**dict.fromkeys(names) | dict(zip(present, children, strict=True)))

    register_pytree_node(cls, flatten, unflatten, flatten_with_keys_fn=with_keys)


def _flatten_branch(branch: Any) -> tuple[list[Any], Any]:
    """The context is a branch like it, without children."""
    children = list(branch.values() if isinstance(branch, dict) else branch)
    return children, _tree.rebuilt(branch, [None] * len(children))


_BUILT_IN: dict[type, _tree.NodeType] = {
    tuple: _tree.NodeType(lambda node: (list(node), None), lambda children, _: tuple(children)),
    list: _tree.NodeType(lambda node: (list(node), None), lambda children, _: list(children)),
    dict: _tree.NodeType(
        lambda node: (list(node.values()), list(node)),
        lambda children, keys: dict(zip(keys, children, strict=True)),
    ),
}
_BRANCH = _tree.NodeType(_flatten_branch, lambda children, like: _tree.rebuilt(like, children))


class _NodeTypes(Mapping[type, _tree.NodeType]):
    """Other subclasses of dict and list are walked too, but are not listed, since they may still be registered."""

    def _listed(self) -> dict[type, _tree.NodeType]:
        return {**_BUILT_IN, OrderedDict: _BRANCH, defaultdict: _BRANCH, **_tree.NODE_TYPES}

    def __getitem__(self, kind: type) -> _tree.NodeType:
        is_named_tuple = isinstance(kind, type) and issubclass(kind, tuple) and hasattr(kind, "_fields")
        return self._listed().get(kind, _BRANCH) if is_named_tuple else self._listed()[kind]

    def __iter__(self) -> Iterator[type]:
        return iter(self._listed())

    def __len__(self) -> int:
        return len(self._listed())


def registered_nodes() -> Mapping[type, Any]:
    """A live table of the built-in and registered classes of nodes, each with its `flatten_fn` and `unflatten_fn`."""
    return _NodeTypes()


def _node_type(kind: type) -> _tree.NodeType:
    return _tree.NODE_TYPES.get(kind) or _BUILT_IN.get(kind, _BRANCH)


def _stops_at(tree: Any, is_leaf: _IsLeaf) -> bool:
    is_node = _tree.is_branch(tree) or type(tree) in _tree.NODE_TYPES
    return not is_node or (is_leaf is not None and is_leaf(tree))


@dataclasses.dataclass(frozen=True)
class TreeSpec:
    """A tree's structure: its root's class, or None for a leaf, that node's context, and the structures below it."""

    type: Any
    context: Any
    children_specs: list["TreeSpec"]

    @functools.cached_property
    def num_leaves(self) -> int:
        """How many leaves it has."""
        return 1 if self.is_leaf() else sum(child.num_leaves for child in self.children_specs)

    def is_leaf(self) -> bool:
        """Whether the whole tree is one leaf."""
        return self.type is None

    def children(self) -> list["TreeSpec"]:
        """The structures below its root."""
        return list(self.children_specs)

    def _filled(self, leaves: Iterator[Any]) -> Any:
        if self.is_leaf():
            return next(leaves)
        return _node_type(self.type).unflatten_fn(
            [child._filled(leaves) for child in self.children_specs], self.context
        )

    def unflatten(self, leaves: Iterable[Any]) -> Any:
        """The tree of this structure with these leaves."""
        given = list(leaves)
        if len(given) != self.num_leaves:
            raise ValueError(
                f"tree_unflatten: got {len(given)} leaves for a structure that has {self.num_leaves}"
            )
        return self._filled(iter(given))

    def flatten_up_to(self, tree: Any) -> list[Any]:
        """What the tree has at each leaf of this structure. Dicts match by key, and lists match tuples."""
        if self.is_leaf():
            return [tree]
        is_registered = self.type in _tree.NODE_TYPES or type(tree) in _tree.NODE_TYPES
        children = None
        if is_registered and type(tree) is self.type:
            found, context = _node_type(self.type).flatten_fn(tree)
            children = list(found) if context == self.context else None
        elif (
            not is_registered
            and _tree.is_branch(tree)
            and isinstance(tree, dict) == issubclass(self.type, dict)
        ):
            if not isinstance(tree, dict):
                children = list(tree)
            elif tree.keys() == set(self.context):
                children = [tree[key] for key in self.context]
        if children is None or len(children) != len(self.children_specs):
            raise ValueError(
                f"tree_map: another tree has the structure {tree_structure(tree)}, where {self} is needed"
            )
        pairs = zip(self.children_specs, children, strict=True)
        return [leaf for spec, child in pairs for leaf in spec.flatten_up_to(child)]

    def __hash__(self) -> int:
        return hash((self.type, *self.children_specs))

    def __repr__(self) -> str:
        return "*" if self.is_leaf() else f"{self.type.__name__}({self.context!r}, {self.children_specs})"


def _structure(tree: Any, is_leaf: _IsLeaf, leaves: list[Any]) -> TreeSpec:
    """Appends the leaves to the list."""
    if _stops_at(tree, is_leaf):
        leaves.append(tree)
        return TreeSpec(None, None, [])
    children, context = _node_type(type(tree)).flatten_fn(tree)
    return TreeSpec(type(tree), context, [_structure(child, is_leaf, leaves) for child in children])


def tree_flatten(tree: Any, is_leaf: _IsLeaf = None) -> tuple[list[Any], TreeSpec]:
    """The leaves, and the structure, which is equal for trees that differ only in their leaves."""
    leaves: list[Any] = []
    spec = _structure(tree, is_leaf, leaves)
    return leaves, spec


def tree_leaves(tree: Any, is_leaf: _IsLeaf = None) -> list[Any]:
    """The leaves, in order."""
    return _tree.leaves(tree) if is_leaf is None else tree_flatten(tree, is_leaf)[0]


def tree_structure(tree: Any, is_leaf: _IsLeaf = None) -> TreeSpec:
    """The structure."""
    return tree_flatten(tree, is_leaf)[1]


def tree_unflatten(leaves: Iterable[Any], treespec: TreeSpec) -> Any:
    """The tree of this structure with these leaves."""
    if not isinstance(treespec, TreeSpec):
        raise TypeError(
            f"tree_unflatten: takes the leaves and then a TreeSpec, not {type(treespec).__name__}"
        )
    return treespec.unflatten(leaves)


def tree_map(func: Callable[..., Any], tree: Any, *rests: Any, is_leaf: _IsLeaf = None) -> Any:
    """The tree of `func` of each leaf, and of what the other trees have at the same place."""
    leaves, spec = tree_flatten(tree, is_leaf)
    others = map(spec.flatten_up_to, rests)
    return spec.unflatten([func(*place) for place in zip(leaves, *others, strict=True)])


def tree_map_only(kinds: Any, func: Callable[[Any], Any], tree: Any, is_leaf: _IsLeaf = None) -> Any:
    """`tree_map` over the leaves of these classes, or over those for which a function `kinds` returns true."""
    is_test = callable(kinds) and not isinstance(kinds, type)
    applies = kinds if is_test else lambda leaf: isinstance(leaf, kinds)
    return tree_map(lambda leaf: func(leaf) if applies(leaf) else leaf, tree, is_leaf=is_leaf)


def _steps(node: Any) -> Iterable[tuple[Any, Any]]:
    kind = _tree.NODE_TYPES.get(type(node))
    if kind is not None and kind.flatten_with_keys_fn is not None:
        return kind.flatten_with_keys_fn(node)[0]
    if kind is None and isinstance(node, dict):
        return zip(map(MappingKey, node), node.values(), strict=True)
    if kind is None and hasattr(node, "_fields"):
        return zip(map(GetAttrKey, node._fields), node, strict=True)
    return ((SequenceKey(i), child) for i, child in enumerate(_node_type(type(node)).flatten_fn(node)[0]))


def _with_paths(tree: Any, path: _Path, is_leaf: _IsLeaf) -> Iterator[tuple[_Path, Any]]:
    if _stops_at(tree, is_leaf):
        yield path, tree
    else:
        for step, child in _steps(tree):
            yield from _with_paths(child, (*path, step), is_leaf)


def tree_flatten_with_path(tree: Any, is_leaf: _IsLeaf = None) -> tuple[list[tuple[_Path, Any]], TreeSpec]:
    """Each leaf after the tuple of the steps that lead to it, and the structure."""
    return list(_with_paths(tree, (), is_leaf)), tree_structure(tree, is_leaf)


def tree_map_with_path(func: Callable[..., Any], tree: Any, *rests: Any, is_leaf: _IsLeaf = None) -> Any:
    """`tree_map`, with each leaf's path as the first argument of `func`."""
    paths = (path for path, _ in _with_paths(tree, (), is_leaf))
    return tree_map(lambda *place: func(next(paths), *place), tree, *rests, is_leaf=is_leaf)


def keystr(kp: Sequence[Any]) -> str:
    """A path as text, such as `['layers'][0].weight`."""
    return "".join(map(str, kp))
