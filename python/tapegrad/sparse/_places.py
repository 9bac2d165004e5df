"""Work on the places of entries: ordering them, merging those that coincide, and finding them."""

import math
from collections.abc import Sequence

from .. import _C, _types
from .._C import Var
from ._tensor import COO, CSC, CSR, SparseTensor, alias, assemble


def flat_keys(places: Var, shape: Sequence[int], dims: Sequence[int]) -> Var:
    """Each entry's row-major position among these dimensions."""
    if not dims:
        return places.new_zeros(places.shape[1])
    keys = places[dims[0]]
    for dim in dims[1:]:
        keys = places[dim].add(keys, alpha=shape[dim])
    return keys


def dims_in_order(layout: _types.layout, count: int) -> list[int]:
    """The sparse dimensions, from the one that a layout sorts by first."""
    dims = list(range(count))
    return [*dims[:-2], dims[-1], dims[-2]] if layout is CSC else dims


def sort_keys(tensor: SparseTensor) -> Var:
    return flat_keys(tensor._places, tensor._shape, dims_in_order(tensor._layout, len(tensor._places)))


def are_increasing(keys: Var) -> bool:
    return len(keys) < 2 or bool((keys[1:] > keys[:-1]).all())


def ranked(keys: Var) -> tuple[Var, int]:
    """Each key's rank among the distinct ones, and how many those are."""
    ranks = _C._key_ranks(keys)
    return ranks, int(ranks.max()) + 1 if len(ranks) else 0


def summed(entries: Var, groups: Var, count: int) -> Var:
    """The sum of the entries in each of `count` groups."""
    return entries.new_zeros(()).expand(count, *entries.shape[1:]).index_add(0, groups, entries)


def merged(tensor: SparseTensor, *, adds: bool = True) -> SparseTensor:
    """With one entry for each place, in the layout's order. It looks, whatever `is_coalesced()` says.

    The result shares the entries if there was nothing to do. Without `adds`, one of a place's entries stands for all.
    """
    places, entries = tensor._places, tensor._entries
    if places.is_meta or are_increasing(keys := sort_keys(tensor)):
        entries = alias(entries)
    else:
        ranks, count = ranked(keys)
        del keys
        chosen = ranks.new_empty(count).index_copy_(0, ranks, _C.arange(len(ranks), device=ranks.device))
        places = places.index_select(1, chosen)
        entries = summed(entries, ranks, count) if adds else entries.index_select(0, chosen)
    return assemble(places, entries, tensor._shape, tensor._layout, True, tensor._index_dtype)


def in_layout(op: str, tensor: SparseTensor, layout: _types.layout) -> SparseTensor:
    """The same tensor in COO, CSR or CSC."""
    if layout is tensor._layout:
        return tensor
    places, shape = tensor._places, tensor._shape
    if layout not in (COO, CSR, CSC):
        raise NotImplementedError(f"{op}: the layout is sparse_coo, sparse_csr or sparse_csc, not {layout}")
    if layout is not COO and len(places) < 2:
        raise RuntimeError(
            f"{op}: {layout} needs 2 sparse dimensions, but shape {tuple(shape)} has {len(places)}"
        )
    result = assemble(places, alias(tensor._entries), shape, layout)
    if layout is COO and tensor._layout is CSC:
        return result
    result = merged(result)
    if layout is not COO:
        result._index_dtype = tensor._index_dtype
        _check_batches(op, result)
    return result


def _check_batches(op: str, tensor: SparseTensor) -> None:
    dims = range(len(tensor._places) - 2)
    if not dims or tensor._places.is_meta:
        return
    counts = flat_keys(tensor._places, tensor._shape, dims).bincount(
        minlength=math.prod(tensor._shape[: len(dims)])
    )
    if len(counts) and counts.min() != counts.max():
        raise RuntimeError(
            f"{op}: each matrix of a batch in {tensor._layout} needs the same number of entries, but they have "
            f"from {int(counts.min())} to {int(counts.max())}; use sparse_coo"
        )


def rearranged(op: str, like: SparseTensor, places: Var, entries: Var, shape: Sequence[int]) -> SparseTensor:
    """A tensor with entries in any order, in the layout of `like` if that can hold it."""
    result = assemble(places, entries, shape, index_dtype=like._index_dtype)
    return in_layout(op, result, like._layout) if len(places) >= 2 else result


def with_sparse_dims(tensor: SparseTensor, count: int) -> SparseTensor:
    """With at least so many sparse dimensions: each element of a dense one becomes an entry."""
    places, entries = tensor._places, tensor._entries
    if len(places) >= count:
        return tensor
    while len(places) < count:
        length = entries.shape[1]
        inner = _C.arange(length, device=places.device).repeat(places.shape[1])
        places, entries = _C.cat([places.repeat_interleave(length, 1), inner[None]]), entries.flatten(0, 1)
    return assemble(places, entries, tensor._shape)


def runs(starts: Var, lengths: Var) -> tuple[Var, Var]:
    """For ranges laid end to end, the number of each element's range, and the element."""
    owners = _C.arange(len(lengths), device=lengths.device).repeat_interleave(lengths)
    shifts = starts - (lengths.cumsum(0) - lengths)
    return owners, _C.arange(len(owners), device=lengths.device) + shifts[owners]


def matches(wanted: Var, keys: Var) -> tuple[Var, Var]:
    """All pairs (i, j) with wanted[i] == keys[j], in the order of i."""
    ordered, order = keys.sort()
    starts = _C.searchsorted(ordered, wanted)
    owners, positions = runs(starts, _C.searchsorted(ordered, wanted, right=True) - starts)
    return owners, order[positions]


def pairs_at_same_places(a: SparseTensor, b: SparseTensor) -> tuple[Var, Var]:
    """The numbers of the entries that coincide, in tensors of one shape and one number of sparse dimensions."""
    dims = range(len(a._places))
    return matches(flat_keys(a._places, a._shape, dims), flat_keys(b._places, b._shape, dims))


def entries_at(source: Var, pattern: SparseTensor) -> Var:
    """What `source` holds at each of the pattern's places. A dense one may have sizes of 1, which broadcast."""
    places = pattern._places
    if isinstance(source, SparseTensor):
        if len(source._places) > len(places):
            return entries_at(source, with_sparse_dims(pattern, len(source._places))).view(
                pattern._entries.shape
            )
        source = with_sparse_dims(source, len(places))
        ours, theirs = pairs_at_same_places(pattern, source)
        return summed(source._entries[theirs], ours, places.shape[1])
    source = source[(None,) * (len(pattern._shape) - source.ndim)]
    if not len(places):
        return source.expand(places.shape[1], *source.shape)
    return source[
        tuple(
            row if size != 1 else _C.zeros_like(row) for row, size in zip(places, source.shape, strict=False)
        )
    ]


def have_same_places(a: SparseTensor, b: SparseTensor) -> bool:
    ours, theirs = a._places, b._places
    return (
        ours.shape == theirs.shape
        and not (ours.is_meta or theirs.is_meta)
        and ours.equal(theirs.to(ours.device))
    )
