"""Making sparse tensors, converting them, and reading their indices and values."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from .. import _C, _signatures, _types
from .._C import Var
from .._types import DTYPES
from ._places import (
    are_increasing,
    dims_in_order,
    entries_at,
    flat_keys,
    in_layout,
    merged,
    sort_keys,
    summed,
)
from ._tensor import COO, CSC, CSR, INT64, SparseTensor, alias, assemble, handles, with_entries


class check_sparse_tensor_invariants:
    """A scope in which constructors also check that CSR, CSC and `is_coalesced=True` are sorted and distinct.

    That indices lie within the shape is always checked.
    """

    _is_on = False

    def __init__(self, enable: bool = True) -> None:
        self._wanted, self._before = enable, list[bool]()

    @classmethod
    def is_enabled(cls) -> bool:
        """Whether the checks are on."""
        return cls._is_on

    @classmethod
    def enable(cls) -> None:
        """Turns the checks on."""
        cls._is_on = True

    @classmethod
    def disable(cls) -> None:
        """Turns the checks off."""
        cls._is_on = False

    def __enter__(self) -> None:
        self._before.append(self._is_on)
        type(self)._is_on = self._wanted

    def __exit__(self, *exception: object) -> None:
        type(self)._is_on = self._before.pop()


def _as_values(op: str, values: Any, dtype: _types.dtype | None, device: Any) -> Var:
    if isinstance(values, SparseTensor):
        raise TypeError(f"{op}: the values must be dense")
    return alias(_C.as_tensor(values, dtype, device))


def _as_indices(op: str, indices: Any, device: _C.device) -> Var:
    found = _C.as_tensor(indices, device=device)
    if found.is_floating_point() or found.is_complex():
        if found.is_complex() or not (found.is_meta or found.equal(found.trunc())):
            raise RuntimeError(f"{op}: indices must be whole numbers, but these of {found.dtype} are not")
        return found.detach().long()
    return found


def _checked_shape(
    op: str, places: Var, entries: Var, size: Sequence[int] | None, least: Sequence[int]
) -> Sequence[int]:
    """The given size, or the smallest that holds the places and is at least `least` in the sparse dimensions."""
    has_places = places.numel() > 0 and not places.is_meta
    lowest, highest = (places.amin(1).tolist(), places.amax(1).tolist()) if has_places else ([], [])
    if size is None:
        needed = [index + 1 for index in highest] or [0] * len(places)
        size = (*map(max, needed, least), *entries.shape[1:])
    size = _types.Size(size)
    if (
        len(size) != len(places) + entries.ndim - 1
        or size[len(places) :] != entries.shape[1:]
        or min(size, default=0) < 0
    ):
        raise RuntimeError(
            f"{op}: {len(places)} sparse dimensions and entries of shape {tuple(entries.shape[1:])} "
            f"do not make the size {tuple(size)}"
        )
    for dim, (low, high) in enumerate(zip(lowest, highest, strict=True)):
        if low < 0 or high >= size[dim]:
            raise RuntimeError(
                f"{op}: index {low if low < 0 else high} is out of range for dimension {dim} of size {tuple(size)}"
            )
    return size


def _finished(
    op: str, tensor: SparseTensor, requires_grad: bool, pin_memory: bool, checks: bool | None
) -> Var:
    checks = check_sparse_tensor_invariants.is_enabled() if checks is None else checks
    if (
        checks
        and tensor._is_coalesced
        and not tensor._places.is_meta
        and not are_increasing(sort_keys(tensor))
    ):
        raise RuntimeError(f"{op}: the indices are not sorted and distinct")
    if pin_memory:
        tensor._entries = tensor._entries.pin_memory()
    return tensor.requires_grad_() if requires_grad else tensor


def without_entries(
    shape: Sequence[int],
    dtype: _types.dtype | None,
    device: Any,
    layout: _types.layout,
    sparse_dim: int | None = None,
) -> SparseTensor:
    count = len(shape) if sparse_dim is None else sparse_dim
    entries = _C.empty((0, *shape[count:]), dtype=dtype, device=device)
    return in_layout(
        "zeros", assemble(entries.new_empty((count, 0), dtype=INT64), entries, shape, COO, True), layout
    )


def from_factory(dense: Var, is_blank: bool, device: str, layout: _types.layout, requires_grad: bool) -> Var:
    """The extension calls this for `zeros(..., layout=)` and its like. A blank result has only been outlined."""
    result = (
        without_entries(dense.shape, dense.dtype, device, layout)
        if is_blank
        else to_sparse(dense, layout=layout)
    )
    return result.requires_grad_(requires_grad)


def sparse_coo_tensor(
    indices: Any = None,
    values: Any = None,
    size: Sequence[int] | None = None,
    *,
    dtype: _types.dtype | None = None,
    device: str | int | _C.device | None = None,
    pin_memory: bool = False,
    requires_grad: bool = False,
    check_invariants: bool | None = None,
    is_coalesced: bool | None = None,
) -> Var:
    """A sparse tensor with `values[e]` at `indices[:, e]`. Values at one place add up. A size alone gives zeros.

    It shares the memory of both. The indices' range is always checked, and `check_invariants` checks `is_coalesced`.
    """
    op = "sparse_coo_tensor"
    if values is None:
        if (indices is None) == (size is None):
            raise TypeError(f"{op}: needs indices and values, or a size alone")
        blank = without_entries(_types.Size(indices if size is None else size), dtype, device, COO)
        return _finished(op, blank, requires_grad, pin_memory, False)
    entries = _as_values(op, values, dtype, device)
    entries = entries if entries.ndim else entries.view(1)
    places = _as_indices(op, indices, entries.device).long().contiguous()
    if places.ndim != 2 or places.shape[1] != len(entries):
        raise RuntimeError(
            f"{op}: needs a column of indices for each value, not indices of shape {tuple(places.shape)} "
            f"and values of shape {tuple(entries.shape)}"
        )
    shape = _checked_shape(op, places, entries, size, [0] * len(places))
    tensor = assemble(places, entries, shape, COO, len(entries) < 2 if is_coalesced is None else is_coalesced)
    return _finished(op, tensor, requires_grad, pin_memory, check_invariants)


def _compressed(
    op: str, layout: _types.layout, bounds: Var, plain: Var, values: Var, size: Sequence[int] | None
) -> SparseTensor:
    """`bounds` (batch..., lines + 1) says where each row's entries start in `plain` (batch..., n), or each column's."""
    batch = bounds.shape[:-1]
    if (
        not (bounds.ndim and bounds.shape[-1] and bounds.ndim == plain.ndim)
        or plain.shape[:-1] != batch
        or values.shape[: plain.ndim] != plain.shape
    ):
        raise RuntimeError(
            f"{op}: compressed indices of shape {tuple(bounds.shape)}, plain ones of shape {tuple(plain.shape)} "
            f"and values of shape {tuple(values.shape)} do not fit each other"
        )
    lines, count = bounds.shape[-1] - 1, plain.shape[-1]
    if bounds.is_meta:
        flat = bounds.new_empty(plain.numel(), dtype=INT64)
    else:
        lengths = bounds.long().diff()
        if (bounds[..., 0] != 0).any() or (bounds[..., -1] != count).any() or (lengths < 0).any():
            raise RuntimeError(
                f"{op}: the compressed indices must go from 0 to {count}, the number of entries, and never fall"
            )
        flat = _C.arange(lengths.numel(), device=bounds.device).repeat_interleave(lengths.flatten())
    rows = [*(_C.unravel_index(flat, (*batch, lines)) if batch else (flat,)), plain.flatten().long()]
    order = dims_in_order(layout, len(rows))
    places, entries = _C.stack([rows[dim] for dim in order]), values.flatten(0, len(batch))
    least = [(*batch, lines, 0)[dim] for dim in order]
    shape = _checked_shape(op, places, entries, size, least)
    if [shape[dim] for dim in order[:-1]] != [*batch, lines]:
        raise RuntimeError(
            f"{op}: compressed indices of shape {tuple(bounds.shape)} do not fit the size {tuple(shape)}"
        )
    return assemble(
        places, entries, shape, layout, True, plain.dtype if plain.dtype is DTYPES["int32"] else INT64
    )


def sparse_compressed_tensor(
    compressed_indices: Any,
    plain_indices: Any,
    values: Any,
    size: Sequence[int] | None = None,
    *,
    layout: _types.layout,
    dtype: _types.dtype | None = None,
    device: str | int | _C.device | None = None,
    pin_memory: bool = False,
    requires_grad: bool = False,
    check_invariants: bool | None = None,
) -> Var:
    """`sparse_csr_tensor` or `sparse_csc_tensor`, by the layout."""
    if layout not in (CSR, CSC):
        raise NotImplementedError(
            f"sparse_compressed_tensor: the layout is sparse_csr or sparse_csc, not {layout}"
        )
    op = f"{layout.name}_tensor"
    entries = _as_values(op, values, dtype, device)
    bounds, plain = (
        _as_indices(op, indices, entries.device) for indices in (compressed_indices, plain_indices)
    )
    return _finished(
        op, _compressed(op, layout, bounds, plain, entries, size), requires_grad, pin_memory, check_invariants
    )


_shows_options = _signatures.with_keywords(
    layout=None, dtype=None, device=None, pin_memory=False, requires_grad=False, check_invariants=None
)


@_shows_options
def sparse_csr_tensor(
    crow_indices: Any, col_indices: Any, values: Any, size: Sequence[int] | None = None, **options: Any
) -> Var:
    """A matrix whose row r has the entries from `crow_indices[r]` to `crow_indices[r + 1]`, or a batch of them.

    It shares the values' memory. The options are those of `sparse_compressed_tensor`.
    """
    return sparse_compressed_tensor(crow_indices, col_indices, values, size, **_with_layout(CSR, options))


@_shows_options
def sparse_csc_tensor(
    ccol_indices: Any, row_indices: Any, values: Any, size: Sequence[int] | None = None, **options: Any
) -> Var:
    """As `sparse_csr_tensor`, with columns in place of rows."""
    return sparse_compressed_tensor(ccol_indices, row_indices, values, size, **_with_layout(CSC, options))


def _with_layout(layout: _types.layout, options: dict[str, Any]) -> dict[str, Any]:
    if options.get("layout") not in (None, layout):
        raise RuntimeError(f"{layout.name}_tensor: cannot make the layout {options['layout']}")
    return options | {"layout": layout}


def spdiags(diagonals: Var, offsets: Var, shape: Sequence[int], layout: _types.layout | None = None) -> Var:
    """A sparse matrix with `diagonals[i, j]` in column j of the diagonal at `offsets[i]`, wherever that exists."""
    diagonals, offsets = _C.atleast_2d(diagonals), _C.atleast_1d(offsets)
    if (
        diagonals.ndim != 2
        or offsets.shape != diagonals.shape[:1]
        or len(shape) != 2
        or len(offsets.unique()) != len(offsets)
    ):
        raise RuntimeError(
            f"spdiags: needs a distinct offset for each of {tuple(diagonals.shape)} diagonals and a matrix's shape, "
            f"not {offsets.tolist()} and {tuple(shape)}"
        )
    diagonals = diagonals[:, : shape[1]]
    columns = _C.arange(diagonals.shape[1], device=diagonals.device).expand_as(diagonals)
    rows = columns - _as_indices("spdiags", offsets, diagonals.device)[:, None]
    is_inside = (rows >= 0) & (rows < shape[0])
    tensor = assemble(_C.stack([rows[is_inside], columns[is_inside]]), diagonals[is_inside], shape)
    return in_layout("spdiags", tensor, layout or COO)


# Conversions.


def _from_dense(dense: Var, sparse_dim: int) -> SparseTensor:
    if not min(dense.ndim, 1) <= sparse_dim <= dense.ndim:
        raise RuntimeError(
            f"to_sparse: shape {tuple(dense.shape)} cannot have {sparse_dim} sparse dimensions"
        )
    is_stored = dense != 0
    if sparse_dim < dense.ndim:
        is_stored = is_stored.flatten(sparse_dim).any(-1)
    places = is_stored.nonzero().t().contiguous()
    entries = dense[tuple(places)] if sparse_dim else dense.view(1)[: places.shape[1]].clone()
    return assemble(places, entries, dense.shape, COO, True)


def _apart_from(source: SparseTensor, result: SparseTensor) -> SparseTensor:
    """A result must not share its source's entries only when those happen to be in order."""
    is_shared = _C._storage_id(result._entries) == _C._storage_id(source._entries)
    return with_entries(result, result._entries.clone()) if is_shared else result


