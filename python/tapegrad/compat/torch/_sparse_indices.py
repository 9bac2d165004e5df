"""PyTorch's conversions between the indices of COO and of CSR, which graph libraries call by their private names."""

import tapegrad as tg


def _convert_indices_from_coo_to_csr(input: tg.Var, size: int, *, out_int32: bool = False) -> tg.Var:
    """Where each of `size` rows starts among these sorted row numbers."""
    starts = tg.searchsorted(input.long(), tg.arange(size + 1, device=input.device))
    return starts.int() if out_int32 else starts


def _convert_indices_from_csr_to_coo(
    crow_indices: tg.Var, col_indices: tg.Var, *, out_int32: bool = False, transpose: bool = False
) -> tg.Var:
    """The rows over the columns, or with `transpose` under them."""
    if crow_indices.ndim != 1:
        raise NotImplementedError("_convert_indices_from_csr_to_coo: takes no batch; use to_sparse_coo()")
    lengths = crow_indices.long().diff()
    both = [tg.arange(len(lengths), device=lengths.device).repeat_interleave(lengths), col_indices.long()]
    places = tg.stack(both[::-1] if transpose else both)
    return places.int() if out_int32 else places
