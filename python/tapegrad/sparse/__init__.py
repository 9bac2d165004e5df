"""Products, sums and softmax of sparse tensors."""

from . import _elementwise, _storing  # noqa: F401  (they fill the table of calls)
from ._building import check_sparse_tensor_invariants, spdiags
from ._products import addmm, mm, sampled_addmm
from ._reductions import log_softmax, softmax, sum

__all__ = [
    "addmm",
    "check_sparse_tensor_invariants",
    "log_softmax",
    "mm",
    "sampled_addmm",
    "softmax",
    "spdiags",
    "sum",
]
