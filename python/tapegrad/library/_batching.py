"""A user's op under vmap: its kernel needs elements, so it gets the batch as plain tensors."""

from typing import Any, NamedTuple

from .. import _C, _tree
from .._C import Var
from ._operator import Arguments, Keywords, Operator


class VmapInfo(NamedTuple):
    batch_size: int
    randomness: str


def _sample_by_sample(op: Operator, size: int, dims: Arguments, args: Arguments, kwargs: Keywords) -> Any:
    if size == 0:
        raise RuntimeError(f"vmap: {op.name()} needs a rule from register_vmap for an empty batch")
    pairs = list(zip(_tree.leaves(args), _tree.leaves(dims), strict=True))
    outputs = [
        op(*_tree.filled(args, (x if dim is None else x[i] for x, dim in pairs)), **kwargs)
        for i in range(size)
    ]
    columns = list(zip(*map(_tree.leaves, outputs), strict=True))
    if not all(isinstance(column[0], Var | None) for column in columns):
        raise RuntimeError(
            f"vmap: {op.name()} needs a rule from register_vmap, since it returns what is no tensor"
        )
    return _tree.filled(outputs[0], (None if column[0] is None else _C.stack(column) for column in columns))


def batched(op: Operator, level: _C._VmapLevel, args: Arguments, kwargs: Keywords) -> Any:
    """Runs the op one level down, by its rule if it has one."""

    def is_batched(leaf: Any) -> bool:
        return isinstance(leaf, Var) and level.owns(leaf)

    if any(map(is_batched, _tree.leaves(kwargs))) or not all(map(is_batched, op._written(args, kwargs))):
        raise RuntimeError(
            f"vmap: {op.name()} cannot batch a keyword-only tensor, or write to one that is not batched"
        )
    dims = _tree.mapped(lambda leaf: 0 if is_batched(leaf) else None, args)
    whole = _tree.mapped(lambda leaf: level.unbatch(leaf, 0) if is_batched(leaf) else leaf, args)
    size = next(len(x) for x, dim in zip(_tree.leaves(whole), _tree.leaves(dims), strict=True) if dim == 0)
    if "vmap" in op._rules:
        output, out_dims = op._rules["vmap"](VmapInfo(size, level.randomness()), dims, *whole, **kwargs)
    else:
        output, out_dims = _sample_by_sample(op, size, dims, whole, kwargs), 0
    places = _tree.aligned(op.name(), "the vmap rule's out_dims", out_dims, output, spreads=True)
    pairs = zip(_tree.leaves(output), places, strict=True)
    return _tree.filled(output, (x if dim is None or x is None else level.batch(x, dim) for x, dim in pairs))
