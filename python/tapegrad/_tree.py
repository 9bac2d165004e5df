"""Nested tuples, lists, dicts and registered nodes, whose leaves are anything else."""

from collections import OrderedDict, defaultdict
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from . import _C


class NodeType(NamedTuple):
    """`flatten_fn` gives a node's children and whatever else `unflatten_fn` needs to make one like it."""

    flatten_fn: Callable[[Any], tuple[Iterable[Any], Any]]
    unflatten_fn: Callable[[list[Any], Any], Any]
    flatten_with_keys_fn: Callable[[Any], tuple[Iterable[tuple[Any, Any]], Any]] | None = None


NODE_TYPES: dict[type, NodeType] = {}


def is_branch(tree: Any) -> bool:
    """Whether it is a tuple, a list or a dict."""
    if isinstance(tree, tuple):
        return type(tree) is tuple or hasattr(tree, "_fields")
    return isinstance(tree, dict | list)


def _is_leaf(tree: Any) -> bool:
    return not is_branch(tree) and type(tree) not in NODE_TYPES


def _children(node: Any) -> Iterable[Any]:
    if type(node) in NODE_TYPES:
        return NODE_TYPES[type(node)].flatten_fn(node)[0]
    children: Iterable[Any] = node.values() if isinstance(node, dict) else node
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
    return [tree] if _is_leaf(tree) else [leaf for child in _children(tree) for leaf in leaves(child)]


def mapped(function: Callable[[Any], Any], tree: Any) -> Any:
    if (kind := NODE_TYPES.get(type(tree))) is not None:
        children, context = kind.flatten_fn(tree)
        return kind.unflatten_fn([mapped(function, child) for child in children], context)
    if is_branch(tree):
        return rebuilt(tree, [mapped(function, child) for child in _children(tree)])
    return function(tree)


class _Blank(NamedTuple):
    """Stands for a registered node in an outline, since its class may refuse `...` for a child."""

    kind: type
    context: Any
    children: list[Any]

    def __repr__(self) -> str:
        return f"{self.kind.__name__}({self.context!r}, {self.children})"


NODE_TYPES[_Blank] = NodeType(
    lambda blank: (blank.children, blank),
    lambda children, blank: NODE_TYPES[blank.kind].unflatten_fn(children, blank.context),
)


def outline(tree: Any) -> Any:
    """The structure alone, with `...` for each leaf. `filled` makes a tree of it again."""
    if type(tree) is _Blank:
        return tree
    if (kind := NODE_TYPES.get(type(tree))) is not None:
        children, context = kind.flatten_fn(tree)
        return _Blank(type(tree), context, list(map(outline, children)))
    return rebuilt(tree, list(map(outline, _children(tree)))) if is_branch(tree) else ...


def filled(like: Any, values: Iterable[Any]) -> Any:
    """A tree shaped like `like`, with these leaves."""
    remaining = iter(values)
    return mapped(lambda _: next(remaining), like)


def _paired(tree: Any, like: Any) -> list[tuple[Any, Any]] | None:
    """The children of two nodes side by side, or None if the nodes differ."""
    if type(tree) in NODE_TYPES or type(like) in NODE_TYPES:
        if type(tree) is not type(like):
            return None
        (ours, context), (theirs, needed) = map(NODE_TYPES[type(tree)].flatten_fn, (tree, like))
        if context != needed:
            return None
        tree, like = list(ours), list(theirs)
    if not (is_branch(tree) and is_branch(like)) or isinstance(tree, dict) != isinstance(like, dict):
        return None
    if isinstance(like, dict):
        return [(tree[key], like[key]) for key in like] if tree.keys() == like.keys() else None
    return list(zip(tree, like, strict=True)) if len(tree) == len(like) else None


def aligned(op: str, role: str, tree: Any, like: Any, *, spreads: bool = False) -> list[Any]:
    """The leaves of `tree` in the order of `like`'s.

    With `spreads`, one leaf may stand for a whole branch.
    """
    if _is_leaf(like) and _is_leaf(tree):
        return [tree]
    if spreads and _is_leaf(tree):
        return [tree] * len(leaves(like))
    if (pairs := _paired(tree, like)) is None:
        raise ValueError(f"{op}: {role} has the structure {_drawn(tree)}, where {_drawn(like)} is needed")
    return [leaf for pair in pairs for leaf in aligned(op, role, *pair, spreads=spreads)]


def _drawn(tree: Any) -> str:
    return repr(outline(tree)).replace("Ellipsis", "*")


def moved(tree: Any, device: _C.device) -> Any:
    """The same structure with its tensors on this device."""
    return mapped(lambda leaf: leaf.to(device) if isinstance(leaf, _C.Var) else leaf, tree)