@handles("to_sparse")
def to_sparse(
    input: Var,
    sparse_dim: int | None = None,
    *,
    layout: _types.layout | None = None,
    blocksize: Sequence[int] | None = None,
    dense_dim: int | None = None,
) -> SparseTensor:
    if blocksize is not None:
        raise NotImplementedError("to_sparse: there are no layouts of blocks; use sparse_csr")
    if sparse_dim is None and dense_dim is not None:
        sparse_dim = input.ndim - dense_dim
    if not isinstance(input, SparseTensor):
        input = _from_dense(input, input.ndim if sparse_dim is None else sparse_dim)
    elif sparse_dim not in (None, len(input._places)):
        raise RuntimeError(f"to_sparse: cannot change {len(input._places)} sparse dimensions to {sparse_dim}")
    result = in_layout("to_sparse", input, layout or COO)
    return result if input._is_coalesced or result is input else _apart_from(input, result)


handles("to_sparse_coo")(lambda input: to_sparse(input))
handles("to_sparse_csr")(lambda input, dense_dim=None: to_sparse(input, layout=CSR, dense_dim=dense_dim))
handles("to_sparse_csc")(lambda input, dense_dim=None: to_sparse(input, layout=CSC, dense_dim=dense_dim))


@handles("to_dense")
def to_dense(
    input: SparseTensor, dtype: _types.dtype | None = None, *, masked_grad: bool | None = None
) -> Var:
    if masked_grad is False and input._entries.requires_grad:
        raise NotImplementedError(
            "to_dense: only the stored entries have a gradient, so masked_grad cannot be False"
        )
    count = len(input._places)
    keys = flat_keys(input._places, input._shape, range(count))
    return summed(input._entries, keys, math.prod(input._shape[:count])).view(input._shape).to(dtype)


