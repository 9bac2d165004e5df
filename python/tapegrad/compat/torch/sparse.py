"""The few sparse functions that scripts on graphs use. Their results are dense, with the same values."""

from collections.abc import Sequence
from typing import Any

import tapegrad as tg
from tapegrad.compat._sparse import StandIn

__all__ = ["addmm", "mm"]

addmm = tg.addmm
mm = tg.mm


def sparse_coo_tensor(
    indices: Any,
    values: Any,
    size: Sequence[int] | None = None,
    *,
    dtype: tg.dtype | None = None,
    device: str | tg.device | None = None,
    requires_grad: bool = False,
) -> tg.Var:
    """A dense tensor with `values` at the columns of `indices`. Those at one place add up."""
    places, entries = tg.as_tensor(indices, tg.int64), tg.as_tensor(values, dtype, device)
    if places.ndim != 2 or entries.shape[:1] != places.shape[1:] or (places < 0).any():
        raise RuntimeError(
            "sparse_coo_tensor: needs a column of indices, none negative, for each value, "
            f"not shapes {tuple(places.shape)} and {tuple(entries.shape)}"
        )
    shape = (*(places.amax(1) + 1).tolist(), *entries.shape[1:]) if size is None else size
    dense = StandIn(entries.new_zeros(shape).index_put(places.unbind(), entries, accumulate=True))
    return dense.requires_grad_() if requires_grad else dense
