"""Moving, picking and joining the dimensions of sparse tensors."""

import operator
from collections.abc import Sequence
from typing import Any

from .. import _C
from .._C import Var
from ._building import to_dense, without_entries
from ._places import matches, rearranged, with_sparse_dims
from ._tensor import COO, CSC, CSR, SparseTensor, alias, assemble, handles, is_tracked, refuse, with_entries


def wrapped(op: str, dim: int, rank: int) -> int:
    if not -max(rank, 1) <= operator.index(dim) < max(rank, 1):
        raise IndexError(f"{op}: dimension {dim} is out of range for {rank} dimensions")
    return operator.index(dim) % max(rank, 1)


def _resized(shape: Sequence[int], dim: int, *sizes: int) -> tuple[int, ...]:
    return *shape[:dim], *sizes, *shape[dim + 1 :]


def _with_row(places: Var, dim: int, *rows: Var) -> Var:
    """With these rows in place of the one for `dim`."""
    return _C.cat([places[:dim], *(row[None] for row in rows), places[dim + 1 :]])


@handles("permute")
def _permute(input: SparseTensor, *order: Any, dims: Any = None) -> SparseTensor:
    listed = (
        dims if dims is not None else order[0] if len(order) == 1 and not isinstance(order[0], int) else order
    )
    rank, count = len(input._shape), len(input._places)
    moved = [wrapped("permute", dim, rank) for dim in listed]
    if sorted(moved) != list(range(rank)):
        raise RuntimeError(f"permute: {tuple(listed)} is no order of {rank} dimensions")
    while sorted(moved[:count]) != list(range(count)):  # a dense dimension goes before a sparse one
        input = with_sparse_dims(input, count := count + 1)
    entries = input._entries.permute(0, *(dim - count + 1 for dim in moved[count:]))
    if moved[:count] == list(range(count)):
        return with_entries(input, entries)
    places, shape = (
        _C.stack([input._places[dim] for dim in moved[:count]]),
        [input._shape[dim] for dim in moved],
    )
    if input._layout is not COO and moved[: count - 2] == list(range(count - 2)):
        return assemble(
            places, entries, shape, CSC if input._layout is CSR else CSR, True, input._index_dtype
        )
    return rearranged("permute", input, places, entries.clone(), shape)


@handles("transpose", "swapaxes", "swapdims")
def transpose(input: SparseTensor, dim0: int, dim1: int) -> SparseTensor:
    order = list(range(len(input._shape)))
    a, b = wrapped("transpose", dim0, len(order)), wrapped("transpose", dim1, len(order))
    return _permute(input, [b if dim == a else a if dim == b else dim for dim in order])


@handles("t")
def _t(input: SparseTensor) -> SparseTensor:
    if len(input._shape) > 2:
        raise RuntimeError(f"t: needs at most 2 dimensions, not shape {tuple(input._shape)}")
    return transpose(input, 0, -1)


handles("get T")(lambda input: _permute(input, range(input.ndim - 1, -1, -1)))
handles("get mT")(lambda input: transpose(input, -2, -1))
handles("get H")(lambda input: _t(input).conj())
handles("get mH", "adjoint")(lambda input: transpose(input, -2, -1).conj())


@handles("unsqueeze")
def _unsqueeze(input: SparseTensor, dim: int) -> SparseTensor:
    dim, places = wrapped("unsqueeze", dim, len(input._shape) + 1), input._places
    if dim > len(places):
        return with_entries(input, input._entries.unsqueeze(dim - len(places) + 1))
    places = _C.cat([places[:dim], places.new_zeros(1, places.shape[1]), places[dim:]])
    result = rearranged(
        "unsqueeze", input, places, alias(input._entries), (*input._shape[:dim], 1, *input._shape[dim:])
    )
    result._is_coalesced |= input._is_coalesced
    return result


@handles("broadcast_to", "_sparse_broadcast_to")
def broadcast_to(input: Any, size: Sequence[int]) -> SparseTensor:
    """Entries are repeated along the sparse dimensions that grow."""
    tensor: SparseTensor = input
    if tensor._shape == tuple(size):
        return tensor
    size = _C.empty((), device="meta").expand(tensor._shape).broadcast_to(size).shape
    while len(tensor._shape) < len(size):
        tensor = _unsqueeze(tensor, 0)
    for dim, length in enumerate(size):
        if tensor._shape[dim] != length:
            tensor = _index_select(tensor, dim, tensor._places.new_zeros(length))
    return tensor