@handles("sparse_mask")
def sparse_mask(input: Var, mask: Var) -> SparseTensor:
    if not isinstance(mask, SparseTensor) or mask._shape != input.shape:
        raise RuntimeError(
            f"sparse_mask: needs a sparse mask of shape {tuple(input.shape)}, not {mask.layout} of {tuple(mask.shape)}"
        )
    pattern = merged(mask)
    return with_entries(pattern, entries_at(input, pattern))


# Indices and values.


def _expect(op: str, tensor: SparseTensor, layout: _types.layout) -> SparseTensor:
    if tensor._layout is not layout:
        raise RuntimeError(
            f"{op}: needs the layout {layout}, not {tensor._layout}; call to_{layout.name}() first"
        )
    return tensor


def _expect_coalesced(op: str, tensor: SparseTensor) -> SparseTensor:
    if not tensor._is_coalesced:
        raise RuntimeError(f"{op}: this sparse tensor may list a place several times; call coalesce() first")
    return tensor


def _batch_shape(tensor: SparseTensor) -> Sequence[int]:
    return () if tensor._layout is COO else tensor._shape[: len(tensor._places) - 2]


@handles("_nnz")
def _count(tensor: SparseTensor) -> int:
    """Of one matrix, in a batch of compressed ones."""
    return len(tensor._entries) // max(math.prod(_batch_shape(tensor)), 1)


