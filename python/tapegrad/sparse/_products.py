"""Matrix products in which an operand or the result is sparse."""

import math
from typing import Any

from .. import _C
from .._autocast import is_autocast_enabled
from .._C import Var
from .._constructors import broadcast_shapes
from .._overriding import overridable
from ._places import flat_keys, matches, merged, ranked, rearranged, with_sparse_dims
from ._shapes import broadcast_to
from ._tensor import COO, SparseTensor, assemble, handles, refuse, with_entries


def _checked(op: str, a: Var, b: Var, ranks: tuple[int, int] | None = None) -> tuple[Any, Any]:
    """The operands, with no dense dimension in a sparse one. Autocast lowers no sparse product."""
    shapes = tuple(a.shape), tuple(b.shape)
    inner = shapes[1][-2:][:1]
    if not inner or shapes[0][-1:] != inner or ranks not in (None, tuple(map(len, shapes))):
        raise RuntimeError(f"{op}: cannot multiply shapes {shapes[0]} and {shapes[1]}")
    if a.dtype is not b.dtype:
        if not is_autocast_enabled(a.device.type):
            raise RuntimeError(f"{op}: cannot multiply {a.dtype} by {b.dtype}; convert one with to()")
        dtype = _C.promote_types(a.dtype, b.dtype)
        a, b = a.to(dtype), b.to(dtype)
    a, b = (with_sparse_dims(x, len(x._shape)) if isinstance(x, SparseTensor) else x for x in (a, b))
    return a, b


def _lines(matrices: SparseTensor) -> tuple[Var, Var]:
    """The entries' rows and columns, with the matrices of a batch laid along a diagonal."""
    places, shape, last = matrices._places, matrices._shape, len(matrices._shape) - 1
    return flat_keys(places, shape, range(last)), flat_keys(places, shape, [*range(last - 1), last])


def _times_dense(a: SparseTensor, b: Var, *, is_transposed: bool = False) -> Var:
    """a @ b, or a.mT @ b, for matrices or batches of them."""
    height, width = a._shape[-1 if is_transposed else -2], b.shape[-1]
    if len(a._shape) == 2 and b.ndim > 2:  # the batch becomes more columns
        wide = _times_dense(a, b.movedim(-2, 0).flatten(1), is_transposed=is_transposed)
        return wide.view(height, *b.shape[:-2], width).movedim(0, -2).contiguous()
    batch = a._shape[:-2]
    if batch:
        batch = broadcast_shapes(batch, b.shape[:-2])
        a, b = broadcast_to(a, (*batch, *a._shape[-2:])), b.expand(*batch, -1, -1).flatten(0, -2)
    rows, columns = _lines(a)[:: -1 if is_transposed else 1]
    product = _C._sparse_product(rows, columns, a._entries, b, math.prod(batch) * height)
    return product.view(*batch, height, width) if batch else product


def _times_sparse(op: str, a: SparseTensor, b: SparseTensor) -> SparseTensor:
    """Each entry of a meets each of b's whose row is its column."""
    if len(a._shape) != 2 or len(b._shape) != 2:
        refuse(op, "two sparse tensors that are not both matrices")
    ours, theirs = matches(a._places[1], b._places[0])
    places = _C.stack([a._places[0][ours], b._places[1][theirs]])
    return merged(
        rearranged(op, a, places, a._entries[ours] * b._entries[theirs], (a._shape[0], b._shape[1]))
    )


def _product(op: str, input: Var, other: Var, ranks: tuple[int, int] | None = None) -> Var:
    a, b = _checked(op, input, other, ranks)
    if isinstance(a, SparseTensor) and isinstance(b, SparseTensor):
        return _times_sparse(op, a, b)
    if b.ndim == 1:
        return _product(op, a, b.unsqueeze(1)).squeeze(-1)
    if a.ndim == 1:
        return _product(op, a.unsqueeze(0), b).squeeze(-2)
    if isinstance(a, SparseTensor):
        return _times_dense(a, b)
    if isinstance(b, SparseTensor):
        return _times_dense(b, a.mT, is_transposed=True).mT.contiguous()
    return _C.matmul(a, b)


def _plus(op: str, input: Var, product: Var, beta: Any, alpha: Any) -> Var:
    """With a `beta` of zero, not even a NaN of the input counts."""
    if broadcast_shapes(input.shape, product.shape) != product.shape:
        raise RuntimeError(
            f"{op}: cannot add shape {tuple(input.shape)} to a product of {tuple(product.shape)}"
        )
    scaled = product if alpha == 1 else product * alpha
    if beta == 0 and not input.requires_grad:
        return scaled
    if beta == 0:  # which leaves the input a gradient of zeros
        input = input.nan_to_num(0, 0, 0)
    return scaled.add(input, alpha=beta)


handles("matmul", "__matmul__")(lambda input, other: _product("matmul", input, other))
handles("__rmatmul__")(lambda input, other: _product("matmul", other, input))
handles("mm")(lambda input, mat2: _product("mm", input, mat2, (2, 2)))
handles("mv")(lambda input, vec: _product("mv", input, vec, (2, 1)))
handles("dot")(lambda input, tensor: _product("dot", input, tensor, (1, 1)))
handles("bmm")(lambda input, mat2: _product("bmm", input, mat2, (3, 3)))
handles("addmv")(
    lambda input, mat, vec, *, beta=1, alpha=1: _plus(
        "addmv", input, _product("addmv", mat, vec, (2, 1)), beta, alpha
    )
)