@handles("index_select")
def _index_select(input: SparseTensor, dim: int, index: Var) -> SparseTensor:
    if isinstance(index, SparseTensor):
        refuse("index_select", "a sparse index")
    dim, places = wrapped("index_select", dim, len(input._shape)), input._places
    if dim >= len(places):
        return with_entries(input, input._entries.index_select(dim - len(places) + 1, index))
    # The dense op checks the index.
    places.new_zeros(()).expand(input._shape[dim]).index_select(0, index)
    positions, picked = matches(index.flatten().long(), places[dim])
    shape = _resized(input._shape, dim, index.numel())
    return rearranged(
        "index_select", input, _with_row(places[:, picked], dim, positions), input._entries[picked], shape
    )


def _sliced(op: str, input: SparseTensor, dim: int, kept: range) -> SparseTensor:
    places = input._places
    if dim >= len(places):
        part = (slice(None),) * (dim - len(places) + 1) + (slice(kept.start, kept.stop, kept.step),)
        return with_entries(input, input._entries[part])
    offsets = places[dim] - kept.start
    picked = ((offsets >= 0) & (places[dim] < kept.stop) & (offsets % kept.step == 0)).nonzero()[:, 0]
    places = _with_row(places[:, picked], dim, offsets[picked] // kept.step)
    shape = _resized(input._shape, dim, len(kept))
    if input._layout is COO:
        return assemble(places, input._entries[picked], shape, COO, input._is_coalesced)
    return rearranged(op, input, places, input._entries[picked], shape)


@handles("narrow", "narrow_copy")
def _narrow(input: SparseTensor, dim: int, start: int, length: int) -> SparseTensor:
    _C.empty((), device="meta").expand(input._shape).narrow(dim, start, length)
    dim = wrapped("narrow", dim, len(input._shape))
    start += input._shape[dim] if start < 0 else 0
    return _sliced("narrow", input, dim, range(start, start + length))


@handles("select")
def _select(input: SparseTensor, dim: int, index: int) -> Var:
    _C.empty((), device="meta").expand(input._shape).select(dim, index)
    dim, places = wrapped("select", dim, len(input._shape)), input._places
    if dim >= len(places):
        return with_entries(input, input._entries.select(dim - len(places) + 1, index))
    picked = (places[dim] == index % input._shape[dim]).nonzero()[:, 0]
    places, shape = _with_row(places[:, picked], dim), _resized(input._shape, dim)
    result = rearranged("select", input, places, input._entries[picked], shape)
    result._is_coalesced |= input._is_coalesced and input._layout is COO
    return result if len(places) else to_dense(result)


@handles("__getitem__")
def _subscript(input: SparseTensor, key: Any) -> Var:
    """Integers, slices, None and an ellipsis."""
    items = list(key) if isinstance(key, tuple) else [key]
    if any(isinstance(item, bool | list) or getattr(item, "ndim", 0) for item in items):
        raise NotImplementedError("indexing: a sparse tensor takes integers and slices; use index_select")
    _C.empty((), device="meta").expand(input._shape)[
        tuple(x.item() if isinstance(x, Var) else x for x in items)
    ]
    dim = 0
    result: Var = input
    for position, item in enumerate(items):
        if not isinstance(result, SparseTensor):
            return result[(slice(None),) * dim + tuple(items[position:])]
        if item is None:
            result, dim = _unsqueeze(result, dim), dim + 1
        elif item is ...:
            dim = result.ndim - sum(later is not None for later in items[position + 1 :])
        elif isinstance(item, slice):
            if (kept := range(result._shape[dim])[item]).step < 0:
                refuse("indexing", "a sparse tensor and a negative step")
            result, dim = _sliced("indexing", result, dim, kept), dim + 1
        else:
            result = _select(result, dim, operator.index(item))
    return result


def _listed(op: str, tensors: Sequence[Any]) -> Sequence[Any]:
    if not isinstance(tensors, list | tuple):
        raise TypeError(f"{op}: needs a list of tensors, not {type(tensors).__name__}")
    return tensors


@handles("cat")
def _cat(tensors: Sequence[Any], dim: int = 0) -> SparseTensor:
    if not all(isinstance(tensor, SparseTensor) for tensor in _listed("cat", tensors)):
        refuse("cat", "sparse and dense tensors together")
    shape = _C.cat([_C.empty((), device="meta").expand(tensor._shape) for tensor in tensors], dim).shape
    if len({len(tensor._shape) for tensor in tensors}) > 1:
        raise RuntimeError(
            f"cat: sparse tensors need one rank, not shapes {[tuple(x._shape) for x in tensors]}"
        )
    dim = wrapped("cat", dim, len(shape))
    count = max(dim + 1, *(len(tensor._places) for tensor in tensors))
    places, entries, start = [], [], 0
    for tensor in (with_sparse_dims(tensor, count) for tensor in tensors):
        places.append(_with_row(tensor._places, dim, tensor._places[dim] + start))
        entries.append(tensor._entries)
        start += tensor._shape[dim]
    return rearranged("cat", tensors[0], _C.cat(places, 1), _C.cat(entries), shape)


def _as_3d(tensor: Var) -> Var:
    if tensor.ndim > 2:
        return tensor
    return tensor.unsqueeze(2) if tensor.ndim == 2 else _as_3d(tensor.unsqueeze(0))


handles("stack")(lambda tensors, dim=0: _cat([x.unsqueeze(dim) for x in _listed("stack", tensors)], dim))
handles("vstack")(lambda tensors: _cat([x if x.ndim > 1 else x[None] for x in _listed("vstack", tensors)]))
handles("hstack")(lambda tensors: _cat(tensors, min(tensors[0].ndim - 1, 1)))
handles("dstack")(lambda tensors: _cat([_as_3d(x) for x in _listed("dstack", tensors)], 2))
handles("unbind")(lambda input, dim=0: tuple(_select(input, dim, i) for i in range(input.size(dim))))


# Changes of shape in place.


def _become(op: str, tensor: SparseTensor, new: Var) -> SparseTensor:
    if is_tracked(tensor._entries):
        raise RuntimeError(
            f"{op}: cannot change the shape of a tensor that has a derivative; detach() it first"
        )
    tensor.data = new
    return tensor


handles("t_")(lambda input: _become("t_", input, _t(input)))
handles("transpose_")(lambda input, dim0, dim1: _become("transpose_", input, transpose(input, dim0, dim1)))


def _blank(op: str, like: SparseTensor, size: Sequence[int], sparse_dim: int, dense_dim: int) -> SparseTensor:
    if like._layout is not COO:
        refuse(op, f"a tensor of {like._layout}")
    if min(sparse_dim, dense_dim) < 0 or sparse_dim + dense_dim != len(size):
        raise RuntimeError(
            f"{op}: {sparse_dim} sparse and {dense_dim} dense dimensions do not make {tuple(size)}"
        )
    return without_entries(size, like.dtype, like.device, COO, sparse_dim)


@handles("sparse_resize_and_clear_")
def _resize_and_clear(
    input: SparseTensor, size: Sequence[int], sparse_dim: int, dense_dim: int
) -> SparseTensor:
    op = "sparse_resize_and_clear_"
    return _become(op, input, _blank(op, input, size, sparse_dim, dense_dim))


@handles("sparse_resize_")
def _resize(input: SparseTensor, size: Sequence[int], sparse_dim: int, dense_dim: int) -> SparseTensor:
    op, old = "sparse_resize_", input._entries
    blank = _blank(op, input, size, sparse_dim, dense_dim)
    if not len(old):
        return _become(op, input, blank)
    if (sparse_dim, len(size)) != (len(input._places), input.ndim) or any(
        map(operator.lt, size, input._shape)
    ):
        raise RuntimeError(
            f"{op}: a tensor with entries can only grow, but shape {tuple(input._shape)} with {len(input._places)} "
            f"sparse dimensions would become {tuple(size)} with {sparse_dim}"
        )
    entries = old.new_zeros(len(old), *size[sparse_dim:])
    entries[tuple(map(slice, old.shape))] = old
    return _become(op, input, assemble(input._places, entries, size, COO, input._is_coalesced))


@handles("resize_as_")
def _resize_as(input: SparseTensor, the_template: Var) -> SparseTensor:
    if not isinstance(the_template, SparseTensor):
        refuse("resize_as_", "sparse and dense tensors together")
    return _resize(input, the_template._shape, the_template.sparse_dim(), the_template.dense_dim())
