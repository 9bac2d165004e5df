"""The members of `Var` that concern sparse tensors, as a dense one has them.

A sparse tensor takes each of these calls over, in tapegrad/sparse/, which is loaded when first needed.
"""

from collections.abc import Callable, Sequence
from typing import Any, NoReturn, TypeGuard

from .. import _types
from .._C import Var


def is_dense(value: object) -> TypeGuard[Var]:
    """Whether it is a tensor, and not a sparse one. No `__torch_function__` is asked."""
    return isinstance(value, Var) and value._is_dense


Var._is_dense = True


def _refuse(name: str) -> NoReturn:
    raise RuntimeError(f"{name}: needs a sparse tensor, not a dense one; call to_sparse() first")


def _only_sparse(name: str, doc: str) -> Callable[..., NoReturn]:
    def refuse(self: Var) -> NoReturn:
        _refuse(name)

    refuse.__doc__ = doc
    return refuse


class Members:
    layout = property(lambda _: _types.layout.strided, doc="`strided`, or the layout of a sparse tensor.")
    is_sparse = property(lambda _: False, doc="Whether the layout is `sparse_coo`.")
    is_sparse_csr = property(lambda _: False, doc="Whether the layout is `sparse_csr`.")

    coalesce = _only_sparse(
        "coalesce", "A COO tensor with its places sorted, and the entries at each added up."
    )
    is_coalesced = _only_sparse(
        "is_coalesced", "Whether a COO tensor is known to be as `coalesce` leaves it."
    )
    indices = _only_sparse("indices", "The places of a coalesced COO tensor, one in each column.")
    values = _only_sparse(
        "values", "The stored entries, with their gradients. A COO tensor must be coalesced."
    )
    crow_indices = _only_sparse(
        "crow_indices", "Where each row of a CSR tensor starts among its entries; a copy."
    )
    col_indices = _only_sparse("col_indices", "The column of each entry of a CSR tensor.")
    ccol_indices = _only_sparse(
        "ccol_indices", "Where each column of a CSC tensor starts among its entries; a copy."
    )
    row_indices = _only_sparse("row_indices", "The row of each entry of a CSC tensor.")
    _indices = _only_sparse("_indices", "The places of any COO tensor.")
    _values = _only_sparse("_values", "The stored entries, outside the graph.")
    _nnz = _only_sparse("_nnz", "The number of stored entries.")

    def smm(self: Any, mat: Var) -> Var:
        """A sparse matrix times a dense one, as a sparse matrix."""
        _refuse("smm")

    def sspaddmm(self: Any, mat1: Var, mat2: Var, *, beta: Any = 1, alpha: Any = 1) -> Var:
        """beta * self + alpha * (mat1 @ mat2), where only `mat2` is dense."""
        _refuse("sspaddmm")

    def _coalesced_(self: Any, coalesced: bool) -> Var:
        """Sets what `is_coalesced` says."""
        _refuse("_coalesced_")

    def sparse_resize_(self: Any, size: Sequence[int], sparse_dim: int, dense_dim: int) -> Var:
        """Gives a COO tensor another shape. One with entries can only grow."""
        _refuse("sparse_resize_")

    def sparse_resize_and_clear_(self: Any, size: Sequence[int], sparse_dim: int, dense_dim: int) -> Var:
        """Gives a COO tensor any shape, and no entries."""
        _refuse("sparse_resize_and_clear_")

    def sparse_dim(self: Any) -> int:
        """The number of dimensions that a sparse tensor's indices cover."""
        return 0

    def dense_dim(self: Any) -> int:
        """The number of dimensions that each of a sparse tensor's entries has; of a dense tensor, all."""
        return int(self.ndim)

    def to_dense(self: Any, dtype: _types.dtype | None = None, *, masked_grad: bool | None = None) -> Any:
        """A sparse tensor with all its elements; a dense one as it is. Only stored entries have a gradient."""
        return self if dtype is None else self.to(dtype)

    def to_sparse(
        self: Any,
        sparse_dim: int | None = None,
        *,
        layout: _types.layout | None = None,
        blocksize: Sequence[int] | None = None,
        dense_dim: int | None = None,
    ) -> Var:
        """The elements that are not zero, by default in COO. With dense dimensions, each entry is a whole slice."""
        from ..sparse._building import to_sparse

        return to_sparse(self, sparse_dim, layout=layout, blocksize=blocksize, dense_dim=dense_dim)

    def to_sparse_coo(self: Any) -> Any:
        """`to_sparse`, in the layout `sparse_coo`."""
        return self.to_sparse()

    def to_sparse_csr(self: Any, dense_dim: int | None = None) -> Any:
        """`to_sparse`, in the layout `sparse_csr`."""
        return self.to_sparse(layout=_types.layout.sparse_csr, dense_dim=dense_dim)

    def to_sparse_csc(self: Any, dense_dim: int | None = None) -> Any:
        """`to_sparse`, in the layout `sparse_csc`."""
        return self.to_sparse(layout=_types.layout.sparse_csc, dense_dim=dense_dim)

    def sparse_mask(self: Any, mask: Var) -> Var:
        """This tensor's elements at the places that the sparse `mask` stores."""
        raise RuntimeError("sparse_mask: needs a sparse mask, not a dense one")