def _by_batch(tensor: SparseTensor, listed: Var) -> Var:
    return listed.view((*_batch_shape(tensor), _count(tensor), *listed.shape[1:]))


def _plain_indices(op: str, tensor: SparseTensor, layout: _types.layout) -> Var:
    places = _expect(op, tensor, layout)._places
    return _by_batch(tensor, places[-1 if layout is CSR else -2]).to(tensor._index_dtype)


def _compressed_indices(op: str, tensor: SparseTensor, layout: _types.layout) -> Var:
    dim = len(_expect(op, tensor, layout)._places) - (2 if layout is CSR else 1)
    lines = _C.arange(tensor._shape[dim] + 1, device=tensor._places.device).expand(*_batch_shape(tensor), -1)
    return _C.searchsorted(_by_batch(tensor, tensor._places[dim]), lines).to(tensor._index_dtype)


@handles("coalesce")
def _coalesce(tensor: SparseTensor) -> SparseTensor:
    return tensor if _expect("coalesce", tensor, COO)._is_coalesced else _apart_from(tensor, merged(tensor))


@handles("_coalesced_")
def _declare_coalesced(tensor: SparseTensor, coalesced: bool) -> SparseTensor:
    _expect("_coalesced_", tensor, COO)._is_coalesced = coalesced
    return tensor


handles("is_coalesced")(lambda s: _expect("is_coalesced", s, COO)._is_coalesced)
handles("indices")(lambda s: _expect_coalesced("indices", _expect("indices", s, COO))._places.detach())
handles("_indices")(lambda s: _expect("_indices", s, COO)._places.detach())
handles("values")(lambda s: _by_batch(s, _expect_coalesced("values", s)._entries))
handles("_values")(lambda s: _by_batch(s, s._entries).detach())
handles("crow_indices")(lambda s: _compressed_indices("crow_indices", s, CSR))
handles("ccol_indices")(lambda s: _compressed_indices("ccol_indices", s, CSC))
handles("col_indices")(lambda s: _plain_indices("col_indices", s, CSR))
handles("row_indices")(lambda s: _plain_indices("row_indices", s, CSC))
handles("sparse_dim")(lambda s: len(s._places) if s._layout is COO else 2)
handles("dense_dim")(lambda s: s._entries.ndim - 1)
