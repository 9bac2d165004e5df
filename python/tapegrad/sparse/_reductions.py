"""Sums, norms and softmax."""

import functools
import math
from collections.abc import Sequence
from typing import Any

from .. import _C, _types, linalg
from .._C import Var
from .._overriding import overridable
from ._building import to_dense
from ._places import flat_keys, in_layout, merged, ranked, summed
from ._shapes import wrapped
from ._tensor import SparseTensor, assemble, handles, refuse, with_entries

Dims = int | Sequence[int] | None


def _sparse(op: str, input: Var) -> SparseTensor:
    if not isinstance(input, SparseTensor):
        raise TypeError(f"{op}: needs a sparse tensor, not a dense one; call to_sparse() first")
    return input


@handles("sum")
def _sum(
    input: SparseTensor, dim: Dims = None, keepdim: bool = False, *, dtype: _types.dtype | None = None
) -> Var:
    # The dense sum says which dtype the result has.
    tensor: Any = input.to(input._entries[:0].sum(dtype=dtype).dtype)
    if dim is None and not keepdim:
        return tensor._entries.sum(dtype=dtype)  # type: ignore[no-any-return]
    shape, count = input._shape, len(input._places)
    given: Any = [] if dim is None else dim if isinstance(dim, Sequence) else [dim]
    listed = [wrapped("sum", d, len(shape)) for d in given or range(len(shape))]
    if len(set(listed)) < len(listed):
        raise RuntimeError(f"sum: {dim} names a dimension twice")
    places, entries = tensor._places, tensor._entries
    if dense_dims := [d - count + 1 for d in listed if count <= d < len(shape)]:
        entries = entries.sum(dense_dims, keepdim, dtype=dtype)
    if keepdim:
        places = places * places.new_tensor([d not in listed for d in range(count)]).view(count, 1)
        sizes = [1 if d in listed else shape[d] for d in range(count)]
    else:
        kept = [d for d in range(count) if d not in listed]
        places, sizes = places[kept], [shape[d] for d in kept]
    # Many 16-bit terms would soon stop adding up.
    wide = entries.float() if entries.is_floating_point() and entries.element_size() < 4 else entries
    total = merged(assemble(places, wide, (*sizes, *entries.shape[1:]), index_dtype=input._index_dtype))
    total = with_entries(total, total._entries.to(entries.dtype, copy=True))
    if not total._shape:
        return to_dense(total)
    return in_layout("sum", total, input._layout) if len(places) == count else total


@overridable
def sum(input: Var, dim: Dims = None, dtype: _types.dtype | None = None) -> Var:
    """The sum over some dimensions, or over all. It is dense once no sparse dimension is left."""
    total = _sum(_sparse("sparse.sum", input), dim, dtype=dtype)
    return to_dense(total) if isinstance(total, SparseTensor) and not len(total._places) else total


def _elements(op: str, input: SparseTensor, dim: Dims = None, keepdim: bool = False) -> Var:
    """For reducing all the elements in a way to which many zeros are the same as one."""
    if dim is not None or keepdim:
        refuse(op, "a sparse tensor with dim or keepdim")
    elements = merged(input)._entries.flatten()
    return elements if len(elements) == input._shape.numel() else _C.cat([elements, elements.new_zeros(1)])


def _of_all(op: str, input: SparseTensor, dim: Dims = None, keepdim: bool = False) -> Any:
    return getattr(_elements(op, input, dim, keepdim), op)()


for _name in ("any", "all", "max", "min", "amax", "amin", "count_nonzero"):
    handles(_name)(functools.partial(_of_all, _name))


@handles("norm")
def _norm(
    input: SparseTensor, p: Any = "fro", dim: Dims = None, keepdim: bool = False, dtype: Any = None
) -> Var:
    if p == "nuc":
        refuse("norm", "a sparse tensor with p='nuc'")
    return linalg.vector_norm(
        _elements("norm", input, dim, keepdim), 2 if p in ("fro", None) else p, dtype=dtype
    )


handles(linalg.vector_norm.__qualname__)(
    lambda x, ord=2, dim=None, keepdim=False, *, dtype=None: _norm(x, ord, dim, keepdim, dtype)
)


def _softmax(op: str, input: Var, dim: int, dtype: _types.dtype | None) -> SparseTensor:
    tensor = merged(_sparse(f"sparse.{op}", input if dtype is None else input.to(dtype)))
    places, entries, dim = tensor._places, tensor._entries, wrapped(op, dim, len(tensor._shape))
    if not entries.is_floating_point():
        raise RuntimeError(f"sparse.{op}: needs a floating tensor, not {entries.dtype}")
    if dim >= len(places):
        return with_entries(tensor, getattr(entries, op)(dim - len(places) + 1 if tensor._shape else 0))
    # A group is the entries that differ in `dim` alone. Where most groups would be empty, they are renumbered.
    others = [d for d in range(len(places)) if d != dim]
    groups, count = flat_keys(places, tensor._shape, others), math.prod(tensor._shape[d] for d in others)
    if count > 2 * len(entries) and not places.is_meta:
        groups, count = ranked(groups)
    wide = entries.float() if entries.element_size() < 4 else entries
    index = groups.view(-1, *[1] * (wide.ndim - 1)).expand_as(wide) if len(wide) else wide.long()
    largest = wide.new_full((count, *wide.shape[1:]), -math.inf).scatter_reduce(
        0, index, wide.detach(), "amax"
    )
    shifted = wide - largest.index_select(0, groups)
    powers = shifted.exp()
    totals = summed(powers, groups, count).index_select(0, groups)
    return with_entries(
        tensor, (powers / totals if op == "softmax" else shifted - totals.log()).to(entries.dtype)
    )


@overridable
def softmax(input: Var, dim: int, *, dtype: _types.dtype | None = None) -> Var:
    """The softmax of the stored entries along `dim`. The others count as minus infinity, and stay unstored."""
    return _softmax("softmax", input, dim, dtype)


@overridable
def log_softmax(input: Var, dim: int, *, dtype: _types.dtype | None = None) -> Var:
    """The logarithm of `softmax`, at the stored entries."""
    return _softmax("log_softmax", input, dim, dtype)