@handles("linear")
def _linear(input: Var, weight: Var, bias: Var | None = None) -> Var:
    product = _product("linear", input, weight.t())
    return product if bias is None else product + bias


@overridable
def mm(sparse: Var, dense: Var, reduce: str = "sum") -> Var:
    """The product of two matrices, which is sparse if both are.

    With `reduce` as 'mean', 'amax' or 'amin', that takes the place of the sum over a row's stored entries, and a row
    without any gives zeros.
    """
    if reduce == "sum":
        return _product("sparse.mm", sparse, dense, (2, 2))
    if reduce not in ("mean", "amax", "amin", "max", "min"):
        raise RuntimeError(f"sparse.mm: reduce is 'sum', 'mean', 'amax' or 'amin', not {reduce!r}")
    a, b = _checked("sparse.mm", sparse, dense, (2, 2))
    if not isinstance(a, SparseTensor) or isinstance(b, SparseTensor):
        raise TypeError(f"sparse.mm: reduce={reduce!r} needs a sparse matrix and then a dense one")
    a = a if a._is_coalesced else merged(a)
    (rows, columns), height = _lines(a), a._shape[0]
    if reduce != "mean":
        return _C._sparse_extremes(rows, columns, a._entries, b, height, reduce.endswith("max"))
    counts = rows.new_zeros(height).index_add_(0, rows, rows.new_ones(()).expand_as(rows))
    return _times_dense(a, b) / counts.clamp_min(1)[:, None]


@overridable
def addmm(mat: Var, mat1: Var, mat2: Var, *, beta: Any = 1, alpha: Any = 1) -> Var:
    """beta * mat + alpha * (mat1 @ mat2), which is sparse if all three are."""
    return _plus("addmm", mat, _product("addmm", mat1, mat2, (2, 2)), beta, alpha)


handles("addmm")(lambda input, mat1, mat2, **factors: addmm(input, mat1, mat2, **factors))


@overridable
def sampled_addmm(
    input: Var, mat1: Var, mat2: Var, *, beta: Any = 1, alpha: Any = 1, out: Var | None = None
) -> Var:
    """beta * input + alpha * (mat1 @ mat2), computed at the stored entries of `input` alone. All may be batches."""
    op = "sparse.sampled_addmm"
    if (
        not isinstance(input, SparseTensor)
        or isinstance(mat1, SparseTensor)
        or isinstance(mat2, SparseTensor)
    ):
        raise TypeError(f"{op}: needs a sparse tensor, and then two dense ones")
    a, b = _checked(op, mat1, mat2)
    if (
        a.ndim < 2
        or b.ndim < 2
        or input._shape[-2:] != (a.shape[-2], b.shape[-1])
        or input.dtype is not a.dtype
    ):
        raise RuntimeError(
            f"{op}: {input.dtype} of shape {tuple(input._shape)} does not fit a product of {a.dtype} and shapes "
            f"{tuple(a.shape)} and {tuple(b.shape)}"
        )
    batch = broadcast_shapes(input._shape[:-2], a.shape[:-2], b.shape[:-2])
    pattern = broadcast_to(with_sparse_dims(input, input.ndim), (*batch, *input._shape[-2:]))
    pattern = pattern if pattern._is_coalesced else merged(pattern)
    left, right = (x.expand(*batch, -1, -1).flatten(0, -2) for x in (a, b.mT))
    entries = _plus(op, pattern._entries, _C._sampled_product(*_lines(pattern), left, right), beta, alpha)
    result = with_entries(pattern, entries)
    return result if out is None else out.copy_(result)


@overridable
def hspmm(mat1: Var, mat2: Var) -> Var:
    """A sparse matrix times a dense one, as a COO matrix that stores whole rows."""
    a, b = _checked("hspmm", mat1, mat2, (2, 2))
    if not isinstance(a, SparseTensor) or isinstance(b, SparseTensor):
        raise TypeError("hspmm: needs a sparse matrix and then a dense one")
    rows, columns = _lines(a)
    ranks, count = ranked(rows)
    stored = rows.new_empty(count).index_copy_(0, ranks, rows)
    entries = _C._sparse_product(ranks, columns, a._entries, b, count)
    return assemble(stored[None], entries, (a._shape[0], b.shape[1]), COO, True)


@overridable
def smm(input: Var, mat: Var) -> Var:
    """A sparse matrix times a dense one, as a sparse matrix."""
    rows: Any = hspmm(input, mat)
    return merged(with_sparse_dims(rows, 2))


@overridable
def sspaddmm(input: Var, mat1: Var, mat2: Var, *, beta: Any = 1, alpha: Any = 1) -> Var:
    """beta * input + alpha * (mat1 @ mat2), where only `mat2` is dense."""
    return _plus("sspaddmm", input, smm(mat1, mat2), beta, alpha)


handles("smm")(smm)
handles("sspaddmm")(sspaddmm)
